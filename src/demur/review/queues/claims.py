"""Hands open cases to reviewers, one at a time and never the same to two."""

import random
import time
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, or_, select

from demur.common.errors import InputError
from demur.log.cases import Case, as_case, find_one
from demur.log.schema import answers, decisions, holds, open_cases
from demur.log.store import Store, check_storable
from demur.log.writing import rank
from demur.review.answers.classes import Classes
from demur.review.answers.recording import add_answers
from demur.review.queues.order import in_order, open_counts

CLAIM_SECONDS = 600
SKIP_SECONDS = 3600


def claim(store: Store, reviewer: str) -> Case | None:
    """The case that this reviewer holds, for longer, or else the next that nobody holds."""
    check_storable("a reviewer's name", reviewer)
    with store.reading() as connection:
        n_open, n_spot_checks = open_counts(connection)
    spot_check_first = random.random() * n_open < n_spot_checks
    with store.writing() as connection:
        connection.execute(delete(holds).where(holds.c.until <= time.time()))
        held = select(holds.c.decision).where(holds.c.reviewer == reviewer, ~holds.c.skipped)
        taken = select(holds.c.decision).where(or_(holds.c.reviewer == reviewer, ~holds.c.skipped))
        free = [
            in_order(spot_checks=kind).where(open_cases.c.decision.not_in(taken))
            for kind in (spot_check_first, not spot_check_first)
        ]
        for query in (held, *free):
            if (serial := connection.scalar(query.limit(1))) is not None:
                _hold(connection, serial, reviewer, skipped=False)
                found = connection.execute(select(decisions).where(decisions.c.serial == serial))
                return as_case(store, connection, found.one())
    return None


def settle(store: Store, decision_id: str, answer: object, reviewer: str) -> None:
    """Answer a case. That is too late only if someone else has answered it."""
    with store.writing() as connection:
        decision, latest = _look_up(store, connection, decision_id, reviewer)
        label = Classes(store.card(connection, decision.model).classes).read(answer)
        if latest != label:
            add_answers(store, connection, {decision.serial: label}, reviewer)


def skip(store: Store, decision_id: str, reviewer: str) -> None:
    """Leave a case to the other reviewers for a while."""
    check_storable("a reviewer's name", reviewer)
    with store.writing() as connection:
        decision = find_one(store, connection, decision_id)[-1]
        _hold(connection, decision.serial, reviewer, skipped=True)


def undo(store: Store, decision_id: str, reviewer: str) -> Case:
    """Withdraw this reviewer's answer or skip, and hold that case in place of the present one."""
    with store.writing() as connection:
        decision, latest = _look_up(store, connection, decision_id, reviewer)
        serial = decision.serial
        mine = select(holds).where(holds.c.decision == serial, holds.c.reviewer == reviewer)
        others = select(holds).where(
            holds.c.decision == serial,
            holds.c.reviewer != reviewer,
            ~holds.c.skipped,
            holds.c.until > time.time(),
        )
        if decision.forgotten is not None:
            raise InputError("this case has been forgotten.")
        if latest is not None:
            add_answers(store, connection, {serial: None}, reviewer)
            if decision.rejected or decision.spot_check:
                order = decision.spot_check, rank(decision.spot_check, decision.saving)
                case = serial, decision.time, decision.model, *order
                connection.execute(insert(open_cases).values(case))
        elif connection.execute(others).first():
            raise InputError("another reviewer has this case now.")
        elif not connection.execute(mine).first():
            raise InputError("there is nothing to undo in this case.")
        connection.execute(delete(holds).where(holds.c.reviewer == reviewer, ~holds.c.skipped))
        _hold(connection, serial, reviewer, skipped=False)
        return as_case(store, connection, decision)


def count_open(store: Store) -> int:
    with store.reading() as connection:
        return open_counts(connection)[0]


def _look_up(
    store: Store, connection: Connection, decision_id: str, reviewer: str
) -> tuple[Row[Any], str | None]:
    """A decision and its answer, unless that answer is someone else's."""
    check_storable("a reviewer's name", reviewer)
    decision = find_one(store, connection, decision_id)[-1]
    query = select(answers).where(answers.c.decision == decision.serial)
    latest = connection.execute(query.order_by(answers.c.serial.desc()).limit(1)).first()
    if latest is None or latest.answer is None:
        return decision, None
    if latest.by != reviewer:
        raise InputError("someone else has answered this case meanwhile.")
    return decision, latest.answer


def _hold(connection: Connection, serial: int, reviewer: str, *, skipped: bool) -> None:
    until = time.time() + (SKIP_SECONDS if skipped else CLAIM_SECONDS)
    connection.execute(
        delete(holds).where(holds.c.decision == serial, holds.c.reviewer == reviewer)
    )
    connection.execute(insert(holds).values((serial, reviewer, skipped, until)))
