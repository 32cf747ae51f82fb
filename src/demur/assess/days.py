"""How much alike the rows of one day are, and how many independent rows they are then worth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

_SIGMAS = 3
_TAIL = 0.002  # about the level of each test behind a guarantee


def day_correlation(residuals: NDArray[np.floating], days: NDArray[Any]) -> float:
    """Between two rows of one day, or 0 if chance explains it. `days` are numbered from 0."""
    centred = residuals - residuals.mean(dtype=np.float64)
    sizes, squares = np.bincount(days), np.bincount(days, centred**2)
    products = np.bincount(days, centred) ** 2 - squares
    noise = np.sqrt(2 * max(squares @ squares - (centred**4).sum(), 0))
    if not noise or products.sum() < _SIGMAS * noise:
        return 0.0
    return min(float(products.sum() / (sizes @ (sizes - 1.0)) / centred.var()), 1)


def design_effect(wrong: NDArray[np.bool_], days: NDArray[Any], correlation: float) -> float:
    """By how many times these rows say less of the error than as many independent ones would.

    It is what the days themselves show, and at least what `correlation` implies. Few days show it
    only roughly, which Korn and Graubard's factor allows for.
    """
    sizes = np.bincount(days)
    if (n_days := np.count_nonzero(sizes)) < 2:
        return max(len(wrong), 1)
    effect, error = 1 + correlation * (sizes @ (sizes - 1.0)) / len(wrong), wrong.mean()
    if 0 < error < 1:
        scatter = np.square(np.bincount(days, wrong) - error * sizes).sum() * n_days / (n_days - 1)
        effect = max(effect, scatter / (len(wrong) * error * (1 - error)))
    effect *= (stdtrit(n_days - 1, _TAIL) / ndtri(_TAIL)) ** 2
    return min(float(effect), len(wrong))
