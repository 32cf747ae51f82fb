"""The terms of a text: its known words, their pairs, and the fragments of its other words.

Most chunks are one known word, and are looked up at once. The others are spelt. From then on the
words of all rows are one flat list, so that the work is in proportion to the words.
"""

from functools import partial
from typing import Protocol

import numpy as np
from onnx import TensorProto

from demur.columns.kinds.text import MAX_CHUNKS
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.export.graph.kinds.letters import (
    PLACE_VALUES,
    Alphabet,
    Letters,
    Role,
    write_chunks,
    write_letters,
)
from demur.export.graph.kinds.mail import MailParts, write_own_text
from demur.export.graph.stage import Stage

FRAGMENT = range(-1, 4)
"""The offsets from a letter of its three fragments, which end at the last three of these."""

ASSUMED_WORDS = 2  # known ones, added to each text so that one odd word is not off topic

_NOTHING, _UNKNOWN = -1, -2
_BLOCK = 8


class Words(Protocol):
    @property
    def alphabet(self) -> Alphabet: ...

    @property
    def words(self) -> dict[tuple[int, ...], int]: ...

    @property
    def forms(self) -> dict[str, int]: ...

    @property
    def pairs(self) -> np.ndarray: ...

    @property
    def n_buckets(self) -> int: ...

    @property
    def n_terms(self) -> int: ...

    @property
    def mail(self) -> MailParts | None: ...


def write_terms(raw: RawColumns, name: str, encoder: Words) -> DerivedTensors:
    stage, cell = raw.stage, raw.text(name)
    if encoder.mail is not None:
        cell = write_own_text(stage, cell, encoder.mail)
    split, is_chunk = write_chunks(stage, cell, MAX_CHUNKS)
    found = stage.look_up(split, encoder.forms | {"": _NOTHING}, _UNKNOWN)
    found = stage.flat(stage.op("Where", is_chunk, found, stage.integers(_NOTHING)))
    # A place is a position in the flattened split.
    width = stage.op("Max", stage.size(split, 1), stage.integers(1))
    quick_place = stage.places(stage.op("Greater", found, stage.integers(_NOTHING)))
    slow_place = stage.places(stage.op("Equal", found, stage.integers(_UNKNOWN)))
    chunks = stage.take(stage.flat(split), slow_place)
    letters = write_letters(stage, chunks, encoder.alphabet)
    spelt, spelt_place = _words(stage, letters, encoder), stage.take(slow_place, letters.chunk)
    is_unknown = stage.op("Less", spelt, stage.integers(0))

    slow_word, slow_place = stage.kept(stage.op("Not", is_unknown), spelt, spelt_place)
    place = stage.op("Concat", quick_place, slow_place, axis=0)
    word = stage.op("Concat", stage.take(found, quick_place), slow_word, axis=0)
    place, order = stage.ops("TopK", 2, place, stage.op("Shape", place), largest=0)  # it is stable
    word, row = stage.take(word, order), stage.op("Div", place, width)
    # A known pair stands for its second word too, and a pair's term is above any word's.
    known = stage.upright(stage.op("Max", word, _pairs(stage, word, row, encoder)))
    n_known = stage.counts(row, like=cell)

    spelt_row = stage.op("Div", spelt_place, width)
    by_letter = (stage.take(x, letters.word) for x in (is_unknown, spelt_row))
    fragments, row = stage.kept(
        next(by_letter), _fragments(stage, letters, encoder), next(by_letter)
    )
    blocks = [
        _in_blocks(stage, known, n_known, [encoder.n_terms]),
        _in_blocks(stage, fragments, stage.counts(row, like=cell), [encoder.n_terms] * 3),
    ]
    is_wordy = stage.op("Less", letters.role, stage.integers(Role.DIGIT))
    (row,) = stage.kept(stage.op("And", is_unknown, is_wordy), spelt_row)
    n_odd, count = (
        stage.cast(n, TensorProto.DOUBLE) for n in (stage.counts(row, like=cell), n_known)
    )
    n_all = stage.op("Add", stage.op("Add", n_odd, count), raw.double(ASSUMED_WORDS))
    terms = partial(_sum_of_terms, encoder, blocks)
    if encoder.mail is None:
        return DerivedTensors(terms=[terms])
    count = stage.op("Where", stage.op("Greater", count, raw.double(0)), count, raw.double(np.nan))
    return DerivedTensors(
        [count],
        terms=[terms],
        texts=[cell],
        unknown_shares={name: stage.cast(stage.op("Div", n_odd, n_all))},
    )


def _words(stage: Stage, letters: Letters, encoder: Words) -> str:
    """The term of each word, or -1."""
    factor = stage.take(stage.integers(PLACE_VALUES), letters.position(stage))
    key = stage.sums(stage.op("Mul", letters.value, factor), letters.word, like=letters.first)
    keys = {int(PLACE_VALUES[: len(word)] @ word): term for word, term in encoder.words.items()}
    return stage.look_up_integers(key, keys)


def _pairs(stage: Stage, word: str, row: str, encoder: Words) -> str:
    """The term of each word with the one before, or -1."""
    key = stage.op("Mul", stage.shifted(word, 0), stage.integers(len(encoder.words)))
    in_one_row = stage.op("Equal", row, stage.shifted(row, -1))
    key = stage.op("Where", in_one_row, stage.op("Add", key, word), stage.integers(-1))
    terms = {pair: at for at, pair in enumerate(encoder.pairs.tolist(), len(encoder.words))}
    return stage.look_up_integers(key, terms)


def _fragments(stage: Stage, letters: Letters, encoder: Words) -> str:
    """[letters, 3]. One that reaches over a place past its word is the term after the last."""
    window, is_inside = letters.window(stage, FRAGMENT)
    products = stage.op("Mul", window, stage.integers(PLACE_VALUES[: len(FRAGMENT)]))
    keys = stage.columns(stage.op("CumSum", products, stage.integers(1)), 2, 5)
    bucket = stage.op("Mod", keys, stage.integers(encoder.n_buckets))
    term = stage.op("Add", bucket, stage.integers(encoder.n_terms - encoder.n_buckets))
    return stage.op("Where", stage.columns(is_inside, 1, 4), term, stage.integers(encoder.n_terms))


def _in_blocks(stage: Stage, terms: str, counts: str, padding: list[int]) -> tuple[str, str]:
    """Each row's terms in blocks of one size, [blocks, terms], and its blocks, [rows, blocks].

    `counts` says how many lines of `terms` each row has. Adding up by blocks keeps the work in
    proportion to them, however long one text is. The block after the last is all padding.
    """
    size, zero = stage.integers(_BLOCK), stage.integers(0)
    n_blocks = stage.op("Div", stage.op("Add", counts, stage.integers(_BLOCK - 1)), size)
    nth = stage.count_to(stage.largest(n_blocks))
    is_block = stage.op("Less", nth, stage.upright(n_blocks))
    ends = stage.op("CumSum", counts, zero)
    starts = stage.upright(stage.op("Sub", ends, counts))
    starts = stage.op("Add", starts, stage.op("Mul", nth, size))
    ends = stage.op("Expand", stage.upright(ends), stage.op("Shape", starts))
    starts, ends = (
        stage.upright(stage.op("Compress", x, stage.flat(is_block))) for x in (starts, ends)
    )
    at = stage.op("Add", starts, stage.integers(range(_BLOCK)))
    at = stage.op("Where", stage.op("Less", at, ends), at, stage.integers(-1))
    at = stage.op("Concat", at, stage.integers([[-1] * _BLOCK]), axis=0)
    padded = stage.op("Concat", terms, stage.integers([padding]), axis=0)
    blocks = stage.op("Flatten", stage.op("Gather", padded, at))
    first = stage.upright(stage.op("CumSum", n_blocks, zero, exclusive=1))
    return blocks, stage.op("Where", is_block, stage.op("Add", first, nth), stage.integers(-1))


def _sum_of_terms(
    encoder: Words, blocks: list[tuple[str, str]], stage: Stage, table: np.ndarray
) -> str:
    """A pair's row includes that of its second word, so that each word takes only one row."""
    table, n_words = np.pad(table, ((0, 1), (0, 0))), len(encoder.words)
    table[n_words : n_words + len(encoder.pairs)] += table[encoder.pairs % max(n_words, 1)]
    padded, totals = stage.constant(table), []
    for terms, of_rows in blocks:
        sums = stage.reduce("ReduceSum", stage.op("Gather", padded, terms))
        totals.append(stage.reduce("ReduceSum", stage.op("Gather", sums, of_rows)))
    return stage.op("Add", *totals)
