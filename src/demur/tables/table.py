"""Rows of a table that know where they came from."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.common.errors import InputError, Option, Words, listed, notices, quoted, suggestion
from demur.tables.arrays import from_numpy
from demur.tables.dialect import NUMBER_LIKE, CsvFormat, Dialect

CELLS_A_PART = 500_000
ADD_A_HEADER: Words = (
    " Its first row looks like data, not a header. Add a header row, or name the columns with ",
    Option("names", ["a", "b", "c"]),
    ".",
)


@dataclass(frozen=True)
class Shared:
    """What the parts of one table tell each other.

    Attributes:
        notices: those that have been given.
        guessed_marks: a column's name and a decimal mark that was assumed for some of its cells.
        shown_marks: a column's name and a decimal mark that some of its cells have shown.
    """

    notices: set[str] = field(default_factory=set)
    guessed_marks: set[tuple[str, str]] = field(default_factory=set)
    shown_marks: set[tuple[str, str]] = field(default_factory=set)


@dataclass(frozen=True)
class Table:
    """Cells, with each row's line in a file, or else its number from 1.

    Attributes:
        records: each row of a CSV file as it was typed.
        n_empty: rows of only delimiters, which were passed over.
        objects: each row of a JSON Lines file as it was typed.
        categorical: the columns that a data frame has declared to be categories.
        from_pandas: a null may have been a word such as NULL before pandas read it.
        faults: by position, why a column of a workbook cannot be trusted.
        from_workbook: a number may be the fraction behind a percentage.
    """

    origin: str
    cells: pa.Table
    lines: NDArray[np.int64]
    dialect: Dialect = field(default_factory=partial(Dialect, unit="row"))
    records: pa.Array | None = None
    n_empty: int = 0
    objects: pa.Array | None = None
    categorical: frozenset[str] = frozenset()
    from_pandas: bool = False
    faults: Mapping[int, InputError] = field(default_factory=dict)
    from_workbook: bool = False
    shared: Shared = field(default_factory=Shared)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> list[str]:
        return self.cells.column_names

    def place(self, row: int) -> str:
        return f"{self.origin}, {self.dialect.unit} {self.lines[row]}"

    def error(self, *words: str | Option, row: int, column: str | None = None) -> InputError:
        return InputError(*words, place=self.place(row), row=row, column=column)

    def find(self, name: str) -> int:
        position = find_columns([str(name)], self.names, self.origin)[0]
        self.check_column(position)
        return position

    def check_column(self, position: int) -> None:
        """Before a column is used. A fault in one that is only passed on stops nothing."""
        if position in self.faults:
            raise self.faults[position]

    def filter(self, keep: NDArray[np.bool_]) -> "Table":
        if keep.all():
            return self
        mask = from_numpy(keep)
        records, objects = (
            None if typed is None else typed.filter(mask) for typed in (self.records, self.objects)
        )
        cells, lines = self.cells.filter(mask), self.lines[keep]
        return replace(self, cells=cells, lines=lines, records=records, objects=objects)

    def warn_once(self, message: str, *arguments: object) -> None:
        if (key := f"{message}{arguments}") not in self.shared.notices:
            self.shared.notices.add(key)
            notices.warning(message, *arguments)


Part = Callable[[Sequence[int]], Table]
"""Rows still to be parsed, by any thread or process. It takes the columns that will be read as
numbers."""


@dataclass(frozen=True)
class Source:
    """An open table, read part by part."""

    origin: str
    schema: pa.Schema
    parts: Iterator[Part]
    dialect: Dialect


@dataclass(frozen=True)
class Request:
    """What the reader of a format is asked for.

    Attributes:
        origin: the table's name in messages.
        expected: names that its header should hold.
        max_rows: in one part.
    """

    origin: str
    stated: CsvFormat
    expected: Sequence[str]
    max_rows: int

    def rows_a_part(self, n_columns: int) -> int:
        return rows_a_part(n_columns, self.max_rows)


def ready(table: Table) -> Part:
    """A part that needs no parsing."""
    return partial(_as_it_is, table)


def _as_it_is(table: Table, _numbers: Sequence[int]) -> Table:
    return table


def rows_a_part(n_columns: int, max_rows: int) -> int:
    return min(CELLS_A_PART // max(n_columns, 1) + 1, 16_384, max_rows)


def no_rows(schema: pa.Schema) -> pa.Table:
    return pa.Table.from_batches([], schema)


@dataclass(frozen=True)
class Output:
    """A table that is being written.

    Attributes:
        render: takes rows and their added columns, in any thread or process.
        write: takes what `render` gave.
        finish: must follow the last `write`.
    """

    render: Callable[[Table, list[pa.Array]], Any]
    write: Callable[[Any], object]
    finish: Callable[[], None]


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
        hint: Words = (suggestion(absent[0], spare),)
        if not found and any(NUMBER_LIKE.fullmatch(name) for name in names):
            hint += ADD_A_HEADER
        elif spare and not hint[0]:
            hint = (f" Its other columns: {listed(spare)}.",)
        noun = "column" if len(absent) == 1 else "columns"
        raise InputError(f"{origin} is missing the {noun} {listed(absent)}.", *hint)
    return list(found)
