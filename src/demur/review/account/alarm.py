"""The alarm: a test of a promise that may be repeated as often as anyone likes.

It counts all that is missing in the model's favour, so that no gap in the answers can raise it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.review.account.cases import Cases, fair_checks, has_verdict, is_mistake
from demur.review.account.likelihood import CERTAIN, Floats, chance_of_mistake

FALSE_ALARM_RATE = 0.05
THRESHOLD = 1 / FALSE_ALARM_RATE
SUSPICIOUS = 3  # While the evidence is above this, a promise is not said to hold.

_ODDS_RATIOS = np.array([1.25, 1.5, 2, 3, 5, 10, 30])  # how much worse than promised it may be
_OUTCOMES_SHARE = 0.1  # of the chance of a false alarm, where there are outcomes


@dataclass(frozen=True)
class Finding:
    """The evidence against a promise at its highest so far, and the mistakes behind it.

    Attributes:
        latest: the evidence after the last answer.
    """

    evidence: float
    latest: float
    mistakes: Cases

    def times(self, share: float) -> "Finding":
        return Finding(share * self.evidence, share * self.latest, self.mistakes)


def strongest_finding(cases: Cases, max_error: float, *, is_on_record: bool) -> Finding:
    """Return what the spot checks or else the outcomes say against a promise.

    A new alarm must hold for every plausible error of the reviewers. One that `is_on_record` goes
    on while the answers themselves bear it out, so that a mere doubt about them does not end it.
    """
    checks = fair_checks(cases)
    if is_on_record:
        answered = checks[has_verdict(checks)]
        found = _from_checks(answered, answered["log_ratio"][:, 0], max_error)
    else:
        scenarios = np.where(has_verdict(checks), checks["log_ratio"].T, -CERTAIN)
        findings = (_from_checks(checks, each, max_error) for each in scenarios)
        found = min(findings, key=lambda finding: finding.evidence)
    if not cases["has_outcome"].any():
        return found
    checks_share = 1 if is_on_record else 1 - _OUTCOMES_SHARE
    by_outcomes = _from_outcomes(cases, max_error).times(_OUTCOMES_SHARE)
    return max(found.times(checks_share), by_outcomes, key=lambda finding: finding.evidence)


def evidence(wrong: NDArray[Any], max_error: float, sizes: NDArray[Any] | None = None) -> Floats:
    """Return the evidence that the error is above `max_error`, after each spot check.

    It is the likelihood ratio of "the error rose to q at check k" against the promise, averaged
    over q and k. While the promise holds that is a supermartingale that starts at 1, so by Ville's
    inequality it ever reaches `THRESHOLD` with probability at most `FALSE_ALARM_RATE`.

    Args:
        wrong: each check's chance of being a mistake if the error is `max_error`. With `sizes`,
            the number of mistakes in a block of so many cases.
    """
    n_cases = np.ones(len(wrong)) if sizes is None else sizes
    # Half the weight is on a promise that never held. The rest has a heavy tail, so that a long
    # good spell delays the alarm only by its logarithm.
    later = 0.5 / np.sqrt(1 + (n_cases.cumsum() - n_cases) / 1000)
    log_start = np.log(1e-300 - np.diff(later, prepend=1))
    total = np.zeros(len(wrong))
    for odds_ratio in _ODDS_RATIOS:
        gain = np.log1p(wrong * (odds_ratio - 1)) if sizes is None else wrong * np.log(odds_ratio)
        step = gain - n_cases * np.log1p(max_error * (odds_ratio - 1))
        so_far = step.cumsum()
        since_any_start = so_far + np.logaddexp.accumulate(log_start - (so_far - step))
        total += np.exp(since_any_start.clip(-50, 50))
    return total / len(_ODDS_RATIOS) + later


def _from_checks(checks: Cases, log_ratio: Floats, max_error: float) -> Finding:
    wrong = chance_of_mistake(log_ratio, max_error)
    path = evidence(wrong, max_error)
    return _finding(path, checks["run"], wrong, np.ones(len(checks)), checks[is_mistake(checks)])


def _from_outcomes(cases: Cases, max_error: float) -> Finding:
    """A run's cases count together, and one without an outcome counts as right."""
    is_wrong = cases["has_outcome"] & is_mistake(cases)
    runs, run = np.unique(cases["run"], return_inverse=True)
    n_wrong, sizes = (np.bincount(run, each).astype(float) for each in (is_wrong, cases["count"]))
    return _finding(evidence(n_wrong, max_error, sizes), runs, n_wrong, sizes, cases[is_wrong])


def _finding(
    path: Floats, runs: NDArray[np.int64], wrong: Floats, sizes: Floats, mistakes: Cases
) -> Finding:
    highest, latest = float(path.max(initial=1)), float(path[-1]) if len(path) else 1.0
    if highest < THRESHOLD:
        return Finding(highest, latest, mistakes[:0])
    until_peak = runs <= runs[len(path) - 1 - path[::-1].argmax()]
    first_bad_run = _likeliest_start(runs[until_peak], wrong[until_peak], sizes[until_peak])
    return Finding(highest, latest, mistakes[mistakes["run"] >= first_bad_run])


def _likeliest_start(runs: NDArray[np.int64], wrong: Floats, sizes: Floats) -> int:
    """Return the run at which the error most likely rose, or the first if it did not clearly."""
    starts, run = np.unique(runs, return_inverse=True)
    wrong_from, size_from = (np.bincount(run, x)[::-1].cumsum()[::-1] for x in (wrong, sizes))
    wrong_before, size_before = wrong_from[0] - wrong_from, size_from[0] - size_from
    fit = _log_likelihood(wrong_before, size_before) + _log_likelihood(wrong_from, size_from)
    is_a_rise = wrong_from * size_before > wrong_before * size_from
    gain = np.where(is_a_rise, fit - fit[0] - 1.5, 0)  # the penalty for fitting two errors
    return int(starts[gain.argmax()])


def _log_likelihood(n_wrong: Floats, n_cases: Floats) -> Floats:
    error = (n_wrong / n_cases.clip(min=1)).clip(1e-12, 1 - 1e-12)
    return n_wrong * np.log(error) + (n_cases - n_wrong) * np.log1p(-error)
