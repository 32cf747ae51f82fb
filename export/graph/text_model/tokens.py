"""An encoder's tokenizer in the graph: characters, then symbols, then words, then tokens."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from demur.card.columns import MISSING_MARKERS
from demur.columns.kinds.text import MAX_CHUNKS, READ_LENGTH, chunks_of
from demur.export.graph.kinds.letters import write_characters, write_chunks
from demur.export.graph.stage import Stage
from demur.export.graph.text_model.symbols import SPACE, Replacements, Symbols
from demur.export.graph.text_model.vocabularies import Unigram, WordPiece

_MAX_GROWTH = 20  # Unicode's normal forms turn one character into at most 18


@dataclass(frozen=True)
class Tokenizer:
    """What the graph needs to give a text the tokens that the encoder's own tokenizer gives it.

    Attributes:
        characters: the symbol of each code point, before normalising. Later ones get 0.
        normaliser: normalises, and finds the added tokens that are matched as they were typed.
        separator: finds the other added tokens, and puts spaces around those and punctuation.
        prompt: the text that goes before each cell.
        n_prompt_tokens: how many tokens that is.
        opening, closing: the tokens around each text.
        max_tokens: of one text, with its prompt and those two.
    """

    characters: NDArray[np.int64]
    normaliser: Replacements
    separator: Replacements
    vocabulary: WordPiece | Unigram
    prompt: str
    n_prompt_tokens: int
    opening: int
    closing: int
    max_tokens: int

    def beginning(self, cell: str) -> str:
        """Return the part of a cell that the graph reads, after the prompt."""
        chunks = chunks_of(self.prompt + cell) if chunks_of(cell) else []
        return " ".join([chunk[:READ_LENGTH] for chunk in chunks if chunk][: self.max_tokens])

    def write(self, stage: Stage, cells: str) -> tuple[str, str]:
        """Return the tokens of string [n] end to end, and how many each cell has.

        The opening and closing tokens are not among them, and a cell may have too many.
        """
        # One more text follows, so that no tensor is ever empty.
        texts = stage.op(
            "Concat", self._prompted(stage, cells), stage.constant(["a"], object), axis=0
        )
        max_length = self.max_tokens * (READ_LENGTH + 1)
        symbols = self.normaliser.write(stage, self._symbols(stage, texts), max_length)
        symbols = self.separator.write(stage, symbols, max_length * _MAX_GROWTH)

        is_space = stage.op("Equal", symbols.value, stage.integers(SPACE))
        is_spare = stage.op("And", is_space, _following(stage, is_space))
        value, text, is_space = stage.kept(
            stage.op("Not", is_spare), symbols.value, symbols.owner, is_space
        )
        words = Symbols(value, stage.runs(is_space))
        tokens, word = self.vocabulary.write(stage, words, max_length)
        (text_of_word,) = stage.kept(is_space, text)
        counts = stage.counts(stage.take(text_of_word, word), like=texts)
        return tokens, stage.op("Slice", counts, stage.integers([0]), stage.integers([-1]))

    def _prompted(self, stage: Stage, cells: str) -> str:
        if not self.prompt:
            return cells
        code = stage.look_up(cells, dict.fromkeys(MISSING_MARKERS, 0))
        prompted = stage.op("StringConcat", stage.constant(self.prompt, object), cells)
        return stage.op("Where", stage.op("Equal", code, stage.integers(0)), cells, prompted)

    def _symbols(self, stage: Stage, texts: str) -> Symbols:
        """Return the characters of `beginning`, with a space before each chunk."""
        split, is_chunk = write_chunks(stage, texts, MAX_CHUNKS)
        is_filled = stage.op("Less", stage.look_up(split, {"": 0}), stage.integers(0))
        is_chunk = stage.op("And", is_chunk, is_filled)
        number = stage.op("CumSum", stage.cast(is_chunk, TensorProto.INT64), stage.integers(1))
        is_early = stage.op("LessOrEqual", number, stage.integers(self.max_tokens))
        place = stage.places(stage.flat(stage.op("And", is_chunk, is_early)))
        text_of_chunk = stage.op("Div", place, stage.size(split, 1))
        chunks = stage.take(stage.flat(split), place)
        value, chunk = write_characters(stage, chunks, self.characters)

        n_spaces_before = stage.op("Add", chunk, stage.integers(1))
        at = stage.op("Add", stage.count_to(stage.size(value, 0)), n_spaces_before)
        shape = stage.op("Add", stage.op("Shape", value), stage.op("Shape", chunks))
        blank = stage.op("Expand", stage.integers(-1), shape)
        value = stage.op("ScatterElements", blank, at, value)
        is_space = stage.op("Less", value, stage.integers(0))
        value = stage.op("Where", is_space, stage.integers(self.characters[ord(" ")]), value)
        return Symbols(value, stage.take(text_of_chunk, stage.runs(is_space)))


def _following(stage: Stage, flags: str) -> str:
    """Return the flag after each of bool [n]. After the last comes true."""
    longer = stage.op("Concat", flags, stage.constant([True], bool), axis=0)
    return stage.op("Slice", longer, stage.integers([1]), stage.integers([2**62]))
