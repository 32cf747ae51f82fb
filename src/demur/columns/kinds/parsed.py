"""Columns whose text the graph parses into numbers."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS, Familiar
from demur.columns.kinds.base import CardColumn, Cells, distinct
from demur.tables.arrays import from_texts, to_numpy

_FEW = 200  # below this, a call to Arrow costs more than it saves


class Parsed(CardColumn):
    """A cell that does not fit `pattern` counts as missing. It also makes its row unfamiliar,
    unless training had such cells, which `familiar.new_category` records. One that fits `doubted`
    always does."""

    @property
    def doubted(self) -> str:
        """The pattern of the cells that could mean two things, if there can be any."""
        return ""

    @property
    @abstractmethod
    def pattern(self) -> str:
        """The spellings that the graph reads."""

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def reads(self, text: str) -> bool:
        return bool(self._compiled.fullmatch(text))

    def unread(self, texts: Sequence[str]) -> list[int]:
        """The positions of the texts that the graph does not read."""
        if len(texts) < _FEW:
            return [at for at, text in enumerate(texts) if not self._compiled.fullmatch(text)]
        is_read = pc.match_substring_regex(from_texts(texts), f"^(?:{self.pattern})$")
        return np.flatnonzero(~to_numpy(is_read)).tolist()

    def is_stray(self, cells: Cells) -> NDArray[np.bool_]:
        texts, indices = distinct(cells)
        flags = [text not in MISSING_MARKERS and not self.reads(text) for text in texts]
        return np.array(flags, bool)[indices]

    def learn_limits(self, cells: Cells) -> Familiar:
        return Familiar(new_category=bool(self.is_stray(cells).any()))

    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        if not self.familiar.new_category:
            return self.is_stray(cells)
        return np.array([self.is_doubted(cell) for cell in cells], bool)

    def is_doubted(self, text: str) -> bool:
        return bool(self.doubted and re.fullmatch(self.doubted, text))

    def why_unreadable(self, cell: Any) -> str | None:
        is_stray = cell not in MISSING_MARKERS and not self.reads(cell)
        return self.why_odd(cell) if is_stray else None
