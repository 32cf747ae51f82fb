"""What a model answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.common.notebook import MAX_ROWS, as_html
from demur.policy.shortlist import shortlists

REASONS = ("", "uncertain", "unfamiliar", "unreadable", "rule", "overflow")
"""The last is for an accepted row, which would have been rejected had there been room."""

REJECTIONS = REASONS[1:-1]


@dataclass(frozen=True, slots=True)
class Contribution:
    """How far one column moved a row between its best guess and the runner-up.

    Attributes:
        value: the row's cell, or None if it is missing.
        favours, over: the two classes, with first the one that this value speaks for.
        size: in log odds, against typical values. Positive is towards the best guess.
        words: for a text column, those that moved the row most in that direction.
    """

    column: str
    value: float | str | None
    favours: str
    over: str
    size: float
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.words:
            cell = "with " + ", ".join(f'"{word}"' for word in self.words)
        elif isinstance(self.value, str):
            cell = "= " + " ".join(self.value[:60].split())
            if len(self.value) > 60:
                cell += "..."
        else:
            cell = "missing" if self.value is None else f"= {self.value:.12g}"
        return f"{self.column} {cell} favours {self.favours} over {self.over} ({self.size:+.2f})"


@dataclass(frozen=True, kw_only=True, eq=False)
class Decisions:
    """One entry a row in each array, named like the columns of a scored file.

    Attributes:
        prediction: the class, or the model's word for a rejection.
        best_guess: the class, also where the row is rejected.
        rejected: the authority on whether it is.
        reason: "" if accepted, else "uncertain", "unfamiliar" or "rule".
        detail: the rule, or for an unfamiliar row the column and what is odd about it.
        cost: the cost at which the row was decided, which is 0 under a rule.
        probabilities: [rows, classes] in the card's order; None for a model tied to one cost.
        shortlist: the classes to offer a reviewer, likeliest first, and [] for an accepted row.
            None unless the model was tuned for a shortlist.
        because: each row's strongest columns, the largest first. None unless they were asked for.
    """

    prediction: NDArray[np.object_]
    best_guess: NDArray[np.object_]
    confidence: NDArray[np.float32]
    rejected: NDArray[np.bool_]
    reason: NDArray[np.object_]
    detail: NDArray[np.object_]
    cost: NDArray[np.float64]
    probabilities: NDArray[np.float32] | None
    shortlist: NDArray[np.object_] | None = None
    because: list[list[Contribution]] | None = None
    _classes: list[str] = field(default_factory=list)
    _n_reasons: int = 0
    _index: Any = None

    def __len__(self) -> int:
        return len(self.rejected)

    def to_arrow(self) -> pa.Table:
        """The columns of a scored file, with `cost` and a probability for each class."""
        return self._columns(slice(None))

    def to_pandas(self) -> Any:
        """`to_arrow` as a DataFrame, with the index of the frame that was decided."""
        frame = self.to_arrow().to_pandas()
        return frame if self._index is None else frame.set_axis(self._index)

    def _columns(self, rows: slice) -> pa.Table:
        names = ("prediction", "best_guess", "confidence", "rejected", "reason", "detail", "cost")
        columns = {
            name: pa.array(x[rows], pa.string() if x.dtype == object else None)
            for name, x in ((name, getattr(self, name)) for name in names)
        }
        if self.shortlist is not None:
            columns["shortlist"] = pa.array(self.shortlist[rows], pa.list_(pa.string()))
        for rank in range(self._n_reasons):
            cells = [
                str(row[rank]) if rank < len(row) else "" for row in (self.because or [])[rows]
            ]
            columns[f"because_{rank + 1}"] = pa.array(cells, pa.string())
        if self.probabilities is not None:
            for name, column in zip(self._classes, self.probabilities[rows].T, strict=False):
                columns[f"probability_{name}"] = pa.array(column)
        return pa.table(columns)

    def __repr__(self) -> str:
        return f"Decisions({len(self):,} rows, {self.rejected.sum():,} rejected)"

    def _repr_html_(self) -> str:
        first = self._columns(slice(MAX_ROWS))
        return as_html(repr(self), first.select(range(min(first.num_columns, 20))).to_pylist())


@dataclass(frozen=True, eq=False)
class RawDecisions:
    """Decisions before they are put into words: the graph's outputs, with indices into `REASONS`
    and a detail for the few rows that have one."""

    class_index: NDArray[np.int64]
    confidence: NDArray[np.float32]
    rejected: NDArray[np.bool_]
    reason_index: NDArray[np.int8]
    details: dict[int, str]
    cost: NDArray[np.float64]
    probabilities: NDArray[np.float32] | None
    novelty: NDArray[np.float32] | None = None

    def has_reason(self, *reasons: str) -> NDArray[np.bool_]:
        return np.isin(self.reason_index, list(map(REASONS.index, reasons)))

    @property
    def unfamiliar(self) -> NDArray[np.bool_]:
        """Also where a rule applies to the row, and so is its reason."""
        return self.has_reason("unfamiliar") | (self.has_reason("rule") & (self.confidence == 0))

    def in_words(self, card: Card) -> Decisions:
        best_guess = np.array(card.classes, object)[self.class_index]
        prediction = best_guess.copy()
        prediction[self.rejected] = card.reject_label
        detail = np.full(len(best_guess), "", object)
        for row, text in self.details.items():
            detail[row] = text
        is_readable = self.reason_index != REASONS.index("unreadable")
        return Decisions(
            prediction=prediction,
            best_guess=best_guess,
            confidence=self.confidence,
            rejected=self.rejected,
            reason=np.array(REASONS, object)[self.reason_index],
            detail=detail,
            cost=self.cost,
            probabilities=self.probabilities,
            shortlist=shortlists(card, self.probabilities, self.rejected & is_readable),
            _classes=card.classes,
        )
