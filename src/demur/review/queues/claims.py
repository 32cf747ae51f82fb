"""Hands open cases to the review page, one at a time and never the same to two reviewers."""

import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, and_, delete, func, select

from demur.common.errors import InputError
from demur.log.cases import Case, find_one
from demur.log.schema import decisions, holds, open_cases
from demur.log.store import Store
from demur.review.answers.current import current_answers
from demur.review.answers.recording import AnswerReader, AnswerSource, record_answers
from demur.review.queues.handouts import hold, record_handout, record_passes
from demur.review.queues.order import Backlog
from demur.review.queues.reopening import judge_reviewers

CLAIM_SECONDS = 600
SKIP_SECONDS = 3600


def claim(store: Store, name: str) -> Case | None:
    """Return the case that this reviewer holds, or else the next free one, and hold it."""
    reviewer = _source_named(name).reviewer
    case = _claim(store, reviewer)
    if case is None and judge_reviewers(store):  # the last answers may have reopened cases
        case = _claim(store, reviewer)
    return case


def _claim(store: Store, reviewer: str) -> Case | None:
    with store.reading() as connection:
        backlog = Backlog(connection, reviewer)
    with store.writing() as connection:
        connection.execute(delete(holds).where(holds.c.until <= time.time()))
        serial = connection.scalar(select(holds.c.decision).where(_is_claim_of(reviewer)))
        if serial is None:
            if (case := backlog.one(connection)) is None:
                return None
            serial = case.decision
            record_handout(store, connection, [case.case_key], reviewer)
        hold(store, connection, [serial], reviewer, CLAIM_SECONDS)
        found = connection.execute(select(decisions).where(decisions.c.serial == serial))
        return AnswerReader(store, connection).case(found.one())


def settle(store: Store, decision_id: str, answer: object, name: str) -> None:
    """Answer a case. Only `undo` changes an answer here, since another tab may have given it."""
    source = _source_named(name)
    with store.writing() as connection:
        decision, own = _decision_and_answer(store, connection, decision_id, source)
        label = AnswerReader(store, connection).classes(decision.model).read(answer)
        if own not in (None, label):
            raise InputError("you have answered this case already, and that answer stands.")
        record_answers(store, connection, {decision.case_key: label}, source)
    judge_reviewers(store, lazily=True)


def skip(store: Store, decision_id: str, name: str) -> None:
    """Pass a case over. Others get it first, and this reviewer not at all for an hour."""
    source = _source_named(name)
    with store.writing() as connection:
        decision, own = _decision_and_answer(store, connection, decision_id, source)
        if own is None:
            record_passes(store, connection, [decision.case_key], source.reviewer)
            serials = _open_serials(connection, decision)
            hold(store, connection, serials, source.reviewer, SKIP_SECONDS, skipped=True)


def release(store: Store, name: str) -> None:
    """Give back the case that this reviewer holds, without passing it over."""
    with store.writing() as connection:
        connection.execute(delete(holds).where(_is_claim_of(_source_named(name).reviewer)))


def count_skipped(store: Store, name: str) -> int:
    """Return how many open cases this reviewer's own skips keep from them."""
    reviewer = _source_named(name).reviewer
    skips = select(func.count()).where(
        holds.c.reviewer == reviewer, holds.c.skipped, holds.c.until > time.time()
    )
    with store.reading() as connection:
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
        decision, own = _decision_and_answer(store, connection, decision_id, source)
        if decision.forgotten is not None:
            raise InputError("this case has been forgotten.")
        if own is None:
            _check_skip_can_be_undone(connection, decision, source.reviewer)
        else:
            record_answers(store, connection, {decision.case_key: None}, source)
        connection.execute(delete(holds).where(_is_claim_of(source.reviewer)))
        serials = _open_serials(connection, decision) or [decision.serial]
        hold(store, connection, serials, source.reviewer, CLAIM_SECONDS)
        case = AnswerReader(store, connection).case(decision)
    judge_reviewers(store, lazily=True)
    return case


def count_open(store: Store, name: str) -> int:
    with store.reading() as connection:
        return Backlog(connection, _source_named(name).reviewer).size


def _check_skip_can_be_undone(connection: Connection, decision: Row[Any], reviewer: str) -> None:
    serials = [decision.serial, *_open_serials(connection, decision)]
    found = connection.execute(select(holds).where(holds.c.decision.in_(serials))).all()
    others = (each for each in found if each.reviewer != reviewer)
    if any(not each.skipped and each.until > time.time() for each in others):
        raise InputError("another reviewer has this case now.")
    if all(each.reviewer != reviewer for each in found):
        raise InputError("there is nothing to undo in this case.")


def _source_named(name: str) -> AnswerSource:
    if not name.strip():
        raise InputError("a reviewer needs a name.")
    return AnswerSource(name.strip())


def _decision_and_answer(
    store: Store, connection: Connection, decision_id: str, source: AnswerSource
) -> tuple[Row[Any], str | None]:
    """Return a decision, and this reviewer's answer to its case if they have given one."""
    decision = find_one(store, connection, decision_id)[-1]
    case = current_answers(store, connection, [decision.case_key])[decision.case_key]
    return decision, source.answer_to(case)


def _open_serials(connection: Connection, decision: Row[Any]) -> list[int]:
    """Return the serial under which a decision's case is open, or none if it is closed."""
    of_case = select(decisions.c.serial).where(decisions.c.case_key == decision.case_key)
    query = select(open_cases.c.decision).where(open_cases.c.decision.in_(of_case))
    return list(connection.scalars(query))


def _is_claim_of(reviewer: str) -> ColumnElement[bool]:
    return and_(holds.c.reviewer == reviewer, ~holds.c.skipped, ~holds.c.is_in_queue)
