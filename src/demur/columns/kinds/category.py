"""Categories, and the codes that stand for them in training and in the graph."""

from collections import Counter
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Familiar
from demur.columns.kinds.base import NEVER_MISSING, CardColumn, Cells, is_likely
from demur.common.errors import quoted

UNKNOWN, MISSING, FIRST_KNOWN = 0, 1, 2


def learn_categories(cells: Cells) -> list[str]:
    """The categories of one column, the most frequent first."""
    counts = Counter(cells)
    return sorted(counts.keys() - {""}, key=lambda text: (-counts[text], text))


class Category(CardColumn):
    @cached_property
    def lookup(self) -> dict[str, int]:
        return {"": MISSING} | {text: code for code, text in enumerate(self.known, FIRST_KNOWN)}

    def codes(self, cells: Cells) -> NDArray[np.int64]:
        return np.fromiter((self.lookup.get(text, UNKNOWN) for text in cells), np.int64, len(cells))

    def learn_limits(self, cells: Cells) -> Familiar:
        counts = Counter(cells)
        # Good and Turing: the share of rows whose category was seen once estimates a new one's.
        n_once = sum(1 for count in counts.values() if count == 1)
        return Familiar(
            missing="" in counts or is_likely(0, len(cells)),
            new_category=is_likely(n_once, len(cells)),
        )

    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        codes, familiar = self.codes(cells), self.familiar
        is_new = (codes == UNKNOWN) & (not familiar.new_category)
        return is_new | ((codes == MISSING) & (not familiar.missing))

    def why_odd(self, cell: str) -> str:
        return f"{quoted(cell)} was not seen in training" if cell else NEVER_MISSING
