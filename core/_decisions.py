"""What a model answers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur._card import Card

REASONS = ("", "uncertain", "unfamiliar", "unreadable")


@dataclass(frozen=True, kw_only=True, eq=False)
class Decisions:
    """One entry a row in each array, named like the columns of a scored file.

    Attributes:
        prediction: the class, or the model's word for a rejection.
        best_guess: the class, also where the row is rejected.
        rejected: the authority on whether it is.
        reason: "" if accepted, else "uncertain" or "unfamiliar".
        detail: for an unfamiliar row, the column and what is odd about it.
        cost: the cost at which the row was decided.
        probabilities: [rows, classes] in the card's order; None for a model tied to one cost.
    """

    prediction: NDArray[np.object_]
    best_guess: NDArray[np.object_]
    confidence: NDArray[np.float32]
    rejected: NDArray[np.bool_]
    reason: NDArray[np.object_]
    detail: NDArray[np.object_]
    cost: NDArray[np.float64]
    probabilities: NDArray[np.float32] | None

    def __len__(self) -> int:
        return len(self.rejected)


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

    def in_words(self, card: Card) -> Decisions:
        best_guess = np.array(card.classes, object)[self.class_index]
        prediction = best_guess.copy()
        prediction[self.rejected] = card.reject_label
        detail = np.full(len(best_guess), "", object)
        for row, text in self.details.items():
            detail[row] = text
        return Decisions(
            prediction=prediction,
            best_guess=best_guess,
            confidence=self.confidence,
            rejected=self.rejected,
            reason=np.array(REASONS, object)[self.reason_index],
            detail=detail,
            cost=self.cost,
            probabilities=self.probabilities,
        )
