"""Columns whose text the graph parses into numbers."""

import re
from abc import abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS, Familiar
from demur.columns.kinds.base import CardColumn, Cells, distinct


def any_of(texts: list[str]) -> str:
    """A pattern for one of these texts, escaped as both Python and RE2 accept."""
    escaped = (re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", text) for text in texts)
    return f"(?:{'|'.join(escaped)})"


class Parsed(CardColumn):
    """A cell that does not fit `pattern` counts as missing. It also makes its row unfamiliar,
    unless training had such cells, which `familiar.new_category` records."""

    @property
    @abstractmethod
    def pattern(self) -> str:
        """The spellings that the graph reads."""

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def reads(self, text: str) -> bool:
        return bool(self._compiled.fullmatch(text))

    def is_stray(self, cells: Cells) -> NDArray[np.bool_]:
        texts, indices = distinct(cells)
        flags = [text not in MISSING_MARKERS and not self.reads(text) for text in texts]
        return np.array(flags, bool)[indices]

    def learn_limits(self, cells: Cells) -> Familiar:
        return Familiar(new_category=bool(self.is_stray(cells).any()))

    def is_odd(self, cells: Cells) -> NDArray[np.bool_]:
        return self.is_stray(cells) & (not self.familiar.new_category)
