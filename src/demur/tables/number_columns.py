"""Reads a column as numbers, where one cell such as `5.668` or `TRUE` needs the others.

The column's own cells come first, then the training file. The file's other columns come last,
and a reading that rests on them alone is never silent.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS, NumberStyle
from demur.common.errors import quoted
from demur.tables.arrays import from_texts, scalar, to_numpy
from demur.tables.cells import as_text, is_numeric, plain
from demur.tables.decimal_mark import AFFIXES, AMBIGUOUS, find_marks
from demur.tables.dialect import Dialect, Marks
from demur.tables.number_cells import as_numbers
from demur.tables.table import Table

_SLACK = 3  # how far outside the training range a reading still fits
_TELLING_CELLS = 1000


def read_numbers(
    table: Table,
    position: int,
    markers: Sequence[str] = MISSING_MARKERS,
    trained: NumberStyle | None = None,
) -> NDArray[np.float64]:
    """A column as float64. A missing cell is NaN, and one that cannot be read is infinite."""
    column = table.cells.column(position)
    if pa.types.is_float64(column.type):
        return to_numpy(column)
    column, dialect = plain(column), table.dialect or Dialect()
    if is_numeric(column):
        return as_numbers(column)
    text = column if pa.types.is_string(column.type) else from_texts(as_text(column))
    if trained and trained.whole and trained.largest == 1:
        for word, digit in ("true", "1"), ("false", "0"):
            is_word = pc.match_substring_regex(text, rf"^\s*{word}\s*$", ignore_case=True)
            text = pc.if_else(is_word, scalar(digit), text)
    numbers = as_numbers(text, dialect, markers)
    if dialect.decimal_is_stated:
        return numbers
    for mark in ".,":
        rows = _ambiguous(text, mark)
        if rows.true_count:
            decimal = _settle(table, position, text, mark, trained)
            numbers = numbers.copy()
            numbers[to_numpy(rows)] = _read(text.filter(rows), decimal) if decimal else np.inf
    return numbers


def learn_number_style(table: Table, position: int) -> NumberStyle:
    """How a training column is written."""
    numbers = read_numbers(table, position)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    column, dialect = plain(table.cells.column(position)), table.dialect or Dialect()
    marks = Marks()
    if pa.types.is_string(column.type):
        marks = _own_marks(table, position, column)
        for mark in ".,":
            if _ambiguous(column, mark).true_count and not marks.decimal:
                marks = Marks(dialect.decimal)
            if _ambiguous(column, mark).true_count and mark != marks.decimal:
                marks = Marks(marks.decimal, mark)
    return NumberStyle(
        smallest=sizes.min() if len(sizes) else 0,
        largest=sizes.max(initial=0),
        whole=not (sizes % 1).any(),
        decimal=marks.decimal,
        thousands=marks.thousands,
    )


def _settle(
    table: Table, position: int, text: pa.Array, mark: str, trained: NumberStyle | None
) -> str | None:
    """The decimal mark for the cells in which `mark` is ambiguous, if anything settles it."""
    dialect, other = table.dialect or Dialect(), "," if mark == "." else "."
    own = _own_marks(table, position, text)
    if own.decimal:
        return own.decimal if mark in own else None

    cells = text.filter(_ambiguous(text, mark))
    may_be_small, may_be_large = (_fits(_read(cells, read), trained) for read in (mark, other))
    if trained and trained.thousands == mark and (may_be_large or not may_be_small):
        return other
    if may_be_large and not may_be_small:
        return None
    is_files_own = mark == dialect.decimal and not dialect.decimal_is_doubtful
    is_trainings_own = trained is not None and trained.decimal == mark
    if not may_be_large:
        return mark if is_files_own or is_trainings_own else None

    # Among decimals, whole numbers such as 950 come with others such as 9.5.
    looks_grouped = pc.match_substring_regex(_digits(text), r"^[1-9]\d{0,2}$").true_count > 0
    is_usual = is_files_own and mark == "." and dialect.delimiter == ","
    if not looks_grouped and (is_usual or (is_trainings_own and mark == ",")):
        return mark
    if not is_files_own or (looks_grouped and not is_usual):
        return None
    table.warn_once(
        f"In {table.origin}, column {quoted(table.names[position])}, each {mark!r} could group "
        "thousands. It was read as a decimal mark; --decimal settles it."
    )
    return mark


def _own_marks(table: Table, position: int, text: pa.Array) -> Marks:
    """What these rows show, or else the file's first ones."""
    dialect = table.dialect or Dialect()
    digits = _digits(text)
    is_marked = pc.match_substring_regex(digits, "[.,]")
    is_ambiguous = pc.match_substring_regex(digits, AMBIGUOUS % "[.,]")
    is_telling = pc.or_(
        pc.and_not(is_marked, is_ambiguous), pc.match_substring_regex(text, "[$£¥]")
    )
    shown = find_marks(map(str.strip, text.filter(is_telling)[:_TELLING_CELLS].to_pylist()))
    first = dialect.marks.get(table.names[position], Marks())
    return max(shown, first) if shown.decimal in ("", first.decimal) else shown


def _fits(numbers: NDArray[np.float64], trained: NumberStyle | None) -> bool:
    """Whether training makes this reading plausible."""
    if trained is None:
        return True
    sizes = np.abs(numbers)
    is_within = trained.smallest / _SLACK <= np.median(sizes) <= trained.largest * _SLACK
    return bool(is_within and not (trained.whole and (sizes % 1).any()))


def _digits(text: pa.Array) -> pa.Array:
    return pc.utf8_trim(text, AFFIXES + "\t")


def _ambiguous(text: pa.Array, mark: str) -> pa.Array:
    if not (has_mark := pc.match_substring(text, mark)).true_count:
        return has_mark
    return pc.match_substring_regex(_digits(text), AMBIGUOUS % re.escape(mark))


def _read(cells: pa.Array, decimal: str) -> NDArray[np.float64]:
    return as_numbers(cells, Dialect(decimal=decimal, decimal_is_stated=True))
