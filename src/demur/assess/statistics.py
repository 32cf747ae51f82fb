"""Intervals, calibration and risk-coverage curves."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, gammaincinv, stdtrit

Floats = NDArray[np.float64]
Groups = NDArray[np.integer[Any]] | None
"""A number from 0 for each row, shared by rows that are not independent. None if all are."""
Interval = tuple[float, float]

_N_BINS = 10
_BLOCK_ROWS = 65_536
_MIN_COMPARED = 5  # the far tail of an interval from fewer groups is mostly its prior


@dataclass(frozen=True)
class Sums:
    """What an interval needs to know of some values, summed over independent groups."""

    n_groups: float
    size: float
    total: float
    size_squared: float
    size_by_total: float
    total_squared: float

    @classmethod
    def of(
        cls, values: NDArray[Any], groups: Groups = None, weights: Floats | None = None
    ) -> "Sums":
        if weights is not None:
            of = np.arange(len(values)) if groups is None else groups
            return cls._of_groups(np.bincount(of, weights), np.bincount(of, weights * values))
        if groups is None:
            n, total = len(values), float(values.sum(dtype=np.float64))
            squares = total if values.dtype == bool else float(values @ values)
            return cls(n, n, total, n, total, squares)
        sizes, totals = np.zeros((2, groups.max(initial=0) + 1))
        for at in range(0, len(values), _BLOCK_ROWS):  # since bincount copies all its arguments
            block = slice(at, at + _BLOCK_ROWS)
            np.add.at(sizes, groups[block], 1.0)
            np.add.at(totals, groups[block], values[block].astype(np.float64))
        return cls._of_groups(sizes, totals)

    @classmethod
    def _of_groups(cls, sizes: NDArray[Any], totals: NDArray[Any]) -> "Sums":
        products = float(sizes @ sizes), float(sizes @ totals), float(totals @ totals)
        return cls(float(np.count_nonzero(sizes)), sizes.sum(), totals.sum(), *products)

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
        """For the mean of values from 0 to 1. It misses on each side with probability `tail`.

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


def amount_interval(sums: Sums, exposed: Sums) -> Interval:
    """A 95% gamma interval for the mean of amounts, where `exposed` is what could have been lost.

    Its upper end allows for one more group that loses all, since a few dear mistakes make much of
    a bill and may all be missing from these rows. That group's stake is the root mean square.
    """
    unseen = np.sqrt(exposed.total_squared / exposed.n_groups) / sums.size
    variance = sums.scatter(sums.mean) / sums.size**2

    def quantile(mean: float, variance: float, level: float) -> float:
        if mean <= 0 or variance <= 0:
            return mean
        return float(gammaincinv(mean**2 / variance, level) * variance / mean)

    high = quantile(sums.mean + unseen, variance + unseen**2, 0.975)
    return quantile(sums.mean, variance, 0.025), high


def whole_counts(weighted: NDArray[Any]) -> NDArray[np.int64]:
    """Round weighted counts up or down so that they still add up to their rounded total."""
    return np.diff(weighted.cumsum().round(), prepend=0).astype(np.int64)


def paired_interval(sums: Sums) -> Interval:
    """A 95% Student interval for the mean of the row-by-row differences of two models' losses."""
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
    """Rows are accepted from the most confident, and ties together, so that order cannot matter.

    The attributes are the negated confidences of all rows and of the wrong ones, in order.
    """

    ranks: NDArray[np.float32]
    wrong_ranks: NDArray[np.float32]

    @classmethod
    def of(cls, confidence: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Coverage":
        return cls(np.sort(-confidence), np.sort(-confidence[wrong]))

    def at(self, shares: Floats) -> tuple[Floats, Floats]:
        """The coverage, and the error among accepted rows, on accepting at least these shares."""
        last = np.ceil(shares * len(self.ranks)).astype(int) - 1
        n_accepted, n_wrong = self._counts(self.ranks[last])
        return n_accepted / len(self.ranks), n_wrong / n_accepted

    @property
    def aurc(self) -> float:
        """The mean over rows of the error among those at least as confident."""
        counts = map(self._counts, self._blocks())
        return float(sum((n_wrong / n).sum() for n, n_wrong in counts) / len(self.ranks))

    @property
    def augrc(self) -> float:
        """The area under accepted mistakes as a share of all rows, against coverage."""
        find = self.wrong_ranks.searchsorted
        twice = sum((find(block, "left") + find(block, "right")).sum() for block in self._blocks())
        return float(twice / (2 * len(self.ranks) ** 2))

    def _counts(self, down_to: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        n_accepted = self.ranks.searchsorted(down_to, "right")
        return n_accepted, self.wrong_ranks.searchsorted(down_to, "right")

    def _blocks(self) -> list[NDArray[np.float32]]:
        return np.array_split(self.ranks, len(self.ranks) // _BLOCK_ROWS + 1)


@dataclass(frozen=True)
class Reliability:
    """For each tenth of probability that holds rows: how many, what was claimed, what was right."""

    n_rows: NDArray[np.int64]
    claimed: Floats
    right: Floats

    @classmethod
    def of(cls, probability: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Reliability":
        tenth = np.minimum((probability * _N_BINS).astype(np.uint8), _N_BINS - 1)
        bins = [
            (rows.sum(), probability[rows].mean(dtype=np.float64), 1 - wrong[rows].mean())
            for rows in (tenth == at for at in range(_N_BINS))
            if rows.any()
        ]
        return cls(*map(np.array, zip(*bins, strict=True)))

    @property
    def calibration_error(self) -> float:
        return float(np.average(abs(self.claimed - self.right), weights=self.n_rows))
