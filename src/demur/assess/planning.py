"""Where a test of the error spends its chance of a false guarantee.

A plan may depend on anything but the tested rows' confidences and labels. It is made from a
forecast, and from how many rows are not rejected at every cost.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from demur.assess.forecast import Forecast
from demur.assess.statistics import Floats

GRID = (*(float(f"{cost:.3g}") for cost in expit(np.linspace(-10, 2.9, 130))), 1.0)
N_STARTS = len(GRID[::5])

_SPREAD, _ROUGH_SPREAD = 0.05, 0.4  # the part of the level that follows no forecast
_CAUTIOUS = 0.25  # the part for rows that are twice as often wrong as forecast
_DOUBT = 0.3  # the standard deviation of a forecast error's logarithm, on endless validation rows
_SURE_POWER = 0.8
_MAX_MISTAKES = 300  # with more, a boundary is slow to fit and gains nothing
_WINDOW = 0.3, 1.05  # around the accepted rows that the target allows
_OUTSIDE_WINDOW = 0.1


def even_allowances(level: float) -> Floats:
    """Return the plan without a forecast: every fifth cost gets an equal part of `level`."""
    allowances = np.zeros(len(GRID))
    allowances[::5] = level / N_STARTS
    return allowances


@dataclass(frozen=True)
class Planner:
    """Plans the test of `max_error` at `level`, on `n_rows` independent rows that may be accepted.

    With segments, `n_rows` are those of the smallest.
    """

    forecast: Forecast
    n_rows: float
    max_error: float
    level: float

    def allowances(self) -> Floats:
        """Return each cost's part of the level. Most goes to the cost that is likeliest to pass."""
        spread = _SPREAD if self.forecast.is_trusted else _ROUGH_SPREAD
        allowances = even_allowances(spread * self.level)
        allowances[self._power().argmax()] += (1 - spread - _CAUTIOUS) * self.level
        allowances[self._power(worse=2).argmax()] += _CAUTIOUS * self.level
        return allowances

    def needs_boundary(self) -> bool:
        """Whether even the best cost may well fail, so that no one cost should get the level."""
        is_small = self.n_rows * self.max_error <= _MAX_MISTAKES
        return is_small and self._power().max() < _SURE_POWER

    def boundary_weights(self) -> Floats:
        """Return a weight for each number of mistakes: 1 where the test is likely to end."""
        n_accepted, errors, _ = self._expected()
        n_allowed = n_accepted[errors <= self.max_error].max(initial=0)
        low, high = np.multiply(_WINDOW, n_allowed)
        if not (self.forecast.is_trusted and n_allowed):
            high = self.n_rows
        low, high, last = self._most_mistakes(np.array([low, high, self.n_rows])).clip(min=0)
        mistakes = np.arange(np.ceil(last) + 1)
        is_likely = (np.floor(low) <= mistakes) & (mistakes <= np.ceil(high))
        return np.where(is_likely, 1, _OUTSIDE_WINDOW)

    def _expected(self) -> tuple[Floats, Floats, Floats]:
        """Return each cost's accepted rows, their error, and the validation rows behind that."""
        n_validated, errors = self.forecast.at(np.array(GRID))
        return self.n_rows * n_validated / max(n_validated[-1], 1), errors, n_validated

    def _most_mistakes(self, n_accepted: Floats) -> Floats:
        """Return about how many mistakes one binomial test of so many rows allows."""
        expected = n_accepted * self.max_error
        return expected + ndtri(self.level) * np.sqrt(expected * (1 - self.max_error)) - 0.5

    def _power(self, worse: float = 1) -> Floats:
        """Return each cost's chance of passing, averaged over what its error may truly be."""
        n_accepted, errors, n_validated = self._expected()
        doubt = np.sqrt(_DOUBT**2 + 1 / (1 + self.max_error * n_validated))
        quantiles = ndtri(np.linspace(0, 1, 15)[1::2, None])
        errors = (worse * errors * np.exp(quantiles * doubt)).clip(max=0.99)
        margin = self._most_mistakes(n_accepted) - n_accepted * errors
        return ndtr(margin / np.sqrt(n_accepted * errors * (1 - errors) + 0.1)).mean(axis=0)
