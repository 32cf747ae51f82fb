"""What a column's own cells say about whether 02/04/2023 is in April or in February."""

import re
from collections.abc import Iterable

_FIELDS = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)\b(.*)", re.ASCII)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def find_day_first(cells: Iterable[str]) -> bool | None:
    """None if no cell shows the order, or if they show both."""
    found = filter(None, map(_FIELDS.match, cells))
    pairs = ((int(fields[1]), int(fields[3])) for fields in found)
    shown = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}
    return shown.pop() if len(shown) == 1 else None


def with_month_named(cell: str, *, day_first: bool) -> str:
    """A date in a spelling that can be read in one way only."""
    if not (fields := _FIELDS.match(cell)):
        return cell
    day, month = (fields[1], int(fields[3])) if day_first else (fields[3], int(fields[1]))
    return f"{day} {_MONTHS[month - 1]} {fields[4]}{fields[5]}" if 1 <= month <= 12 else cell
