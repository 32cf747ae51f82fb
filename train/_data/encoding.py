"""Raw values to what the scorers take. The graph does the same."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of
from demur.columns.kinds.category import FIRST_KNOWN, Category
from demur.columns.kinds.number import SCALED_LIMIT
from demur.export.graph.encoder import CODES, MISSING, VALUES, encoder_stage, scaled
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.stage import OPSET, STRING_OPSET, Stage
from demur.train._kinds import FITTERS
from demur.train._kinds.base import Derived, Encoder, Material
from demur.train._kinds.text import Words
from demur.train._rows import Encoded, Indices, Tensors


@dataclass(frozen=True)
class Scaling:
    """Applied in float64, so that a column such as 1700000000 to 1700000050 survives float32."""

    centre: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def learn(cls, numbers: NDArray[np.float64]) -> "Scaling":
        """The median, and the interquartile range or, where that is 0, the whole range."""
        centre, spread = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        for at, column in enumerate(numbers.T):
            present = column[~np.isnan(column)].clip(-1e300, 1e300)
            if len(present):
                low, q1, centre[at], q3, high = np.quantile(present, [0, 0.25, 0.5, 0.75, 1])
                spread[at] = (q3 - q1) or (high - low) or 1
        return cls(centre, spread)

    def apply(self, numbers: NDArray[np.float64]) -> NDArray[np.float32]:
        result = np.empty(numbers.shape, np.float32)
        with np.errstate(over="ignore"):
            for at in range(0, len(numbers), 4096):
                block = (numbers[at : at + 4096] - self.centre) / self.spread
                result[at : at + 4096] = block.clip(-SCALED_LIMIT, SCALED_LIMIT)
        return result

    def collapses(self, numbers: NDArray[np.float64]) -> list[bool]:
        """For each column, whether rounding its raw values to float32 would blur what they say."""
        with np.errstate(over="ignore"):
            columns = zip(numbers.T, self.centre, self.spread, strict=True)
            return [
                (abs(c.astype(np.float32) - c) > 1e-3 * np.maximum(spread, abs(c - centre))).any()
                for c, centre, spread in columns
            ]


@dataclass(frozen=True)
class Sources:
    """For each feature of `Encoded`, the first and last of the card's columns behind it."""

    numbers: Indices
    codes: Indices
    terms: Indices
    texts: Indices


@dataclass(frozen=True)
class Encoding:
    """The card's numbers and categories come first, and then what the encoders derive."""

    card: Card
    encoders: list[Encoder]
    scaling: Scaling
    derived_scaling: Scaling

    @classmethod
    def learn(cls, material: Material) -> "Encoding":
        encoders = [encoder for fit in FITTERS for encoder in fit(material)]
        sample = material.inputs.take(material.once[:: len(material.once) // 20_000 + 1])
        numbers = [n for each in _derive(material.card, encoders, sample) for n in each.numbers]
        scalings = map(Scaling.learn, (material.inputs.numbers, _stacked(numbers, len(sample))))
        return cls(material.card, encoders, *scalings)

    @property
    def n_codes(self) -> tuple[int, ...]:
        own = (FIRST_KNOWN + len(c.known) for c in columns_of(self.card) if isinstance(c, Category))
        return (*own, *(n for encoder in self.encoders for n in encoder.n_codes))

    @property
    def number_codes(self) -> tuple[int, ...]:
        counts = [len(encoder.n_codes) for encoder in self.encoders]
        ends = len(self.n_codes) - sum(counts) + np.cumsum(counts)
        return tuple(int(end) - 1 for end, e in zip(ends, self.encoders, strict=True) if e.levels)

    @property
    def text_columns(self) -> list[str]:
        return [column.name for column in columns_of(self.card) if column.is_prose]

    def words_of(self, name: str) -> Words:
        return next(e for e in self.encoders if isinstance(e, Words) and e.names == [name])

    def encode(self, inputs: Inputs) -> Encoded:
        derived = _derive(self.card, self.encoders, inputs)
        texts = [cells for each in derived for cells in each.texts]
        columns = zip(columns_of(self.card), inputs.columns, strict=True)
        codes = [column.codes(cells) for column, cells in columns if isinstance(column, Category)]
        numbers = _stacked([column for each in derived for column in each.numbers], len(inputs))
        return Encoded(
            np.hstack([self.scaling.apply(inputs.numbers), self.derived_scaling.apply(numbers)]),
            _stacked(codes + [c for each in derived for c in each.codes], len(inputs), np.int64),
            terms=tuple(counts for each in derived for counts in each.terms),
            texts=np.column_stack(texts) if texts else None,
        )

    def write(self) -> tuple[list[Stage], Tensors]:
        """`encode` in the graph: its stages, in the lowest opset that they allow."""
        card = self.card
        has_words = any(isinstance(encoder, Words) for encoder in self.encoders)
        opset = STRING_OPSET if has_words or card.kinds.keys() & set(card.categories) else OPSET
        first = encoder_stage(card, self.scaling.centre, self.scaling.spread, opset)
        given = {node.output[0] for node in first.nodes}
        values, missing, codes = (
            [name] if name in given else [] for name in (VALUES, MISSING, CODES)
        )
        raw = RawColumns(stage := Stage("columns", opset), card)
        derived = [encoder.write(raw) for encoder in self.encoders]
        if numbers := [stage.upright(number) for each in derived for number in each.numbers]:
            centre, spread = self.derived_scaling.centre, self.derived_scaling.spread
            more = scaled(stage, stage.side_by_side(numbers), centre, spread, np.float64)
            values, missing = [*values, more[0]], [*missing, more[1]]
        codes += [stage.upright(code) for each in derived for code in each.codes]
        joined = [stage.side_by_side(each) if each else None for each in (values, missing, codes)]
        terms = [add_up for each in derived for add_up in each.terms]
        cells = [stage.upright(text) for each in derived for text in each.texts]
        texts = stage.side_by_side(cells) if cells else None
        shares = {name: x for each in derived for name, x in each.unknown_shares.items()}
        return [first, stage], Tensors(joined[0], joined[1], joined[2], terms, texts, shares)

    def sources(self, inputs: Inputs) -> Sources:
        columns = columns_of(self.card)
        at = {column.name: position for position, column in enumerate(columns)}
        found = {
            "numbers": [(at[name], at[name]) for name in self.card.numbers],
            "codes": [(at[c.name], at[c.name]) for c in columns if isinstance(c, Category)],
            "terms": [],
        }
        derived = _derive(self.card, self.encoders, inputs.take(slice(1)))
        for encoder, each in zip(self.encoders, derived, strict=True):
            for part, pairs in found.items():
                pairs += [(at[encoder.names[0]], at[encoder.names[-1]])] * len(getattr(each, part))
        found["texts"] = [(at[name], at[name]) for name in self.text_columns]
        return Sources(*(np.array(pairs, np.int64).reshape(-1, 2) for pairs in found.values()))


def _derive(card: Card, encoders: list[Encoder], inputs: Inputs) -> list[Derived]:
    cells = dict(zip(card.numbers + card.categories, inputs.columns, strict=True))
    return [encoder.encode(*(cells[name] for name in encoder.names)) for encoder in encoders]


def _stacked(columns: list, n_rows: int, dtype: type = np.float64) -> NDArray:
    return np.column_stack([np.empty((n_rows, 0), dtype), *columns])
