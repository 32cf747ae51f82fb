"""The few bytes that are kept of each row, once a model has decided it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.assess.independence import numbered
from demur.assess.statistics import Floats, Groups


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
        stakes: the values of the policy's stake column.
        segment: indices into `segment_names`.
        other_guess, other_confidence, other_stakes: those of a model to compare with.
        own_costs: a cost for each row that the caller gave.
    """

    names: list[str]
    actual: NDArray[Any]
    guess: NDArray[Any]
    confidence: NDArray[np.float32]
    unfamiliar: NDArray[np.bool_]
    hashes: NDArray[np.uint64]
    groups: Groups = None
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

    def groups_of(self, chosen: NDArray[np.bool_]) -> Groups:
        return None if self.groups is None else self.groups[chosen]

    def take(self, chosen: NDArray[Any]) -> "MeasuredRows":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken = {name: x[chosen] for name, x in values.items() if isinstance(x, np.ndarray)}
        if self.groups is not None:
            taken["groups"] = numbered(taken["groups"])
        return replace(self, **taken)

    def segments(self) -> dict[str, NDArray[np.intp]]:
        """The positions of each segment's rows, in the order of the names."""
        if self.segment is None:
            return {}
        ends = np.bincount(self.segment).cumsum()[:-1]
        positions = np.split(self.segment.argsort(kind="stable"), ends)
        return dict(sorted(zip(self.segment_names, positions, strict=True), key=lambda x: x[0]))
