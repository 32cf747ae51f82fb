"""`demur inspect`, and the parts of a card that other commands print too."""

import json
import textwrap

from demur.card.schema import Card
from demur.cli._options import Json, ModelFile
from demur.cli._printing import percent, print_outcomes, printable

_SHOWN = ("loss", "preset", "seed")
_SPLITS = {
    "random": "rows, each scored by a fit that left it out",
    "group": "rows, each scored by a fit that left its group out",
    "days": "rows, each scored by a fit that left its day out",
    "time": "rows later than those that the model trained on",
}


def inspect(model: ModelFile, as_json: Json = False) -> None:
    """Show what a model reads and answers, and how well it did.

    Example: demur inspect model.onnx
    """
    from demur.runtime.model import load

    loaded = load(model)
    card = loaded.card
    if as_json:
        print(json.dumps(card.model_dump(), indent=2))
        return
    print_field(
        "model", [f"{loaded.content_hash} (format {card.format}, {card.interface} interface)"]
    )
    if card.training:
        made = card.training
        choices = [f"{name} {value}" for name, value in made.choices.items()]
        recipe = [f"loss {card.loss}", f"preset {made.preset}", f"seed {made.seed}"]
        print_field("trained", [f"{made.rows:,} rows", *recipe, *choices])
        print_field("options", [f"{k} {v}" for k, v in made.options.items() if k not in _SHOWN])
    period = card.period
    print_field(
        "period", [f"{period.column} from {period.first} to {period.last}"] if period else []
    )
    lineage = {"demur": card.demur_version, "from the model": card.parent}
    print_field("made by", [f"{name} {value}" for name, value in lineage.items() if value])
    print_rejector(card)
    print_card(card)


def print_policy(card: Card) -> None:
    from demur.policy.policy import Policy
    from demur.policy.wording import policy_lines

    for heading, sentence in policy_lines(Policy.of(card)).items():
        print_field(heading, [sentence])


def print_rejector(card: Card) -> None:
    print_policy(card)
    if card.adjusted_prior:
        shares = zip(card.classes, card.adjusted_prior, strict=True)
        print_field("prior", [f"{name} {percent(share)}" for name, share in shares])
    print_field(
        "rejection", [f"called {card.reject_label!r}", f"unfamiliar rows: {card.unfamiliar}"]
    )


def print_card(card: Card) -> None:
    """Each column's role, and what validation measured."""
    from demur.columns.kinds import columns_of
    from demur.policy.policy import Policy

    print_field("target", [f"{card.target}: {', '.join(card.classes)}"])
    columns = columns_of(card)
    for heading in dict.fromkeys(column.heading for column in columns):
        print_field(heading, [column.described for column in columns if column.heading == heading])
    if card.training:
        print_field("left out", [f"{name} ({why})" for name, why in card.training.left_out.items()])
        strongest = list(card.training.influence.items())[:5]
        print_field("influential", [f"{name} {share:.0%}" for name, share in strongest])
    if card.validation:
        changed = ""
        if card.adjusted_prior or card.cost_matrix:
            changed = ", before its prior or prices changed"
        elif card.score_classes:
            changed = ", before its classes were merged"
        if card.reviewer_error and not card.parent:
            changed += ", with the reviewers' error"
        split = "days" if card.period and card.period.matters == "days" else card.validation.split
        rows = _SPLITS[split] if card.training else "calibration rows"
        print(f"\nOn {card.validation.rows:,} {rows}{changed}:")
        by_stake = Policy.of(card).stake_in_force
        default = None if by_stake else card.cost
        print_outcomes(card.validation.costs, card.validation.error_rate, default)
        if card.training and card.training.choices.get("shipped") == "student":
            print("These are a blend's figures. The file holds a faster network that imitates it.")
        if by_stake:
            print("Each row runs at its own cost. `demur evaluate` measures that, and the bill.")


def print_field(name: str, items: list[str]) -> None:
    if items:
        text = printable(", ".join(items))
        lines = textwrap.wrap(text, 87, break_on_hyphens=False, break_long_words=False)
        print(name.ljust(13) + ("\n" + " " * 13).join(lines))
