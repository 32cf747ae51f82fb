"""What the fitting code is given. It never sees a table or a name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

if TYPE_CHECKING:
    from demur.export.graph.stage import Stage

Indices = NDArray[np.int64]
Progress = Callable[[float], None]
"""Called now and then with the share of the work that is done."""


@dataclass(frozen=True)
class Encoded:
    """Rows as every scorer takes them.

    Attributes:
        numbers: [rows, numbers], less the median and over the spread, within +-1e6. NaN is missing.
        codes: [rows, codes]. 0 is an unknown category, 1 is missing, and the known categories
            follow from 2, the most frequent first.
        terms: for each text, [rows, terms]: how often each word or pair of words occurs.
        texts: [rows, text columns], without quotations and signatures. None if there are none.
    """

    numbers: NDArray[np.float32]
    codes: Indices
    terms: tuple[csr_array, ...] = field(default=(), kw_only=True)
    texts: NDArray[np.object_] | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.numbers)

    def at(self, index: Indices) -> "Encoded":
        terms = tuple(counts[index] for counts in self.terms)
        texts = None if self.texts is None else self.texts[index]
        return Encoded(self.numbers[index], self.codes[index], terms=terms, texts=texts)


@dataclass(frozen=True)
class Tensors:
    """`Encoded` in the graph. A name is None if there are no such columns.

    Attributes:
        values: float32 [rows, numbers], with 0 in place of NaN.
        missing: bool, where the NaN were.
        codes: int64 [rows, codes].
        terms: for each text, a function that adds up the rows of a table [terms, width] over
            each row's terms.
        texts: string [rows, text columns].
        unknown_shares: by column, float32 [rows]: the share of its words that are not known.
    """

    values: str | None
    missing: str | None
    codes: str | None
    terms: Sequence[Callable[["Stage", np.ndarray], str]] = ()
    texts: str | None = None
    unknown_shares: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Rows(Encoded):
    """Training rows.

    Attributes:
        n_codes: for each column of codes, its largest possible code plus one.
        labels: [rows], class indices.
        groups: [rows]. Rows that share a value must stay in one fold.
        times: [rows], ranks in time. Validation rows must be later than training rows.
        weights: [rows], with a mean of about 1. None if they are equal.
        origins: the table ends in a copy of each of these rows, with some cells emptied. The
            copies are trained on, and never validated.
        number_codes: the columns of codes that only say again what a number says. A network
            leaves them to the other scorers, since it would learn their rows by heart.
        repeated: the rows that are copies of an earlier one in the user's table.
        spellings: for each text, [terms, buckets]: the runs of letters that words share. The
            last terms are those buckets themselves.
    """

    n_codes: tuple[int, ...]
    labels: Indices
    n_classes: int
    groups: Indices | None = None
    times: Indices | None = None
    weights: NDArray[np.float32] | None = None
    origins: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    number_codes: tuple[int, ...] = ()
    repeated: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    spellings: tuple[csr_array, ...] = ()

    @property
    def n_given(self) -> int:
        """How many rows came from the table."""
        return len(self) - len(self.origins)

    def given(self) -> "Rows":
        if not len(self.origins):
            return self
        arrays = {name: getattr(self, name) for name in _BY_ROW}
        kept = {name: array[: self.n_given] for name, array in arrays.items() if array is not None}
        terms = tuple(counts[: self.n_given] for counts in self.terms)
        return replace(self, **kept, terms=terms, origins=self.origins[:0])

    def weights_at(self, index: Indices) -> NDArray[np.float32]:
        return np.ones(len(index), np.float32) if self.weights is None else self.weights[index]

    def drawn(self, index: Indices, rng: np.random.Generator) -> Indices:
        """As many of these rows, each repeated or left out in proportion to its weight."""
        if self.weights is None or not len(index):
            return index
        index = rng.permutation(index)  # or evenly spaced points could fall in step with the rows
        ends = self.weights[index].cumsum(dtype=np.float64)
        points = (np.arange(len(index)) + rng.random()) * ends[-1] / len(index)
        return index[np.searchsorted(ends, points).clip(max=len(index) - 1)]


_BY_ROW = ("numbers", "codes", "labels", "groups", "times", "weights", "texts")
