"""What every kind of column can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Familiar, Kind

Cells = NDArray[Any]
"""One column of `Inputs`: float64, or text."""

# A missing value or a new category is unfamiliar where training puts its chance below this.
UNLIKELY = 0.002
NEVER_MISSING = "the value is missing, which it never was in training"


@dataclass(frozen=True)
class CardColumn(ABC):
    """One column as a card describes it."""

    name: str
    kind: Kind
    known: list[str]
    familiar: Familiar

    @abstractmethod
    def learn_limits(self, cells: Cells) -> Familiar:
        """What is familiar, if these are the training cells."""

    @abstractmethod
    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        """Which cells make their row unfamiliar."""

    @abstractmethod
    def why_odd(self, cell: Any) -> str: ...

    def respelt(self, text: str, decimal: str | None = None) -> str:
        """A cell in a spelling that the graph reads, if its meaning is beyond doubt.

        `decimal` is the cell's decimal mark, where that is known.
        """
        return text


def is_likely(n_seen: int, n_rows: int) -> bool:
    return (n_seen + 1) / (n_rows + 1) > UNLIKELY


def distinct(cells: Cells) -> tuple[list[str], NDArray[np.intp]]:
    """The different texts, and each cell's position among them."""
    positions: dict[str, int] = {}
    found = (positions.setdefault(text, len(positions)) for text in cells)
    indices = np.fromiter(found, np.intp, len(cells))
    return list(positions), indices
