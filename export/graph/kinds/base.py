"""What an encoder writes its graph with, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from demur.card.schema import Card
from demur.columns.kinds import columns_of
from demur.columns.kinds.base import CardColumn
from demur.export.graph.stage import Stage

Kind = TypeVar("Kind", bound=CardColumn)


@dataclass(frozen=True)
class RawColumns:
    """A stage's access to the columns of a card. `shared` keeps what was already parsed."""

    stage: Stage
    card: Card
    shared: dict[str, list[str]] = field(default_factory=dict)

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        return [column for column in columns_of(self.card) if isinstance(column, kind)]

    def text(self, name: str) -> str:
        """string [rows]."""
        return self.stage.column("categories", self.card.categories.index(name))

    def double(self, value: object) -> str:
        return self.stage.constant(np.asarray(value), np.float64)


@dataclass(frozen=True)
class DerivedTensors:
    """Names of tensors: float64 [rows] for each number, and int64 [rows] for each code.

    Each of `terms` takes a table with a row for each term, and gives the sum of the rows of a
    text's terms: float32 [rows, the table's width]. `unknown_shares` has, by column, float32
    [rows]: the share of a text's words that are not known. Each of `texts` is string [rows]: a
    text column as the model reads it.
    """

    numbers: list[str] = field(default_factory=list)
    codes: list[str] = field(default_factory=list)
    terms: list[Callable[[Stage, np.ndarray], str]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    unknown_shares: dict[str, str] = field(default_factory=dict)
