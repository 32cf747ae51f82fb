"""A cost at which the error among accepted rows is provably low (Learn then Test).

Each cost of a grid that is fixed in advance gets an exact binomial test. The chance of a false
certificate is divided among every fifth cost, and a cost that passes hands its part on to the
next one. This is Wiens's fallback procedure: it keeps the same overall level as dividing evenly,
whatever the dependence between the tests, and gives up less coverage.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, betaincinv, expit

from demur._cost import rejects

GRID = (*(float(f"{cost:.3g}") for cost in expit(np.linspace(-10, 2.9, 130))), 1.0)
_STARTS = slice(None, None, 5)
_N_STARTS = len(GRID[_STARTS])


@dataclass(frozen=True)
class Counts:
    """Accepted rows, and the mistakes among them, at each cost of the grid."""

    n_accepted: NDArray[np.int64]
    n_wrong: NDArray[np.int64]

    @classmethod
    def of(cls, confidence: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Counts":
        def n_accepted(rows: NDArray[np.float32]) -> NDArray[np.int64]:
            return np.array([np.count_nonzero(~rejects(rows, cost)) for cost in GRID])

        return cls(n_accepted(confidence), n_accepted(confidence[wrong]))

    def times(self, factor: float) -> "Counts":
        """What `factor` times as many rows would show, at the same rates."""
        return Counts(*(np.rint(n * factor).astype(int) for n in (self.n_accepted, self.n_wrong)))


def certified_cost(counts: Counts, max_error: float, level: float) -> float | None:
    """The highest certified cost, which rejects least. `level` is the chance of being wrong."""
    p_values = bdtr(counts.n_wrong, counts.n_accepted, max_error)
    allowances = np.zeros(len(GRID))
    allowances[_STARTS] = level / _N_STARTS
    best, handed_on = None, 0.0
    for cost, p_value, allowance in zip(GRID, p_values, allowances, strict=True):
        handed_on += allowance
        if handed_on and p_value <= handed_on:
            best = cost
        else:
            handed_on = 0.0
    return best


def lowest_certifiable_error(counts: Counts, level: float) -> float | None:
    n_accepted, n_wrong = counts.n_accepted[_STARTS], counts.n_wrong[_STARTS]
    some = n_accepted > n_wrong
    bounds = betaincinv(n_wrong[some] + 1, (n_accepted - n_wrong)[some], 1 - level / _N_STARTS)
    return float(bounds.min()) if some.any() else None


def growth_needed(counts: Counts, max_error: float, level: float) -> float | None:
    """How many times the rows would certify this error, or None if no likely number would."""
    factors = 1.1 ** np.arange(1, 100)
    return next((f for f in factors if certified_cost(counts.times(f), max_error, level)), None)
