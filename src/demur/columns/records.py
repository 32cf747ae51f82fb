"""Finds the cells of rows that are dicts, without the cost that Arrow has for each column."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

from demur.common.errors import InputError, quoted
from demur.tables.table import find_columns, fold


def cells_by_row(rows: Sequence[Any], columns: Sequence[str]) -> tuple[list[Any], list[str]]:
    """Each row's cells in these columns, with None for an absent key, and the columns of no row."""
    if not columns:
        return [()] * len(rows), []
    if len(columns) > 1 and set(map(type, rows)) <= {dict}:
        with suppress(KeyError):
            return list(map(itemgetter(*columns), rows)), []
    keys_by_layout: dict[tuple[Any, ...], dict[str, Any]] = {}
    cells = []
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise InputError(
                f"a row must map column names to values, got {quoted(row)}.", row=index
            )
        if (layout := tuple(row)) not in keys_by_layout:
            keys_by_layout[layout] = _keys_of(columns, layout, f"row {index}")
        keys = keys_by_layout[layout]
        cells.append([row[keys[name]] if name in keys else None for name in columns])
    present = set(chain.from_iterable(keys_by_layout.values()))
    return cells, [name for name in columns if rows and name not in present]


def _keys_of(columns: Sequence[str], keys: Sequence[Any], origin: str) -> dict[str, Any]:
    """The key of each column that a row has."""
    names = list(map(str, keys))
    exact = set(names)
    spare = set(map(fold, exact.difference(columns)))
    present = [name for name in columns if name in exact or fold(name) in spare]
    positions = find_columns(present, names, origin)
    return {name: keys[at] for name, at in zip(present, positions, strict=True)}
