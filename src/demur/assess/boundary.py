"""A test of every cost at once, which spends its chance of a false guarantee exactly.

A boundary says, for each number of mistakes, how many accepted rows must be right beside them. Any
cost that meets it is certified. Raising the cost only adds rows, so the counts walk along one path.
A cost whose true error is above the target can meet the boundary only if a walk that errs at
exactly the target meets it too: the two can be coupled so that at that cost they have the same
right rows, and the second has no more mistakes. So the chance of any false guarantee is at most
that walk's, which is computed here. The error need not rise with the cost.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, nbdtrin

from demur.assess.statistics import Floats

Integers = NDArray[np.int64]

_N_BISECTIONS = 12


def fit_boundary(weights: Floats, max_error: float, level: float) -> Integers:
    """Return the fewest right rows that certify `max_error` beside 0, 1, 2, ... mistakes.

    Each number of mistakes is tested at a level in proportion to its weight. Those levels are
    raised together until the chance of a false guarantee reaches `level`.
    """
    shares = weights / weights.max()
    safe, unsafe = level / shares.sum(), 2 * level  # the first is Bonferroni's
    for _ in range(_N_BISECTIONS):
        middle = np.sqrt(safe * unsafe)
        if crossing_chance(rights_needed(middle * shares, max_error), max_error) <= level:
            safe = middle
        else:
            unsafe = middle
    return rights_needed(safe * shares, max_error)


def rights_needed(levels: Floats, max_error: float) -> Integers:
    """Return the right rows at which each number of mistakes passes a binomial test at its level.

    Fewer mistakes never need more right rows.
    """
    needed = np.ceil(nbdtrin(np.arange(len(levels)), levels.clip(max=0.5), 1 - max_error))
    return np.minimum.accumulate(needed[::-1])[::-1].astype(np.int64).clip(min=1)


def crossing_chance(boundary: Integers, error: float) -> float:
    """Return the chance that rows which are each wrong at the rate `error` ever meet `boundary`."""
    mistakes = np.arange(len(boundary))
    walking = (mistakes == 0).astype(float)  # by mistakes so far, of walks that have not met it
    chance = 0.0
    for allowed, n_right in enumerate(np.diff(boundary, prepend=0).tolist()):
        if n_right:  # the mistakes on the way to so many more right rows are negative binomial
            ways = gammaln(mistakes + n_right) - gammaln(mistakes + 1) - gammaln(n_right)
            step = np.exp(ways + mistakes * np.log(error) + n_right * np.log1p(-error))
            walking = np.convolve(walking, step)[: len(boundary)]
        chance += walking[allowed]
        walking[allowed] = 0
    return chance


def meets(boundary: Integers, n_accepted: Integers, n_wrong: Integers) -> NDArray[np.bool_]:
    is_listed = n_wrong < len(boundary)
    return is_listed & (n_accepted - n_wrong >= boundary[n_wrong.clip(max=len(boundary) - 1)])
