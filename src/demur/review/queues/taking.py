"""Hands out a list of open cases, for a file or for a program."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from demur.common.errors import InputError, Option
from demur.log.schema import SECONDS_A_DAY
from demur.log.store import Store
from demur.review.answers.recording import AnswerSource
from demur.review.queues.handouts import drop_holds, hold, record_handout
from demur.review.queues.order import Backlog
from demur.review.queues.reopening import judge_reviewers

QUEUE_SECONDS = SECONDS_A_DAY  # for so long, a named queue's cases go to nobody else


@dataclass(frozen=True)
class Handout:
    """The serials of the cases' decisions in order, and how many cases are open in all."""

    serials: list[int]
    backlog: int


@contextmanager
def handing_out(store: Store, limit: int | None, by: str | None) -> Iterator[Handout]:
    """Take the next cases for a reviewer. If the block fails, they are not held."""
    if limit is not None and limit < 1:
        raise InputError(Option("limit"), f" must be at least 1, got {limit}.")
    reviewer = AnswerSource(by or "").reviewer
    judge_reviewers(store)
    with store.writing() as connection:
        backlog = Backlog(connection, reviewer)
        cases = backlog.first(connection, limit)
        serials = [case.decision for case in cases]
        record_handout(store, connection, [case.case_key for case in cases], reviewer)
        if reviewer:
            hold(store, connection, serials, reviewer, QUEUE_SECONDS, is_in_queue=True)
    try:
        yield Handout(serials, backlog.size)
    except BaseException:
        with store.writing() as connection:
            drop_holds(store, connection, serials, reviewer)
        raise
