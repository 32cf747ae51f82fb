"""The error to aim at next. Mistakes beyond the target are a debt, which a lower aim pays off."""

import numpy as np

from demur.review.account.cases import Cases, once_for_each_id
from demur.review.account.estimate import from_checks, from_outcomes

_PAID_OVER_CHECKS, _PAID_OVER_ROWS, _PAID_OVER_RUNS = 50, 1000, 3  # whichever is the longest
_LOWEST_AIM = 0.25  # of the target
_MOST_CREDIT, _MOST_DEBT = 0.25, 1.5  # of the mistakes that the target allows in that time
_STEPS, _N_REMEMBERED = 4, 40  # steps to each such time, and how many of the latest count


def aim_for(cases: Cases, target: float, n_accepted_a_run: float) -> float:
    """Return the aim, given the accepted cases so far that the target is about.

    The debt is bounded both ways, so that an old spell, good or bad, is forgotten in time.
    """
    cases = once_for_each_id(cases[cases["by_file_policy"]])
    if not len(cases):
        return target
    chance = cases["chance"][-1] or 1
    n_rows = max(_PAID_OVER_ROWS, _PAID_OVER_CHECKS / chance, _PAID_OVER_RUNS * n_accepted_a_run)
    debt = 0.0
    for part in _in_steps(cases, n_rows / _STEPS)[-_N_REMEMBERED:]:
        estimate = from_checks(part) or from_outcomes(part)
        if estimate is None:
            continue
        error = estimate.likeliest
        if error is None:  # so much is missing that only what is certain counts
            error = min(max(target, estimate.best.value), estimate.worst.value)
        added = (error - target) * estimate.n_covered / (target * n_rows)
        debt = min(max(debt + added, -_MOST_CREDIT), _MOST_DEBT)
    return target * min(max(1 - debt, _LOWEST_AIM), 1)


def _in_steps(cases: Cases, size: float) -> list[Cases]:
    """Return the cases in parts of whole batches, each of about so many accepted cases."""
    _, batch = np.unique(cases["batch"], return_inverse=True)
    drawn = np.where(cases["is_drawn"], 1 / cases["chance"].clip(min=1e-9), 0)
    sizes = np.maximum(np.bincount(batch, cases["count"]), np.bincount(batch, drawn))
    step = (sizes.cumsum() // size)[batch]
    return [cases[step == each] for each in np.unique(step)]
