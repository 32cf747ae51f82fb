"""One turn of a reviewer: what they did with a case, and the case that they get next."""

from typing import Annotated, Any, Literal

import msgspec

from demur.columns.kinds import column_of
from demur.log.cases import Case
from demur.log.store import Store
from demur.review.page.hints import hints_for
from demur.review.page.keys import keys_for
from demur.review.queues import claims
from demur.runtime.runner import Runner
from demur.tables.cells import cell_text

_MAX_CHARACTERS = 100_000  # of a cell: megabytes would freeze the browser


class Turn(msgspec.Struct, forbid_unknown_fields=True):
    """What the page sends. Sending a turn twice does what sending it once does.

    Attributes:
        reviewer: a person's name.
        action: "unskip" brings back all their skipped cases. "leave" gives their case back.
    """

    reviewer: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    action: Literal["look", "answer", "skip", "unskip", "undo", "leave"] = "look"
    decision_id: str = ""
    answer: str = ""


def take_turn(store: Store, runner: Runner, turn: Turn) -> dict[str, Any]:
    """Carry out a turn, and return the next case with the counts of open and skipped ones.

    `runner` is the model in force. Nothing in the result depends on what was decided for the case.
    """
    case = _act(store, turn)
    return {
        "case": case and _shown(case, runner),
        "left": claims.count_open(store, turn.reviewer),
        "skipped": claims.count_skipped(store, turn.reviewer),
    }


def _act(store: Store, turn: Turn) -> Case | None:
    match turn.action:
        case "undo":
            return claims.undo(store, turn.decision_id, turn.reviewer)
        case "leave":
            claims.release(store, turn.reviewer)
            return None
        case "answer":
            claims.settle(store, turn.decision_id, turn.answer, turn.reviewer)
        case "skip":
            claims.skip(store, turn.decision_id, turn.reviewer)
        case "unskip":
            claims.release_skipped(store, turn.reviewer)
    return claims.claim(store, turn.reviewer)


def _shown(case: Case, runner: Runner) -> dict[str, Any]:
    listed, mattering = hints_for(case, runner)
    card = case.card  # a large stake hints at a rejection, so it is shown only if it is an input
    hidden = {card.stake_column} - {*card.numbers, *card.categories}
    return {
        "decision_id": case.decision_id,
        "target": case.card.target,
        "classes": case.classes,
        "listed": listed,
        "keys": keys_for(case.classes, listed),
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
