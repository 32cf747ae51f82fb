"""`demur inspect`, and the parts of a card that other commands print too."""

import json
import textwrap

from demur._card import Card
from demur.cli._options import Json, ModelFile
from demur.cli._printing import percent, print_outcomes, printable

_SPLITS = {
    "random": "rows that the network did not train on",
    "group": "rows of groups that the network did not train on",
    "time": "rows later than those that the network trained on",
}


def inspect(model: ModelFile, as_json: Json = False) -> None:
    """Show what a model reads and answers, and how well it did.

    Example: demur inspect model.onnx
    """
    from demur._model import load

    loaded = load(model)
    card = loaded.card
    if as_json:
        print(json.dumps(card.model_dump(), indent=2))
        return
    _field("model", [f"{loaded.content_hash} (format {card.format}, {card.interface} interface)"])
    if card.training:
        made = card.training
        choices = [f"{name} {value}" for name, value in made.choices.items()]
        recipe = [f"loss {card.loss}", f"preset {made.preset}", f"seed {made.seed}"]
        _field("trained", [f"{made.rows:,} rows", *recipe, *choices])
    print_rejector(card)
    print_card(card)


def print_rejector(card: Card) -> None:
    _field("cost", [f"{card.cost:g}", "fixed" if card.cost_is_fixed else "can be switched"])
    if card.cost_matrix:
        dearest = max(map(max, card.cost_matrix))
        _field(
            "prices",
            [f"a review {card.cost * dearest:.10g}", f"the dearest mistake {dearest:.10g}"],
        )
    if card.adjusted_prior:
        shares = zip(card.classes, card.adjusted_prior, strict=True)
        _field("prior", [f"{name} {percent(share)}" for name, share in shares])
    _field("rejection", [f"called {card.reject_label!r}", f"unfamiliar rows: {card.unfamiliar}"])


def print_card(card: Card) -> None:
    """Each column's role, and what validation measured."""
    _field("target", [f"{card.target}: {', '.join(card.classes)}"])
    _field("numeric", card.numbers)
    _field(
        "categorical",
        [f"{name} ({len(card.known_categories[name]):,})" for name in card.categories],
    )
    if card.training:
        _field("left out", [f"{name} ({why})" for name, why in card.training.left_out.items()])
        strongest = list(card.training.influence.items())[:5]
        _field("influential", [f"{name} {share:.0%}" for name, share in strongest])
    if card.validation:
        changed = (
            ", before its prior or prices changed"
            if card.adjusted_prior or card.cost_matrix
            else ""
        )
        rows = _SPLITS[card.validation.split] if card.training else "calibration rows"
        print(f"\nOn {card.validation.rows:,} {rows}{changed}:")
        print_outcomes(card.validation.costs, card.validation.error_rate, card.cost)


def _field(name: str, items: list[str]) -> None:
    if items:
        text = printable(", ".join(items))
        lines = textwrap.wrap(text, 87, break_on_hyphens=False, break_long_words=False)
        print(name.ljust(13) + ("\n" + " " * 13).join(lines))
