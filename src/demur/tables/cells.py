"""Reads a column as text."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.tables.arrays import Column, from_texts, to_numpy, whole
from demur.tables.durations import duration_text

PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# The words that pandas.read_csv turns into NaN.
NULL_WORDS = frozenset(("NULL", "null", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"))

_BOOLEANS = {"true": "1", "false": "0"}
_WHOLE = re.compile(r"(-?\d+)\.0+")


def cell_text(value: object) -> str:
    """One value as the text that it stands for: 1.0 is "1", and a missing value is ""."""
    if isinstance(value, str):
        return value.strip()
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value + 0.0).removesuffix(".0")
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, bytes):
        with suppress(UnicodeError):
            return value.decode().strip()
    return str(value).strip()


def meaning(text: str) -> str:
    """What stays when programs save one value in their own ways: `TRUE` for `true`, `1.0` for
    `1`, `'=x` for `=x`, an accent as one character or as two. `01` is not `1`."""
    if text.startswith(("'=", "'@", "'+", "'-")):
        text = text[1:]
    if number := _WHOLE.fullmatch(text):
        return number[1]
    return text.lower() if text.lower() in _BOOLEANS else unicodedata.normalize("NFC", text)


def _is_boolean(meanings: Iterable[str]) -> bool:
    """Whether a column holds nothing but yes and no, so that `1` is `true`."""
    return {*meanings} <= {"", *NULL_WORDS, *_BOOLEANS, *_BOOLEANS.values()}


class Vocabulary:
    """The known categories or classes of one column.

    Args:
        had_empty: whether training saw empty cells, if that is known. Programs turn a word such
            as NULL into an empty cell, so the one that training saw stands for the other.
    """

    def __init__(self, known: Iterable[str] = (), *, had_empty: bool | None = None) -> None:
        self.known = frozenset(known)
        self.null_words = sorted(self.known & NULL_WORDS)
        is_certain = had_empty is False and len(self.null_words) == 1
        self.lost_word = self.null_words[0] if is_certain else ""
        self._had_empty = had_empty

    def text(self, value: object) -> str:
        """The known text that stands for this value, or else the value's own text."""
        text = cell_text(value)
        if text in self.known or not self.known:
            return text
        if not text:
            # NA is also Namibia, so it takes pandas' own NaN to stand for it.
            is_null = value is None and self.lost_word != "NA"
            return self.lost_word if is_null or isinstance(value, float | np.floating) else ""
        if text in NULL_WORDS and self._had_empty and not self.null_words:
            return ""
        if isinstance(value, Real | Decimal | np.bool_) and (found := self._by_number(text)):
            return found
        return self._by_meaning.get(meaning(text), text)

    @cached_property
    def _by_meaning(self) -> dict[str, str]:
        spellings = {meaning(text): text for text in sorted(self.known, reverse=True)}
        if _is_boolean(spellings):
            for word, digit in _BOOLEANS.items():
                if found := spellings.get(word) or spellings.get(digit):
                    spellings = {word: found, digit: found} | spellings
        return spellings

    def _by_number(self, text: str) -> str | None:
        """A typed number has no spelling, so it is `01` or `2.50` if only that has its value."""
        return self._numbers.get(_number_key(text))

    @cached_property
    def _numbers(self) -> dict[float | None, str | None]:
        spellings: dict[float | None, str | None] = {None: None}
        for text in self.known:
            key = _number_key(text)
            spellings[key] = None if key in spellings else text
        return spellings


def _number_key(text: str) -> float | None:
    """A float32 that was widened, as in 0.10000000149011612, counts as the 0.1 that it was."""
    if not re.match(PLAIN_NUMBER, text):
        return None
    number = float(text)
    if len(text) < 16:
        return number
    is_widened = 1e-30 < abs(number) < 1e6 and float(np.float32(number)) == number
    return float(str(np.float32(number))) if is_widened else None


def distinct_text(
    column: Column, vocabulary: Vocabulary | None = None, *, null: object = None
) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
    """The distinct texts of a column, where "" is missing, and each row's index among them."""
    encoded = plain(column).dictionary_encode(null_encoding="encode")
    read = (vocabulary or Vocabulary()).text
    values = shortest_floats(encoded.dictionary).to_pylist()
    texts = [read(null if value is None else value) for value in values]
    return _merged(texts, to_numpy(encoded.indices))


def distinct_categories(column: Column) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
    """As `distinct_text`, for learning from: spellings with one meaning become the commonest,
    and `1.0` gives way to `1`."""
    texts, indices = distinct_text(column)
    meanings = [meaning(text) for text in texts]
    if _is_boolean(meanings):
        meanings = [_BOOLEANS.get(text, text) for text in meanings]
    counts = np.bincount(indices, minlength=len(texts))
    ranks = [(not _WHOLE.fullmatch(text), n, text) for text, n in zip(texts, counts, strict=True)]
    chosen = {key: text for (*_, text), key in sorted(zip(ranks, meanings, strict=True))}
    return _merged([chosen[key] for key in meanings], indices)


def _merged(
    texts: list[str], indices: NDArray[np.int32]
) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
    positions: dict[str, int] = {}
    merged = np.array([positions.setdefault(text, len(positions)) for text in texts], np.int32)
    return np.array(list(positions), object), merged[indices]


def as_text(column: Column, vocabulary: Vocabulary | None = None) -> NDArray[np.object_]:
    texts, indices = distinct_text(column, vocabulary)
    return texts[indices]


def is_numeric(column: Column) -> bool:
    kind = column.type
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def shortest_floats(column: pa.Array) -> pa.Array:
    """With a float32 such as 0.1 as the float64 0.1, and not as 0.10000000149011612."""
    is_narrow = pa.types.is_float32(column.type)
    return column.cast(pa.string()).cast(pa.float64()) if is_narrow else column


def plain(column: Column) -> pa.Array:
    """One array, without the encodings that hide what its values are."""
    column = whole(column)
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if is_numeric(column):
        return column
    if pa.types.is_dictionary(column.type):
        column = plain(column.dictionary).take(column.indices)
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    is_extension = isinstance(column.type, pa.BaseExtensionType)
    if (
        is_extension
        or pa.types.is_nested(column.type)
        or re.search("binary|duration", str(column.type))
    ):
        return from_texts(map(cell_text, column.to_pylist()))
    return column
