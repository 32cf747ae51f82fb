"""The error among some accepted cases: at its likeliest, and at the best and worst it can be."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from demur.review.account.cases import (
    Cases,
    has_verdict,
    is_in_checked_batch,
    is_mistake,
    is_reviewed,
    once_for_each_id,
    weights,
)
from demur.review.account.likelihood import CERTAIN, Floats, chance_of_mistake, likeliest_error

_Z = 1.959964
_SMALL_GAP = 0.02
_MOST_CASES = 0.75


class Rate(NamedTuple):
    """An error, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """What some evidence says of the error.

    Attributes:
        likeliest: it leaves out what is missing. None if so much is that this would mislead.
        best, worst: with all that is missing counted for the model, and against it.
        n_observed: the checks or outcomes that it rests on.
        n_covered: about how many accepted cases they stand for.
    """

    likeliest: float | None
    best: Rate
    worst: Rate
    n_observed: int
    n_covered: float

    @property
    def most_covered(self) -> float:
        """`n_covered` plus two standard errors, since it is itself estimated from the checks."""
        return self.n_covered * (1 + 2 / self.n_observed**0.5)

    @property
    def interval(self) -> tuple[float, float]:
        return self.best.low, self.worst.high


def error_and_interval(
    cases: Cases, n_accepted: float = 0
) -> tuple[float | None, tuple[float, float] | None]:
    """Return the likeliest error and its 95% interval, from spot checks and outcomes together.

    If the checks clearly stand for only a part of `n_accepted` cases, the rest count both ways.
    """
    checks = with_repeats = from_checks(cases)
    if len(distinct := once_for_each_id(cases)) < len(cases):
        cases, checks = distinct, from_checks(distinct)
    if checks and with_repeats and with_repeats.most_covered < _MOST_CASES * n_accepted:
        share = with_repeats.n_covered / n_accepted
        best = Rate(*(share * each for each in checks.best))
        worst = Rate(*(share * each + 1 - share for each in checks.worst))
        checks = replace(checks, likeliest=None, best=best, worst=worst)
    error, interval = _intersected(checks, _bounds(cases))
    return error and round(error, 8), interval and (round(interval[0], 8), round(interval[1], 8))


def _intersected(
    checks: Estimate | None, bounds: Estimate | None
) -> tuple[float | None, tuple[float, float] | None]:
    if checks is None or bounds is None:
        only = checks or bounds
        return (only.likeliest, only.interval) if only else (None, None)
    low, high = max(checks.best.low, bounds.best.low), min(checks.worst.high, bounds.worst.high)
    if low > high:  # the checks are a sample, and the outcomes are facts
        return bounds.likeliest, bounds.interval
    error = checks.likeliest if bounds.likeliest is None else bounds.likeliest
    return None if error is None else min(max(error, low), high), (low, high)


def from_checks(cases: Cases) -> Estimate | None:
    """Return the error in the batches that reviewers have begun on.

    Cases with an outcome count as they are, however they were picked. The spot checks without one
    are a fair sample of all the others.
    """
    cases = cases[is_in_checked_batch(cases)]
    checks, outcomes = cases[is_reviewed(cases)], cases[cases["has_outcome"]]
    if not len(checks):
        return None
    weight, is_answered = weights(checks), has_verdict(checks)
    # The unlisted cases are counted wherever there are outcomes.
    n_cases = cases["count"].sum() if len(outcomes) else weight.sum()
    known_error, unknown_share = is_mistake(outcomes).sum() / n_cases, 1 - len(outcomes) / n_cases

    def overall(log_ratio: Floats, weight: Floats) -> Rate:
        value, low, high = (known_error + unknown_share * x for x in _rate(log_ratio, weight))
        by_chance = wilson(value, n_cases)
        return Rate(value, min(low, by_chance.low), max(high, by_chance.high))

    scenarios = checks["log_ratio"].T
    best = [overall(np.where(is_answered, each, -CERTAIN), weight) for each in scenarios]
    worst = best
    likeliest: float | None = best[0].value
    if not is_answered.all():
        worst = [overall(np.where(is_answered, each, CERTAIN), weight) for each in scenarios]
        gap = worst[0].value - best[0].value
        if not is_answered.any() or gap > max(_SMALL_GAP, best[0].high - best[0].value):
            likeliest = None
        else:
            likeliest = overall(scenarios[0][is_answered], weight[is_answered]).value
    return Estimate(
        likeliest=likeliest,
        best=Rate(*np.min(best, axis=0).tolist()),
        worst=Rate(*np.max(worst, axis=0).tolist()),
        n_observed=len(checks) + int(outcomes["is_drawn"].sum()),
        n_covered=float(n_cases),
    )


def from_outcomes(cases: Cases) -> Estimate | None:
    """Return the bounds that real outcomes set in the batches that have any."""
    return _bounds(cases[np.isin(cases["batch"], cases["batch"][cases["has_outcome"]])])


def _bounds(cases: Cases) -> Estimate | None:
    """Outcomes may have been picked in any way, so they only bound the error (Manski)."""
    outcomes, n_cases = cases[cases["has_outcome"]], int(cases["count"].sum())
    if not len(outcomes):
        return None
    n_wrong, n_unknown = int(is_mistake(outcomes).sum()), n_cases - len(outcomes)
    return Estimate(
        likeliest=n_wrong / len(outcomes) if n_unknown <= _SMALL_GAP * n_cases else None,
        best=wilson(n_wrong / n_cases, n_cases),
        worst=wilson((n_wrong + n_unknown) / n_cases, n_cases),
        n_observed=len(outcomes),
        n_covered=n_cases,
    )


def _rate(log_ratio: Floats, weight: Floats) -> Rate:
    """Return the error among the cases that these checks stand for.

    They count as fewer where their weights differ (Kish), and where answers leave a doubt.
    """
    error = float(likeliest_error(log_ratio, weight))
    n_checks = weight.sum() ** 2 / (weight @ weight)
    inside = (error * n_checks + 1) / (n_checks + 2)
    wrong = chance_of_mistake(log_ratio, inside)
    doubt = np.average(wrong * (1 - wrong), weights=weight) / (inside * (1 - inside))
    return wilson(error, n_checks * max(1 - doubt, 0.02))


def wilson(error: float, n_cases: float, z: float = _Z) -> Rate:
    """Return Wilson's interval with the correction for continuity, which few mistakes need."""

    def end(sign: int) -> float:
        rate = min(max(error + sign * 0.5 / n_cases, 0), 1)
        margin = z * np.sqrt(rate * (1 - rate) / n_cases + z**2 / (4 * n_cases**2))
        return float((rate + z**2 / (2 * n_cases) + sign * margin) / (1 + z**2 / n_cases))

    return Rate(float(error), min(max(end(-1), 0), error), max(min(end(1), 1), error))
