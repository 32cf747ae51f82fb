"""Reads cells as numbers, however people write them, each cell on its own."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS
from demur.common.errors import quoted
from demur.tables.arrays import Column, from_texts, scalar, to_numpy
from demur.tables.cells import PLAIN_NUMBER, as_text, cell_text, is_numeric, plain
from demur.tables.decimal_mark import AMBIGUOUS, is_ambiguous
from demur.tables.dialect import Dialect

_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{2})*(%s\d{3})+(%s\d*)?$"
_CURRENCY = "^(-?)[$€£¥][ \u00a0]?(-?[\\d.].*)$|^(.*\\d)[ \u00a0]?[$€£¥]$"
_BRACKETS = r"^([$€£¥]?) ?\( ?([^-+()]+?) ?\) ?([$€£¥]?)$"  # a negative amount, in accounts
_SPACED = "^[-+]?[1-9]\\d{0,2}([ '\u00a0\u202f\u2019]\\d{3})+([.,]\\d*)?$"
_BAD = scalar("inf")


def as_numbers(
    column: Column, dialect: Dialect | None = None, markers: Sequence[str] = MISSING_MARKERS
) -> NDArray[np.float64]:
    """A column as float64. A missing cell is NaN, and one that is no finite number is infinite."""
    column, dialect = plain(column), dialect or Dialect()
    if is_numeric(column):
        return _floats(column)
    if not pa.types.is_string(column.type):
        column = from_texts(as_text(column))
    doubtful = dialect.decimal_is_doubtful and pc.match_substring(column, ".").true_count
    text = pc.utf8_trim_whitespace(column)
    text = pc.if_else(pc.is_in(text, from_texts(markers)), scalar(None), text)
    if dialect.decimal == "." and not doubtful:
        with suppress(pa.ArrowInvalid):
            return _floats(text)
    if pc.match_substring(text, "(").true_count:
        text = pc.replace_substring_regex(text, _BRACKETS, r"-\1\2\3")
    if pc.ends_with(text, "-").true_count:  # as ledgers export it
        text = pc.replace_substring_regex(text, r"^(\d[\d.,]*)-$", r"-\1")
    if pc.match_substring_regex(text, _CURRENCY).true_count:
        text = pc.replace_substring_regex(text, _CURRENCY, r"\1\2\3")
    if doubtful:
        text = pc.if_else(pc.match_substring_regex(text, AMBIGUOUS % r"\."), _BAD, text)
    text = _with_decimal_point(pc.replace_substring(text, "\u2212", "-"), dialect)
    is_number = pc.match_substring_regex(text, PLAIN_NUMBER + "|^(?i:nan)$")
    return _floats(pc.if_else(is_number, text, _BAD))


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
    if not has_other.true_count and to_numpy(pc.count_substring(text, mark)).max(initial=0) < 2:
        return usual

    def ungrouped(group: str, decimal: str) -> tuple[pa.Array, pa.Array]:
        pattern = _GROUPED % (re.escape(group), re.escape(group), re.escape(decimal))
        digits = pc.replace_substring(pc.replace_substring(text, group, ""), decimal, ".")
        return pc.match_substring_regex(text, pattern), digits

    if dialect.decimal_is_stated:
        return pc.if_else(has_other, pc.if_else(*ungrouped(other, mark), _BAD), usual)
    respelt = pc.if_else(*ungrouped(mark, other), pc.replace_substring(text, ",", "."))
    respelt = pc.if_else(*ungrouped(other, mark), respelt)
    respelt = pc.if_else(
        pc.match_substring_regex(text, AMBIGUOUS % re.escape(mark)), usual, respelt
    )
    return pc.if_else(pc.match_substring_regex(text, AMBIGUOUS % re.escape(other)), _BAD, respelt)


def _floats(column: pa.Array) -> NDArray[np.float64]:
    floats = column if pa.types.is_float64(column.type) else column.cast(pa.float64(), safe=False)
    return to_numpy(floats)
