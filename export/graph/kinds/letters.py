"""Spells text inside the graph, and cuts it into words.

No standard operator slices a string, but a regular expression can test one character of it. Each
character of an alphabet has a number, and one expression reads each bit of that number. A chunk is
tested once for each of its positions, with a first character that tells the expression where to
look.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from demur.card.columns import MISSING_MARKERS
from demur.columns.kinds.text import READ_LENGTH
from demur.export.graph.loops import concatenate_steps
from demur.export.graph.stage import Stage
from demur.export.graph.strings import matches

N_CODE_POINTS = 0x32400  # Unicode has no letters beyond these
PLACE_VALUES = np.random.RandomState(0).randint(1, 2**32, READ_LENGTH + 1, np.int64)
"""A word's key is the sum of its letters' values, each times the entry for its position."""

_POINTERS = [chr(0x100 + at) for at in range(READ_LENGTH)]
_USUAL = "\0abcdefghijklmnopqrstuvwxyz"  # a separator, and the letters that get the lowest numbers
_LOW_BITS = 5  # of a character's number
_SHORT_BITS = 4  # of a chunk's length
_REST = r"\C*"  # any bytes. RE2 stops reading there, as it does not at .*
_HUGE = 4 * r"\C{1000}" + _REST  # RE2 counts only up to 1,000
_HUGE_COPIES_A_STEP = 8


class Role(IntEnum):
    """A mark adds its value to the character before it. A sign is a word by itself."""

    SEPARATOR, MARK, SIGN, LETTER, DIGIT = range(5)


@dataclass(frozen=True)
class Alphabet:
    """`numbers` has an index into `roles` and `values` for each code point. 0 is a separator."""

    numbers: NDArray[np.int64]
    roles: NDArray[np.int64]
    values: NDArray[np.int64]

    @classmethod
    def of(cls, roles: NDArray[np.int64], values: NDArray[np.int64]) -> "Alphabet":
        """From the role and the value of each code point."""
        keys = (values * len(Role) + roles) * (roles > 0)
        found, numbers = np.unique(keys, return_inverse=True)
        order = np.argsort(~np.isin(found, keys[list(map(ord, _USUAL))]), kind="stable")
        return cls(order.argsort()[numbers], found[order] % len(Role), found[order] // len(Role))

    def words_of(self, chunk: str) -> list[tuple[int, ...]]:
        """The values of the letters of each word, as `write_letters` finds them."""
        return [word for word, _ in self.words_with_roles(chunk)]

    def words_with_roles(self, chunk: str) -> list[tuple[tuple[int, ...], int]]:
        """Return each of those words with the role of its first letter."""
        points = [ord(each) for each in chunk[:READ_LENGTH]]
        numbers = self.numbers[[point if point < N_CODE_POINTS else 0 for point in points]]
        words: list[list[int]] = []
        first_roles: list[int] = []
        before = Role.SEPARATOR
        for role, value in zip(
            self.roles[numbers].tolist(), self.values[numbers].tolist(), strict=True
        ):
            if role == Role.MARK:
                if before != Role.SEPARATOR:
                    words[-1][-1] += value
                continue
            if min(role, before) >= Role.LETTER:
                words[-1].append(value)
            elif role != Role.SEPARATOR:
                words.append([value])
                first_roles.append(role)
            before = role
        return list(zip(map(tuple, words), first_roles, strict=True))


@dataclass(frozen=True)
class Letters:
    """Names of tensors, all int64.

    Attributes:
        value, word: [letters], the letters of all words in order, and the word of each.
        first, chunk, role: [words], the index of its first letter, and that letter's chunk and
            role.
    """

    value: str
    word: str
    first: str
    chunk: str
    role: str

    def position(self, stage: Stage) -> str:
        """[letters], within the word."""
        at = stage.count_to(stage.size(self.word, 0))
        return stage.op("Sub", at, stage.take(self.first, self.word))

    def window(self, stage: Stage, offsets: range) -> tuple[str, str]:
        """[letters, offsets]: the values around each letter, 0 outside its word, and where not."""
        at = stage.upright(stage.count_to(stage.size(self.word, 0)))
        at, beyond = (
            stage.op("Add", at, stage.integers(offsets)),
            stage.integers([-1] * len(offsets)),
        )
        value, word = (
            stage.take_shaped(stage.op("Concat", x, beyond, axis=0), at)
            for x in (self.value, self.word)
        )
        is_inside = stage.op("Equal", word, stage.upright(self.word))
        return stage.op("Mul", value, stage.cast(is_inside, TensorProto.INT64)), is_inside


def write_chunks(stage: Stage, cell: str, limit: int) -> tuple[str, str]:
    """The first chunks of each cell, [rows, chunks], and which of those are not padding."""
    split, counts = stage.split(cell, " ", limit)
    markers = stage.look_up(cell, dict.fromkeys(MISSING_MARKERS, 0), limit)
    return split, stage.within(stage.size(split, 1), stage.op("Min", counts, markers))


def write_letters(stage: Stage, chunks: str, alphabet: Alphabet) -> Letters:
    """`chunks` is string [chunks]."""
    number, chunk = write_characters(stage, chunks, alphabet.numbers)
    role, value = (stage.take(stage.integers(x), number) for x in (alphabet.roles, alphabet.values))
    opens_chunk = stage.op("Not", stage.op("Equal", chunk, stage.shifted(chunk, -1)))
    is_mark = stage.op("Equal", role, stage.integers(Role.MARK))
    is_whole = stage.op("Or", opens_chunk, stage.op("Not", is_mark))
    role, chunk, opens_chunk = stage.kept(is_whole, role, chunk, opens_chunk)
    value = stage.sums(value, stage.runs(is_whole), like=role)

    lesser = stage.op("Min", role, stage.shifted(role, Role.SEPARATOR))
    opens = stage.op("Or", opens_chunk, stage.op("Less", lesser, stage.integers(Role.LETTER)))
    is_in_word = stage.op("Greater", role, stage.integers(Role.MARK))
    value, role, chunk, opens = stage.kept(is_in_word, value, role, chunk, opens)
    return Letters(value, stage.runs(opens), stage.places(opens), *stage.kept(opens, chunk, role))


def write_characters(stage: Stage, chunks: str, numbers: NDArray[np.int64]) -> tuple[str, str]:
    """The number of each character of all chunks in order, and its chunk.

    Regular expressions take most of the time here, so they read each distinct chunk only once.
    """
    distinct, _, which, _ = stage.ops("Unique", 4, chunks, sorted=0)
    lengths = _lengths(stage, distinct)
    spellings = _character_numbers(stage, distinct, lengths, numbers)
    starts = stage.take(stage.op("CumSum", lengths, stage.integers(0), exclusive=1), which)
    chunk, position = _characters(stage, stage.take(lengths, which))
    return stage.take(spellings, stage.op("Add", stage.take(starts, chunk), position)), chunk


def _characters(stage: Stage, lengths: str) -> tuple[str, str]:
    """The chunk of each character that is read, and its position there."""
    found = stage.op("NonZero", stage.within(stage.largest(lengths), lengths))
    chunk, position = (stage.op("Gather", found, stage.integers(axis)) for axis in (0, 1))
    return chunk, position


def _character_numbers(stage: Stage, chunks: str, lengths: str, numbers: NDArray[np.int64]) -> str:
    """The numbers of the first `lengths` characters of each chunk, end to end.

    Reading a character takes a copy of its whole chunk. So a step reads only a few characters of
    huge chunks, and without those there is just one step.
    """
    chunk, position = _characters(stage, lengths)
    is_huge = stage.cast(matches(stage, chunks, _HUGE), TensorProto.INT64)
    n_copies = stage.op("CumSum", stage.take(is_huge, chunk), stage.integers(0))
    steps = stage.op("Div", n_copies, stage.integers(_HUGE_COPIES_A_STEP))
    last = stage.op(
        "ReduceMax", stage.op("Concat", steps, stage.integers([-1]), axis=0), keepdims=0
    )

    def write_step(body: Stage, step: str, chunks: str, *characters: str) -> str:
        chunk, position, steps = characters
        chunk, position = body.kept(body.op("Equal", steps, step), chunk, position)
        pointer = body.take(body.constant(_POINTERS, object), position)
        return _read(body, body.op("StringConcat", pointer, body.take(chunks, chunk)), numbers)

    inputs: dict[str, Any] = {chunks: object, chunk: np.int64, position: np.int64, steps: np.int64}
    n_steps = stage.op("Add", last, stage.integers(1))
    return concatenate_steps(stage, n_steps, write_step, inputs, np.int64)


def _read(stage: Stage, pointed: str, numbers: NDArray[np.int64]) -> str:
    """The number of the character that each text's first character points to."""
    skip = reduce(lambda inner, pointer: f"(?:{inner}.|{pointer})", reversed(_POINTERS))

    def pattern(is_member: NDArray[np.int64]) -> str:
        return f"(?s){skip}{_any_of(is_member)}{_REST}"

    def read_bits(texts: str, numbers: NDArray[np.int64]) -> str:
        bits = range(int(numbers.max()).bit_length())
        return _from_bits(stage, texts, [pattern(numbers >> bit & 1) for bit in bits])

    high, low = np.divmod(numbers, 2**_LOW_BITS)
    number = read_bits(pointed, low)
    if not high.any():
        return number
    # The high bits are read only for the few characters that have one of them.
    at = stage.places(matches(stage, pointed, pattern(high.clip(0, 1))))
    more = stage.op("Mul", read_bits(stage.take(pointed, at), high), stage.integers(2**_LOW_BITS))
    return stage.op("Add", number, stage.sums(more, at, like=number))


def _lengths(stage: Stage, chunks: str) -> str:
    """How many characters of each are read. The high bits are tested only in long chunks."""
    sizes = [2**bit for bit in range(READ_LENGTH.bit_length())]
    patterns = [f"(?s)(?:.{{{2 * n}}})*.{{{n},{2 * n - 1}}}" for n in sizes]
    lengths = _from_bits(stage, chunks, patterns[:_SHORT_BITS])

    at = stage.places(matches(stage, chunks, f"(?s).{{{2**_SHORT_BITS}}}{_REST}"))
    long = stage.take(chunks, at)
    is_cut = matches(stage, long, f"(?s).{{{READ_LENGTH}}}{_REST}")
    of_long = _from_bits(stage, long, patterns)
    of_long = stage.op("Where", is_cut, stage.integers(READ_LENGTH), of_long)
    return stage.op("ScatterElements", lengths, at, of_long)


def _from_bits(stage: Stage, texts: str, patterns: list[str]) -> str:
    """The number whose bits, from the lowest, are whether a text matches each pattern."""
    bits = stage.op("Concat", *(matches(stage, texts, pattern) for pattern in patterns), axis=0)
    bits = stage.op("Reshape", stage.cast(bits), stage.integers([len(patterns), -1]))
    number = stage.op("MatMul", stage.constant([2.0 ** np.arange(len(patterns))]), bits)
    return stage.cast(stage.flat(number), TensorProto.INT64)


def _any_of(is_member: NDArray[np.int64]) -> str:
    """A character class, from a 0 or a 1 for each code point."""
    edges = np.flatnonzero(np.diff(is_member, prepend=0, append=0)).reshape(-1, 2)
    return "[" + "".join(rf"\x{{{start:x}}}-\x{{{stop - 1:x}}}" for start, stop in edges) + "]"
