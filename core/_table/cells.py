"""Reads a column as text."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Column: TypeAlias = pa.Array | pa.ChunkedArray

PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def cell_text(value: object) -> str:
    """One value as the text that it stands for: 1.0 is "1", and a missing value is ""."""
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value + 0.0).removesuffix(".0")
    return str(value).strip()


class Vocabulary:
    """The known categories or classes of one column."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = frozenset(known)

    def text(self, value: object) -> str:
        """The known text that stands for this value, or else the value's own text."""
        text = cell_text(value)
        if text in self.known:
            return text
        if isinstance(value, Real | Decimal | np.bool_):
            return self._by_value.get(_value_key(text)) or text
        return next((spelling for spelling in _respellings(text) if spelling in self.known), text)

    @cached_property
    def _by_value(self) -> dict[float | str, str | None]:
        spellings: dict[float | str, str | None] = {}
        for text in self.known:
            key = _value_key(text)
            spellings[key] = None if key in spellings else text
        return spellings


def _respellings(text: str) -> list[str]:
    """What other programs make of the same value when they save it."""
    if text.lower() in ("true", "false"):
        return [text.lower(), text.title(), text.upper()]
    if whole := re.fullmatch(r"(-?\d+)(\.0)?", text):
        return [whole[1], whole[1] + ".0"]
    return [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]  # of accents


def _value_key(text: str) -> float | str:
    return float(text) if len(text) < 16 and re.match(PLAIN_NUMBER, text) else text.casefold()


def distinct_text(
    column: Column, vocabulary: Vocabulary | None = None
) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
    """The distinct texts of a column, where "" is missing, and each row's index among them."""
    encoded = plain(column).dictionary_encode(null_encoding="encode")
    read = (vocabulary or Vocabulary()).text
    positions: dict[str, int] = {}
    values = encoded.dictionary.to_pylist()
    merged = np.array([positions.setdefault(read(v), len(positions)) for v in values], np.int32)
    return np.array(list(positions), object), merged[encoded.indices.to_numpy()]


def as_text(column: Column, vocabulary: Vocabulary | None = None) -> NDArray[np.object_]:
    texts, indices = distinct_text(column, vocabulary)
    return texts[indices]


def is_numeric(column: Column) -> bool:
    kind = column.type
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def plain(column: Column) -> pa.Array:
    """One array, without the encodings that hide what its values are."""
    if isinstance(column, pa.ChunkedArray):
        chunks = column.chunks or [pa.nulls(0, column.type)]
        column = chunks[0] if len(chunks) == 1 else column.combine_chunks()
    if is_numeric(column):
        return column
    if pa.types.is_dictionary(column.type):
        column = plain(column.dictionary).take(column.indices)
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    is_extension = isinstance(column.type, pa.BaseExtensionType)
    if is_extension or pa.types.is_nested(column.type) or "binary" in str(column.type):
        return pa.array([cell_text(value) for value in column.to_pylist()], pa.string())
    return column
