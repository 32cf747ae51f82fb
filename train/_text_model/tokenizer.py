"""Turns a tokenizer of the tokenizers library into tables that the graph can apply.

The library is asked what it makes of each character, so no normaliser is written out again here.
"""

import json
import string
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.common.errors import quoted
from demur.export.graph.text_model.symbols import SPACE, Replacements, Spelling
from demur.export.graph.text_model.tokens import Tokenizer
from demur.export.graph.text_model.vocabularies import Unigram, WordPiece
from demur.train._text_model.source import UnusableError

# All that Unicode has assigned, but for the last two planes, which are for private use.
_CODE_POINTS = (range(0xD800), range(0xE000, 0x33480), range(0xE0000, 0xE01F0))
_OTHER_LETTER, _OTHER_SIGN = SPACE + 1, SPACE + 2  # the symbols of characters that no piece has
_WORD_START = "\u2581"  # in a Unigram vocabulary
_UNKNOWN_PENALTY = 10  # the library scores an unknown character so far below the rarest piece


@dataclass(frozen=True)
class _Symbols:
    """The symbols of normalised text.

    Attributes:
        of_characters: leaves out the letters that no piece has.
        of_added: by the token of each added token.
        alone: those that are a word by themselves.
    """

    of_characters: dict[str, int]
    of_added: dict[int, int]
    alone: set[int]

    def spell(self, normalised: str) -> Spelling:
        return tuple([self.of_characters.get(each, _OTHER_LETTER) for each in normalised])


def graph_tokenizer(tokenizer: Any, prompt: str, max_tokens: int) -> Tokenizer:
    """Return the tables for a tokenizer of the transformers library."""
    backend = tokenizer.backend_tokenizer
    model = json.loads(backend.to_str())["model"]
    _check(tokenizer, model)
    normalise = _normaliser(backend)
    added = backend.get_added_tokens_decoder()
    if backend.encode_special_tokens:
        added = {token: each for token, each in added.items() if not each.special}
    typed = {token: each.content for token, each in added.items() if not each.normalized}
    normal = {token: normalise(each.content) for token, each in added.items() if each.normalized}

    characters = [chr(point) for point in chain(*_CODE_POINTS)]
    in_pieces = set(chain(*backend.get_vocab(with_added_tokens=False), *normal.values()))
    symbols = _symbols(backend, characters, in_pieces, added)
    singles = {each: symbols.spell(normalise(each)) for each in characters}
    phrases = {
        sequence: spelling
        for sequence in _decomposed(characters)
        if (spelling := symbols.spell(normalise(sequence)))
        != tuple(chain.from_iterable(singles[each] for each in sequence))
    }
    phrases |= {text: (symbols.of_added[token],) for token, text in typed.items()}
    numbers, normaliser = _numbered(singles, phrases)
    opening, closing = tokenizer("")["input_ids"]
    return Tokenizer(
        characters=numbers,
        normaliser=normaliser,
        separator=_separator(symbols, normal),
        vocabulary=_vocabulary(model, symbols),
        prompt=prompt,
        n_prompt_tokens=len(tokenizer(prompt.strip())["input_ids"]) - 2,
        opening=opening,
        closing=closing,
        max_tokens=max_tokens,
    )


def _check(tokenizer: Any, model: dict[str, Any]) -> None:
    backend = tokenizer.backend_tokenizer
    if model["type"] not in ("WordPiece", "Unigram"):
        raise UnusableError(f"its tokenizer is {model['type']}, and not WordPiece or Unigram")
    if model.get("byte_fallback"):
        raise UnusableError("its tokenizer falls back on bytes, which demur cannot follow")
    start = _WORD_START if model["type"] == "Unigram" else ""
    words = backend.pre_tokenizer.pre_tokenize_str("a b") if backend.pre_tokenizer else []
    if [word for word, _ in words] != [f"{start}a", f"{start}b"]:
        raise UnusableError(f"its pre-tokenizer is {backend.pre_tokenizer}")
    if len(tokenizer("")["input_ids"]) != 2:
        raise UnusableError("its tokenizer does not put one token before a text and one after it")
    if tokenizer.truncation_side != "right":
        raise UnusableError("its tokenizer keeps the end of a long text, and not the beginning")
    for each in backend.get_added_tokens_decoder().values():
        if each.single_word:
            raise UnusableError(f"its added token {quoted(each.content)} sets single_word")


def _normaliser(backend: Any) -> Callable[[str], str]:
    """Return the function that normalises a part of a text."""
    if backend.normalizer is None:
        return str
    normalise = backend.normalizer.normalize_str
    # The digits keep a normaliser from stripping the part's own spaces, and combine with nothing.
    return lambda part: normalise(f"0{part}0")[1:-1]


def _decomposed(characters: list[str]) -> list[str]:
    """Return the sequences that a normaliser may join into one character, as e and an accent."""
    sequences = set()
    for each in characters:
        if len(parts := unicodedata.normalize("NFD", each)) > 1:
            sequences.add(parts)
            sequences.add(unicodedata.normalize("NFC", parts[:-1]) + parts[-1])
    return sorted(sequences)


def _symbols(
    backend: Any, characters: list[str], in_pieces: set[str], added: Iterable[int]
) -> _Symbols:
    """Give out the symbols, after asking the pre-tokenizer where it cuts."""
    probe = f"a{'a'.join(characters)}a"
    is_letter, is_sign = np.zeros((2, len(probe)), bool)
    for _, (start, stop) in backend.pre_tokenizer.pre_tokenize_str(probe):
        is_letter[start + 1 : stop] = True
        is_sign[start] = stop == start + 1
    signs = {characters[at] for at in np.flatnonzero(is_sign[1::2])}
    spaces = {characters[at] for at in np.flatnonzero(~(is_letter | is_sign)[1::2])}

    known = {each: at for at, each in enumerate(sorted(in_pieces - spaces), _OTHER_SIGN + 1)}
    of_added = {token: at for at, token in enumerate(added, _OTHER_SIGN + 1 + len(known))}
    of_characters = dict.fromkeys(spaces, SPACE) | dict.fromkeys(signs, _OTHER_SIGN) | known
    alone = {_OTHER_SIGN, *of_added.values(), *(of_characters[each] for each in signs)}
    return _Symbols(of_characters, of_added, alone)


def _numbered(
    singles: dict[str, Spelling], phrases: dict[str, Spelling]
) -> tuple[NDArray[np.int64], Replacements]:
    """Return a number for each code point, and the normaliser that takes those numbers.

    Characters that normalise alike share a number, unless a phrase tells them apart. The commonest
    get the lowest numbers, which the graph reads fastest.
    """
    in_phrases = set(chain(*phrases))
    known: dict[tuple[Spelling, str], int] = {((_OTHER_LETTER,), ""): 0}
    numbers = np.zeros(_CODE_POINTS[-1].stop, np.int64)
    for each in chain(string.ascii_lowercase, singles):
        key = singles[each], each if each in in_phrases else ""
        numbers[ord(each)] = known.setdefault(key, len(known))
    numbered = {
        tuple(int(numbers[ord(each)]) for each in text): spelling
        for text, spelling in phrases.items()
    }
    return numbers, Replacements([spelling for spelling, _ in known], numbered)


def _separator(symbols: _Symbols, added: dict[int, str]) -> Replacements:
    """`added` has the normalised text of each added token that is matched after normalising."""

    def spaced(symbol: int) -> Spelling:
        return (SPACE, symbol, SPACE) if symbol in symbols.alone else (symbol,)

    largest = max(*symbols.of_characters.values(), *symbols.alone)
    phrases = {
        symbols.spell(text): spaced(symbols.of_added[token]) for token, text in added.items()
    }
    return Replacements([spaced(symbol) for symbol in range(largest + 1)], phrases)


def _vocabulary(model: dict[str, Any], symbols: _Symbols) -> WordPiece | Unigram:
    added: dict[Spelling, int] = {(SPACE, at): token for token, at in symbols.of_added.items()}
    if model["type"] == "Unigram":
        scored = {
            symbols.spell(piece.replace(_WORD_START, " ")): (token, score)
            for token, (piece, score) in enumerate(model["vocab"])
            if piece == piece.strip()
        }
        scored |= {spelling: (token, 0) for spelling, token in added.items()}
        least = min(score for _, score in model["vocab"])
        return Unigram(scored, model["unk_id"], least - _UNKNOWN_PENALTY)

    pieces, prefix = {}, model["continuing_subword_prefix"]
    for piece, token in model["vocab"].items():
        spelling = symbols.spell(piece.removeprefix(prefix))
        if spelling and SPACE not in spelling:
            pieces[spelling if piece.startswith(prefix) else (SPACE, *spelling)] = token
    unknown = model["vocab"][model["unk_token"]]
    return WordPiece(pieces | added, unknown, model["max_input_chars_per_word"])
