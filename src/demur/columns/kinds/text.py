"""Free text, and how much of it the graph reads."""

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS, Familiar
from demur.columns.kinds.base import CardColumn, Cells

# A cell is cut at its spaces into chunks. These limits bound the work on any cell.
MAX_CHUNKS = 1000
READ_LENGTH = 255  # the characters of a chunk that are read


class Text(CardColumn):
    """Only the graph can tell that a text is off topic, and says so in its output `novelty`."""

    heading, meaning, hint, is_prose = "text", "Free text.", "Any text", True

    def measure(self, cells: Cells) -> Cells:
        return np.array([np.nan if cell in MISSING_MARKERS else len(cell) for cell in cells], float)

    def typical(self, cells: Cells) -> Cells:
        return np.array([None], object)

    def learn_limits(self, cells: Cells) -> Familiar:
        return Familiar()

    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        return np.zeros(len(cells), bool)

    def why_odd(self, cell: str) -> str:
        return "the text is off topic: it is unlike the texts of training"


def chunks_of(cell: str) -> list[str]:
    return [] if cell in MISSING_MARKERS else cell.split(" ", MAX_CHUNKS)[:MAX_CHUNKS]
