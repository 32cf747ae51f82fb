"""The order in which open cases are reviewed.

Rejections go by what a review saves, and spot checks newest first. The two are mixed at random, so
that a case's place does not say which it is. Checks get their share of the places, and at least
half while reviewers do not keep up, since the alarm depends on them.

With stakes, the rejections that save most are large, and a small case among them would surely be a
spot check. So each check comes with two decoys, which are rejections with stakes like the checks'.
Decoys take at most half of the rejections' places.

A case that another reviewer has answered or passed over comes before the others of its kind. One
that this reviewer has passed over comes after all the rest.
"""

import random
import time
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, and_, false, func, or_, select, true

from demur.log.schema import (
    SECONDS_A_DAY,
    answers,
    decisions,
    holds,
    open_cases,
    passes,
    reviewers,
)
from demur.review.answers.current import UNNAMED
from demur.review.queues.team import is_a_team, is_at_work

_URGENT_SECONDS = 7 * SECONDS_A_DAY  # for so long, a second opinion comes before new spot checks
_DECOYS_A_CHECK = 2
_MAX_SHARE_OF_DECOYS = 0.5

_IS_FRESH = open_cases.c.is_fresh == true()
_HAS_RETURNED = open_cases.c.is_fresh == false()


class QueueEntry(NamedTuple):
    """The serial of the decision under which a case is open, and the case's key."""

    decision: int
    case_key: int


class Backlog:
    """The open cases that one reviewer may be given.

    Attributes:
        size: how many there are, with those that others hold at the moment.
        n_checks: how many of them are spot checks or second opinions.
    """

    def __init__(self, connection: Connection, reviewer: str = UNNAMED) -> None:
        self._reviewer = reviewer
        is_first_answer = open_cases.c.is_second == false()
        is_urgent = or_(is_first_answer, open_cases.c.time > time.time() - _URGENT_SECONDS)
        if reviewer == UNNAMED:
            may_be_asked = or_(is_first_answer, and_(is_urgent, _someone_has_not_answered()))
            may_be_asked = may_be_asked if is_a_team(connection) else is_first_answer
        else:
            may_be_asked = true() if is_a_team(connection) else is_urgent
        is_offered = and_(may_be_asked, ~_is_answered_by(reviewer))
        is_due = and_(is_urgent, ~_is_passed_by(reviewer))
        self._early = and_(_HAS_RETURNED, is_offered, is_due)
        self._late = and_(_HAS_RETURNED, is_offered, ~is_due)

        # Rejections can be very many, so they are counted as the rest of the table.
        count, is_check = select(func.count()).select_from(open_cases), _is_check(True)
        n_open = connection.execute(count).scalar_one()
        n_fresh_checks = connection.execute(count.where(_IS_FRESH, is_check)).scalar_one()
        returned = count.add_columns(
            func.count().filter(is_offered), func.count().filter(is_check, is_offered)
        )
        n_returned, n_offered, n_checks = connection.execute(returned.where(_HAS_RETURNED)).one()
        self.size: int = n_open - n_returned + n_offered
        self.n_checks: int = n_fresh_checks + n_checks
        share = self.n_checks / max(self.size, 1)
        self._share = max(share, 0.5) if self.n_checks and _is_behind(connection) else share
        decoys = _DECOYS_A_CHECK * self._share / max(1 - self._share, 1e-9)
        self._share_of_decoys = min(decoys, _MAX_SHARE_OF_DECOYS)

    def first(self, connection: Connection, limit: int | None) -> list[QueueEntry]:
        """Return the next cases that nobody else holds. The same open cases give the same list."""
        limit, is_free = limit or self.size, ~self._is_held(skips_count=False)
        checks = self._next(connection, limit, is_free, checks=True)
        rejections = self._next(connection, limit, is_free, checks=False)
        rng = np.random.default_rng([self.size, *(c.decision for c in checks[:8] + rejections[:8])])
        if checks and (decoys := _decoys(connection, limit, is_free)):
            rejections = _with_decoys(rejections, decoys, self._share_of_decoys, rng)
        cases = _with_checks(rejections, checks, self._share, limit, rng)
        return cases + _in_order(connection, limit - len(cases), self._late, is_free)

    def one(self, connection: Connection) -> QueueEntry | None:
        """Return the next case for the page, whose kind is drawn anew each time."""
        is_free, found = ~self._is_held(skips_count=True), []
        if random.random() < self._share:
            found = self._next(connection, 1, is_free, checks=True)
        elif random.random() < self._share_of_decoys:
            found = _decoys(connection, 1, is_free)
        found = (
            found
            or self._next(connection, 1, is_free, checks=False)
            or self._next(connection, 1, is_free, checks=True)
            or _in_order(connection, 1, self._late, is_free)
        )
        return found[0] if found else None

    def _next(
        self, connection: Connection, limit: int, is_free: ColumnElement[bool], *, checks: bool
    ) -> list[QueueEntry]:
        """Return the first spot checks, or else the first rejections."""
        early = _in_order(connection, limit, self._early, _is_check(checks), is_free)
        fresh = _in_order(connection, limit - len(early), _IS_FRESH, _is_check(checks), is_free)
        return early + fresh

    def _is_held(self, *, skips_count: bool) -> ColumnElement[bool]:
        """Another reviewer holds the case, or if skips count, this one has just skipped it."""
        blocks = and_(holds.c.reviewer != self._reviewer, ~holds.c.skipped)
        if skips_count:
            blocks = or_(blocks, and_(holds.c.reviewer == self._reviewer, holds.c.skipped))
        is_in_force = holds.c.decision == open_cases.c.decision, holds.c.until > time.time()
        return select(holds.c.decision).where(*is_in_force, blocks).exists()


def _with_checks(
    rejections: list[QueueEntry],
    checks: list[QueueEntry],
    share: float,
    limit: int,
    rng: np.random.Generator,
) -> list[QueueEntry]:
    """Merge the two at random, each in its order, giving checks their share while they last."""
    n_cases = min(limit, len(checks) + len(rejections))
    n_checks = min(int(np.ceil(n_cases * share - 1e-9)), len(checks))
    n_checks = max(n_checks, n_cases - len(rejections))
    n_mixed = min(max(round(n_checks / max(share, 1e-9)), n_checks), n_cases)
    is_check = np.zeros(n_cases, bool)
    is_check[:n_mixed] = rng.permutation(n_mixed) < n_checks
    by_kind = {True: iter(checks), False: iter(rejections)}
    return [next(by_kind[kind]) for kind in is_check.tolist()]


def _with_decoys(
    rejections: list[QueueEntry], decoys: list[QueueEntry], share: float, rng: np.random.Generator
) -> list[QueueEntry]:
    """Give a random share of the rejections' places to decoys. A case can be in both lists."""
    merged: dict[QueueEntry, None] = {}
    next_rejections = (case for case in rejections if case not in merged)
    next_decoys = (case for case in decoys if case not in merged)
    for is_decoy in (rng.random(len(rejections)) < share).tolist():
        decoy = next(next_decoys, None) if is_decoy else None
        merged[decoy or next(next_rejections)] = None
    return list(merged)


def _decoys(connection: Connection, limit: int, is_free: ColumnElement[bool]) -> list[QueueEntry]:
    rank = open_cases.c.decoy_rank
    query = select(*open_cases.c[QueueEntry._fields]).where(rank.is_not(None), is_free)
    return list(map(QueueEntry._make, connection.execute(query.order_by(rank).limit(limit))))


def _in_order(connection: Connection, limit: int, *where: ColumnElement[bool]) -> list[QueueEntry]:
    if limit < 1:
        return []
    order = open_cases.c["spot_check", "rank", "decision"]
    query = select(*open_cases.c[QueueEntry._fields]).where(*where).order_by(*order).limit(limit)
    return list(map(QueueEntry._make, connection.execute(query).all()))


def _is_check(is_check: bool) -> ColumnElement[bool]:
    return open_cases.c.spot_check == (true() if is_check else false())


def _is_answered_by(reviewer: Any) -> ColumnElement[bool]:
    """The reviewer's latest word on the case is an answer, and not its withdrawal."""
    latest = select(answers.c.answer).where(
        answers.c.case_key == open_cases.c.case_key,
        answers.c.reviewer == reviewer,
        answers.c.is_truth == false(),
    )
    latest = latest.order_by(answers.c.serial.desc()).limit(1).correlate_except(answers)
    return latest.scalar_subquery().is_not(None)


def _someone_has_not_answered() -> ColumnElement[bool]:
    return select(reviewers).where(is_at_work(), ~_is_answered_by(reviewers.c.name)).exists()


def _is_passed_by(reviewer: str) -> ColumnElement[bool]:
    """An unnamed queue may go to anyone, so for it every pass counts."""
    query = select(passes).where(passes.c.case_key == open_cases.c.case_key)
    return (query if reviewer == UNNAMED else query.where(passes.c.reviewer == reviewer)).exists()


def _is_behind(connection: Connection) -> bool:
    """Return whether reviewers have left a case open, and more work has come since."""
    waiting = select(open_cases.c.time).where(open_cases.c.is_second == false())
    oldest = connection.scalar(waiting.order_by(open_cases.c.decision).limit(1))
    newest = connection.scalar(
        select(decisions.c.time).order_by(decisions.c.serial.desc()).limit(1)
    )
    earlier = select(answers.c.time).where(answers.c.time < newest)
    answered = connection.scalar(earlier.order_by(answers.c.serial.desc()).limit(1))
    return oldest is not None and answered is not None and oldest <= answered
