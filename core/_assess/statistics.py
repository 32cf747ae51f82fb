"""Intervals, calibration and risk-coverage curves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Floats = NDArray[np.float64]
Interval = tuple[float, float]

_N_BINS = 10


def mean_interval(values: NDArray[np.floating] | NDArray[np.bool_]) -> Interval:
    """A 95% interval for the mean of values from 0 to 1.

    It is the beta distribution with the mean and variance of a Bayesian bootstrap that adds half
    a 0 and half a 1. For a rate that is Jeffreys' interval, which stays honest with no mistakes.
    """
    values, n = values.astype(np.float64), len(values)
    mean = (values.sum() + 0.5) / (n + 1)
    variance = ((np.square(values).sum() + 0.5) / (n + 1) - mean**2) / (n + 2)
    strength = mean * (1 - mean) / variance - 1
    low, high = betaincinv(mean * strength, (1 - mean) * strength, [0.025, 0.975])
    return float(min(low, values.mean())), float(max(high, values.mean()))


def paired_interval(differences: Floats) -> Interval:
    """A 95% normal interval for the mean of the row-by-row differences of two models' losses."""
    margin = 1.96 * np.sqrt(differences.var() / max(len(differences) - 1, 1))
    return float(differences.mean() - margin), float(differences.mean() + margin)


@dataclass(frozen=True)
class Coverage:
    """One point for each distinct confidence, from the highest, so that row order cannot matter.

    `error` is among the rows accepted down to that confidence.
    """

    coverage: Floats
    error: Floats

    @classmethod
    def of(cls, confidence: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Coverage":
        _, level = np.unique(-confidence, return_inverse=True)
        n_accepted = np.bincount(level).cumsum()
        return cls(n_accepted / len(wrong), np.bincount(level, wrong).cumsum() / n_accepted)

    @property
    def aurc(self) -> float:
        """The mean over rows of the error among those at least as confident."""
        return float(np.diff(self.coverage, prepend=0) @ self.error)

    @property
    def augrc(self) -> float:
        """The area under accepted mistakes as a share of all rows, against coverage."""
        return float(np.trapezoid([0, *self.coverage * self.error], [0, *self.coverage]))


@dataclass(frozen=True)
class Reliability:
    """For each tenth of probability that holds rows: how many, what was claimed, what was right."""

    n_rows: NDArray[np.int64]
    claimed: Floats
    right: Floats

    @classmethod
    def of(cls, probability: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Reliability":
        tenth = np.minimum((probability * _N_BINS).astype(int), _N_BINS - 1)
        _, bins, n_rows = np.unique(tenth, return_inverse=True, return_counts=True)
        return cls(
            n_rows, np.bincount(bins, probability) / n_rows, np.bincount(bins, ~wrong) / n_rows
        )

    @property
    def calibration_error(self) -> float:
        return float(np.average(abs(self.claimed - self.right), weights=self.n_rows))
