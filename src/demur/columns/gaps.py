"""The familiar range of the days between two dates of a row.

A mistyped year makes that gap odd. Time passing moves both dates, and leaves it as it was.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.kinds import columns_of
from demur.columns.kinds.base import UNLIKELY, Cells
from demur.columns.kinds.date import Date
from demur.common.errors import quoted

_MIN_ROWS = 20
_MIN_MARGIN = 7  # days


@dataclass(frozen=True)
class Gap:
    """From `low` to `high` days after `start`, the date `end` is familiar."""

    start: Date
    end: Date
    low: float
    high: float

    def explain(self, cells: Mapping[str, Cells]) -> Iterator[tuple[int, str]]:
        """Yield each row whose gap is unfamiliar, with the reason. `cells` is by column."""
        days = self.end.days(cells[self.end.name]) - self.start.days(cells[self.start.name])
        columns = f"columns {quoted(self.start.name)} and {quoted(self.end.name)}"
        limits = f"the familiar range, {self.low:,.0f} to {self.high:,.0f}"
        for row in np.flatnonzero(are_outside(days, (self.low, self.high))).tolist():
            gap = f"{round(days[row], 1):,g} days from the first to the second"
            yield row, f"{columns}: {gap} is outside {limits}"


def gaps_of(card: Card) -> list[Gap]:
    dates = {column.name: column for column in columns_of(card) if isinstance(column, Date)}
    return [
        Gap(dates[start], end, *limits)
        for end in dates.values()
        for start, limits in end.familiar.days_after.items()
    ]


def learn_gap_limits(days: NDArray[np.float64]) -> tuple[float, float] | None:
    """Return the training range and as much again on either side, or None from too few rows.

    The range leaves out the most extreme gaps of a large table, which may be typing errors too.
    """
    ordered = np.sort(days[~np.isnan(days)])
    if len(ordered) < _MIN_ROWS:
        return None
    n_extreme = int(len(ordered) * UNLIKELY / 2)
    low, high = ordered[n_extreme], ordered[-1 - n_extreme]
    margin = max(high - low, _MIN_MARGIN)
    return float(np.floor(low - margin)), float(np.ceil(high + margin))


def are_outside(days: NDArray[np.float64], limits: tuple[float, float] | None) -> NDArray[np.bool_]:
    low, high = limits or (-np.inf, np.inf)
    return (days < low) | (days > high)
