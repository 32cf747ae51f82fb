"""Taking strings apart with the few operators that ONNX has for them. All tensors are [n]."""

from collections.abc import Sequence
from functools import reduce

from demur.export.graph.stage import Stage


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
