"""Finds the delimiter and the header of a table from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice, pairwise, zip_longest

from demur.card.columns import MISSING_MARKERS
from demur.common.errors import InputError
from demur.tables.date_order import find_day_first
from demur.tables.dialect import MAX_COLUMNS, NUMBER_LIKE, Dialect, check_width, typed_dialect
from demur.tables.numbers import find_decimal_mark, find_marks
from demur.tables.table import Request, fold

DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1 << 16
_MAX_NOTES = 50  # rows above the header


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str]
    n_lines_above_rows: int


@dataclass(frozen=True)
class Row:
    cells: list[str]
    last_line: int

    @property
    def n_filled(self) -> int:
        return sum(1 for cell in self.cells if cell)

    @property
    def n_names(self) -> int:
        """The filled cells that are not numbers."""
        return sum(1 for cell in self.cells if cell and not NUMBER_LIKE.fullmatch(cell))


def sniff(head: str, request: Request, *, needs_bom: bool) -> Layout:
    """The layout of the file that starts with the whole lines in `head`."""
    origin, stated = request.origin, request.stated
    announced = re.match(r'\s*"?sep=(.)"?[,;\t]*(\r\n?|\n)', head, re.IGNORECASE)
    sample = cache(partial(_sample, head))
    delimiter = stated.delimiter or (
        announced[1] if announced else _delimiter(head, sample, request.expected)
    )
    rows = sample(delimiter)[bool(announced) :]
    if stated.names is not None:
        names, n_above = list(stated.names), int(bool(announced))
    elif rows:
        names, at = find_header(rows, request.expected)
        names, n_above = _names(names, rows[at + 1 :], head), rows[at].last_line
        rows = rows[at + 1 :]
    else:
        raise empty_error(origin)
    check_width(len(names), origin)
    columns = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
    decimal = stated.decimal or find_decimal_mark(columns, delimiter)
    marks = dict(zip(names, map(find_marks, columns), strict=False))
    orders = dict(zip(names, map(find_day_first, columns), strict=False))
    dialect = replace(
        typed_dialect(stated, "line"),
        delimiter=delimiter,
        decimal=decimal or ".",
        decimal_is_doubtful=decimal is None,
        newline="\r\n" if re.match(r"[^\n]*\r\n", head) else "\n",
        needs_bom=needs_bom,
        marks={name: shown for name, shown in marks.items() if any(shown)},
        day_first={name: shown for name, shown in orders.items() if shown is not None},
    )
    return Layout(dialect, names, n_above)


def empty_error(origin: str) -> InputError:
    return InputError(f"{origin} is empty: it has no header and no rows.")


def _sample(head: str, delimiter: str) -> list[Row]:
    """The first rows that are not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), len(head)))
    lines = io.StringIO(head, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows = (Row(list(map(str.strip, cells)), reader.line_num) for cells in reader)
    sample = []
    for row in islice((row for row in rows if any(row.cells)), SAMPLE_ROWS):
        sample.append(row)
        if len(row.cells) > MAX_COLUMNS or (len(sample) > 20 and lines.tell() > _SAMPLE_CHARACTERS):
            break
    return sample


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """How many rows have the most common number of cells, and that number."""
    widths = Counter(len(row.cells) for row in rows)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _delimiter(head: str, sample: Callable[[str], list[Row]], expected: Sequence[str]) -> str:
    """The delimiter that splits the most rows into the same number of cells."""

    def regularity(delimiter: str) -> tuple[float, bool]:
        rows = sample(delimiter)
        count, width = _usual_width([row for row in rows if len(row.cells) > 1])
        return count / max(len(rows), 1), width > 2

    first, *others = sample(",") or [Row([], 0)]
    is_one_name = len(first.cells) == 1 and not set(first.cells[0]) & set(DELIMITERS)
    if is_one_name and all(NUMBER_LIKE.fullmatch(",".join(r.cells)) for r in others):
        return ";" if any(len(row.cells) > 1 for row in others) else ","  # one column of numbers
    if is_one_name and list(map(fold, expected)) == [fold(first.cells[0])]:
        return ","  # one column, whose cells may hold any other mark
    best = max((mark for mark in DELIMITERS if mark in head), key=regularity, default=",")
    return best if regularity(best)[0] > 0.2 or "," in head else ","


def find_header(rows: Sequence[Row], expected: Sequence[str]) -> tuple[list[str], int]:
    """The names, and the position of the last row that holds them. They may take two rows.

    The header is the first row with most of the `expected` names, if any has one.
    """
    wanted = set(map(fold, expected))
    counts = [len(wanted & set(map(fold, row.cells))) for row in rows[:_MAX_NOTES]]
    at = _first_below_titles(rows)
    if max(counts) > counts[min(at, len(counts) - 1)]:
        at = counts.index(max(counts))
    elif wanted and counts[0] == max(counts) > 0:
        at = 0 if rows[0].n_filled >= rows[at].n_filled / 2 else at
    for upper in at, at - 1:
        if upper >= 0 and _is_in_two_rows(rows[upper:], is_lower_found=upper < at):
            joined = _joined(rows[upper].cells, rows[upper + 1].cells)
            if len(wanted & set(map(fold, joined))) >= max(counts):
                return joined, upper + 1
    return rows[at].cells, at


def _is_in_two_rows(rows: Sequence[Row], *, is_lower_found: bool) -> bool:
    """Whether the first row has a name over several columns, which the second tells apart."""
    if len(rows) < 3 or len(rows[0].cells) != len(rows[1].cells) or not _could_be_names(rows[1]):
        return False
    upper, lower = rows[0].cells, rows[1].cells
    spanned = [at for at in range(1, len(upper)) if lower[at] and not upper[at] and any(upper[:at])]
    if is_lower_found:  # it can stand by itself, unless names recur in it
        return bool(spanned) and len(set(lower) - {""}) < rows[1].n_filled
    heads_numbers = (
        lower[at] not in MISSING_MARKERS
        and all(
            NUMBER_LIKE.fullmatch(c) or c in MISSING_MARKERS
            for row in rows[2:]
            for c in row.cells[at : at + 1]
        )
        for at in range(len(lower))
    )
    return bool(spanned) and any(heads_numbers)


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    names, group = [], ""
    for above, below in zip(upper, lower, strict=True):
        if above or not below:
            group = above
        names.append(" ".join(dict.fromkeys(filter(None, [group, below]))))
        if below in ("", above):
            group = ""
    return names


def _first_below_titles(rows: Sequence[Row]) -> int:
    """The first row that is not a title: a line with fewer cells than the names below it."""
    _, width = _usual_width(rows)
    for position, row in enumerate(rows[:20]):
        full = len(row.cells) == width
        if full and (row.n_filled > 1 or width == 1 or not row.cells[0]):
            if position and not _could_be_names(row) and rows[position - 1].n_filled > 1:
                return position - 1  # the header is there, and its width is off
            following = rows[position + 1 : position + 2]
            sparse = row.n_filled <= width / 2
            is_title = sparse and any(_names_more_than(row, other) for other in following)
            if not is_title and not _stands_apart(*rows[position : position + 3]):
                return position
    return 0


def _stands_apart(title: Row, header: Row | None = None, first: Row | None = None) -> bool:
    """Whether a blank line parts this row from one of names, which rows of numbers follow."""
    return (
        header is not None
        and first is not None
        and title.last_line + 2 <= header.last_line == first.last_line - 1
        and len(set(header.cells) - {"", *MISSING_MARKERS}) == len(header.cells)
        and _could_be_names(header)
        and not _could_be_names(first)
    )


def _could_be_names(row: Row) -> bool:
    return not any(NUMBER_LIKE.fullmatch(cell) for cell in row.cells)


def _names_more_than(title: Row, row: Row) -> bool:
    return row.n_filled > title.n_filled and (
        _could_be_names(row) or row.n_filled <= len(row.cells) / 2
    )


def _names(header: list[str], rows: Sequence[Row], head: str) -> list[str]:
    """The header's names, and an empty one where every row has one cell that it does not name."""
    if rows and all(len(row.cells) == len(header) + 1 for row in rows):
        if not any(row.cells[-1] for row in rows):
            return [*header, ""]
        firsts = [row.cells[0] for row in rows]
        numbered = all(
            a.isdecimal() and b.isdecimal() and (len(a), a) < (len(b), b)
            for a, b in pairwise(firsts)
        )
        if len(rows) > 1 and numbered and f'\n"{firsts[0]}"' in head:  # R's row names
            return ["", *header]
    return header
