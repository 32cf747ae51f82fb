"""The order in which open cases are reviewed.

Rejections go by what a review saves. Spot checks go in the order in which they were drawn, which
the alarm needs. The two are mixed at random, in proportion to how many of each are open, so a
case's place does not say which it is.
"""

from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, false, func, select, true

from demur.log.schema import open_cases


def first_in_order(connection: Connection, limit: int | None) -> tuple[list[int], int]:
    """The next cases' serial numbers, the same for the same open cases, and how many are open."""
    n_open, n_drawn = open_counts(connection)
    n_cases = n_open if limit is None else min(limit, n_open)
    n_spot_checks = -(-n_cases * n_drawn // max(n_open, 1))
    spot_checks = connection.scalars(in_order(spot_checks=True).limit(n_spot_checks)).all()
    rejections = connection.scalars(
        in_order(spot_checks=False).limit(n_cases - n_spot_checks)
    ).all()
    rng = np.random.default_rng([n_open, *spot_checks[:8], *rejections[:8]])
    is_spot_check = rng.permutation(n_cases) < n_spot_checks
    serials = np.empty(n_cases, np.int64)
    # Shuffled, since IDs or dates that rise through the list would give the spot checks away.
    serials[is_spot_check], serials[~is_spot_check] = rng.permutation(spot_checks), rejections
    return serials.tolist(), n_open


def in_order(*, spot_checks: bool) -> Select[Any]:
    """The serial numbers of the open cases of one kind."""
    return (
        select(open_cases.c.decision)
        .where(open_cases.c.spot_check == (true() if spot_checks else false()))
        .order_by(open_cases.c.rank, open_cases.c.decision)
    )


def open_counts(connection: Connection) -> tuple[int, int]:
    """How many cases are open, and how many of those are spot checks."""
    count = select(func.count()).select_from(open_cases)
    spot_checks = count.where(open_cases.c.spot_check == true())
    return connection.scalar(count) or 0, connection.scalar(spot_checks) or 0
