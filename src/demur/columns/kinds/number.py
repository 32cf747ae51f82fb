"""Numbers."""

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Familiar
from demur.columns.kinds.base import NEVER_MISSING, CardColumn, Cells, is_likely

SCALED_LIMIT = 1e6
_LARGEST = float(np.finfo(np.float64).max)


class Number(CardColumn):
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
