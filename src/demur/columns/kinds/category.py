"""Categories, and the codes that stand for them in training and in the graph."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.columns import Familiar
from demur.columns.kinds.base import NEVER_MISSING, CardColumn, Cells, is_likely
from demur.common.errors import listed, quoted
from demur.tables.cells import Vocabulary
from demur.tables.table import Table

UNKNOWN, MISSING, FIRST_KNOWN = 0, 1, 2


def learn_categories(cells: Cells) -> list[str]:
    """The categories of one column, the most frequent first."""
    counts = Counter(cells)
    return sorted(counts.keys() - {""}, key=lambda text: (-counts[text], text))


@dataclass(frozen=True)
class Category(CardColumn):
    had_empty: bool | None = None
    is_scored: bool = True  # or else only a rule reads it, and no value is unknown

    heading, meaning, is_raw_text = "categorical", "A category.", False

    @cached_property
    def vocabulary(self) -> Vocabulary:
        was_never_missing = self.had_empty is None and not self.familiar.missing
        return Vocabulary(self.known, had_empty=False if was_never_missing else self.had_empty)

    def read_values(self, values: Sequence[Any], table: Table) -> list[str]:
        known, text = self.vocabulary.known, self.vocabulary.text
        return [value if type(value) is str and value in known else text(value) for value in values]

    def _values(self, cells: pa.Array, table: Table) -> list[Any]:
        words, lost = self.vocabulary.null_words, self.vocabulary.lost_word
        if not (table.from_pandas and cells.null_count and words):
            return cells.to_pylist()
        table.warn_once(
            f"pandas reads the category {listed(words)} as NaN, and NaN in {quoted(self.name)} was "
            f"taken for {quoted(lost) if lost else 'missing'}. To keep the two apart, give the "
            "file's path, or read it with keep_default_na=False."
        )
        return [np.nan if value is None else value for value in cells.to_pylist()]

    def unknown(self, cells: Sequence[str]) -> set[str]:
        return set(cells) - self.vocabulary.known - {""} if self.is_scored else set()

    def example(self, typical: Sequence[Any]) -> str:
        return max(list(filter(None, typical)) or self.known[:1], key=typical.count, default="")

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
