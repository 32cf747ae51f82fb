"""What every kind of column can do."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.columns import Familiar, Kind
from demur.tables.arrays import to_numpy
from demur.tables.cells import cell_text, plain, shortest_floats
from demur.tables.table import Table

Cells = NDArray[Any]
"""One column of `Inputs`: float64, or text."""

# A missing value or a new category is unfamiliar where training puts its chance below this.
UNLIKELY = 0.002
NEVER_MISSING = "the value is missing, which it never was in training"


@dataclass(frozen=True)
class CardColumn(ABC):
    """One column as a card describes it.

    Attributes:
        heading, meaning: what such columns are called, and what a caller is to send.
        is_raw_text: the graph parses the cells itself.
    """

    name: str
    kind: Kind
    known: list[str]
    familiar: Familiar

    heading: ClassVar[str]
    meaning: ClassVar[str]
    is_raw_text: ClassVar[bool] = True
    is_prose: ClassVar[bool] = False

    @property
    def hint(self) -> str:
        """What an empty field of a form shows."""
        return ""

    @property
    def described(self) -> str:
        detail = f"{len(self.known):,}" if self.known else self.kind.spelling
        return f"{self.name} ({detail})" if detail else self.name

    @property
    def is_ordered(self) -> bool:
        """Whether a value between two others has an effect between theirs."""
        return False

    def read_values(self, values: Sequence[Any], table: Table) -> Any:
        """Cells as the graph takes them. Of `table`, only how it is written counts."""
        return [value.strip() if type(value) is str else cell_text(value) for value in values]

    def read(self, table: Table, at: int) -> tuple[Any, Any]:
        """The distinct cells of a table's column, each read once, and the rows' indices to them."""
        encoded = plain(table.cells.column(at)).dictionary_encode(null_encoding="encode")
        values = self._values(shortest_floats(encoded.dictionary), table)
        return self.read_values(values, table), to_numpy(encoded.indices)

    def _values(self, cells: pa.Array, table: Table) -> list[Any]:
        return cells.to_pylist()

    def typed(self, cell: Any) -> str:
        """A cell that was read, as text that means the same without its table."""
        return cell

    def why_unreadable(self, cell: Any) -> str | None:
        """What is wrong with a cell that was read, if the graph will take it for missing."""
        return None

    def unknown(self, cells: Sequence[Any]) -> set[str]:
        """The categories among these that training did not see."""
        return set()

    def measure(self, cells: Cells) -> NDArray[Any]:
        """What a profile puts into bins: numbers, or else text."""
        return cells

    def typical(self, cells: Cells) -> NDArray[np.object_]:
        """Training cells in the column's own order, with None for the missing ones at the end."""
        counts = Counter(cells)
        values = [*filter(None, self.known or sorted(counts)), None]
        return np.repeat(np.array(values, object), [counts[value or ""] for value in values])

    def example(self, typical: Sequence[Any]) -> str:
        """A usual cell, from the card's typical ones."""
        present = [cell for cell in typical if cell is not None]
        return self.typed(present[len(present) // 2]) if present else ""

    @abstractmethod
    def learn_limits(self, cells: Cells) -> Familiar:
        """What is familiar, if these are the training cells."""

    @abstractmethod
    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        """Which cells make their row unfamiliar."""

    @abstractmethod
    def why_odd(self, cell: Any) -> str: ...


def is_likely(n_seen: int, n_rows: int) -> bool:
    return (n_seen + 1) / (n_rows + 1) > UNLIKELY


def distinct(cells: Cells) -> tuple[list[str], NDArray[np.intp]]:
    """The different texts, and each cell's position among them."""
    positions: dict[str, int] = {}
    found = (positions.setdefault(text, len(positions)) for text in cells)
    indices = np.fromiter(found, np.intp, len(cells))
    return list(positions), indices
