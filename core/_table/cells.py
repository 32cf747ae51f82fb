"""Reads a column as numbers or as text."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur._card import MISSING_MARKERS
from demur._errors import quoted
from demur._table.decimal_mark import AMBIGUOUS, is_ambiguous
from demur._table.dialect import Dialect

Column: TypeAlias = pa.Array | pa.ChunkedArray

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{2})*(%s\d{3})+(%s\d*)?$"
_CURRENCY = "^(-?)[$€£¥][ \u00a0]?(-?[\\d.].*)$|^(.*\\d)[ \u00a0]?[$€£¥]$"
_SPACED = "^[-+]?[1-9]\\d{0,2}([ '\u00a0\u202f\u2019]\\d{3})+([.,]\\d*)?$"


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
    return float(text) if len(text) < 16 and re.match(_PLAIN, text) else text.casefold()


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


def as_numbers(
    column: Column, dialect: Dialect | None = None, markers: Sequence[str] = MISSING_MARKERS
) -> NDArray[np.float64]:
    """A column as float64. A missing cell is NaN, and one that is no finite number is infinite."""
    column, dialect = plain(column), dialect or Dialect()
    if is_numeric(column):
        return _floats(column)
    if not pa.types.is_string(column.type):
        column = pa.array(as_text(column), pa.string())
    doubtful = dialect.decimal_is_doubtful and pc.match_substring(column, ".").true_count
    if dialect.decimal == "." and not doubtful:
        with suppress(pa.ArrowInvalid):
            return _floats(column)
    text = pc.utf8_trim_whitespace(column)
    text = pc.if_else(pc.is_in(text, pa.array(markers, pa.string())), None, text)
    if pc.match_substring_regex(text, _CURRENCY).true_count:
        text = pc.replace_substring_regex(text, _CURRENCY, r"\1\2\3")
    if doubtful:
        text = pc.if_else(pc.match_substring_regex(text, AMBIGUOUS % r"\."), "inf", text)
    text = _with_decimal_point(pc.replace_substring(text, "\u2212", "-"), dialect)
    return _floats(pc.if_else(pc.match_substring_regex(text, _PLAIN + "|^(?i:nan)$"), text, "inf"))


def why_unreadable(cell: object, dialect: Dialect | None = None) -> str:
    """What is wrong with a cell that `as_numbers` made infinite."""
    text = cell_text(cell)
    if is_ambiguous(text):
        mark = "," if "," in text else "."
        return (
            f"{quoted(text)} is ambiguous: {mark!r} may be a decimal mark or group thousands. "
            "Name the decimal mark with --decimal"
        )
    stated = (
        f" with {dialect.decimal!r} as its decimal mark"
        if dialect and dialect.decimal_is_stated
        else ""
    )
    return f"{quoted(text)} is not a finite number{stated}"


def _with_decimal_point(text: pa.Array, dialect: Dialect) -> pa.Array:
    """Respell numbers for Arrow. Unless the user has named the decimal mark, a cell is read in the
    one way that it can be, and `1,234` only if the comma is this file's decimal mark."""
    mark, other = dialect.decimal, "," if dialect.decimal == "." else "."
    spaced = pc.match_substring_regex(text, _SPACED)
    if spaced.true_count:
        text = pc.if_else(spaced, pc.replace_substring_regex(text, r"[^-+.,\d]", ""), text)
    has_other = pc.match_substring(text, other)
    usual = pc.replace_substring(text, mark, ".")
    if not (
        has_other.true_count
        or pc.count_substring(text, mark).drop_null().to_numpy().max(initial=0) > 1
    ):
        return usual

    def ungrouped(group: str, decimal: str) -> tuple[pa.Array, pa.Array]:
        pattern = _GROUPED % (re.escape(group), re.escape(group), re.escape(decimal))
        digits = pc.replace_substring(pc.replace_substring(text, group, ""), decimal, ".")
        return pc.match_substring_regex(text, pattern), digits

    if dialect.decimal_is_stated:
        return pc.if_else(has_other, pc.if_else(*ungrouped(other, mark), "inf"), usual)
    respelt = pc.if_else(*ungrouped(mark, other), pc.replace_substring(text, ",", "."))
    respelt = pc.if_else(*ungrouped(other, mark), respelt)
    respelt = pc.if_else(
        pc.match_substring_regex(text, AMBIGUOUS % re.escape(mark)), usual, respelt
    )
    return pc.if_else(pc.match_substring_regex(text, AMBIGUOUS % re.escape(other)), "inf", respelt)


def _floats(column: pa.Array) -> NDArray[np.float64]:
    floats = column if pa.types.is_float64(column.type) else column.cast(pa.float64(), safe=False)
    return floats.to_numpy(zero_copy_only=False)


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
