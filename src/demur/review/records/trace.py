"""All that the log holds of one case."""

import json
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from sqlalchemy import Connection, Row, select

from demur.log.cases import Fields, fields_of, find_one
from demur.log.class_names import ClassNames, logged_cards
from demur.log.schema import answers, decisions, open_cases
from demur.log.store import Location, Store, opened
from demur.review.answers.current import Answer, current_answers
from demur.review.answers.verdicts import Verdict, Verdicts
from demur.review.queues.reopening import discarded_reviewers
from demur.review.results import LogResult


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
        answer: the verdict on its case, from `answers`, under the class's present name.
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
    """Return all that the log holds for a decision ID or for one of your own."""
    with opened(store) as log, log.reading() as connection:
        keys = [decision.case_key for decision in find_one(log, connection, str(id))]
        query = select(decisions).where(log.one_of(decisions.c.case_key, keys))
        found = sorted(connection.execute(query), key=lambda decision: decision.serial)
        verdicts, open_keys = _verdicts(log, connection, keys), _open_keys(connection, found)
        # The queue may not have caught up with a reviewer who was discarded a moment ago.
        was_sent = {d.case_key for d in found if (d.rejected or d.spot_check) and not d.forgotten}
        open_keys |= {key for key in was_sent & verdicts.keys() if verdicts[key] is None}
        stories = [
            _story(log, connection, each, verdicts.get(each.case_key), each.case_key in open_keys)
            for each in found
        ]
    return Trace(decisions=stories)


def _open_keys(connection: Connection, found: list[Row[Any]]) -> set[int]:
    """Return the keys of the cases that await their first answer under one of these decisions."""
    query = select(open_cases.c.case_key).where(
        open_cases.c.decision.in_([decision.serial for decision in found]), ~open_cases.c.is_second
    )
    return set(connection.scalars(query))


def _verdicts(store: Store, connection: Connection, keys: list[int]) -> dict[int, str | None]:
    """Return each answered case's verdict under today's name, or None if no answer counts.

    Only a case with several opinions needs all the log's answers, to weigh its reviewers.
    """
    cards = logged_cards(store, connection)
    names, all_verdicts = (
        ClassNames.of_log(store, connection),
        cache(partial(Verdicts, store, connection)),
    )
    discarded = cache(partial(discarded_reviewers, store, connection))
    found: dict[int, str | None] = {}
    for key, case in current_answers(store, connection, keys).items():
        verdict: Answer | Verdict | None
        if case.truth:
            verdict = case.truth
        elif len(case.opinions) > 1:
            verdict = all_verdicts().of(all_verdicts().cases[key])
        else:
            verdict = next(
                (a for name, a in case.opinions.items() if name not in discarded()), None
            )
        if case:
            target = cards[case.decisions[-1].model].target
            found[key] = names.current(target, verdict.answer) if verdict else None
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
        guaranteed=decision.by_file_policy if card.guarantee else None,
        chance=decision.chance,
        spot_check=decision.spot_check,
        open=is_open,
        answer=verdict,
        answers=given,
        forgotten=decision.forgotten and _moment(decision.forgotten),
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
