"""Numbers with a unit or an accountant's sign: 83.70%, 36 months, $1,200, (450)."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Familiar
from demur.columns.kinds.base import Cells, distinct
from demur.columns.kinds.number import Number
from demur.columns.kinds.parsed import Parsed, any_of
from demur.common.errors import quoted

SPACES = " \u00a0\u202f"
MINUS_SIGNS = "(-\u2212"
MAX_GROUPS = 4


class Quantity(Parsed):
    """`kind.spelling` holds the spellings of the one unit, between bars. A bare number is in it."""

    @cached_property
    def units(self) -> list[str]:
        """The longest first, so that taking out one leaves no part of another."""
        return sorted(filter(None, self.kind.spelling.split("|")), key=len, reverse=True)

    @property
    def group_mark(self) -> str:
        return "," if self.kind.decimal == "." else "."

    @property
    def pattern(self) -> str:
        point, group, space = (
            f"[{self.kind.decimal}]",
            f"[{self.group_mark}{SPACES}]",
            f"[{SPACES}]",
        )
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

    def values(self, cells: Cells) -> NDArray[np.float64]:
        texts, indices = distinct(cells)
        return np.array([self.value(text) for text in texts], np.float64)[indices]

    @cached_property
    def as_number(self) -> Number:
        return Number(self.name, self.kind, [], self.familiar)

    @cached_property
    def with_other_mark(self) -> "Quantity":
        return replace(self, kind=self.kind.model_copy(update={"decimal": self.group_mark}))

    def respelt(self, text: str, decimal: str | None = None) -> str:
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
        limits = self.as_number.learn_limits(self.values(cells))
        return super().learn_limits(cells).model_copy(update=limits.model_dump(include=_RANGE))

    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        return super().is_odd(cells) | self.as_number.is_odd(self.values(cells))

    def why_odd(self, cell: str) -> str:
        if self.reads(cell):
            return self.as_number.why_odd(self.value(cell))
        unit = f" in {quoted(self.units[0])}" if self.units else ""
        return f"{quoted(cell)} is not a number{unit}"


_RANGE = {"low", "high"}
