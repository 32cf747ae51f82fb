"""Turns users' rows into the raw values that a model's graph takes."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur._card import Card
from demur._errors import InputError, notices, quoted
from demur._table.cells import Vocabulary, cell_text, distinct_text
from demur._table.number_cells import as_numbers, why_unreadable
from demur._table.table import Table, find_columns


@dataclass(frozen=True)
class Inputs:
    """Raw values in the card's column order.

    Attributes:
        unreadable: what is wrong with each row that has a bad cell. That cell is infinite, so the
            graph itself rejects the row.
        unknown: how many cells of each column hold a category that training did not see.
    """

    numbers: NDArray[np.float64]
    categories: NDArray[np.object_]
    unreadable: dict[int, str] = field(default_factory=dict)
    unknown: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.numbers)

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
        self._vocabularies = [Vocabulary(card.known_categories[name]) for name in card.categories]

    def check_takes_tables(self) -> None:
        if self._card.interface == "tensor":
            raise InputError(
                "this model takes tensors, not a table (its interface is 'tensor'). "
                "Embed it, or call demur.load(...).predict from Python with arrays."
            )

    def positions(self, names: Sequence[str], origin: str) -> list[int]:
        """Where the numeric columns are among `names`, and then the categorical ones."""
        self.check_takes_tables()
        return find_columns(self._columns, names, origin)

    def from_table(self, table: Table, *, keep_unreadable: bool = False) -> Inputs:
        card = self._card
        columns = [table.cells.column(i) for i in self.positions(table.names, table.origin)]
        numbers = np.empty((len(card.numbers), len(table)))
        for values, column in zip(numbers, columns, strict=False):
            values[:] = as_numbers(column, table.dialect, card.missing_markers)

        unreadable = {}
        bad = np.isinf(numbers)
        for row in np.flatnonzero(bad.any(axis=0)).tolist():
            at = int(bad[:, row].argmax())
            why = why_unreadable(columns[at][row].as_py(), table.dialect)
            unreadable[row] = f"column {quoted(card.numbers[at])}: {why}"
            if not keep_unreadable:
                raise InputError(f"{table.place(row)}, {unreadable[row]}.")

        categories = np.empty((len(table), len(card.categories)), object)
        unknown = Counter[str]()
        for at, vocabulary in enumerate(self._vocabularies):
            texts, indices = distinct_text(columns[len(card.numbers) + at], vocabulary)
            categories[:, at] = texts[indices]
            is_new = np.array([text != "" and text not in vocabulary.known for text in texts], bool)
            unknown[card.categories[at]] = int(is_new[indices].sum())
        return Inputs(numbers.T, categories, unreadable, +unknown)

    def from_records(self, rows: Sequence[Mapping[str, Any]]) -> Inputs:
        """As `from_table`, without its cost per column, which would dwarf a request of one row."""
        card, n_numbers = self._card, len(self._card.numbers)
        numbers = np.empty((len(rows), n_numbers))
        categories = np.empty((len(rows), len(card.categories)), object)
        unknown = Counter[str]()
        text_cells: dict[int, str] = {}  # by position in `numbers.flat`
        for index, row in enumerate(rows):
            values = self._values(row, index)
            for at in [at for at in range(n_numbers) if type(values[at]) is not float]:
                value = values[at]
                if type(value) is int and abs(value) < 1e308:
                    continue
                if value is None:
                    values[at] = math.nan
                elif (
                    isinstance(value, (str, bool))
                    or not isinstance(value, Real | Decimal)
                    or type(value) is int
                ):
                    text_cells[index * n_numbers + at], values[at] = cell_text(value), math.nan
            numbers[index] = values[:n_numbers]
            for at, vocabulary in enumerate(self._vocabularies):
                categories[index, at] = text = self._category(values[n_numbers + at], index, at)
                if text and text not in vocabulary.known:
                    unknown[card.categories[at]] += 1
        if text_cells:
            texts = [text.encode(errors="replace") for text in text_cells.values()]
            parsed = as_numbers(pa.array(texts, pa.string()), None, card.missing_markers)
            numbers.flat[list(text_cells)] = parsed
        if np.isinf(numbers).any():
            index, at = np.argwhere(np.isinf(numbers))[0].tolist()
            cell = quoted(text_cells.get(index * n_numbers + at, numbers[index, at]))
            raise InputError(
                f"row {index}, column {quoted(card.numbers[at])}: {cell} is not a finite number."
            )
        return Inputs(numbers, categories, unknown=unknown)

    def _values(self, row: Mapping[str, Any], index: int) -> list[Any]:
        if not isinstance(row, dict | Mapping):
            raise InputError(f"row {index} must map column names to values, got {quoted(row)}.")
        try:
            return [row[name] for name in self._columns]
        except KeyError:
            values = list(row.values())
            return [values[i] for i in self.positions([str(key) for key in row], f"row {index}")]

    def _category(self, value: object, index: int, at: int) -> str:
        if not isinstance(value, list | tuple | dict | set):
            text = self._vocabularies[at].text(value)
            return text if text.isascii() else text.encode(errors="replace").decode()
        raise InputError(
            f"row {index}, column {quoted(self._card.categories[at])}: "
            f"a cell must be one value, got the nested {quoted(value)}."
        )


def notice_unknown(unknown: Counter[str]) -> None:
    if unknown:
        counts = ", ".join(f"{n:,} in {quoted(name)}" for name, n in unknown.most_common(8))
        notices.warning("Categories not seen in training were treated as unknown: %s.", counts)
