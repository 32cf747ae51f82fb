"""Turns users' rows into the raw values that a model's graph takes."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.interfaces import check_takes_tables
from demur.card.schema import Card
from demur.columns.kinds import columns_of
from demur.columns.kinds.date import Date
from demur.columns.records import cells_by_row
from demur.common.errors import InputError, notices, quoted, worded
from demur.tables.cells import cell_text
from demur.tables.date_order import find_day_first, only
from demur.tables.dialect import Dialect
from demur.tables.numbers import why_unreadable
from demur.tables.table import Table, find_columns, no_rows

_PLAIN_NUMBERS = {float, int, type(None)}
_TELLING_ROWS = 200
_NO_CELLS, _NO_LINES = no_rows(pa.schema([])), np.empty(0, np.int64)


@dataclass(frozen=True)
class Inputs:
    """Raw values in the card's column order.

    Attributes:
        unreadable: what is wrong with each row that has a bad cell. That cell is infinite, so the
            graph itself rejects the row.
        unknown: how many cells of each column hold a category that training did not see.
        faults: what is wrong with each bad cell, with its row and its column.
        bad_cells: the text of each infinite cell, by its row and its position in `numbers`.
    """

    numbers: NDArray[np.float64]
    categories: NDArray[np.object_]
    unreadable: dict[int, str] = field(default_factory=dict)
    unknown: Counter[str] = field(default_factory=Counter)
    faults: list[InputError] = field(default_factory=list)
    bad_cells: dict[tuple[int, int], str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def columns(self) -> list[NDArray[Any]]:
        return [*self.numbers.T, *self.categories.T]

    def take(self, rows: slice | NDArray[Any]) -> "Inputs":
        return Inputs(self.numbers[rows], self.categories[rows])

    def scored(self, card: Card) -> "Inputs":
        """Without the columns that only rules read, which come last in each array."""
        if not card.rule_columns:
            return self
        n_numbers, n_texts = (
            len(set(names) - set(card.rule_columns)) for names in (card.numbers, card.categories)
        )
        return Inputs(self.numbers[:, :n_numbers], self.categories[:, :n_texts])

    def content_hash(self) -> str:
        """The same for the same values, whatever the file's format and the order of its rows."""
        digest = hashlib.sha256()
        for column in self.numbers.T:
            digest.update(np.sort(column[~np.isnan(column)]) + 0.0)
        for column in self.categories.T:
            digest.update(repr(sorted(Counter(column).items())).encode())
        return digest.hexdigest()[:16]


class InputReader:
    """Reads the columns that one card names. Each kind reads its own cells, however they came."""

    def __init__(self, card: Card, day_first: bool | None = None) -> None:
        """`day_first` is for rows that come without a table's own word on it."""
        self.day_first, self._dialect = day_first, Dialect(unit="row", stated_day_first=day_first)
        self._card, self.columns = card, columns_of(card)
        self.names, n_numbers = card.numbers + card.categories, len(card.numbers)
        self._numbers, self._texts = self.columns[:n_numbers], self.columns[n_numbers:]
        dates = {at: c for at, c in enumerate(self._texts) if isinstance(c, Date) and c.has_days}
        trained = {column.day_first for column in dates.values()} - {None}
        self._dates = (
            list(dates) if len(trained) < 2 else []
        )  # or else no column speaks for another
        self._has_own_order = bool(trained)

    def check_takes_tables(self) -> None:
        check_takes_tables(self._card)

    def positions(self, names: Sequence[str], origin: str) -> list[int]:
        """Where the card's columns are among `names`."""
        self.check_takes_tables()
        return find_columns(self.names, names, origin)

    def from_table(self, table: Table, *, keep_unreadable: bool = False) -> Inputs:
        positions, n_numbers = self.positions(table.names, table.origin), len(self._numbers)
        for at in positions:
            table.check_column(at)
        dates = (
            table.cells.column(positions[n_numbers + at])[:_TELLING_ROWS] for at in self._dates
        )
        table = self._with_date_order(table, (each.to_pylist() for each in dates))
        inputs = Inputs(
            np.empty((n_numbers, len(table))).T, np.empty((len(table), len(self._texts)), object)
        )
        for column, at, cells in zip(self.columns, positions, inputs.columns, strict=True):
            values, indices = column.read(table, at)
            cells[:] = np.asarray(values, cells.dtype)[indices]
            if new := column.unknown(values):
                is_new = np.array([value in new for value in values])
                inputs.unknown[column.name] = int(is_new[indices].sum())
        self._find_faults(inputs, lambda row, at: table.cells[positions[at]][row].as_py(), table)
        if inputs.faults and not keep_unreadable:
            inputs.faults[0].place = table.place(inputs.faults[0].row or 0)
            raise inputs.faults[0]
        return inputs

    def from_records(
        self,
        rows: Sequence[Mapping[str, Any]],
        *,
        keep_unreadable: bool = False,
        dialect: Dialect | None = None,
    ) -> Inputs:
        """As `from_table`. A key that only some rows lack is a missing value there."""
        cells, absent = cells_by_row(rows, self.names)
        if absent:
            keys = dict.fromkeys(str(key) for row in rows for key in row)
            self.positions(list(keys), "every row" if rows[1:] else "row 0")
        n_numbers = len(self._numbers)
        categories = [[row[at] for row in cells] for at in range(n_numbers, len(self.names))]
        numbers = [row[:n_numbers] for row in cells] if categories else cells
        return self.from_cells(
            numbers, categories, keep_unreadable=keep_unreadable, dialect=dialect
        )

    def from_cells(
        self,
        numbers: Sequence[Sequence[Any]] | NDArray[Any],
        categories: Sequence[Sequence[Any]],
        *,
        keep_unreadable: bool = False,
        dialect: Dialect | None = None,
    ) -> Inputs:
        """Values in the card's order: those of its `numbers` by row, and the rest by column."""
        table = Table("the rows", _NO_CELLS, _NO_LINES, dialect or self._dialect)
        if len(self._dates) > 1:
            table = self._with_date_order(
                table, (categories[at][:_TELLING_ROWS] for at in self._dates)
            )
        values = self._number_matrix(numbers, table)
        inputs = Inputs(values, np.empty((len(values), len(categories)), object))
        for at, (column, cells) in enumerate(zip(self._texts, categories, strict=True)):
            inputs.categories[:, at] = texts = column.read_values(
                _single(cells, column.name), table
            )
            if new := column.unknown(texts):
                inputs.unknown[column.name] = sum(text in new for text in texts)
        self._find_faults(inputs, lambda row, at: numbers[row][at], table)
        if inputs.faults and not keep_unreadable:
            raise inputs.faults[0]
        return inputs

    def typed(self, inputs: Inputs) -> list[list[str]]:
        """Each column as text from which `from_records` reads the same, even one row at a time."""
        pairs = zip(self.columns, inputs.columns, strict=True)
        texts = [list(map(column.typed, cells.tolist())) for column, cells in pairs]
        for (row, at), text in inputs.bad_cells.items():
            texts[at][row] = text
        return texts

    def _with_date_order(self, table: Table, dates: Iterable[Sequence[Any]]) -> Table:
        """A column that the model does not read may settle an order, but not overturn
        training's."""
        if not self._dates:
            return table
        orders = [find_day_first(cell for cell in cells if type(cell) is str) for cells in dates]
        shown = table.dialect.day_first.items()
        orders += [order for name, order in shown if name in self.names or not self._has_own_order]
        if (order := only(orders)) is None:
            return table
        return replace(table, dialect=replace(table.dialect, usual_day_first=order))

    def _number_matrix(self, rows: Any, table: Table) -> NDArray[np.float64]:
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "fiu":
            return rows.astype(float, copy=False)
        flat, width = list(chain.from_iterable(rows)), len(self._numbers)
        if set(map(type, flat)) <= _PLAIN_NUMBERS:
            with suppress(OverflowError):
                return np.array(flat, float).reshape(len(rows), width)
        read = [each.read_values(flat[at::width], table) for at, each in enumerate(self._numbers)]
        return np.column_stack(read)

    def _find_faults(self, inputs: Inputs, cell: Callable[[int, int], Any], table: Table) -> None:
        bad = np.isinf(inputs.numbers)
        for row, at in np.argwhere(bad).tolist() if bad.any() else ():
            inputs.bad_cells[row, at] = text = cell_text(cell(row, at))
            why, name = why_unreadable(text, table.dialect), self.names[at]
            inputs.faults.append(InputError(*why, ".", row=row, column=name))
            inputs.unreadable.setdefault(row, f"column {quoted(name)}: {worded(why)}")


def _single(cells: Sequence[Any], name: str) -> Sequence[Any]:
    """The cells, if none is nested, and without the halves of characters that Arrow refuses."""
    for row, cell in enumerate(cells):
        if type(cell) is not str and isinstance(cell, list | tuple | dict | set):
            problem = f"a cell must be one value, got the nested {quoted(cell)}."
            raise InputError(problem, row=row, column=name)
    return [
        c.encode(errors="replace").decode() if isinstance(c, str) and not c.isascii() else c
        for c in cells
    ]


def notice_unknown(unknown: Counter[str]) -> None:
    if unknown:
        counts = ", ".join(f"{n:,} in {quoted(name)}" for name, n in unknown.most_common(8))
        notices.warning("Categories not seen in training were treated as unknown: %s.", counts)
