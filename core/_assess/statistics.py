"""Intervals, calibration and risk-coverage curves."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

Floats = NDArray[np.float64]
Groups = NDArray[np.integer[Any]] | None
"""A number from 0 for each row, shared by rows that are not independent. None if all are."""
Interval = tuple[float, float]

_N_BINS = 10
_MIN_COMPARED = 5  # the far tail of an interval from fewer groups is mostly its prior


@dataclass(frozen=True)
class Sums:
    """What an interval needs to know of values from 0 to 1, summed over independent groups."""

    n_groups: float
    size: float
    total: float
    size_squared: float
    size_by_total: float
    total_squared: float

    @classmethod
    def of(cls, values: NDArray[Any], groups: Groups = None) -> "Sums":
        if groups is None:
            n, total = len(values), float(values.sum(dtype=np.float64))
            squares = total if values.dtype == bool else float(np.square(values, dtype=float).sum())
            return cls(n, n, total, n, total, squares)
        sizes, totals = np.bincount(groups).astype(np.float64), np.bincount(groups, values)
        products = float(sizes @ sizes), float(sizes @ totals), float(totals @ totals)
        return cls(float(np.count_nonzero(sizes)), len(values), totals.sum(), *products)

    @classmethod
    def pooled(cls, parts: Iterable["Sums"]) -> "Sums":
        return cls(*np.sum([astuple(part) for part in parts], axis=0))

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(*np.subtract(astuple(self), astuple(other)))

    @property
    def mean(self) -> float:
        return self.total / self.size

    def scatter(self, centre: float) -> float:
        """The sum over groups of (total - centre x size) squared."""
        cross = centre * (centre * self.size_squared - 2 * self.size_by_total)
        return max(self.total_squared + cross, 0)

    def interval(self, tail: float = 0.025) -> Interval:
        """An interval for the mean, which misses on each side with probability `tail`.

        It is the beta distribution with the mean and variance of a Bayesian bootstrap of whole
        groups that adds half a group of 0s and half a group of 1s. For a rate over single rows
        that is Jeffreys' interval, which stays honest with no mistakes.
        """
        added = self.size_squared / self.size
        size = self.size + added
        mean = (self.total + added / 2) / size
        scatter = self.scatter(mean) + added**2 * (mean**2 + (1 - mean) ** 2) / 2
        variance = scatter / size**2 * (self.n_groups + 1) / (self.n_groups + 2)
        strength = mean * (1 - mean) / variance - 1
        low, high = betaincinv(mean * strength, (1 - mean) * strength, [tail, 1 - tail])
        return float(min(low, self.mean)), float(max(high, self.mean))


def mean_interval(values: NDArray[Any], groups: Groups = None) -> Interval:
    """A 95% interval for the mean of values from 0 to 1."""
    return Sums.of(values, groups).interval()


def paired_interval(differences: Floats, groups: Groups = None) -> Interval:
    """A 95% Student interval for the mean of the row-by-row differences of two models' losses."""
    sums = Sums.of(differences, groups)
    freedom = max(sums.n_groups - 1, 1)
    spread = np.sqrt(sums.scatter(sums.mean) * sums.n_groups / freedom) / sums.size
    margin = float(stdtrit(freedom, 0.975) * spread)
    return float(sums.mean - margin), float(sums.mean + margin)


def is_clearly_above(part: Sums, rest: Sums, tail: float) -> bool:
    """Whether Newcombe's interval for the difference of the two means lies above 0."""
    if min(part.n_groups, rest.n_groups) < _MIN_COMPARED:
        return False
    margin = np.hypot(part.mean - part.interval(tail)[0], rest.interval(tail)[1] - rest.mean)
    return bool(part.mean - rest.mean > margin)


@dataclass(frozen=True)
class Coverage:
    """One point for each distinct confidence, from the highest, so that row order cannot matter.

    `error` is among the rows accepted down to that confidence.
    """

    coverage: Floats
    error: Floats

    @classmethod
    def of(cls, confidence: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Coverage":
        doubts = np.sort(-confidence)
        is_last = np.append(doubts[1:] != doubts[:-1], True)
        n_accepted = np.flatnonzero(is_last) + 1
        n_wrong = np.sort(-confidence[wrong]).searchsorted(doubts[is_last], "right")
        return cls(n_accepted / len(wrong), n_wrong / n_accepted)

    @property
    def aurc(self) -> float:
        """The mean over rows of the error among those at least as confident."""
        return float(np.diff(self.coverage, prepend=0) @ self.error)

    @property
    def augrc(self) -> float:
        """The area under accepted mistakes as a share of all rows, against coverage."""
        mistakes = self.coverage * self.error
        return float(np.trapezoid(mistakes, self.coverage) + mistakes[0] * self.coverage[0] / 2)


@dataclass(frozen=True)
class Reliability:
    """For each tenth of probability that holds rows: how many, what was claimed, what was right."""

    n_rows: NDArray[np.int64]
    claimed: Floats
    right: Floats

    @classmethod
    def of(cls, probability: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Reliability":
        tenth = np.minimum((probability * _N_BINS).astype(np.intp), _N_BINS - 1)
        n_rows = np.bincount(tenth)
        claimed, right = (np.bincount(tenth, x)[n_rows > 0] for x in (probability, ~wrong))
        n_rows = n_rows[n_rows > 0]
        return cls(n_rows, claimed / n_rows, right / n_rows)

    @property
    def calibration_error(self) -> float:
        return float(np.average(abs(self.claimed - self.right), weights=self.n_rows))
