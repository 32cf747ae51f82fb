"""A cost at which the error among accepted rows is provably low (Learn then Test).

Each cost of a grid that is fixed in advance gets an exact binomial test. The chance of a false
certificate is divided among the costs as `planning` says, and a cost that passes hands its part on
to the next one. This is Wiens's fallback procedure, which keeps its level whatever the dependence
between the tests. Where no one cost is likely enough to pass, a `boundary` tests them all at once.

With segments, a cost's p-value is the largest of theirs, which needs no further correction.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from demur.assess.boundary import fit_boundary, meets
from demur.assess.days import design_effect
from demur.assess.forecast import Forecast
from demur.assess.independence import one_of_each
from demur.assess.planning import GRID, N_STARTS, Planner, even_allowances
from demur.assess.rows import MeasuredRows
from demur.policy.cost import rejects

_LARGE_DAY, _MIN_DAYS = 5, 10


@dataclass(frozen=True)
class Counts:
    """Independent rows: those accepted at each cost of the grid, and the mistakes among them.

    Attributes:
        row_error: with groups, the error of all accepted rows and not only the drawn ones.
        effect: how many rows count as one, where those of one day are alike.
        segments: the counts of each segment, in which the error must be low as well.
        forecast: what to expect of such rows, from which the test is planned.
    """

    n_rows: int
    n_accepted: NDArray[np.int64]
    n_wrong: NDArray[np.int64]
    row_error: NDArray[np.float64] | float = 0.0
    effect: NDArray[np.float64] | float = 1.0
    segments: dict[str, "Counts"] = field(default_factory=dict)
    forecast: Forecast | None = None

    @property
    def is_one_walk(self) -> bool:
        """Whether the test rests on one count of whole, independent rows, as a boundary needs."""
        return not self.segments and np.ndim(self.effect) == 0

    @property
    def n_usable(self) -> float:
        """How many independent rows the prices and rules leave to be accepted."""
        return self.n_accepted[-1] / np.ravel(self.effect)[-1]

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


def counts_of(rows: MeasuredRows, forecast: Forecast | None = None) -> Counts:
    """A binomial test counts independent rows, so one is drawn from each group.

    Large days can differ by enough to break a planned test, and too little to be found alike. So a
    planned test allows for them in any case, and where they are too few for that, there is no plan.
    """
    is_by_day = rows.n_days is not None
    if forecast and rows.days is not None and not is_by_day:
        sizes = np.bincount(rows.days)
        if sizes @ sizes / len(rows) > _LARGE_DAY:
            is_by_day = int(np.count_nonzero(sizes)) >= _MIN_DAYS
            forecast = forecast if is_by_day else None

    def count(part: MeasuredRows) -> Counts:
        counts = Counts.of(part.confidence, part.wrong)
        if part.groups is not None:
            error = counts.n_wrong / counts.n_accepted.clip(min=1)
            part = part.take(one_of_each(part.groups, part.hashes))
            counts = replace(Counts.of(part.confidence, part.wrong), row_error=error)
        if part.days is None or not is_by_day:
            return counts
        accepted = (~rejects(part.confidence, cost) for cost in GRID)
        effect = [
            design_effect(part.wrong[a], part.days[a], part.day_correlation) for a in accepted
        ]
        return replace(counts, effect=np.array(effect))

    segments = {name: count(rows.take(chosen)) for name, chosen in rows.segments().items()}
    return replace(count(rows), segments=segments, forecast=forecast)


def fewest_rows(max_error: float, level: float) -> int:
    """Fewer cannot be certified even if all are accepted and right."""
    return math.ceil(math.log(level / N_STARTS) / math.log1p(-max_error))


def tested_segments(counts: Counts, max_error: float, level: float) -> dict[str, Counts]:
    """Those that are large enough. That depends on no label, so leaving the rest out is valid."""
    fewest = fewest_rows(max_error, level)
    return {name: each for name, each in counts.segments.items() if each.n_rows >= fewest}


def certified_cost(counts: Counts, max_error: float, level: float) -> float | None:
    """The highest certified cost, which rejects least. `level` is the chance of being wrong."""
    segments = tested_segments(counts, max_error, level)
    if counts.segments and not segments:
        return None
    tested = counts, *segments.values()
    p_values = np.max([each.p_values(max_error) for each in tested], axis=0)
    if p_values.min() > level:
        return None  # under any plan
    if counts.forecast is None:
        return _highest(_fallback(p_values, even_allowances(level)))
    planner = Planner(counts.forecast, min(each.n_usable for each in tested), max_error, level)
    if not (counts.is_one_walk and planner.needs_boundary()):
        return _highest(_fallback(p_values, planner.allowances()))
    boundary = fit_boundary(planner.boundary_weights(), max_error, level)
    return _highest(meets(boundary, counts.n_accepted, counts.n_wrong) & (p_values <= level))


def _fallback(p_values: NDArray[np.float64], allowances: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which costs pass, when each that does hands its allowance on to the next."""
    passes, available = np.zeros(len(GRID), bool), 0.0
    for at, allowance in enumerate(allowances):
        available += allowance
        passes[at] = available > 0 and p_values[at] <= available
        if not passes[at]:
            available = 0.0
    return passes


def _highest(passes: NDArray[np.bool_]) -> float | None:
    return GRID[np.flatnonzero(passes)[-1]] if passes.any() else None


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
