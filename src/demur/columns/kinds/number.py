"""Numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS, Familiar, NumberStyle
from demur.columns.kinds.base import NEVER_MISSING, CardColumn, Cells, is_likely
from demur.tables.arrays import from_texts
from demur.tables.cells import cell_text
from demur.tables.durations import duration_text
from demur.tables.numbers import is_ambiguous, read_numbers
from demur.tables.table import Table

SCALED_LIMIT = 1e6
_LARGEST = float(np.finfo(np.float64).max)


def is_number(value: object) -> bool:
    if type(value) is int:
        return abs(value) < 1e308
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


@dataclass(frozen=True)
class Number(CardColumn):
    stored_style: NumberStyle | None = None
    markers: Sequence[str] = MISSING_MARKERS

    heading, meaning, is_raw_text = "numeric", "A number.", False

    @property
    def is_ordered(self) -> bool:
        return self.kind.name == "number"

    @property
    def seen_range(self) -> tuple[float, float] | None:
        """The lowest and highest training value: the middle third of the familiar range."""
        low, high = self.familiar.low, self.familiar.high
        if low is None or high is None:
            return None
        return low + (high / 3 - low / 3), high - (high / 3 - low / 3)

    @cached_property
    def style(self) -> NumberStyle | None:
        if self.stored_style or not self.seen_range:
            return self.stored_style
        low, high = self.seen_range
        is_flag = (low, high) == (0, 1)
        return NumberStyle(smallest=max(low, -high, 0), largest=max(high, -low), whole=is_flag)

    def read(self, table: Table, at: int) -> tuple[Cells, slice]:
        """A cell that is no number is infinite."""
        return read_numbers(table, at, self.markers, self.style), slice(None)

    def read_values(self, values: Sequence[Any], table: Table) -> Cells:
        texts = {row: v for row, v in enumerate(values) if v is not None and not is_number(v)}
        numbers = np.array([None if row in texts else v for row, v in enumerate(values)], float)
        if texts:
            cells = pa.table([from_texts(map(cell_text, texts.values()))], [self.name])
            numbers[list(texts)] = self.read(replace(table, cells=cells), 0)[0]
        return numbers

    def typed(self, cell: float) -> str:
        if self.style and self.style.duration and np.isfinite(cell):
            return duration_text(timedelta(seconds=cell))
        text = cell_text(cell)
        return f"{text}0" if is_ambiguous(text) else text

    def typical(self, cells: Cells) -> NDArray[np.object_]:
        return np.where(np.isnan(ordered := np.sort(cells)), np.array(None), ordered)

    def example(self, typical: Sequence[Any]) -> str:
        middle = float(f"{sum(self.seen_range or (0, 0)) / 2:.10g}")
        return super().example(typical) or self.typed(middle)

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.familiar.low, self.familiar.high
        return -_LARGEST if low is None else low, _LARGEST if high is None else high

    def learn_limits(self, cells: Cells) -> Familiar:
        """The training range, and as much again on either side."""
        present = cells[~np.isnan(cells)]
        low, high = float(present.min(initial=np.inf)), float(present.max(initial=-np.inf))
        return Familiar(
            low=max(low - (high - low), -_LARGEST) if low < high else None,
            high=min(high + (high - low), _LARGEST) if low < high else None,
            missing=len(present) < len(cells) or is_likely(0, len(cells)),
        )

    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        low, high = self.bounds
        return (cells < low) | (cells > high) | (np.isnan(cells) & (not self.familiar.missing))

    def why_odd(self, cell: float) -> str:
        low, high = self.bounds
        outside = f"{cell:.12g} is outside the familiar range, {low:.12g} to {high:.12g}"
        return NEVER_MISSING if np.isnan(cell) else outside
