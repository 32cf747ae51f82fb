"""Numbers that are names as well, such as an agent's code or a day with a storm."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.columns.kinds.category import FIRST_KNOWN, MISSING, UNKNOWN
from demur.export.graph.kinds.base import RawColumns
from demur.train._rows import Indices

_FEW = 24  # so few values are told apart by their size alone
_MAX_LEVELS = 50_000
_SIGMAS = 4


@dataclass(frozen=True)
class Levels:
    """The values that training saw more than once, in order, and the code of each."""

    values: NDArray[np.float64]
    codes: Indices

    @property
    def n_codes(self) -> int:
        return FIRST_KNOWN + len(self.values)

    def encode(self, numbers: NDArray[np.float64]) -> Indices:
        at = np.searchsorted(self.values, numbers).clip(max=len(self.values) - 1)
        codes = np.where(self.values[at] == numbers, self.codes[at], UNKNOWN)
        return np.where(np.isnan(numbers), MISSING, codes)

    def write(self, raw: RawColumns, number: str) -> str:
        """`encode` in the graph, by binary search, which needs no strings."""
        stage, n_steps = raw.stage, len(self.values).bit_length()
        padding = (0, 2**n_steps - len(self.values))
        values = raw.double(np.pad(self.values, padding, "edge"))
        codes = stage.integers(np.pad(self.codes, padding, "edge"))
        at = stage.integers([0])
        for step in reversed(range(n_steps)):
            further = stage.op("Add", at, stage.integers(2**step))
            is_past = stage.op("Greater", stage.op("Gather", values, further), number)
            at = stage.op("Where", is_past, at, further)
        is_level = stage.op("Equal", stage.op("Gather", values, at), number)
        code = stage.op("Where", is_level, stage.op("Gather", codes, at), stage.integers(UNKNOWN))
        is_missing = stage.op("IsNaN", stage.cast(number))
        return stage.op("Where", is_missing, stage.integers(MISSING), code)


def learn_levels(numbers: NDArray[np.float64], labels: Indices, *, named: bool) -> Levels | None:
    """None unless the column is `named` like a code, or its values behave like codes."""
    present = ~np.isnan(numbers)
    values, level, counts = np.unique(numbers[present], return_inverse=True, return_counts=True)
    kept = (-counts).argsort(kind="stable")[: min(np.sum(counts > 1), _MAX_LEVELS)]
    if len(values) <= (2 if named else _FEW) or counts[kept].sum() < 0.25 * len(level):
        return None
    if not named and not _order_means_little(level, labels[present]):
        return None
    order = kept.argsort()
    return Levels(values[kept[order]], FIRST_KNOWN + order)


def _order_means_little(level: Indices, labels: Indices) -> bool:
    """Whether adjacent values differ in class nearly as distant ones do, unlike measurements."""
    near, noise = _excess_difference(*np.divmod(level, 2), labels)
    is_upper, pair = np.divmod(level, level.max() // 2 + 1)
    return near > _SIGMAS * noise and near > 0.35 * _excess_difference(pair, is_upper, labels)[0]


def _excess_difference(pair: Indices, is_upper: Indices, labels: Indices) -> tuple[float, float]:
    """The sum of the pairs' chi-squared statistics beyond chance, and its standard error."""
    n_rows = np.bincount(pair)
    upper = np.bincount(pair, is_upper) / n_rows
    cells, cell = np.unique(pair * (labels.max() + 1) + labels, return_inverse=True)
    of, n_in_cell = cells // (labels.max() + 1), np.bincount(cell)
    spread = n_in_cell * upper[of] * (1 - upper[of])
    gaps = np.bincount(cell, is_upper) - n_in_cell * upper[of]
    chi_squared = (gaps**2 / np.where(spread, spread, np.inf)).sum()
    freedom = (np.bincount(of) - 1) * (upper > 0)
    expected = (freedom * n_rows / (n_rows - 1).clip(1)).sum()
    variance = (2 * freedom * (1 - 2 / n_rows)).sum()
    return float(chi_squared - expected), float(np.sqrt(variance + 1))
