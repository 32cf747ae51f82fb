"""Reads the columns that say which rows belong together, which came first, and which count most."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from demur.columns.kinds.base import distinct
from demur.columns.kinds.date import SECONDS_A_DAY
from demur.common.errors import InputError, quoted
from demur.tables.arrays import from_texts
from demur.tables.cells import as_text, distinct_categories
from demur.tables.date_order import find_day_first
from demur.tables.number_columns import read_numbers
from demur.tables.table import Table, fold
from demur.train._kinds import date
from demur.train._kinds.base import Evidence
from demur.train._rows import Indices


def _cells(tables: Sequence[Table], name: str) -> NDArray[np.object_]:
    return np.concatenate([as_text(table.cells.column(table.find(name))) for table in tables])


def read_groups(tables: Sequence[Table], name: str) -> Indices:
    """A number for each group. A row with an empty cell is a group of its own."""
    texts, indices = distinct_categories(from_texts(_cells(tables, name)))
    groups = np.where((texts == "")[indices], len(texts) + np.arange(len(indices)), indices)
    return np.unique(groups, return_inverse=True)[1]


def joined_groups(first: Indices | None, second: Indices | None) -> Indices | None:
    """Groups that keep together whatever either of these does."""
    if first is None or second is None:
        return second if first is None else first
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), (size, size))
    return connected_components(links, directed=False)[1][first].astype(np.int64)


def read_times(tables: Sequence[Table], name: str, day_first: bool | None) -> Indices:
    """Each row's rank in time. A table whose dates do not show their order follows the others."""
    if day_first is None and len(tables) > 1:
        day_first = find_day_first(set(_cells(tables, name)))
    when = np.concatenate([_moments(table, name, day_first) for table in tables])
    return np.unique(when, return_inverse=True)[1]


def _moments(table: Table, name: str, day_first: bool | None) -> NDArray[np.float64]:
    """A number, or else the seconds since 1970."""
    column = Evidence(table, table.find(name), "date", day_first)
    candidates, cells = date.spellings(column), as_text(column.cells)
    is_finite = np.isfinite(column.numbers)
    if is_finite.all() and not (candidates and all(map(candidates[0].reads, column.counts))):
        return column.numbers
    texts, indices = distinct(cells)
    with suppress(ValueError):  # this keeps offsets from UTC and fractions of a second
        stamps = [datetime.fromisoformat(text.removesuffix(" UTC")) for text in texts]
        return np.array([s.replace(tzinfo=s.tzinfo or UTC).timestamp() for s in stamps])[indices]
    readings = [
        date.moments(each, np.array([each.respelt(text) for text in texts], object))[indices]
        for each in candidates
    ]
    unread = np.isnan(readings[0]) if readings else ~is_finite
    if unread.any():
        row = int(unread.argmax())
        raise InputError(
            f"{column.place(row)}: a time must be a number, or a date written like the others, "
            f"such as 2024-01-31, got {quoted(cells[row])}."
        )
    if any(
        (each.argsort(kind="stable") != readings[0].argsort(kind="stable")).any()
        for each in readings
    ):
        raise InputError(
            f"the dates in {quoted(name)} are ambiguous: {quoted(texts[0])} may have its day or "
            "its month first, which changes their order. Give --day-first or --month-first."
        )
    return readings[0] * SECONDS_A_DAY


def read_weights(tables: Sequence[Table], name: str) -> NDArray[np.float64]:
    """A table without the column, or an empty cell, has the weight 1."""
    holders = [table for table in tables if fold(name) in map(fold, table.names)] or tables[:1]
    weights = []
    for table in tables:
        values = np.ones(len(table))
        if any(table is holder for holder in holders):
            column = table.cells.column(table.find(name))
            values = read_numbers(table, table.find(name))
            if (is_bad := (values < 0) | np.isinf(values)).any():
                row = int(is_bad.argmax())
                raise InputError(
                    f"{table.place(row)}, column {quoted(name)}: a weight must be a number of at "
                    f"least 0, got {quoted(column[row].as_py())}."
                )
        weights.append(np.nan_to_num(values, nan=1))
    return np.concatenate(weights)
