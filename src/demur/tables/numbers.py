"""Reads numbers, however people write them.

Most cells can be read in one way only. One such as `5.668` needs other evidence: the column's own
cells come first, then the training file. The file's other columns come last, and a reading that
rests on them alone is never silent.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS, NumberStyle
from demur.common.errors import InputError, Option, Words, quoted
from demur.tables.arrays import Column, from_texts, scalar, to_numpy
from demur.tables.cells import PLAIN_NUMBER, as_text, cell_text, distinct_text, is_numeric, plain
from demur.tables.dialect import Dialect, Marks
from demur.tables.durations import are_durations, seconds_of
from demur.tables.table import Table

_AFFIXES = "-+\u2212$€£¥%() \u00a0"
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}%s\d{3}$"

# D stands for the decimal mark and G for the one that groups thousands.
_SHOWS_DECIMAL = r"(\d*D(\d\d?|\d{4,})|(0|\d{4,})D\d+)([eE][-+]?\d+)?"
_SHOWS_BOTH = r"\d+(G\d\d)*(G\d{3})+(D\d+|G\d{3})"
_PATTERNS = {
    Marks(mark, group * shows_group): re.compile(
        pattern.replace("D", f"[{mark}]").replace("G", f"[{group}]")
    )
    for mark, group in (".,", ",.")
    for shows_group, pattern in enumerate((_SHOWS_DECIMAL, _SHOWS_BOTH))
}
_PRICE = re.compile(r"[-(]?[$£¥] ?[-(]?[1-9]\d{0,2},\d{3}\)?")  # nobody means $1.20 by $1,200
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{2})*(%s\d{3})+(%s\d*)?$"
_CURRENCY = "^(-?)[$€£¥][ \u00a0]?(-?[\\d.].*)$|^(.*\\d)[ \u00a0]?[$€£¥]$"
_BRACKETS = r"^([$€£¥]?) ?\( ?([^-+()]+?) ?\) ?([$€£¥]?)$"  # a negative amount, in accounts
_SPACED = "^[-+]?[1-9]\\d{0,2}([ '\u00a0\u202f\u2019]\\d{3})+([.,]\\d*)?$"
_BAD = scalar("inf")
_SLACK = 3  # how far outside the training range a reading still fits
_TELLING_CELLS = 1000
_BLOCK_ROWS = 16_384
_FRACTION, _FRACTION_IN_WORKBOOK = 1.5, 10  # a column with no larger number may be percentages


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
    if trained.duration if trained else _holds_durations(text):
        return _seconds(text, markers)
    if trained and trained.largest <= (_FRACTION_IN_WORKBOOK if table.from_workbook else _FRACTION):
        text = _without_percent(text, dialect)
    if trained and trained.whole and trained.largest == 1:
        for word, digit in ("true", "1"), ("false", "0"):
            is_word = pc.match_substring_regex(text, rf"^\s*{word}\s*$", ignore_case=True)
            text = pc.if_else(is_word, scalar(digit), text)
    numbers = as_numbers(text, dialect, markers)
    if dialect.decimal_is_stated or not pc.match_substring_regex(text, "[.,]").true_count:
        return numbers
    name, own = table.names[position], _own_marks(table, position, text)
    if own.decimal:
        table.shared.shown_marks.add((name, own.decimal))
    for mark in ".,":
        rows = _ambiguous(text, mark)
        if not rows.true_count:
            continue
        if own.decimal:
            decimal = own.decimal if mark in own else None
        elif decimal := _guess_decimal(table, position, text, mark, trained):
            table.shared.guessed_marks.add((name, decimal))
        numbers = numbers.copy()
        numbers[to_numpy(rows)] = _read(text.filter(rows), decimal) if decimal else np.inf
    _check_guesses(table, name)
    return numbers


def _check_guesses(table: Table, name: str) -> None:
    """Refuse a long table if one part shows that the guess for another part was wrong."""
    for guessed, shown in (".", ","), (",", "."):
        was_guessed = (name, guessed) in table.shared.guessed_marks
        if was_guessed and (name, shown) in table.shared.shown_marks:
            raise InputError(
                f"in {table.origin}, column {quoted(name)}, some rows were read with {guessed!r} "
                f"as the decimal mark, but others show that it is {shown!r}. Name it with ",
                Option("decimal"),
                ".",
            )


def _holds_durations(text: pa.Array) -> bool:
    cells = (cell.strip() for cell in text.drop_null()[:_TELLING_CELLS].to_pylist())
    return are_durations([cell for cell in cells if cell not in MISSING_MARKERS])


def _seconds(text: pa.Array, markers: Sequence[str]) -> NDArray[np.float64]:
    """A bare number counts seconds, as in the log."""
    texts, indices = distinct_text(text)
    bare = as_numbers(from_texts(texts), markers=markers)
    found = np.array(list(map(seconds_of, texts)), float)
    return np.where(np.isnan(found), bare, found)[indices]


def _without_percent(text: pa.Array, dialect: Dialect) -> pa.Array:
    """62.7% as 0.627, for a column that held fractions."""
    is_percentage = pc.match_substring_regex(text, r"^\s*-?\d+([.,]\d+)?\s?%\s*$").fill_null(False)
    if not is_percentage.true_count:
        return text
    digits = pc.utf8_trim(text.filter(is_percentage), " %\u00a0")
    digits = pc.replace_substring_regex(digits, "[.,]", dialect.decimal)
    fractions = pc.binary_join_element_wise(digits, scalar("e-2"), scalar(""))
    return pc.replace_with_mask(text, is_percentage, fractions)


def learn_number_style(table: Table, position: int) -> NumberStyle:
    """How a training column is written."""
    numbers = read_numbers(table, position)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    column, dialect = plain(table.cells.column(position)), table.dialect or Dialect()
    marks = Marks()
    if pa.types.is_string(column.type):
        marks = _own_marks(table, position, column)
        for mark in ".,":
            if mark == marks.decimal or not _ambiguous(column, mark).true_count:
                continue
            if not marks.decimal:
                marks = Marks(dialect.decimal)
            if mark != marks.decimal:
                marks = Marks(marks.decimal, mark)
    return NumberStyle(
        smallest=sizes.min() if len(sizes) else 0,
        largest=sizes.max(initial=0),
        whole=not (sizes % 1).any(),
        decimal=marks.decimal,
        thousands=marks.thousands,
        duration=pa.types.is_string(column.type) and _holds_durations(column),
    )


def _guess_decimal(
    table: Table, position: int, text: pa.Array, mark: str, trained: NumberStyle | None
) -> str | None:
    """Return the likely decimal mark of a column that shows none, where `mark` is ambiguous."""
    dialect, other = table.dialect or Dialect(), "," if mark == "." else "."
    cells = text.filter(_ambiguous(text, mark))
    may_be_small, may_be_large = (fits(_read(cells, read), trained) for read in (mark, other))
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
        "In %s, column %s, each %r could group thousands. It was read as a decimal mark; "
        "%s settles it.",
        *(table.origin, quoted(table.names[position]), mark, Option("decimal")),
    )
    return mark


def _own_marks(table: Table, position: int, text: pa.Array) -> Marks:
    """What these rows show, or else the file's first ones."""
    dialect = table.dialect or Dialect()
    shown = find_marks(islice(_telling_cells(text), _TELLING_CELLS))
    first = dialect.marks.get(table.names[position], Marks())
    return max(shown, first) if shown.decimal in ("", first.decimal) else shown


def _telling_cells(text: pa.Array) -> Iterator[str]:
    """Yield the cells that may show their marks. Only as many blocks are searched as are needed."""
    for start in range(0, len(text), _BLOCK_ROWS):
        block = text[start : start + _BLOCK_ROWS]
        digits = _digits(block)
        is_marked = pc.match_substring_regex(digits, "[.,]")
        is_clear = pc.and_not(is_marked, pc.match_substring_regex(digits, _AMBIGUOUS % "[.,]"))
        is_telling = pc.or_(is_clear, pc.match_substring_regex(block, "[$£¥]"))
        yield from map(str.strip, block.filter(is_telling)[:_TELLING_CELLS].to_pylist())


def fits(numbers: NDArray[np.float64], trained: NumberStyle | None) -> bool:
    """Whether training makes this reading plausible."""
    if trained is None:
        return True
    sizes = np.abs(numbers)
    is_within = trained.smallest / _SLACK <= np.median(sizes) <= trained.largest * _SLACK
    return bool(is_within and not (trained.whole and (sizes % 1).any()))


def _digits(text: pa.Array) -> pa.Array:
    return pc.utf8_trim(text, _AFFIXES + "\t")


def _ambiguous(text: pa.Array, mark: str) -> pa.Array:
    if not (has_mark := pc.match_substring(text, mark)).true_count:
        return has_mark
    return pc.match_substring_regex(_digits(text), _AMBIGUOUS % re.escape(mark))


def _read(cells: pa.Array, decimal: str) -> NDArray[np.float64]:
    return as_numbers(cells, Dialect(decimal=decimal, decimal_is_stated=True))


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
        text = pc.if_else(pc.match_substring_regex(text, _AMBIGUOUS % r"\."), _BAD, text)
    text = _with_decimal_point(pc.replace_substring(text, "\u2212", "-"), dialect)
    is_number = pc.match_substring_regex(text, PLAIN_NUMBER + "|^(?i:nan)$")
    return _floats(pc.if_else(is_number, text, _BAD))


def why_unreadable(cell: object, dialect: Dialect | None = None) -> Words:
    """What is wrong with a cell that `as_numbers` made infinite, without a full stop."""
    text = cell_text(cell)
    if is_ambiguous(text):
        mark = "," if "," in text else "."
        doubt = f"{quoted(text)} is ambiguous: {mark!r} may be a decimal mark or group thousands."
        return f"{doubt} Name the decimal mark with ", Option("decimal")
    stated = dialect.decimal if dialect and dialect.decimal_is_stated else ""
    condition = stated and f" with {stated!r} as its decimal mark"
    return (f"{quoted(text)} is not a finite number{condition}",)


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
        pc.match_substring_regex(text, _AMBIGUOUS % re.escape(mark)), usual, respelt
    )
    return pc.if_else(pc.match_substring_regex(text, _AMBIGUOUS % re.escape(other)), _BAD, respelt)


def _floats(column: pa.Array) -> NDArray[np.float64]:
    floats = column if pa.types.is_float64(column.type) else column.cast(pa.float64(), safe=False)
    return to_numpy(floats)


def is_ambiguous(text: str) -> bool:
    """Whether a number's one mark could be a decimal mark or group thousands, as in 1,234."""
    return bool(re.match(_AMBIGUOUS % "[.,]", text.strip(_AFFIXES)))


def find_marks(cells: Iterable[str]) -> Marks:
    """The marks that most of one column's telling cells show."""
    shown = _shown(cells)
    balance = _balance(shown)
    mark = "," if balance > 0 else "."
    return max(marks for marks in shown if marks.decimal == mark) if balance else Marks()


def find_decimal_mark(columns: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """The mark that more cells show, or None if there is reason to doubt the usual point."""
    shown = [_shown(column) for column in columns]
    if sum(map(_balance, shown)) <= 0:
        # Spreadsheets write semicolons where the comma is the decimal mark.
        return None if delimiter == ";" and not any(shown) else "."
    if delimiter == ",":  # here "1,2" may be a list, so it settles no other column
        unsettled = (column for column, marks in zip(columns, shown, strict=True) if not marks)
        if any("," in cell and is_ambiguous(cell) for column in unsettled for cell in column):
            return "."
    return ","


def _shown(cells: Iterable[str]) -> list[Marks]:
    """The marks of each cell that can be read in only one way."""
    shown = []
    for cell in cells:
        if "," in cell and _PRICE.fullmatch(cell):
            shown.append(Marks(".", ","))
        elif "," in cell or "." in cell:
            digits = cell.strip(_AFFIXES)
            shown += [marks for marks, pattern in _PATTERNS.items() if pattern.fullmatch(digits)]
    return shown


def _balance(shown: list[Marks]) -> int:
    return sum(1 if marks.decimal == "," else -1 for marks in shown)
