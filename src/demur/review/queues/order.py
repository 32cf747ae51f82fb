"""The order in which open cases are reviewed.

Rejections go by what a review saves. Second opinions and then the newest spot checks are mixed in
at random, so a case's place does not say which it is. They get their share of the places, and at
least half while reviewers do not keep up, since the alarm depends on them.
"""

import time
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, false, func, or_, select, true

from demur.log.schema import answers, decisions, open_cases
from demur.review.answers.current import UNNAMED
from demur.review.answers.reviewers import is_a_team
from demur.review.answers.verdicts import SECOND_OPINION_SECONDS


class Backlog:
    """The open cases that one reviewer may be given."""

    def __init__(self, connection: Connection, reviewer: str = UNNAMED) -> None:
        self._connection = connection
        self._is_offered = open_cases.c.is_second == false()
        if is_a_team(connection):
            theirs = select(answers.c.serial).where(
                decisions.c.serial == open_cases.c.decision,
                answers.c.case_key == decisions.c.case_key,
                answers.c.reviewer == reviewer,
            )
            is_due = open_cases.c.time > time.time() - SECOND_OPINION_SECONDS
            self._is_offered = or_(self._is_offered, is_due & ~theirs.exists())
        n_open = connection.execute(select(func.count()).select_from(open_cases)).scalar_one()
        counts = select(func.count(), func.count().filter(self._is_offered))
        checks = counts.select_from(open_cases).where(open_cases.c.spot_check == true())
        n_all_checks, self.n_checks = connection.execute(checks).one()
        self.size = n_open - n_all_checks + self.n_checks

    def in_order(self, *, checks: bool) -> Select[Any]:
        """The serial numbers of the decisions behind the cases of one kind."""
        query = select(open_cases.c.decision).order_by(open_cases.c.rank, open_cases.c.decision)
        if checks:
            return query.where(open_cases.c.spot_check == true(), self._is_offered)
        return query.where(open_cases.c.spot_check == false())

    def share_of_checks(self) -> float:
        share = self.n_checks / max(self.size, 1)
        return max(share, 0.5) if self.n_checks and self._is_behind() else share

    def _is_behind(self) -> bool:
        """Whether reviewers left a case open, and more work has come since."""
        scalar = self._connection.scalar
        waiting = select(open_cases.c.time).where(open_cases.c.is_second == false())
        oldest = scalar(waiting.order_by(open_cases.c.decision).limit(1))
        newest = scalar(select(decisions.c.time).order_by(decisions.c.serial.desc()).limit(1))
        earlier = select(answers.c.time).where(answers.c.time < newest)
        answered = scalar(earlier.order_by(answers.c.serial.desc()).limit(1))
        return oldest is not None and answered is not None and oldest <= answered

    def first(self, limit: int | None) -> list[int]:
        """The next cases' serial numbers, which are the same for the same open cases."""
        n_cases, share = min(limit or self.size, self.size), self.share_of_checks()
        n_checks = min(int(np.ceil(n_cases * share - 1e-9)), self.n_checks)
        n_checks = max(n_checks, n_cases - self.size + self.n_checks)
        checks, rejections = (
            self._connection.scalars(self.in_order(checks=kind).limit(n)).all()
            for kind, n in ((True, n_checks), (False, n_cases - n_checks))
        )
        rng = np.random.default_rng([self.size, *checks[:8], *rejections[:8]])
        n_mixed = min(max(round(n_checks / max(share, 1e-9)), n_checks), n_cases)
        is_check = np.zeros(n_cases, bool)
        is_check[:n_mixed] = rng.permutation(n_mixed) < n_checks
        serials = np.empty(n_cases, np.int64)
        serials[is_check], serials[~is_check] = checks, rejections
        return serials.tolist()
