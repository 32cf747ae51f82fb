"""Reads the columns that say which rows belong together, and which came first."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from demur._errors import InputError, quoted
from demur._table.cells import distinct_text
from demur._table.number_cells import as_numbers
from demur._table.table import Table

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_CALENDARS = (
    *(
        "%Y/%m/%d",
        "%Y/%m",
        "%m/%Y",
        "%b %Y",
        "%B %Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d/%m/%y",
        "%m/%d/%y",
    ),
    *("%d/%b/%Y", "%d/%b/%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)


def read_groups(table: Table, name: str) -> NDArray[np.int64]:
    """A number for each group. A row with an empty cell is a group of its own."""
    texts, indices = distinct_text(table.cells.column(table.find(name)))
    groups = np.where(texts[indices] == "", len(texts) + np.arange(len(table)), indices)
    return np.unique(groups, return_inverse=True)[1]


def read_times(table: Table, name: str) -> NDArray[np.int64]:
    """Each row's rank in time, from numbers or from dates in one format."""
    column = table.cells.column(table.find(name))
    numbers = as_numbers(column, table.dialect)
    texts, indices = distinct_text(column)
    are_months = all(re.fullmatch(r"\d\d?\.(19|20)\d\d", text) for text in texts)
    if np.isfinite(numbers).all() and not are_months:
        return np.unique(numbers, return_inverse=True)[1]

    orders, n_understood = [], 0
    for parse in _parsers():
        moments: list[datetime] = []
        with suppress(ValueError):
            moments.extend(map(parse, texts))
            orders.append(np.unique(np.array(moments, object), return_inverse=True)[1])
        n_understood = max(n_understood, len(moments))
    if not orders:
        row = int(
            np.isfinite(numbers).argmin()
            if np.isfinite(numbers).any()
            else (indices == n_understood).argmax()
        )
        raise InputError(
            f"{table.place(row)}, column {quoted(name)}: a time must be a number, or a date "
            f"written like the others, such as 2024-01-31, got {quoted(texts[indices[row]])}."
        )
    if any((order != orders[0]).any() for order in orders):
        raise InputError(
            f"the dates in {quoted(name)} are ambiguous: {quoted(texts[0])} may have its day or "
            "its month first, which changes their order. Write them like 2024-01-31."
        )
    return orders[0][indices]


def _parsers() -> list[Callable[[str], datetime]]:
    def iso(text: str) -> datetime:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
        return moment.replace(tzinfo=moment.tzinfo or UTC)

    def by(pattern: str) -> Callable[[str], datetime]:
        return lambda text: datetime.strptime(re.sub(r"[-.]", "/", text), pattern)

    return [iso, *(by(calendar + clock) for calendar in _CALENDARS for clock in _CLOCKS)]
