"""Which characters make words, by Unicode's classes, and which of them count as the same."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from demur.export.graph.kinds.letters import N_CODE_POINTS, Alphabet, Role

# Thai, Lao, Burmese, Khmer, kana and Chinese characters. Each is a word, so their pairs count too.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af]"
)

_MAX_CHARACTERS = 4000
_MIN_CHUNKS = 3  # a rarer character is like any other unknown one
_UNKNOWN = 1
_ROLES = {"L": Role.LETTER, "N": Role.DIGIT, "M": Role.MARK}
_SIGNS = ("So", "Sc")  # emoji and currencies
_HANGUL_ENDINGS = slice(0x1160, 0x1200)
_INVISIBLE = "\u00ad\u200c\u200d\u2060\ufeff\ufe0e\ufe0f"  # they neither end a word nor change it


def learn_alphabet(chunks: Iterable[str]) -> Alphabet:
    """A character that training has seen gets a value, in all its cases and ways to be typed."""
    counts = Counter(
        part for each in chunks for part in set(unicodedata.normalize("NFKD", each).casefold())
    )
    common = {part for part, n in counts.most_common(_MAX_CHARACTERS) if n >= _MIN_CHUNKS}
    roles, folded = _unicode()
    values = np.where(roles == Role.MARK, 0, _UNKNOWN)
    for point, parts in folded.items():
        if common.issuperset(parts):
            values[point] = sum(map(_value, parts)) or values[point]
    for part in common:
        if ord(part) < N_CODE_POINTS and ord(part) not in folded:
            values[ord(part)] = _value(part)
    values[list(map(ord, _INVISIBLE))] = 0
    is_odd_sign = (roles == Role.SIGN) & (values == _UNKNOWN)
    return Alphabet.of(np.where(is_odd_sign, np.where(_is_unspaced(), Role.SIGN, 0), roles), values)


def _value(character: str) -> int:
    return 2 + zlib.crc32(character.encode()) % 2**19


@cache
def _unicode() -> tuple[NDArray[np.int64], dict[int, str]]:
    """Each code point's role, and the letter and marks in lower case of those that have others.

    Greek drops its accents in capitals, and Turkish has its own capital of i, so those are folded
    too.
    """
    kinds = [unicodedata.category(chr(point)) for point in range(N_CODE_POINTS)]
    roles = np.array([Role.SIGN if k in _SIGNS else _ROLES.get(k[0], 0) for k in kinds], np.int64)
    roles[_is_unspaced() & (roles == Role.LETTER)] = Role.SIGN
    roles[_HANGUL_ENDINGS] = roles[list(map(ord, _INVISIBLE))] = Role.MARK
    folded = {ord("\u0130"): "i", ord("\u0131"): "i"}
    for point in np.flatnonzero(roles).tolist():
        parts = unicodedata.normalize("NFKD", chr(point)).casefold()
        parts = parts[0] if 0x370 <= point < 0x400 else parts
        if parts != chr(point) and len(parts) <= 3:
            folded.setdefault(point, parts)
    return roles, folded


@cache
def _is_unspaced() -> NDArray[np.bool_]:
    flags = np.zeros(N_CODE_POINTS, bool)
    flags[list(map(ord, UNSPACED.findall("".join(map(chr, range(N_CODE_POINTS))))))] = True
    return flags
