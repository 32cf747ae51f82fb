"""One case's story."""

import json
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from sqlalchemy import Connection, Row, false, select

from demur.log.cases import Fields, fields_of, find_one
from demur.log.schema import answers, decisions, open_cases
from demur.log.store import Location, Store, opened
from demur.review.answers.current import current_answers
from demur.review.answers.verdicts import Verdicts
from demur.review.monitoring.results import LogResult


class LoggedAnswer(LogResult):
    """An `answer` of None withdraws the same reviewer's one before. A `truth` is a real outcome."""

    time: datetime
    answer: str | None
    by: str
    truth: bool


class LoggedDecision(LogResult):
    """A decision under the names of a scored file, and what became of it.

    Attributes:
        id: the user's own ID.
        inputs: the row as the model read it, and any ID, group, time, stake or kept column.
        chance: the chance that the row had of being sent to review.
        guaranteed: whether the model's guarantee covers it. None if the model has none.
        answer: the verdict on its case, from `answers`.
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
    guaranteed: bool | None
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
        keys = [decision.case_key for decision in find_one(log, connection, str(id))]
        query = select(decisions).where(log.one_of(decisions.c.case_key, keys))
        found = sorted(connection.execute(query), key=lambda decision: decision.serial)
        serials = [decision.serial for decision in found]
        waiting = select(open_cases.c.decision).where(
            log.one_of(open_cases.c.decision, serials), open_cases.c.is_second == false()
        )
        opening = set(connection.scalars(waiting))
        open_keys = {decision.case_key for decision in found if decision.serial in opening}
        verdicts = _verdicts(log, connection, keys)
        return Trace(
            decisions=[
                _story(log, connection, each, verdicts[each.case_key], each.case_key in open_keys)
                for each in found
            ]
        )


def _verdicts(store: Store, connection: Connection, keys: list[int]) -> dict[int, str | None]:
    """Only a case with several opinions needs the whole log, to weigh its reviewers."""
    answered_cases, found = current_answers(store, connection, keys), {}
    weighed = cache(partial(Verdicts, store, connection))
    for key, case in answered_cases.items():
        said: Any = case.truth or next(iter(case.opinions.values()), None)
        if len(case.opinions) > 1:
            said = weighed().of(case)
        found[key] = said.answer if said else None
    return found


def _story(
    store: Store, connection: Connection, decision: Row[Any], verdict: str | None, is_open: bool
) -> LoggedDecision:
    card = store.card(connection, decision.model)
    mine = select(answers).where(answers.c.case_key == decision.case_key).order_by(answers.c.serial)
    given = [
        LoggedAnswer(time=_moment(row.time), answer=row.answer, by=row.by, truth=row.is_truth)
        for row in connection.execute(mine)
    ]
    return LoggedDecision(
        decision_id=decision.decision_id,
        id=decision.case_id,
        time=_moment(decision.time),
        model=decision.model,
        target=card.target,
        cost=decision.cost,
        inputs=fields_of(card, decision) or None,
        prediction=card.reject_label if decision.rejected else decision.best_guess,
        best_guess=decision.best_guess,
        confidence=round(decision.confidence, 8),
        rejected=decision.rejected,
        reason=decision.reason,
        **json.loads(decision.notes or "{}"),
        guaranteed=decision.is_as_filed if card.guarantee else None,
        chance=decision.chance,
        spot_check=decision.spot_check,
        open=is_open,
        answer=verdict,
        answers=given,
        forgotten=decision.forgotten and _moment(decision.forgotten),
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
