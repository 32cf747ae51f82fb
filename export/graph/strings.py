"""Taking strings apart with the few operators that ONNX has for them. All tensors are [n]."""

from collections.abc import Sequence
from functools import reduce

from demur.export.graph.stage import Stage

MAX_CUTS = 1023
"""A text that is cut so often has as many pieces as `join_pieces` can join."""


def matches(stage: Stage, text: str, pattern: str) -> str:
    return stage.op("RegexFullMatch", text, pattern=pattern)


def joined(stage: Stage, *texts: str) -> str:
    return reduce(lambda a, b: stage.op("StringConcat", a, b), texts)


def pieces(stage: Stage, text: str, delimiter: str, n_pieces: int, *, last: bool) -> list[str]:
    """The first pieces between delimiters, empty where there are fewer.

    If `last`, the final one is all that remains, and may end in spare delimiters.
    """
    padded = joined(stage, text, stage.constant(delimiter * (n_pieces - 1), object))
    split, _ = stage.split(padded, delimiter, n_pieces - last)
    return [stage.column(split, at) for at in range(n_pieces)]


def cut(stage: Stage, text: str, delimiter: str) -> list[str]:
    return pieces(stage, text, delimiter, 2, last=True)


def before(stage: Stage, text: str, delimiters: Sequence[str]) -> str:
    """Up to the first of any of the delimiters."""
    for delimiter in delimiters:
        padded = joined(stage, text, stage.constant(delimiter, object))
        text = stage.column(stage.split(padded, delimiter, 1)[0], 0)
    return text


def without(stage: Stage, text: str, part: str, at_most: int = 1) -> str:
    return joined(stage, *pieces(stage, text, part, at_most + 1, last=False))


def replaced(stage: Stage, text: str, old: str, new: str) -> str:
    """The text with `new` in place of the first MAX_CUTS occurrences of `old`."""
    split, counts = stage.split(text, old, MAX_CUTS)
    is_cut = stage.within(stage.size(split, 1), stage.op("Sub", counts, stage.integers(1)))
    glue = stage.op("Where", is_cut, stage.constant(new, object), stage.constant("", object))
    return join_pieces(stage, joined(stage, split, glue))


def join_pieces(stage: Stage, split: str) -> str:
    """Join each row of [n, pieces]. No operator does that, so each round joins neighbours."""
    shape = stage.op("Concat", stage.op("Shape", split, end=1), stage.integers([1]), axis=0)
    padding = stage.op("Expand", stage.constant("", object), shape)
    along_rows = stage.integers([1]), stage.integers([2])
    for _ in range(MAX_CUTS.bit_length()):
        padded = stage.op("Concat", split, padding, axis=1)
        even, odd = (
            stage.op("Slice", padded, stage.integers([start]), stage.integers([stop]), *along_rows)
            for start, stop in ((0, -1), (1, MAX_CUTS + 2))
        )
        split = joined(stage, even, odd)
    return stage.flat(split)
