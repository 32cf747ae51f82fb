"""The two ways of cutting words into tokens: BERT's WordPiece and XLM-R's Unigram.

Both take symbols whose owners are words, each of which starts with SPACE. Both return the tokens of
all words in order, and the word of each.
"""

from dataclasses import dataclass

import numpy as np
from onnx import GraphProto, TensorProto, helper

from demur.export.graph.stage import Stage
from demur.export.graph.text_model.symbols import (
    Spelling,
    Symbols,
    longest_matches,
    matches,
    reached,
)

_IMPOSSIBLE = -1e30


@dataclass(frozen=True)
class WordPiece:
    """Takes the longest piece that starts a word, then the longest that follows, and so on.

    Attributes:
        pieces: the token of each piece.
        unknown: the token for a whole word that cannot be cut so.
        longest_word: a word of more letters is unknown too.
    """

    pieces: dict[Spelling, int]
    unknown: int
    longest_word: int

    def write(self, stage: Stage, words: Symbols, max_length: int) -> tuple[str, str]:
        starts = words.starts(stage)
        piece, length = longest_matches(stage, words, list(self.pieces))
        is_taken = reached(stage, starts, length, min(self.longest_word, max_length))

        is_stuck = stage.op("And", is_taken, stage.op("Less", piece, stage.integers(0)))
        is_far = stage.op("Greater", _positions(stage, words), stage.integers(self.longest_word))
        failures = stage.cast(stage.op("Or", is_stuck, is_far), TensorProto.INT64)
        failures = stage.take(stage.sums(failures, words.owner, like=words.owner), words.owner)
        is_spelt = stage.op("Equal", failures, stage.integers(0))
        piece = stage.op("Where", is_spelt, piece, stage.integers(-1))
        is_token = stage.op("Or", starts, stage.op("And", is_taken, is_spelt))
        piece, word = stage.kept(is_token, piece, words.owner)
        return stage.take(stage.integers([*self.pieces.values(), self.unknown]), piece), word


@dataclass(frozen=True)
class Unigram:
    """Cuts a word into the pieces with the highest sum of scores, by the Viterbi algorithm.

    Attributes:
        pieces: the token and the score of each piece.
        unknown: the token for a run of characters that are no piece.
        unknown_score: the score of one such character.
    """

    pieces: dict[Spelling, tuple[int, float]]
    unknown: int
    unknown_score: float

    def write(self, stage: Stage, words: Symbols, max_length: int) -> tuple[str, str]:
        # The library settles a tie, as in "!!!", for the longest last piece. Read backwards, that
        # is the longest first piece, which a walk from the first symbol can take.
        backwards = Symbols(_reversed(stage, words.value), _reversed(stage, words.owner))
        found = matches(stage, backwards, [spelling[::-1] for spelling in self.pieces])
        tokens, scores = zip(*self.pieces.values(), strict=True)
        width = max(map(len, self.pieces))
        is_found = stage.op("GreaterOrEqual", found, stage.integers(0))
        otherwise = [self.unknown_score] + [_IMPOSSIBLE] * (width - 1)
        score = stage.take_shaped(stage.constant(scores, np.float64), found)
        score = stage.op("Where", is_found, score, stage.constant(otherwise, np.float64))

        column = _best_columns(stage, score, _reversed(stage, _positions(stage, words)), width)
        piece = stage.flat(stage.op("GatherElements", found, column, axis=1))
        length = stage.op("Add", stage.flat(column), stage.integers(1))
        is_taken = reached(stage, backwards.starts(stage), length, max_length)
        is_taken, piece = _reversed(stage, is_taken), _reversed(stage, piece)
        piece, word = stage.kept(is_taken, piece, words.owner)

        token = stage.take(stage.integers([*tokens, self.unknown]), piece)
        is_unknown = stage.op("Equal", token, stage.integers(self.unknown))
        is_repeat = stage.op("And", is_unknown, stage.op("Equal", token, stage.shifted(token, -1)))
        is_new = stage.op("Or", Symbols(token, word).starts(stage), stage.op("Not", is_repeat))
        token, word = stage.kept(is_new, token, word)
        return token, word


def _best_columns(stage: Stage, score: str, n_after: str, width: int) -> str:
    """Return int64 [n, 1]: the first piece of the best cut from each symbol to its word's end.

    Args:
        score: float64 [n, width], of the piece of each length that starts at each symbol.
        n_after: int64 [n], how many more symbols its word has.
    """
    n_symbols = stage.size(n_after, 0)
    lengths = stage.integers(range(1, width + 1))
    following = stage.op("Add", stage.upright(stage.count_to(n_symbols)), lengths)
    # Past the end of a word comes one more entry of `best`, which stays 0.
    is_inside = stage.op("LessOrEqual", lengths, stage.upright(n_after))
    following = stage.op("Where", is_inside, following, n_symbols)
    shape = stage.op("Add", stage.op("Shape", n_after), stage.integers(1))
    best = stage.op("Expand", stage.constant(0, np.float64), shape)
    n_steps = stage.op("Add", stage.largest(n_after), stage.integers(1))
    body = _viterbi_step(Stage(f"cut{len(stage.nodes)}", stage.opset))
    state = best, score, following, n_after
    best = stage.ops("Loop", len(state), n_steps, stage.constant(True, bool), *state, body=body)[0]
    totals = stage.op("Add", score, stage.take_shaped(best, following))
    return stage.op("ArgMax", totals, axis=1, select_last_index=1)


def _viterbi_step(stage: Stage) -> GraphProto:
    """Step t finds the best sum of scores from each symbol that has t more in its word."""
    given: dict[str, tuple[int, list[int | None]]] = {
        "step": (TensorProto.INT64, []),
        "goes_on": (TensorProto.BOOL, []),
        "best": (TensorProto.DOUBLE, [None]),
        "score": (TensorProto.DOUBLE, [None, None]),
        "following": (TensorProto.INT64, [None, None]),
        "n_after": (TensorProto.INT64, [None]),
    }
    inputs = [helper.make_tensor_value_info(stage.prefix + name, *x) for name, x in given.items()]
    step, goes_on, best, score, following, n_after = (value.name for value in inputs)
    at = stage.places(stage.op("Equal", n_after, step))
    rest = stage.take_shaped(best, stage.op("Gather", following, at))
    totals = stage.op("Add", stage.op("Gather", score, at), rest)
    best = stage.op("ScatterElements", best, at, stage.reduce("ReduceMax", totals))
    results = [stage.op("Identity", name) for name in (goes_on, best, score, following, n_after)]
    outputs = [helper.make_value_info(n, x.type) for n, x in zip(results, inputs[1:], strict=True)]
    return helper.make_graph(stage.nodes, "viterbi", inputs, outputs, stage.constants)


def _positions(stage: Stage, words: Symbols) -> str:
    """Return each symbol's position in its word. The SPACE at its start has 0."""
    first = stage.take(stage.places(words.starts(stage)), words.owner)
    return stage.op("Sub", stage.count_to(stage.size(words.owner, 0)), first)


def _reversed(stage: Stage, x: str) -> str:
    start, stop, axis, step = (stage.integers([each]) for each in (-1, -(2**62), 0, -1))
    return stage.op("Slice", x, start, stop, axis, step)
