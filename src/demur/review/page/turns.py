"""One turn of a reviewer: what they did with a case, and the case that they get next."""

from typing import Annotated, Any, Literal

import msgspec

from demur.columns.kinds import column_of
from demur.log.cases import Case
from demur.log.store import Store
from demur.review.page.hints import hints_for
from demur.review.queues.claims import claim, count_open, settle, skip, undo
from demur.runtime.runner import Runner
from demur.tables.cells import cell_text

_MAX_CHARACTERS = 100_000  # of a cell: megabytes would freeze the browser


class Turn(msgspec.Struct, forbid_unknown_fields=True):
    """`reviewer` is a person's name. To "leave" is to skip and take no other case."""

    reviewer: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    action: Literal["look", "answer", "skip", "undo", "leave"] = "look"
    decision_id: str = ""
    answer: str = ""


def take_turn(store: Store, runner: Runner, turn: Turn) -> dict[str, Any]:
    """`runner` is the model in force. Nothing here depends on what was decided for the case."""
    case = _act(store, turn)
    return {"case": case and _shown(case, runner), "left": count_open(store, turn.reviewer)}


def _act(store: Store, turn: Turn) -> Case | None:
    if turn.action == "undo":
        return undo(store, turn.decision_id, turn.reviewer)
    if turn.action == "answer":
        settle(store, turn.decision_id, turn.answer, turn.reviewer)
    elif turn.action != "look":
        skip(store, turn.decision_id, turn.reviewer)
    return None if turn.action == "leave" else claim(store, turn.reviewer)


def _shown(case: Case, runner: Runner) -> dict[str, Any]:
    on_keys, mattering = hints_for(case, runner)
    card = case.card  # a large stake hints at a rejection, so it is shown only if it is an input
    hidden = {card.stake_column} - {*card.numbers, *card.categories}
    return {
        "decision_id": case.decision_id,
        "target": case.card.target,
        "classes": case.card.classes,
        "on_keys": on_keys,
        "fields": [
            {
                "name": name,
                "text": _cut(cell_text(value)),
                "is_prose": column_of(case.card, name).is_prose,
                "matters": name in mattering,
            }
            for name, value in case.fields.items()
            if name not in hidden
        ],
    }


def _cut(text: str) -> str:
    n_more = len(text) - _MAX_CHARACTERS
    return text if n_more <= 0 else f"{text[:_MAX_CHARACTERS]}… and {n_more:,} more characters"
