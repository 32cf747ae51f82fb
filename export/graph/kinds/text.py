"""Words and pairs of words, found in the graph as `demur.columns.kinds.text` describes.

StringSplit pads every row to the longest, and knows one delimiter. So a cell is split at its spaces
only, most chunks are looked up at once, and the few that hold punctuation take a longer way. From
then on the words of all rows are one flat list.
"""

from functools import partial
from typing import Protocol

import numpy as np
from onnx import TensorProto

from demur.card.columns import MISSING_MARKERS
from demur.columns.kinds.text import MAX_CHUNK_LENGTH, MAX_CHUNKS, MAX_CUTS, SEPARATORS
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.export.graph.stage import ML_DOMAIN, Stage
from demur.export.graph.strings import matches

_NOTHING, _UNKNOWN = -1, -2
_N_PUNCTUATED = 3000  # so many of the commonest words are known with a full stop or a comma too
_BLOCK = 8
_HAS_SEPARATOR = "(?s).*[" + "".join(rf"\x{{{ord(mark):x}}}" for mark in SEPARATORS) + "].*"


class Words(Protocol):
    @property
    def words(self) -> list[str]: ...
    @property
    def forms(self) -> dict[str, int]: ...
    @property
    def pairs(self) -> np.ndarray: ...
    @property
    def n_terms(self) -> int: ...


def write_terms(raw: RawColumns, name: str, encoder: Words, *, is_counted: bool) -> DerivedTensors:
    stage, cell = raw.stage, raw.text(name)
    word, row = _words(stage, cell, encoder)
    terms = stage.op(
        "Concat", stage.upright(word), stage.upright(_pair(stage, word, row, encoder)), axis=1
    )
    ones = stage.op("Expand", stage.integers(1), stage.op("Shape", row))
    none = stage.op("Expand", stage.integers(0), stage.op("Shape", cell))
    n_words = stage.op("ScatterElements", none, row, ones, reduction="add")

    count = stage.cast(n_words, TensorProto.DOUBLE)
    count = stage.op("Where", stage.op("Greater", count, raw.double(0)), count, raw.double(np.nan))
    blocks = _in_blocks(stage, terms, n_words, encoder.n_terms)
    return DerivedTensors([count] * is_counted, terms=[partial(_sum_of_terms, *blocks)])


def _words(stage: Stage, cell: str, encoder: Words) -> tuple[str, str]:
    """The known words of all cells in order, and the row of each."""
    split, _ = stage.split(cell, " ", MAX_CHUNKS)
    common = {word: at for at, word in enumerate(encoder.words[:_N_PUNCTUATED]) if _is_plain(word)}
    quick = encoder.forms | {word + end: at for word, at in common.items() for end in ".,"}
    quick = {text: at for text, at in quick.items() if len(text) <= MAX_CHUNK_LENGTH}
    quick = {text: at for text, at in quick.items() if _is_plain(text.rstrip(".,"))}
    found = stage.look_up(split, quick | {"": _NOTHING}, _UNKNOWN)

    # A place is a position in the flattened split.
    width = stage.op("Max", stage.size(split, 1), stage.integers(1))
    is_filled = stage.op(
        "Less", stage.look_up(cell, dict.fromkeys(MISSING_MARKERS, 0)), stage.integers(0)
    )
    limit = stage.op("Where", is_filled, stage.integers(MAX_CHUNKS), stage.integers(0))
    counts = _within(stage, split, limit)
    found = stage.flat(stage.op("Where", counts, found, stage.integers(_NOTHING)))
    quick_places = stage.places(stage.op("Greater", found, stage.integers(_NOTHING)))
    slow_places = stage.places(stage.op("Equal", found, stage.integers(_UNKNOWN)))
    chunks = stage.op("Gather", stage.flat(split), slow_places)
    slow_words, slow_places = _cut_up(stage, chunks, slow_places, encoder)

    places = stage.op("Concat", quick_places, slow_places, axis=0)
    words = stage.op("Concat", stage.op("Gather", found, quick_places), slow_words, axis=0)
    # Equal places keep their order.
    places, order = stage.ops("TopK", 2, places, stage.op("Shape", places), largest=0)
    return stage.op("Gather", words, order), stage.op("Div", places, width)


def _is_plain(word: str) -> bool:
    return not any(mark in word for mark in SEPARATORS)


def _within(stage: Stage, matrix: str, counts: str) -> str:
    """Marks the first `counts` entries of each row."""
    return stage.op("Less", stage.count_to(stage.size(matrix, 1)), stage.upright(counts))


def _cut_up(stage: Stage, chunks: str, places: str, encoder: Words) -> list[str]:
    """The known words inside these chunks, and the place of each one's chunk."""

    def kept(flags: str, *tensors: str) -> list[str]:
        return [stage.op("Compress", tensor, flags, axis=0) for tensor in tensors]

    for pattern in f"(?s).{{1,{MAX_CHUNK_LENGTH}}}", _HAS_SEPARATOR:
        chunks, places = kept(matches(stage, chunks, pattern), chunks, places)
    for separator in SEPARATORS:
        split, counts = stage.split(chunks, separator, MAX_CUTS)
        is_piece = _within(stage, split, counts)
        places = stage.op("Expand", stage.upright(places), stage.op("Shape", split))
        chunks, places = (stage.op("Compress", x, stage.flat(is_piece)) for x in (split, places))
    words = stage.look_up(chunks, encoder.forms, _NOTHING)
    return kept(stage.op("Greater", words, stage.integers(_NOTHING)), words, places)


def _pair(stage: Stage, word: str, row: str, encoder: Words) -> str:
    """The term of each word with the next, or else the term after the last, which adds nothing."""
    nothing = stage.integers([-1])
    following = (stage.op("Concat", x, nothing, axis=0) for x in (word, row))
    next_word, next_row = (
        stage.op("Slice", x, stage.integers([1]), stage.integers([2**62])) for x in following
    )
    key = stage.op("Add", stage.op("Mul", word, stage.integers(len(encoder.words))), next_word)
    return stage.op(
        "LabelEncoder",
        stage.op("Where", stage.op("Equal", row, next_row), key, stage.integers(-1)),
        domain=ML_DOMAIN,
        keys_int64s=[*encoder.pairs.tolist(), -1],
        values_int64s=list(range(len(encoder.words), encoder.n_terms + 1)),
        default_int64=encoder.n_terms,
    )


def _in_blocks(stage: Stage, terms: str, n_words: str, nothing: int) -> tuple[str, str]:
    """Each row's terms in blocks of one size, [blocks, terms], and its blocks, [rows, blocks].

    Adding up by blocks keeps the work in proportion to the words, however long one text is.
    Padding is the term `nothing`, and the block after the last.
    """
    size, zero = stage.integers(_BLOCK), stage.integers(0)
    n_blocks = stage.op("Div", stage.op("Add", n_words, stage.integers(_BLOCK - 1)), size)
    most = stage.op(
        "ReduceMax", stage.op("Concat", n_blocks, stage.integers([1]), axis=0), keepdims=0
    )
    nth = stage.count_to(most)
    is_block = stage.op("Less", nth, stage.upright(n_blocks))
    ends = stage.op("CumSum", n_words, zero)
    starts = stage.op(
        "Add", stage.upright(stage.op("Sub", ends, n_words)), stage.op("Mul", nth, size)
    )
    ends = stage.op("Expand", stage.upright(ends), stage.op("Shape", starts))
    starts, ends = (
        stage.upright(stage.op("Compress", x, stage.flat(is_block))) for x in (starts, ends)
    )

    at = stage.op("Add", starts, stage.integers(range(_BLOCK)))
    at = stage.op("Where", stage.op("Less", at, ends), at, stage.integers(-1))
    at = stage.op("Concat", at, stage.integers([[-1] * _BLOCK]), axis=0)
    padded = stage.op("Concat", terms, stage.integers([[nothing] * 2]), axis=0)
    blocks = stage.op("Flatten", stage.op("Gather", padded, at))
    first = stage.upright(stage.op("CumSum", n_blocks, zero, exclusive=1))
    return blocks, stage.op("Where", is_block, stage.op("Add", first, nth), stage.integers(-1))


def _sum_of_terms(blocks: str, blocks_of_rows: str, stage: Stage, table: np.ndarray) -> str:
    looked_up = stage.op("Gather", stage.constant(np.pad(table, ((0, 1), (0, 0)))), blocks)
    sums = stage.reduce("ReduceSum", looked_up)
    return stage.reduce("ReduceSum", stage.op("Gather", sums, blocks_of_rows))
