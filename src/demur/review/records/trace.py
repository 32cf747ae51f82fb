"""One case's story."""

import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from demur.log.cases import Fields, as_case, find_one
from demur.log.schema import answers, open_cases
from demur.log.store import Location, Store, opened
from demur.review.monitoring.results import LogResult


class LoggedAnswer(LogResult):
    """An `answer` of None withdraws the one before."""

    time: datetime
    answer: str | None
    by: str


class LoggedDecision(LogResult):
    """A decision under the names of a scored file, and what became of it.

    Attributes:
        id: the user's own ID.
        inputs: the row as the model read it, and any ID, group, time or stake column.
        chance: the chance that the row had of being sent to review.
        answer: the latest of `answers`, which stands.
        forgotten: when the inputs, detail, shortlist and reasons were erased.
    """

    decision_id: str
    id: str | None
    time: datetime
    model: str
    target: str
    cost: float | None
    inputs: Fields | None
    prediction: str
    best_guess: str
    confidence: float
    rejected: bool
    reason: str
    detail: str = ""
    shortlist: tuple[str, ...] = ()
    because: tuple[dict[str, Any], ...] = ()
    chance: float
    spot_check: bool
    open: bool
    answer: str | None
    answers: list[LoggedAnswer]
    forgotten: datetime | None


class Trace(LogResult):
    """Oldest first. A case that was decided again, as by a new model, has several."""

    decisions: list[LoggedDecision]


def trace(store: Location, id: str) -> Trace:
    """All that the log holds for a decision ID or for one of your own."""
    with opened(store) as log, log.reading() as connection:
        found = find_one(log, connection, str(id))
        return Trace(decisions=[_story(log, connection, decision) for decision in found])


def _story(store: Store, connection: Connection, decision: Row[Any]) -> LoggedDecision:
    case = as_case(store, connection, decision)
    mine = select(answers).where(answers.c.decision == decision.serial).order_by(answers.c.serial)
    given = [
        LoggedAnswer(time=_moment(row.time), answer=row.answer, by=row.by)
        for row in connection.execute(mine)
    ]
    is_open = select(open_cases).where(open_cases.c.decision == decision.serial)
    return LoggedDecision(
        decision_id=decision.decision_id,
        id=decision.case_id,
        time=_moment(decision.time),
        model=decision.model,
        target=case.card.target,
        cost=decision.cost,
        inputs=case.fields or None,
        prediction=case.card.reject_label if decision.rejected else decision.best_guess,
        best_guess=decision.best_guess,
        confidence=round(decision.confidence, 8),
        rejected=decision.rejected,
        reason=decision.reason,
        **json.loads(decision.notes or "{}"),
        chance=decision.chance,
        spot_check=decision.spot_check,
        open=connection.execute(is_open).first() is not None,
        answer=given[-1].answer if given else None,
        answers=given,
        forgotten=decision.forgotten and _moment(decision.forgotten),
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
