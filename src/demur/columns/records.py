"""Reads rows that are Python values, without the cost that Arrow has for each column.

That cost would dwarf a request of one row. The results are those of a table of the same values.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.columns.kinds import CardColumn
from demur.common.errors import InputError, quoted
from demur.tables.arrays import from_texts
from demur.tables.cells import cell_text
from demur.tables.dialect import Dialect
from demur.tables.table import find_columns, fold

_PLAIN_NUMBERS = {float, int, type(None)}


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
            raise InputError(f"row {index} must map column names to values, got {quoted(row)}.")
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


def number_matrix(
    cells: Sequence[Sequence[Any]] | NDArray[Any],
    names: Sequence[str],
    read_texts: Callable[[str, pa.Array], NDArray[np.float64]],
) -> NDArray[np.float64]:
    """[rows, columns], infinite where a cell is no number."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
        return cells.astype(float, copy=False)
    flat = list(chain.from_iterable(cells))
    if set(map(type, flat)) <= _PLAIN_NUMBERS:
        with suppress(OverflowError):
            return np.array(flat, float).reshape(len(cells), len(names))
    numbers = np.empty((len(cells), len(names)))
    for at, name in enumerate(names):
        column = flat[at :: len(names)]
        texts = {row: cell for row, cell in enumerate(column) if not _is_number(cell)}
        numbers[:, at] = [math.nan if row in texts else cell for row, cell in enumerate(column)]
        if texts:
            numbers[list(texts), at] = read_texts(name, from_texts(map(cell_text, texts.values())))
    return numbers


def _is_number(cell: object) -> bool:
    if type(cell) is int:
        return abs(cell) < 1e308
    return cell is None or (isinstance(cell, Real | Decimal) and not isinstance(cell, bool))


def category_texts(cells: Sequence[Any], name: str, read: Callable[[Any], str]) -> list[str]:
    """One column's cells as `read` gives them. Each distinct text is read once."""
    texts, seen = [], dict[str, str]()
    for row, cell in enumerate(cells):
        if type(cell) is str and cell in seen:
            texts.append(seen[cell])
            continue
        if isinstance(cell, list | tuple | dict | set):
            raise InputError(
                f"row {row}, column {quoted(name)}: "
                f"a cell must be one value, got the nested {quoted(cell)}."
            )
        text = read(cell)
        texts.append(text if text.isascii() else text.encode(errors="replace").decode())
        if type(cell) is str:
            seen[cell] = texts[-1]
    return texts


def raw_text(column: CardColumn, dialect: Dialect | None, cell: object) -> str:
    """A cell of text, a date or a quantity, as the graph reads it."""
    stated = dialect.decimal if dialect and dialect.decimal_is_stated else None
    return column.respelt(cell_text(cell), "." if isinstance(cell, Real | Decimal) else stated)
