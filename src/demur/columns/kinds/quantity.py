"""Numbers with a unit or an accountant's sign: 83.70%, 36 months, $1,200, (450)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.columns import Familiar
from demur.columns.kinds.base import Cells, distinct
from demur.columns.kinds.number import Number, is_number
from demur.columns.kinds.parsed import Parsed
from demur.columns.patterns import any_of
from demur.common.errors import quoted
from demur.tables.cells import is_numeric
from demur.tables.dialect import Dialect, Marks
from demur.tables.numbers import as_numbers
from demur.tables.table import Table

SPACES = " \u00a0\u202f"
MINUS_SIGNS = "(-\u2212"
MAX_GROUPS = 4
_PLAIN = Dialect()


class Quantity(Parsed):
    """`kind.spelling` holds the spellings of the one unit, between bars. A bare number is in it."""

    heading, meaning = "quantities", "A number, with or without its unit."

    @cached_property
    def units(self) -> list[str]:
        """The longest first, so that taking out one leaves no part of another."""
        return sorted(filter(None, self.kind.spelling.split("|")), key=len, reverse=True)

    @property
    def hint(self) -> str:
        return f"in {self.units[0]}" if self.units else ""

    @property
    def group_mark(self) -> str:
        return "," if self.kind.decimal == "." else "."

    @property
    def pattern(self) -> str:
        point, space = f"[{self.kind.decimal}]", f"[{SPACES}]"
        group = f"[{self.group_mark}{SPACES}]"
        grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}}){{0,{MAX_GROUPS - 1}}}{group}[0-9]{{3}}"
        digits = f"(?:(?:[0-9]{{1,20}}|{grouped})(?:{point}[0-9]{{0,25}})?|{point}[0-9]{{1,25}})"
        sign, unit = "[-+\u2212]", any_of(self.units)
        amount = f"(?:{unit}{space}?{digits}|{digits}(?:{space}?{unit})?)" if self.units else digits
        signed = [f"{sign}?{amount}", f"\\({amount}\\)", f"{amount}-"]
        if self.units:
            signed += [f"{unit}{space}?(?:{sign}{digits}|\\({digits}\\))"]
        return f"(?:{'|'.join(signed)})"

    def value(self, text: str) -> float:
        if not self.reads(text):
            return np.nan
        for unit in self.units:
            text = text.replace(unit, "")
        size = float(re.sub(f"[^0-9{self.kind.decimal}]", "", text).replace(",", "."))
        return -size if any(sign in text for sign in MINUS_SIGNS) else size

    def measure(self, cells: Cells) -> NDArray[np.float64]:
        texts, indices = distinct(cells)
        return np.array([self.value(text) for text in texts], np.float64)[indices]

    @cached_property
    def as_number(self) -> Number:
        return Number(self.name, self.kind, [], self.familiar)

    @cached_property
    def with_other_mark(self) -> "Quantity":
        return replace(self, kind=self.kind.model_copy(update={"decimal": self.group_mark}))

    def read_values(self, values: Sequence[Any], table: Table) -> list[str]:
        texts, dialect = super().read_values(values, table), table.dialect or _PLAIN
        shown = dialect.marks.get(self.name, Marks()).decimal
        decimal = dialect.decimal if dialect.decimal_is_stated else shown
        is_usual = self.kind.decimal == "." and decimal != ","
        for at in self.unread(texts) if is_usual else range(len(texts)):
            texts[at] = self.respelt(texts[at], "." if is_number(values[at]) else decimal)
        return texts

    def _values(self, cells: pa.Array, table: Table) -> list[Any]:
        """A spreadsheet shows 83.7% and stores 0.837, while a bare number here means percent."""
        trained = self.as_number.style
        if not (trained and "%" in self.units and (is_numeric(cells) or table.from_workbook)):
            return cells.to_pylist()
        numbers = as_numbers(cells)
        if not 0 < np.abs(numbers[~np.isnan(numbers)]).max(initial=0) <= trained.largest / 30:
            return cells.to_pylist()
        table.warn_once(
            f"The column {quoted(self.name)} held percentages in training, and here it seems to "
            f"hold fractions. 0.5 was read as {'50%' if table.from_workbook else '0.5%'}."
        )
        return np.round(numbers * 100, 10).tolist() if table.from_workbook else cells.to_pylist()

    def respelt(self, text: str, decimal: str = "") -> str:
        """In a spelling that the graph reads. `decimal` is the cell's mark, if that is known."""
        is_foreign = decimal == self.group_mark
        if len(text) > 100 or (self.reads(text) and not is_foreign):
            return text
        tidy = re.sub(r"(?<=\d)['\u2019](?=\d{3})", "", " ".join(text.split()))
        for unit in self.units:
            tidy = re.sub(re.escape(unit), unit, tidy, flags=re.I) if len(unit) > 1 else tidy
        readers = [self.with_other_mark, self] if is_foreign else [self, self.with_other_mark]
        values = [reader.value(tidy) for reader in readers]
        values += [float(text)] if re.fullmatch(r"-?\d+(\.\d+)?[eE][-+]?\d\d?", text) else []
        value = next((value for value in values if not np.isnan(value)), None)
        if value is None:
            return text
        return np.format_float_positional(value, 20, trim="-").replace(".", self.kind.decimal)

    def learn_limits(self, cells: Cells) -> Familiar:
        seen = self.as_number.learn_limits(self.measure(cells))
        return Familiar(low=seen.low, high=seen.high, new_category=bool(self.is_stray(cells).any()))

    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        return super().is_odd(cells) | self.as_number.is_odd(self.measure(cells))

    def why_odd(self, cell: str) -> str:
        if self.reads(cell):
            return self.as_number.why_odd(self.value(cell))
        unit = f" in {quoted(self.units[0])}" if self.units else ""
        return f"{quoted(cell)} is not a number{unit}"
