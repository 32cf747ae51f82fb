"""WordPiece in the graph: each word is cut into the longest pieces that the vocabulary has."""

from dataclasses import dataclass

from onnx import TensorProto

from demur.export.graph.kinds.letters import (
    PLACE_VALUES,
    Alphabet,
    Letters,
    write_chunks,
    write_letters,
)
from demur.export.graph.stage import Stage

MAX_TOKENS = 128  # of one text, with the two that open and close it

_CONTINUES = int(PLACE_VALUES[-1])  # added to the key of a piece that does not open its word


@dataclass(frozen=True)
class WordPieces:
    """A tokenizer.

    Attributes:
        pieces: the token of each piece, by whether it continues a word and its letters' values.
        longest_word: one with more letters is the token `unknown`.
    """

    alphabet: Alphabet
    pieces: dict[tuple[bool, tuple[int, ...]], int]
    longest_word: int
    opening: int
    closing: int
    unknown: int


def write_tokens(stage: Stage, texts: str, tokenizer: WordPieces) -> tuple[str, str]:
    """The tokens of all texts end to end, and how many each has."""
    split, is_chunk = write_chunks(stage, texts, 4 * MAX_TOKENS)  # spaces may come in runs
    place = stage.places(stage.flat(is_chunk))
    letters = write_letters(stage, stage.op("Gather", stage.flat(split), place), tokenizer.alphabet)
    position = letters.position(stage)
    opens = stage.op("Equal", position, stage.integers(0))
    token, length = _longest_pieces(stage, letters, opens, tokenizer)
    is_taken = _reached(stage, opens, length, tokenizer.longest_word)

    is_stuck = stage.op("And", is_taken, stage.op("Less", token, stage.integers(0)))
    is_far = stage.op("GreaterOrEqual", position, stage.integers(tokenizer.longest_word))
    failures = stage.cast(stage.op("Or", is_stuck, is_far), TensorProto.INT64)
    failures = stage.take(stage.sums(failures, letters.word, like=letters.first), letters.word)
    is_spelt = stage.op("Equal", failures, stage.integers(0))
    token = stage.op("Where", is_spelt, token, stage.integers(tokenizer.unknown))
    token, word = stage.kept(
        stage.op("Or", opens, stage.op("And", is_taken, is_spelt)), token, letters.word
    )
    place = stage.op("Gather", place, stage.op("Gather", letters.chunk, word))
    text = stage.op("Div", place, stage.op("Max", stage.size(split, 1), stage.integers(1)))
    return token, stage.counts(text, like=texts)


def _longest_pieces(
    stage: Stage, letters: Letters, opens: str, tokenizer: WordPieces
) -> tuple[str, str]:
    """The token and the length of the longest piece from each letter, or else -1 and 1."""
    width = max(len(values) for _, values in tokenizer.pieces)
    window, is_inside = letters.window(stage, range(width))
    products = stage.op("Mul", window, stage.integers(PLACE_VALUES[:width]))
    start = stage.upright(stage.op("Where", opens, stage.integers(0), stage.integers(_CONTINUES)))
    keys = stage.op("Add", stage.op("CumSum", products, stage.integers(1)), start)
    known = {
        int(PLACE_VALUES[: len(values)] @ values) + _CONTINUES * continues: token
        for (continues, values), token in tokenizer.pieces.items()
    }
    tokens = stage.op("Where", is_inside, stage.look_up_integers(keys, known), stage.integers(-1))
    is_piece = stage.op("GreaterOrEqual", tokens, stage.integers(0))
    last = stage.op("Where", is_piece, stage.integers(range(width)), stage.integers(0))
    last = stage.reduce("ReduceMax", last, keep=True)
    token = stage.flat(stage.op("GatherElements", tokens, last, axis=1))
    return token, stage.op("Add", stage.flat(last), stage.integers(1))


def _reached(stage: Stage, opens: str, length: str, n_steps: int) -> str:
    """The letters at which a piece starts. Each round doubles the number of pieces followed."""
    n_letters = stage.size(length, 0)
    following = stage.op("Add", stage.count_to(n_letters), length)
    following = stage.op("Mod", following, stage.op("Max", n_letters, stage.integers(1)))
    reached = stage.cast(opens, TensorProto.INT64)
    for _ in range(n_steps.bit_length()):
        reached = stage.op("ScatterElements", reached, following, reached, reduction="add")
        following = stage.take(following, following)
    return stage.op("Greater", reached, stage.integers(0))
