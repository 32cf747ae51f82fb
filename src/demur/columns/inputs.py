"""Turns users' rows into the raw values that a model's graph takes."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.kinds import column_of, is_raw_text
from demur.columns.raw_columns import read_raw
from demur.columns.records import category_texts, cells_by_row, number_matrix, raw_text
from demur.columns.spellings import lost_to_pandas, number_style, vocabulary_of
from demur.common.errors import InputError, listed, notices, quoted
from demur.tables.cells import cell_text, distinct_text
from demur.tables.dialect import Dialect
from demur.tables.number_cells import why_unreadable
from demur.tables.number_columns import read_numbers
from demur.tables.table import Table, find_columns, fold


@dataclass(frozen=True)
class Inputs:
    """Raw values in the card's column order.

    Attributes:
        unreadable: what is wrong with each row that has a bad cell. That cell is infinite, so the
            graph itself rejects the row.
        unknown: how many cells of each column hold a category that training did not see.
        absent: the columns of text, dates or quantities that were not there, and count as missing.
        bad_cells: the text of each infinite cell, by its row and its position in `numbers`.
    """

    numbers: NDArray[np.float64]
    categories: NDArray[np.object_]
    unreadable: dict[int, str] = field(default_factory=dict)
    unknown: Counter[str] = field(default_factory=Counter)
    absent: frozenset[str] = frozenset()
    bad_cells: dict[tuple[int, int], str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def columns(self) -> list[NDArray[Any]]:
        return [*self.numbers.T, *self.categories.T]

    def take(self, rows: slice | NDArray[Any]) -> "Inputs":
        return Inputs(self.numbers[rows], self.categories[rows])

    def content_hash(self) -> str:
        """The same for the same values, whatever the file's format and the order of its rows."""
        digest = hashlib.sha256()
        for column in self.numbers.T:
            digest.update(np.sort(column[~np.isnan(column)]) + 0.0)
        for column in self.categories.T:
            digest.update(repr(sorted(Counter(column).items())).encode())
        return digest.hexdigest()[:16]


class InputReader:
    """Reads the columns that one card names."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._columns = card.numbers + card.categories
        self._vocabularies = [vocabulary_of(card, name) for name in card.categories]
        self._styles = {name: number_style(card, name) for name in card.numbers}
        self._raw = {name: column_of(card, name) for name in card.kinds if is_raw_text(card, name)}

    def check_takes_tables(self) -> None:
        if self._card.interface == "tensor":
            raise InputError(
                "this model takes tensors, not a table (its interface is 'tensor'). "
                "Embed it, or call demur.load(...).predict from Python with arrays."
            )

    def positions(self, names: Sequence[str], origin: str) -> list[Any]:
        """Where the card's columns are among `names`, with None for raw text that is absent."""
        self.check_takes_tables()
        folded = set(map(fold, names)) if self._raw else set()
        wanted = [name for name in self._columns if name not in self._raw or fold(name) in folded]
        found = dict(zip(wanted, find_columns(wanted or self._columns, names, origin), strict=True))
        return [found.get(name) for name in self._columns]

    def from_table(self, table: Table, *, keep_unreadable: bool = False) -> Inputs:
        card = self._card
        positions = self.positions(table.names, table.origin)
        absent = frozenset(n for n, i in zip(self._columns, positions, strict=True) if i is None)
        columns = [pa.nulls(len(table)) if i is None else table.cells.column(i) for i in positions]
        numbers = np.empty((len(card.numbers), len(table)))
        for values, name, position in zip(numbers, card.numbers, positions, strict=False):
            values[:] = read_numbers(table, position, card.missing_markers, self._styles[name])

        unreadable, bad_cells = self._unreadable(
            numbers.T,
            lambda row, at: columns[at][row].as_py(),
            table.dialect,
            None if keep_unreadable else table.place,
        )

        categories = np.empty((len(table), len(card.categories)), object)
        unknown, null = Counter[str](), math.nan if table.from_pandas else None
        for at, vocabulary in enumerate(self._vocabularies):
            name, column = card.categories[at], columns[len(card.numbers) + at]
            if name in self._raw:
                categories[:, at] = read_raw(self._raw[name], column, table)
                continue
            texts, indices = distinct_text(column, vocabulary, null=null)
            if table.from_pandas and column.null_count and vocabulary.null_words:
                table.warn_once(lost_to_pandas(name, vocabulary))
            categories[:, at] = texts[indices]
            is_new = np.array([text != "" and text not in vocabulary.known for text in texts], bool)
            unknown[name] = int(is_new[indices].sum())
        return Inputs(numbers.T, categories, unreadable, +unknown, absent, bad_cells)

    def numbers_of(
        self, name: str, texts: pa.Array, dialect: Dialect | None
    ) -> NDArray[np.float64]:
        """Cells of one numeric column that came as text. One that cannot be read is infinite."""
        cells = Table("the rows", pa.table([texts], [name]), np.arange(len(texts)), dialect)
        return read_numbers(cells, 0, self._card.missing_markers, self._styles[name])

    def from_records(
        self,
        rows: Sequence[Mapping[str, Any]],
        *,
        keep_unreadable: bool = False,
        dialect: Dialect | None = None,
    ) -> Inputs:
        """As `from_table`. A key that only some rows lack is a missing value there."""
        cells, absent = cells_by_row(rows, self._columns)
        if absent:
            keys = dict.fromkeys(str(key) for row in rows for key in row)
            self.positions(list(keys), "every row" if rows[1:] else "row 0")
        n_numbers = len(self._card.numbers)
        categories = [[row[at] for row in cells] for at in range(n_numbers, len(self._columns))]
        numbers = [row[:n_numbers] for row in cells] if categories else cells
        return self.from_cells(
            numbers, categories, absent=absent, keep_unreadable=keep_unreadable, dialect=dialect
        )

    def from_cells(
        self,
        numbers: Sequence[Sequence[Any]] | NDArray[Any],
        categories: Sequence[Sequence[Any]],
        *,
        absent: Collection[str] = (),
        keep_unreadable: bool = False,
        dialect: Dialect | None = None,
    ) -> Inputs:
        """Values in the card's order: those of its `numbers` by row, and the rest by column."""
        card = self._card
        values = number_matrix(numbers, card.numbers, partial(self.numbers_of, dialect=dialect))
        unreadable, bad_cells = self._unreadable(
            values,
            lambda row, at: numbers[row][at],
            dialect,
            None if keep_unreadable else "row {}".format,
        )

        texts, unknown = np.empty((len(values), len(categories)), object), Counter[str]()
        for at, (name, cells) in enumerate(zip(card.categories, categories, strict=True)):
            vocabulary, raw = self._vocabularies[at], self._raw.get(name)
            read = partial(raw_text, raw, dialect) if raw else vocabulary.text
            texts[:, at] = column = category_texts(cells, name, read)
            if not raw and (new := set(column) - vocabulary.known - {""}):
                unknown[name] = sum(text in new for text in column)
        return Inputs(values, texts, unreadable, unknown, frozenset(absent), bad_cells)

    def _unreadable(
        self,
        numbers: NDArray[np.float64],
        cell: Callable[[int, int], object],
        dialect: Dialect | None,
        stop_at: Callable[[int], str] | None,
    ) -> tuple[dict[int, str], dict[tuple[int, int], str]]:
        """`Inputs.unreadable` and `bad_cells`. With `stop_at`, the first is an error there."""
        unreadable, bad_cells = dict[int, str](), dict[tuple[int, int], str]()
        bad = np.isinf(numbers)
        for row, at in np.argwhere(bad).tolist() if bad.any() else ():
            bad_cells[row, at] = text = cell_text(cell(row, at))
            why = f"column {quoted(self._card.numbers[at])}: {why_unreadable(text, dialect)}"
            unreadable.setdefault(row, why)
            if stop_at:
                raise InputError(f"{stop_at(row)}, {why}.")
        return unreadable, bad_cells


def notice_absent(absent: Collection[str]) -> None:
    if absent:
        notices.warning(
            "Columns that were not given count as missing, so more rows may be rejected: %s.",
            listed(sorted(absent)),
        )


def notice_unknown(unknown: Counter[str]) -> None:
    if unknown:
        counts = ", ".join(f"{n:,} in {quoted(name)}" for name, n in unknown.most_common(8))
        notices.warning("Categories not seen in training were treated as unknown: %s.", counts)
