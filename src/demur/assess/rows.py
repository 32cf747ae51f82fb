"""The few bytes that are kept of each row, once a model has decided it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.assess.independence import numbered
from demur.assess.statistics import Floats, Groups, Sums
from demur.policy.cost import Costs, rejects


class GrowingArray:
    """Grows in place, where joining a list of parts would hold everything twice."""

    def __init__(self) -> None:
        self._bytes, self._type = bytearray(), np.dtype(bool)

    def extend(self, values: NDArray[Any]) -> None:
        if (wider := np.promote_types(self._type, values.dtype)) != self._type:
            self._bytes, self._type = bytearray(self.values().astype(wider).data), wider
        self._bytes += values.astype(wider, copy=False).tobytes()

    def values(self) -> NDArray[Any]:
        return np.frombuffer(self._bytes, self._type)


@dataclass(frozen=True, kw_only=True)
class MeasuredRows:
    """One entry a row in each array. The confidence gives the decisions at any cost.

    Attributes:
        names: the model's classes, and then any other label. `actual` and `guess` index them.
        claimed, of_truth: the probabilities of the best guess and of the label, which is -1 for a
            label that the model never saw. None for a model that is tied to one cost.
        ruled: whether a rule rejects the row at any cost.
        weights: how many rows each stands for, unless they are a fair sample.
        days: a number from 0 for each row's day, if the rows are dated.
        day_correlation: between two rows of one day, or 0 if nothing shows that they are alike.
        stakes: the values of the policy's stake column.
        segment: indices into `segment_names`.
        other_guess, other_confidence, other_stakes, other_class: those of a model to compare with.
        own_costs: a cost for each row that the caller gave.
    """

    names: list[str]
    actual: NDArray[Any]
    guess: NDArray[Any]
    confidence: NDArray[np.float32]
    unfamiliar: NDArray[np.bool_]
    hashes: NDArray[np.uint64]
    ruled: NDArray[np.bool_] | None = None
    weights: Floats | None = None
    groups: Groups = None
    days: Groups = None
    day_correlation: float = 0
    claimed: NDArray[np.float32] | None = None
    of_truth: NDArray[np.float32] | None = None
    shortlist_size: NDArray[Any] | None = None
    is_shortlisted: NDArray[np.bool_] | None = None
    stakes: Floats | None = None
    segment: NDArray[Any] | None = None
    segment_names: list[str]
    other_guess: NDArray[Any] | None = None
    other_confidence: NDArray[np.float32] | None = None
    other_stakes: Floats | None = None
    other_class: NDArray[Any] | None = None
    own_costs: Floats | None = None

    def __len__(self) -> int:
        return len(self.confidence)

    @cached_property
    def wrong(self) -> NDArray[np.bool_]:
        return self.actual != self.guess

    @property
    def n_groups(self) -> int | None:
        """None if every row is independent."""
        return None if self.groups is None else int(self.groups.max()) + 1

    @property
    def group_size(self) -> float:
        """The mean over rows of the size of their group."""
        return 1.0 if self.groups is None else np.square(np.bincount(self.groups)).sum() / len(self)

    @property
    def n_days(self) -> int | None:
        """None unless the rows of a day are alike."""
        if self.days is None or not self.day_correlation:
            return None
        return int(np.count_nonzero(np.bincount(self.days)))

    @cached_property
    def clusters(self) -> Groups:
        """What an interval treats as one observation: a day or a group, whichever are fewer."""
        is_by_day = self.n_days and self.n_days < (self.n_groups or len(self))
        return self.days if is_by_day else self.groups

    @property
    def free_confidence(self) -> NDArray[np.float32]:
        """With 0 where a rule applies, so that the one comparison decides every row."""
        return self.confidence if self.ruled is None else self.confidence * ~self.ruled

    def sums(self, values: NDArray[Any], chosen: NDArray[np.bool_] | slice = slice(None)) -> Sums:
        """Of the chosen rows' values, weighted and clustered."""
        parts: Any = (x if x is None else x[chosen] for x in (values, self.clusters, self.weights))
        return Sums.of(*parts)

    def mean(self, values: NDArray[Any] | float) -> float:
        is_plain = self.weights is None or np.ndim(values) == 0
        return float(np.mean(values) if is_plain else np.average(values, weights=self.weights))

    def allowed_at(self, costs: Costs) -> "MeasuredRows":
        """With confidence 0 for the rows that these costs or a rule reject."""
        confidence = self.free_confidence
        return replace(self, confidence=confidence * ~rejects(confidence, costs), ruled=None)

    def fair_sample(self) -> "MeasuredRows":
        """Each row kept with a chance in proportion to its weight, which undoes its selection."""
        if self.weights is None:
            return self
        draws = np.empty(len(self))
        draws[self.hashes.argsort(kind="stable")] = np.random.default_rng(0).random(len(self))
        return replace(self.take(draws * self.weights.max() < self.weights), weights=None)

    def resampled(self) -> "MeasuredRows":
        """Each row repeated in proportion to its weight, for a curve that takes no weights."""
        if self.weights is None:
            return self
        order = np.lexsort((self.confidence, self.wrong))
        ends, n_rows = self.weights[order].cumsum(), max(len(self), 200_000)
        points = (np.arange(n_rows) + 0.5) * ends[-1] / n_rows
        return replace(self.take(order[np.searchsorted(ends, points)]), weights=None)

    def take(self, chosen: NDArray[Any]) -> "MeasuredRows":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {name: x[chosen] for name, x in values.items() if isinstance(x, np.ndarray)}
        if self.groups is not None and len(taken["groups"]):
            taken["groups"] = numbered(taken["groups"])
        return replace(self, **taken)

    def segments(self) -> dict[str, NDArray[np.intp]]:
        """The positions of each segment's rows, in the order of the names."""
        if self.segment is None:
            return {}
        ends = np.bincount(self.segment, minlength=len(self.segment_names)).cumsum()[:-1]
        positions = np.split(self.segment.argsort(kind="stable"), ends)
        found = {
            name: at for name, at in zip(self.segment_names, positions, strict=True) if len(at)
        }
        return dict(sorted(found.items()))
