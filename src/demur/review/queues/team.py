"""Who is reviewing. Only an answer counts as work: looking at the queue does not."""

import time

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from demur.log.schema import SECONDS_A_DAY, reviewers
from demur.review.answers.current import UNNAMED

_AT_WORK_SECONDS = 30 * SECONDS_A_DAY


def note_answer_by(connection: Connection, reviewer: str) -> None:
    if reviewer == UNNAMED:
        return
    seen = update(reviewers).where(reviewers.c.name == reviewer).values(seen=time.time())
    if not connection.execute(seen).rowcount:
        connection.execute(insert(reviewers).values(name=reviewer, seen=time.time()))


def is_at_work() -> ColumnElement[bool]:
    """Return the condition that a row of `reviewers` has answered lately."""
    return reviewers.c.seen > time.time() - _AT_WORK_SECONDS


def is_a_team(connection: Connection) -> bool:
    """Return whether two named reviewers are at work, so that one can check the other."""
    return connection.execute(select(func.count()).where(is_at_work())).scalar_one() > 1
