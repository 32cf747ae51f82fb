"""Texts as one flat list of integers, and how to find and replace sequences in that list.

A symbol stands for a character, or for all the characters that a tokenizer treats alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from onnx import TensorProto

from demur.export.graph.stage import Stage

SPACE = 1
"""The symbol for white space. It also stands at the start of each word."""

Spelling = tuple[int, ...]

_MAX_SYMBOL = 2**18


@dataclass(frozen=True)
class Symbols:
    """Names of two int64 tensors [n]: the symbols in order, and the text or word of each."""

    value: str
    owner: str

    def starts(self, stage: Stage) -> str:
        """Return whether each symbol is the first of its owner."""
        return stage.op("Not", stage.op("Equal", self.owner, stage.shifted(self.owner, -1)))


@dataclass(frozen=True)
class Replacements:
    """One pass over the symbols, from left to right, in which the longest match is replaced.

    Attributes:
        singles: what each symbol becomes where no phrase matches, indexed by that symbol.
        phrases: what each of these sequences becomes.
    """

    singles: list[Spelling]
    phrases: dict[Spelling, Spelling]

    def write(self, stage: Stage, symbols: Symbols, max_length: int) -> Symbols:
        """Return the symbols after the pass. No text has more than `max_length` before it."""
        entry, text = symbols.value, symbols.owner
        if self.phrases:
            phrase, length = longest_matches(stage, symbols, list(self.phrases))
            is_phrase = stage.op("GreaterOrEqual", phrase, stage.integers(0))
            after_singles = stage.op("Add", phrase, stage.integers(len(self.singles)))
            entry = stage.op("Where", is_phrase, after_singles, entry)
            is_taken = reached(stage, symbols.starts(stage), length, max_length)
            entry, text = stage.kept(is_taken, entry, text)

        results = [*self.singles, *self.phrases.values()]
        sizes = np.array([len(result) for result in results])
        source, offset = _repeat(stage, stage.take(stage.integers(sizes), entry))
        start = stage.take(stage.integers(sizes.cumsum() - sizes), stage.take(entry, source))
        table = stage.integers(list(chain.from_iterable(results)))
        return Symbols(stage.take(table, stage.op("Add", start, offset)), stage.take(text, source))


def matches(stage: Stage, symbols: Symbols, spellings: Sequence[Spelling]) -> str:
    """Return int64 [n, longest spelling]: which of the spellings starts at each symbol, by length.

    It is -1 where none does. A match never runs on into the next owner's symbols. Spellings are
    compared by a 62-bit hash: the sum of their symbols, each plus 1 and times a random factor for
    its place.
    """
    sizes = np.array([len(spelling) for spelling in spellings])
    width = int(sizes.max())
    padded = np.zeros((len(spellings), width), np.int64)
    padded[np.arange(width) < sizes[:, None]] = np.fromiter(chain(*spellings), np.int64) + 1
    largest_factor = 2**62 // _MAX_SYMBOL // width
    factors = np.random.RandomState(0).randint(1, largest_factor, width, np.int64)
    known = {key: index for index, key in enumerate((padded @ factors).tolist())}

    place = stage.upright(stage.count_to(stage.size(symbols.value, 0)))
    window = stage.op("Add", place, stage.integers(range(width)))
    beyond = stage.integers([-1] * width)
    value, owner = (
        stage.take_shaped(stage.op("Concat", each, beyond, axis=0), window)
        for each in (stage.op("Add", symbols.value, stage.integers(1)), symbols.owner)
    )
    keys = stage.op("CumSum", stage.op("Mul", value, stage.integers(factors)), stage.integers(1))
    is_inside = stage.op("Equal", owner, stage.upright(symbols.owner))
    return stage.op("Where", is_inside, stage.look_up_integers(keys, known), stage.integers(-1))


def longest_matches(
    stage: Stage, symbols: Symbols, spellings: Sequence[Spelling]
) -> tuple[str, str]:
    """Return the index and length of the longest spelling at each symbol, or else -1 and 1."""
    found = matches(stage, symbols, spellings)
    is_found = stage.op("GreaterOrEqual", found, stage.integers(0))
    column = stage.op("Where", is_found, stage.count_to(stage.size(found, 1)), stage.integers(0))
    last = stage.reduce("ReduceMax", column, keep=True)
    index = stage.flat(stage.op("GatherElements", found, last, axis=1))
    return index, stage.op("Add", stage.flat(last), stage.integers(1))


def reached(stage: Stage, starts: str, length: str, n_steps: int) -> str:
    """Return whether each place is reached from a start by up to `n_steps` steps of `length`.

    Each round doubles the number of steps followed.
    """
    n_places = stage.size(length, 0)
    following = stage.op("Mod", stage.op("Add", stage.count_to(n_places), length), n_places)
    visits = stage.cast(starts, TensorProto.INT64)
    for _ in range(n_steps.bit_length()):
        visits = stage.op("ScatterElements", visits, following, visits, reduction="add")
        following = stage.take(following, following)
    return stage.op("Greater", visits, stage.integers(0))


def _repeat(stage: Stage, counts: str) -> tuple[str, str]:
    """Return each index as often as its count says, and which of its repeats each one is."""
    pairs = stage.op("NonZero", stage.within(stage.largest(counts), counts))
    return (
        stage.op("Gather", pairs, stage.integers(0)),
        stage.op("Gather", pairs, stage.integers(1)),
    )
