"""A cost at which the error among accepted rows is provably low (Learn then Test).

Each cost of a grid that is fixed in advance gets an exact binomial test. The chance of a false
certificate is divided among every fifth cost, and a cost that passes hands its part on to the
next one. This is Wiens's fallback procedure: it keeps the same overall level as dividing evenly,
whatever the dependence between the tests, and gives up less coverage.

With segments, a cost's p-value is the largest of theirs, which needs no further correction.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, expit

from demur.assess.days import design_effect
from demur.assess.independence import one_of_each
from demur.assess.rows import MeasuredRows
from demur.policy.cost import rejects

GRID = (*(float(f"{cost:.3g}") for cost in expit(np.linspace(-10, 2.9, 130))), 1.0)
_STARTS = slice(None, None, 5)
_N_STARTS = len(GRID[_STARTS])


@dataclass(frozen=True)
class Counts:
    """Independent rows: those accepted at each cost of the grid, and the mistakes among them.

    Attributes:
        row_error: with groups, the error of all accepted rows and not only the drawn ones.
        effect: how many rows count as one, where those of one day are alike.
        segments: the counts of each segment, in which the error must be low as well.
    """

    n_rows: int
    n_accepted: NDArray[np.int64]
    n_wrong: NDArray[np.int64]
    row_error: NDArray[np.float64] | float = 0.0
    effect: NDArray[np.float64] | float = 1.0
    segments: dict[str, "Counts"] = field(default_factory=dict)

    @classmethod
    def of(cls, confidence: NDArray[np.float32], wrong: NDArray[np.bool_]) -> "Counts":
        def n_accepted(rows: NDArray[np.float32]) -> NDArray[np.int64]:
            return np.array([np.count_nonzero(~rejects(rows, cost)) for cost in GRID])

        return cls(len(wrong), n_accepted(confidence), n_accepted(confidence[wrong]))

    def times(self, factor: float) -> "Counts":
        """What `factor` times as many rows would show, at the same rates."""
        return replace(
            self,
            n_rows=round(self.n_rows * factor),
            n_accepted=np.rint(self.n_accepted * factor).astype(int),
            n_wrong=np.rint(self.n_wrong * factor).astype(int),
            segments={name: counts.times(factor) for name, counts in self.segments.items()},
        )

    def p_values(self, max_error: float) -> NDArray[np.float64]:
        """Against the hypothesis that the error at each cost is above `max_error`."""
        n_wrong, n_right = (
            self.n_wrong / self.effect,
            (self.n_accepted - self.n_wrong) / self.effect,
        )
        binomial = betainc(n_right.clip(min=1e-9), n_wrong + 1, 1 - max_error)
        return np.where((self.row_error > max_error) | (n_right == 0), 1.0, binomial)


def counts_of(rows: MeasuredRows) -> Counts:
    """A binomial test counts independent rows, so one is drawn from each group."""

    def count(part: MeasuredRows) -> Counts:
        counts = Counts.of(part.confidence, part.wrong)
        if part.groups is not None:
            error = counts.n_wrong / counts.n_accepted.clip(min=1)
            part = part.take(one_of_each(part.groups, part.hashes))
            counts = replace(Counts.of(part.confidence, part.wrong), row_error=error)
        if part.days is None:
            return counts
        accepted = (~rejects(part.confidence, cost) for cost in GRID)
        effect = [
            design_effect(part.wrong[a], part.days[a], part.day_correlation) for a in accepted
        ]
        return replace(counts, effect=np.array(effect))

    segments = {name: count(rows.take(chosen)) for name, chosen in rows.segments().items()}
    return replace(count(rows), segments=segments)


def fewest_rows(max_error: float, level: float) -> int:
    """Fewer cannot be certified even if all are accepted and right."""
    return math.ceil(math.log(level / _N_STARTS) / math.log1p(-max_error))


def tested_segments(counts: Counts, max_error: float, level: float) -> dict[str, Counts]:
    """Those that are large enough. That depends on no label, so leaving the rest out is valid."""
    fewest = fewest_rows(max_error, level)
    return {name: each for name, each in counts.segments.items() if each.n_rows >= fewest}


def certified_cost(counts: Counts, max_error: float, level: float) -> float | None:
    """The highest certified cost, which rejects least. `level` is the chance of being wrong."""
    segments = tested_segments(counts, max_error, level)
    if counts.segments and not segments:
        return None
    p_values = np.max([each.p_values(max_error) for each in (counts, *segments.values())], axis=0)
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


def lowest_certifiable_error(
    counts: Counts, above: float, level: float, min_cost: float = 0
) -> float | None:
    """To within 2%. It is a scan, since a laxer target can bring a small segment into the test."""
    error = above
    while (error := float(f"{error * 1.02:.3g}")) < 1:
        if (certified_cost(counts, error, level) or -1) >= min_cost:
            return error
    return None


def growth_needed(counts: Counts, max_error: float, level: float) -> float | None:
    """How many times the rows would certify this error, or None if no likely number would."""
    factors = 1.1 ** np.arange(1, 100)
    return next((f for f in factors if certified_cost(counts.times(f), max_error, level)), None)
