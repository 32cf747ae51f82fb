"""The statistics of spot checks: an alarm that may be looked at for ever, and an interval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FALSE_ALARM_RATE = 0.05
THRESHOLD = 1 / FALSE_ALARM_RATE

_ODDS_RATIOS = np.array([1.25, 1.5, 2, 3, 5, 10, 30])  # how much worse than promised it may be
_Z = 1.959964


def evidence(wrong: NDArray[Any], promise: float, sizes: Any = 1) -> NDArray[np.float64]:
    """After each spot check, the evidence that the error is above `promise`.

    It is the likelihood ratio of "the error rose to q at check k" against the promise, averaged
    over q and k. While the promise holds that is a supermartingale that starts at 1, so by Ville's
    inequality it ever reaches `THRESHOLD` with probability at most `FALSE_ALARM_RATE`.

    With `sizes`, each entry of `wrong` counts the mistakes in a block of so many cases.
    """
    # Half the weight is on a promise that never held. The rest has a heavy tail, so that a long
    # good spell delays the alarm only by its logarithm.
    sizes = np.broadcast_to(sizes, len(wrong))
    later = 0.5 / np.sqrt(1 + (sizes.cumsum() - sizes) / 1000)
    log_start = np.log(1e-300 - np.diff(later, prepend=1))
    total = np.zeros(len(wrong))
    for odds_ratio in _ODDS_RATIOS:
        # log((q / p)^x ((1 - q) / (1 - p))^(1 - x)), where q has these odds against p.
        step = wrong * np.log(odds_ratio) - sizes * np.log1p(promise * (odds_ratio - 1))
        so_far = step.cumsum()
        since_any_start = so_far + np.logaddexp.accumulate(log_start - (so_far - step))
        total += np.exp(since_any_start.clip(-50, 50))
    return total / len(_ODDS_RATIOS) + later


def likeliest_start(wrong: NDArray[Any], promise: float, sizes: Any = 1) -> int:
    """The position from which on the error was most plainly above the promise."""
    steps = wrong * np.log(3) - sizes * np.log1p(2 * promise)
    return int(steps[::-1].cumsum()[::-1].argmax())


def error_rate(
    wrong: NDArray[np.bool_], chance: NDArray[np.float64]
) -> tuple[float, tuple[float, float]]:
    """The error among the rows that these checks stand for, and Wilson's 95% interval.

    Checks that were drawn at unequal chances count as fewer, by Kish's formula.
    """
    weight = 1 / chance
    rate, n = float(np.average(wrong, weights=weight)), weight.sum() ** 2 / (weight @ weight)
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    margin = _Z * np.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return rate, (
        float(np.clip(centre - margin, 0, rate)),
        float(np.clip(centre + margin, rate, 1)),
    )
