"""What a column's own cells say about whether 02/04/2023 is in April or in February."""

import re
from collections import Counter
from collections.abc import Iterable

_FIELDS = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b", re.ASCII)
_STRAYS = 20  # one cell in so many may contradict the others, as a typing error


def fields_of(cell: str) -> tuple[int, int] | None:
    """The first two numbers of a date such as 02/04/2023."""
    found = _FIELDS.match(cell)
    return (int(found[1]), int(found[3])) if found else None


def orders_shown(cells: Iterable[str]) -> set[bool]:
    """True if cells show that the day comes first, and False for the month. Both if they mix."""
    pairs = filter(None, map(fields_of, cells))
    counts = Counter(
        a > 12 for a, b in pairs if (a > 12) != (b > 12) and 0 < min(a, b) <= max(a, b) <= 31
    )
    return {order for order, n in counts.items() if n * _STRAYS >= max(counts.values())}


def find_day_first(cells: Iterable[str]) -> bool | None:
    """None if no cell shows the order, or if they show both."""
    return only(orders_shown(cells))


def only(orders: Iterable[bool | None]) -> bool | None:
    """The order that these agree on, as far as they know one."""
    known = {order for order in orders if order is not None}
    return known.pop() if len(known) == 1 else None
