"""Hands open cases to reviewers, one at a time and never the same to two."""

import random
import time
from typing import Any

from sqlalchemy import Connection, Row, delete, func, insert, or_, select

from demur.common.errors import InputError
from demur.log.cases import Case, as_case, find_one
from demur.log.schema import decisions, holds, open_cases
from demur.log.store import Store
from demur.review.answers.classes import Classes
from demur.review.answers.current import current_answers
from demur.review.answers.recording import AnswerSource, record_answers
from demur.review.answers.reviewers import note_reviewer
from demur.review.queues.order import Backlog

CLAIM_SECONDS = 600
SKIP_SECONDS = 3600


def claim(store: Store, name: str) -> Case | None:
    """The case that this reviewer holds, for longer, or else the next that nobody holds."""
    reviewer = _source_named(name).reviewer
    with store.writing() as connection:
        note_reviewer(connection, reviewer)
    with store.reading() as connection:
        backlog = Backlog(connection, reviewer)
        check_first = random.random() < backlog.share_of_checks()
    with store.writing() as connection:
        connection.execute(delete(holds).where(holds.c.until <= time.time()))
        held = select(holds.c.decision).where(holds.c.reviewer == reviewer, ~holds.c.skipped)
        taken = select(holds.c.decision).where(or_(holds.c.reviewer == reviewer, ~holds.c.skipped))
        free = [
            backlog.in_order(checks=kind).where(open_cases.c.decision.not_in(taken))
            for kind in (check_first, not check_first)
        ]
        for query in (held, *free):
            if (serial := connection.scalar(query.limit(1))) is not None:
                _hold(connection, serial, reviewer, skipped=False)
                found = connection.execute(select(decisions).where(decisions.c.serial == serial))
                return as_case(store, connection, found.one())
    return None


def settle(store: Store, decision_id: str, answer: object, name: str) -> None:
    """Answer a case. Only `undo` changes an answer here, since another tab may have given it."""
    source = _source_named(name)
    with store.writing() as connection:
        decision, own = _look_up(store, connection, decision_id, source)
        label = Classes(store.card(connection, decision.model).classes).read(answer)
        if own not in (None, label):
            raise InputError("you have answered this case already, and that answer stands.")
        record_answers(store, connection, {decision.case_key: label}, source)


def skip(store: Store, decision_id: str, name: str) -> None:
    """Leave a case to the other reviewers for a while."""
    with store.writing() as connection:
        decision = find_one(store, connection, decision_id)[-1]
        _hold(connection, decision.serial, _source_named(name).reviewer, skipped=True)


def count_skipped(store: Store, name: str) -> int:
    """Return how many open cases this reviewer's own skips keep from them."""
    with store.reading() as connection:
        skips = select(func.count()).where(
            holds.c.reviewer == _source_named(name).reviewer,
            holds.c.skipped,
            holds.c.until > time.time(),
            holds.c.decision.in_(select(open_cases.c.decision)),
        )
        return connection.execute(skips).scalar_one()


def release_skipped(store: Store, name: str) -> None:
    """Offer the cases that this reviewer skipped to them again."""
    reviewer = _source_named(name).reviewer
    with store.writing() as connection:
        connection.execute(delete(holds).where(holds.c.reviewer == reviewer, holds.c.skipped))


def undo(store: Store, decision_id: str, name: str) -> Case:
    """Withdraw this reviewer's answer or skip, and hold that case in place of the present one."""
    source = _source_named(name)
    with store.writing() as connection:
        decision, own = _look_up(store, connection, decision_id, source)
        serial, reviewer = decision.serial, source.reviewer
        mine = select(holds).where(holds.c.decision == serial, holds.c.reviewer == reviewer)
        others = select(holds).where(
            holds.c.decision == serial,
            holds.c.reviewer != reviewer,
            ~holds.c.skipped,
            holds.c.until > time.time(),
        )
        if decision.forgotten is not None:
            raise InputError("this case has been forgotten.")
        if own is not None:
            record_answers(store, connection, {decision.case_key: None}, source)
        elif connection.execute(others).first():
            raise InputError("another reviewer has this case now.")
        elif not connection.execute(mine).first():
            raise InputError("there is nothing to undo in this case.")
        connection.execute(delete(holds).where(holds.c.reviewer == reviewer, ~holds.c.skipped))
        _hold(connection, serial, reviewer, skipped=False)
        return as_case(store, connection, decision)


def count_open(store: Store, name: str) -> int:
    with store.reading() as connection:
        return Backlog(connection, _source_named(name).reviewer).size


def _source_named(name: str) -> AnswerSource:
    if not name.strip():
        raise InputError("a reviewer needs a name.")
    return AnswerSource(name.strip())


def _look_up(
    store: Store, connection: Connection, decision_id: str, source: AnswerSource
) -> tuple[Row[Any], str | None]:
    """A decision, and this reviewer's answer to its case."""
    decision = find_one(store, connection, decision_id)[-1]
    return decision, source.answer_to(
        current_answers(store, connection, [decision.case_key])[decision.case_key]
    )


def _hold(connection: Connection, serial: int, reviewer: str, *, skipped: bool) -> None:
    until = time.time() + (SKIP_SECONDS if skipped else CLAIM_SECONDS)
    connection.execute(
        delete(holds).where(holds.c.decision == serial, holds.c.reviewer == reviewer)
    )
    connection.execute(insert(holds).values((serial, reviewer, skipped, until)))
