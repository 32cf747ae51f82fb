"""The order in which open cases are reviewed.

Rejections go by what a review saves. Spot checks go in the order in which they were drawn, which
the alarm needs. The two are mixed at random, in proportion to how many of each are open, so a
case's place does not say which it is.
"""

from typing import Any

from sqlalchemy import Connection, Select, false, func, select, true

from demur.review._schema import open_cases
from demur.review._store import Store

_LEAST_COST = 1e-9


def rank(decision: Any) -> float:
    """A review averts (1 - confidence) mistakes and costs `cost` of one. The best buy is lowest."""
    if decision.spot_check:
        return 0.0
    cost = 1.0 if decision.cost is None else max(decision.cost, _LEAST_COST)
    return (decision.confidence - 1) / cost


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


def count_open(store: Store) -> int:
    with store.reading() as connection:
        return open_counts(connection)[0]
