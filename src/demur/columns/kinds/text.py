"""Free text, and its words as the graph finds them."""

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS, Familiar
from demur.columns.kinds.base import CardColumn, Cells

# A cell is cut at its spaces into chunks, and a chunk at these into words. Each is one more pass
# in the graph, so rare punctuation is not here. The limits bound the work on any cell.
SEPARATORS = "\n\r\t\u00a0!?\"\u201c\u201d\u2019'()[]*#&+=_@:;/-,.\u00bf\u00a1\u060c\u0964"
MAX_CHUNKS = 1000
MAX_CHUNK_LENGTH = 200
MAX_CUTS = 31  # of one piece at one separator


class Text(CardColumn):
    """No text is unfamiliar: a word that the model does not know counts for nothing."""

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
        return ""


def chunks_of(cell: str) -> list[str]:
    return [] if cell in MISSING_MARKERS else cell.split(" ", MAX_CHUNKS)[:MAX_CHUNKS]


def words_of(chunk: str) -> list[str]:
    """The words of one chunk, as typed."""
    if len(chunk) > MAX_CHUNK_LENGTH:
        return []
    pieces = [chunk]
    for separator in SEPARATORS:
        if separator in chunk:
            pieces = [part for piece in pieces for part in piece.split(separator, MAX_CUTS)]
    return [piece for piece in pieces if piece]
