"""What the kinds are given, and what they give back."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from demur.card.columns import MISSING_MARKERS, Kind
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of
from demur.columns.kinds.base import CardColumn, Cells
from demur.common.errors import InputError, Option, Words, notices, quoted
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.tables.cells import distinct_text, plain
from demur.tables.numbers import read_numbers
from demur.tables.table import Table
from demur.train._kinds.levels import Levels
from demur.train._rows import Indices

ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid)($|[\W_])|[a-z](ID|Id)$")
MOSTLY = 0.9


@dataclass(frozen=True)
class Role:
    """The graph input that a column travels in, or else why it is left out, with advice."""

    input: Literal["numbers", "categories"] | None
    kind: Kind | None = None
    why_not: str = ""
    advice: Words = ()


def left_out(why: str, *advice: str | Option) -> Role:
    return Role(None, why_not=why, advice=advice)


def warn(*words: str | Option) -> None:
    notices.warning("%s" * len(words), *words)


@dataclass(frozen=True)
class Evidence:
    """One column of a table, as a kind sees it when it is asked to recognise it.

    Attributes:
        stated: the option by which the user has overruled its role, such as "date".
        day_first: the user's word on dates such as 01/02/2024.
        has_strings: whether the model may read raw text.
    """

    table: Table
    at: int
    stated: str | None = None
    day_first: bool | None = None
    has_strings: bool = True

    @property
    def name(self) -> str:
        return self.table.names[self.at].strip()

    @cached_property
    def cells(self) -> pa.Array:
        return plain(self.table.cells.column(self.at))

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return read_numbers(self.table, self.at)

    @cached_property
    def _distinct(self) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
        return distinct_text(self.cells)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How often each text occurs, apart from those that mean "missing"."""
        texts, indices = self._distinct
        pairs = zip(texts, np.bincount(indices).tolist(), strict=True)
        return {text: n for text, n in pairs if text not in MISSING_MARKERS}

    @property
    def n_filled(self) -> int:
        return sum(self.counts.values())

    @property
    def is_constant(self) -> bool:
        return len(self._distinct[0]) == 1

    @cached_property
    def sample(self) -> list[str]:
        """The texts of some filled cells from all over the column."""
        texts, _ = distinct_text(self.cells[:: len(self.cells) // 500 + 1])
        filled = [text for text in texts if text not in MISSING_MARKERS]
        return filled if len(filled) >= 20 else list(self.counts)[:500]

    def row_of(self, text: str) -> int:
        texts, indices = self._distinct
        return int((texts == text)[indices].argmax())

    def error(self, *words: str | Option, row: int | None = None) -> InputError:
        place = None if row is None else self.table.place(row)
        return InputError(*words, place=place, row=row, column=self.name)

    def warn_of_stray(self, text: str, noun: str) -> None:
        problem = f"{quoted(text)} is not a {noun} like the others, so such cells count as missing."
        warn(f"{self.place(self.row_of(text))}: {problem}")

    def place(self, row: int) -> str:
        return f"{self.table.place(row)}, column {quoted(self.name)}"


@dataclass(frozen=True, kw_only=True)
class Material:
    """The training rows, as a kind sees them when it is asked to fit.

    Attributes:
        units: a number for each row, which only copies of one row share.
        for_later: the model is for times after all of these.
    """

    card: Card
    inputs: Inputs
    labels: Indices
    units: Indices
    for_later: bool

    @cached_property
    def columns(self) -> list[tuple[CardColumn, Cells]]:
        """Each column with its cells, of one row for each unit."""
        inputs = self.inputs if len(self.once) == len(self.units) else self.inputs.take(self.once)
        return list(zip(columns_of(self.card), inputs.columns, strict=True))

    @cached_property
    def once(self) -> Indices:
        return np.sort(np.unique(self.units, return_index=True)[1])


@dataclass(frozen=True)
class Derived:
    """Features, as in `Encoded` but with the numbers not yet scaled."""

    numbers: list[NDArray[np.float64]] = field(default_factory=list)
    codes: list[Indices] = field(default_factory=list)
    terms: list[csr_array] = field(default_factory=list)
    texts: list[Cells] = field(default_factory=list)


class Encoder(Protocol):
    """Derives features from the columns in `names`."""

    @property
    def names(self) -> list[str]: ...

    @property
    def n_codes(self) -> list[int]: ...

    @property
    def levels(self) -> Levels | None:
        """The numbers behind the last code column, or None if it does not stand for numbers."""

    def encode(self, *columns: Cells) -> Derived: ...

    def write(self, raw: RawColumns) -> DerivedTensors:
        """The same features in the graph."""
