"""Rows of a table that know where they came from."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur._errors import InputError, listed, quoted, suggestion
from demur._table.dialect import NUMBER_LIKE, Dialect


@dataclass(frozen=True)
class Table:
    """Cells, with each row's line in a CSV file, or else its number from 1.

    `records` holds each row as it was typed, and `n_empty` counts rows of only delimiters that
    were passed over.
    """

    origin: str
    cells: pa.Table
    lines: NDArray[np.int64]
    dialect: Dialect | None = None
    records: pa.Array | None = None
    n_empty: int = 0

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> list[str]:
        return self.cells.column_names

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.dialect.unit if self.dialect else 'row'} {self.lines[row]}"

    def find(self, name: str) -> int:
        return find_columns([str(name)], self.names, self.origin)[0]

    def filter(self, keep: NDArray[np.bool_]) -> "Table":
        if keep.all():
            return self
        records = None if self.records is None else self.records.filter(keep)
        return replace(self, cells=self.cells.filter(keep), lines=self.lines[keep], records=records)


Part = Callable[[Sequence[int]], Table]
"""Rows still to be parsed, by any thread. It takes the columns that will be read as numbers."""


@dataclass(frozen=True)
class Source:
    """An open table, read part by part."""

    origin: str
    schema: pa.Schema
    parts: Iterator[Part]
    dialect: Dialect | None = None


def fold(name: str) -> str:
    """A name without what people do not see as a difference: case and outer spaces."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def find_columns(wanted: Sequence[str], names: Sequence[str], origin: str) -> list[int]:
    """Where each wanted column is. An exact name wins over one that differs in case or spaces."""
    exact = {name: position for position, name in enumerate(names)}
    if len(exact) == len(names) and all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    alike = defaultdict(list)
    for position, name in enumerate(names):
        alike[fold(name)].append(position)
    claimed = set(wanted)
    found: dict[int, str] = {}
    absent = []
    for name in wanted:
        candidates = alike[fold(name)]
        matches = (
            [i for i in candidates if names[i] == name]
            or [i for i in candidates if names[i].strip() == name]
            or [i for i in candidates if names[i].strip() not in claimed and i not in found]
        )
        if len(matches) > 1:
            raise InputError(
                f"{origin} has the column {quoted(name)} twice, as "
                f"{listed(names[i] for i in matches)}. Rename or remove one."
            )
        if matches:
            found[matches[0]] = name
        else:
            absent.append(name)
    if absent:
        spare = [name for i, name in enumerate(names) if i not in found]
        hint = suggestion(absent[0], spare)
        if not found and any(NUMBER_LIKE.fullmatch(name) for name in names):
            hint += f" {NO_HEADER}"
        hint = hint or (f" Its other columns: {listed(spare)}." if spare else "")
        noun = "column" if len(absent) == 1 else "columns"
        raise InputError(f"{origin} is missing the {noun} {listed(absent)}.{hint}")
    return list(found)


NO_HEADER = (
    "Its first row looks like data, not a header. "
    "Add a header row, or give the column names with --names a,b,c."
)
