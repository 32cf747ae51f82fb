"""Makes up the case that the form's Example button fills in."""

import re
from contextlib import suppress

from demur.columns.kinds import column_of
from demur.policy.policy import Policy
from demur.runtime.runner import GraphError, Runner

_MAX_TEXTS_TRIED = 20
_MIN_LETTERS = 6  # a shorter name, such as false or P1, makes no text
_ANY_TEXT = "Thank you, this is just what I needed."


def example_cells(runner: Runner, policy: Policy, names: list[str]) -> dict[str, str]:
    """Return a cell for each of these fields: a usual value, or a made-up text.

    A model keeps none of its training texts. So the names of its classes are tried as texts, and
    the one that it is surest of is taken. If all are off topic, the text is left empty, unless the
    form has nothing else to show.
    """
    card = runner.card
    cells = {name: _usual_cell(policy, name) for name in names}
    prose = [name for name in names if column_of(card, name).is_prose]
    if not prose:
        return cells
    texts = [*_as_phrases(card.classes)[:_MAX_TEXTS_TRIED], _ANY_TEXT]
    cases = [cells | dict.fromkeys(prose, text) for text in texts]
    with suppress(GraphError):  # a wrapped model may refuse made-up values
        decided = runner.decide(runner.reader.from_records(cases, keep_unreadable=True), card.cost)
        if decided.unfamiliar.all() and len(prose) < len(names):
            return cells
        return cases[int(decided.confidence.argmax())]
    return cases[0]


def _usual_cell(policy: Policy, name: str) -> str:
    card = policy.card
    if name in card.numbers + card.categories:
        typical = card.typical.get(name, [])
    else:  # the stake, at which a row has the model's usual cost
        typical = [round((policy.prices.review_price or 1) / (policy.cost or 1), 2)]
    return column_of(card, name).example(typical)


def _as_phrases(classes: list[str]) -> list[str]:
    """Spell out the classes that are named in words, as in "Card not working"."""
    phrases = (re.sub(r"[\W_]+", " ", name).strip().capitalize() for name in classes)
    return [phrase for phrase in phrases if sum(map(str.isalpha, phrase)) >= _MIN_LETTERS]
