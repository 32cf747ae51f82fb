"""What an .xlsx file says of a sheet beyond its values: formats, errors, formulas and size.

The library that reads the values passes over these, and holds a sheet as one full rectangle.
"""

import posixpath
import re
import zipfile
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from html import unescape
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.common.errors import InputError
from demur.tables.sheet_totals import Formula, classify_formula, column_number

Integers = NDArray[np.int64]

MAX_UNPACKED_BYTES = 1 << 30
_MAX_TEXT = 200 << 20
_MAX_SMALL_PART = 50 << 20
_MAX_EMPTY_AREA, _MOST_EMPTY = 10_000_000, 20  # cells, and as a multiple of the filled ones
_BLOCK_BYTES = 4 << 20

_ROW_START, _CELL_START = r"<(?:\w+:)?row\b", r"<(?:\w+:)?c\b"
_LAST_ROW_END = re.compile(rb".*</(?:\w+:)?row>", re.DOTALL)
_PARTS = {
    "row": r'^[^>]*\br="(?P<x>\d{1,7})"',
    "place": r'^[^>]*\br="(?P<column>[A-Z]{1,3})(?P<row>\d{1,7})"',
    "style": r'^[^>]*\bs="(?P<x>\d{1,6})"',
    "shared": r'^[^>]*\bt="s"[^>]*>\s*<(?:\w+:)?v>(?P<x>\d{1,9})',
    "formula": r"^[^>]*>\s*<(?:\w+:)?f\b[^>]*>(?P<x>[^<]*)",
    "formula group": r'<(?:\w+:)?f\b[^>]*\bsi="(?P<x>\d+)"',
    "value": r"<(?:\w+:)?v>(?P<x>[^<]+)",
    "error": r'^[^>]*\bt="e"(?s:.*?)<(?:\w+:)?v>(?P<x>#[^<]+)',
}
_PERCENTAGES: dict[str | None, str] = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|_.|\*.')


class FormulaCell(NamedTuple):
    """`result` is the stored one, as text, or None if there is none."""

    row: int
    column: int
    reads: Formula
    result: str | None


@dataclass
class SheetFacts:
    """Rows and columns count from 0.

    Attributes:
        formats: of the cells that show their number as a percentage or with leading zeros.
        errors: the cells that show one, such as #DIV/0!.
        needs_calculating: whether the workbook asks to be calculated when it is opened.
    """

    formats: dict[int, dict[int, str]] = field(default_factory=dict)
    errors: dict[int, dict[int, str]] = field(default_factory=dict)
    formulas: list[FormulaCell] = field(default_factory=list)
    needs_calculating: bool = False

    def possible_totals(self) -> dict[int, dict[int, Formula]]:
        """Return, by row and column, the formulas of the rows that have one over other rows."""
        wide = Formula.OTHER_ROWS, Formula.COLUMN_ABOVE
        found: dict[int, dict[int, Formula]] = {f.row: {} for f in self.formulas if f.reads in wide}
        for formula in self.formulas:
            if formula.row in found:
                found[formula.row][formula.column] = formula.reads
        return found

    def uncalculated(self, first_row: int, totals: Container[int]) -> dict[int, int]:
        """Return, by column, the first case with a formula that has no result.

        Programs that write formulas store no result, or a 0 with a request to calculate.
        """
        cases = [f for f in self.formulas if f.row >= first_row and f.row not in totals]
        calculated = {f.column for f in cases if f.result not in ("0", None)}
        found: dict[int, int] = {}
        for row, column, _, result in cases:
            if result is None or (self.needs_calculating and column not in calculated):
                found.setdefault(column, row)
        return found


def shown(number: Any, number_format: str) -> str | float:
    """A number as the sheet shows it, but with all its digits."""
    if "%" in number_format:
        return f"{number * 100:.15g}%"
    if number < 0 or number % 1:
        return number
    pattern = re.sub(r'[\\"]', "", number_format)
    digits = list(f"{int(number):0{pattern.count('0')}}")
    filled = "".join(digits.pop() if mark == "0" else mark for mark in reversed(pattern))
    return "".join(digits) + filled[::-1]


class Package:
    """The zip archive of a workbook. Any other file has no facts."""

    def __init__(self, file: BinaryIO, origin: str) -> None:
        self._origin, self._zip = (
            origin,
            zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None,
        )
        self._sizes = (
            {each.filename: each.file_size for each in self._zip.infolist()} if self._zip else {}
        )
        if (
            sum(self._sizes.values()) > MAX_UNPACKED_BYTES
            or self._sizes.get("xl/sharedStrings.xml", 0) > _MAX_TEXT
        ):
            raise self._too_large("it unpacks to over 1 GB, or to over 200 MB of text")

    def facts(self, sheet: str) -> SheetFacts:
        """Refuses a sheet that would take far more memory than its cells need."""
        facts, part = SheetFacts(), self._part_of(sheet)
        if part is None:
            return facts
        formats, lengths = self._formats(), self._text_lengths()
        n_cells = n_characters = height = width = 0
        groups: dict[str, Formula] = {}
        for cells, rows, columns in self._cells(part):
            n_cells += len(cells)
            height, width = (
                max(height, rows.max(initial=0) + 1),
                max(width, columns.max(initial=0) + 1),
            )
            n_characters += lengths[
                _integers(_part(cells, "shared").drop_null()).clip(max=len(lengths) - 1)
            ].sum()
            if n_characters > _MAX_TEXT:
                raise self._too_large("its cells hold over 200 MB of text")
            styles = _integers(_part(cells, "style").fill_null("0")) if formats else rows[:0]
            for at in np.flatnonzero(np.isin(styles, list(formats))).tolist():
                facts.formats.setdefault(rows[at], {})[columns[at]] = formats[styles[at]]
            errors = _part(cells, "error")
            for at in pc.indices_nonzero(errors.is_valid()).to_pylist():
                facts.errors.setdefault(rows[at], {})[columns[at]] = errors[at].as_py()
            facts.formulas += _formulas(cells, rows, columns, groups)
        if height * width > max(_MAX_EMPTY_AREA, _MOST_EMPTY * n_cells):
            raise self._too_large(
                f"its {n_cells:,} cells are spread over {height:,} rows and {width:,} columns. "
                "Delete any stray cell far from the table"
            )
        calculation = self._elements("xl/workbook.xml", "calcPr")
        facts.needs_calculating = any(e.get("fullCalcOnLoad") in ("1", "true") for e in calculation)
        return facts

    def _cells(self, part: str) -> Iterator[tuple[pa.Array, Integers, Integers]]:
        """Yield the XML of the filled cells from their attributes on, and their rows and columns.

        A row or a cell that does not state its position follows the one before it.
        """
        last_row = -1
        for rows in self._rows(part):
            stated = _integers(_part(rows, "row").fill_null("0")) - 1
            numbers = _counted_on(np.append(last_row, stated))[1:]
            last_row = numbers[-1]
            by_row = pc.list_slice(pc.split_pattern_regex(rows, _CELL_START), 1)
            cells, parents = pc.list_flatten(by_row), pc.list_parent_indices(by_row).to_numpy()
            place = pc.extract_regex(cells, _PARTS["place"])
            cell_rows = _integers(pc.struct_field(place, "row").fill_null("0")) - 1
            cell_rows = np.where(cell_rows < 0, numbers[parents], cell_rows)
            columns = _columns(pc.struct_field(place, "column").fill_null(""))
            is_first = np.diff(parents, prepend=-1) > 0
            columns = _counted_on(np.where(is_first, columns.clip(0), columns))
            is_filled = ~pc.match_substring_regex(cells, "^[^>]*/>").to_numpy(zero_copy_only=False)
            yield cells.filter(is_filled), cell_rows[is_filled], columns[is_filled]

    def _rows(self, part: str) -> Iterator[pa.Array]:
        """Yield the XML of some rows at a time, each from its attributes on."""
        assert self._zip
        with self._zip.open(part) as file:
            rest = b""
            while block := file.read(_BLOCK_BYTES):
                rest += block
                last_end = _LAST_ROW_END.match(rest)
                whole, rest = (last_end[0], rest[last_end.end() :]) if last_end else (b"", rest)
                if len(rest) > _MAX_SMALL_PART:
                    raise self._too_large("one of its rows is over 50 MB")
                text = pa.array([whole.decode(errors="replace")])
                if len(rows := pc.split_pattern_regex(text, _ROW_START).values[1:]):
                    yield rows

    def _part_of(self, sheet: str) -> str | None:
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {each.get("Id"): each.get("Target", "") for each in links}
        for each in self._elements("xl/workbook.xml", "sheet"):
            link = next((value for key, value in each.items() if key.endswith("}id")), None)
            part = posixpath.normpath(posixpath.join("/xl", targets.get(link, "")))[1:]
            if each.get("name") == sheet and part in self._sizes:
                return part
        return None

    def _formats(self) -> dict[int, str]:
        """By style."""
        codes = {
            e.get("numFmtId"): e.get("formatCode", "")
            for e in self._elements("xl/styles.xml", "numFmt")
        }
        styles = [style for group in self._elements("xl/styles.xml", "cellXfs") for style in group]
        found = {}
        for at, style in enumerate(styles):
            code = {**_PERCENTAGES, **codes}.get(style.get("numFmtId"), "").partition(";")[0]
            if "%" in _LITERAL.sub("", code):
                found[at] = "%"
            elif re.fullmatch(r'0[-0 \\"/]*0', code):
                found[at] = code
        return found

    def _text_lengths(self) -> Integers:
        lengths = []
        if self._zip and "xl/sharedStrings.xml" in self._sizes:
            with self._zip.open("xl/sharedStrings.xml") as file:
                for _, element in ElementTree.iterparse(file):
                    if element.tag.endswith("}si"):
                        lengths.append(sum(map(len, element.itertext())))
                        element.clear()
        return np.array([*lengths, 0])

    def _elements(self, part: str, tag: str) -> list[ElementTree.Element]:
        if not self._zip or part not in self._sizes:
            return []
        if self._sizes[part] > _MAX_SMALL_PART:
            raise self._too_large(f"its {part} is over 50 MB")
        return ElementTree.fromstring(self._zip.read(part)).findall(f".//{{*}}{tag}")

    def _too_large(self, cause: str) -> InputError:
        return InputError(
            f"{self._origin} is too large to read as a workbook: {cause}. Or save it as CSV."
        )


def _part(cells: pa.Array, name: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(cells, _PARTS[name]), "x")


def _integers(texts: pa.Array) -> Integers:
    return texts.cast(pa.int64()).to_numpy()


def _columns(letters: pa.Array) -> Integers:
    """Return each column's number, or -1 for no letters."""
    coded = letters.dictionary_encode()
    numbers = np.array(list(map(column_number, coded.dictionary.to_pylist())), int)
    return numbers[coded.indices.to_numpy()]


def _counted_on(positions: Integers) -> Integers:
    """Replace each -1 but a first with one more than the position before it."""
    index = np.arange(len(positions))
    last_stated = np.maximum.accumulate(np.where(positions >= 0, index, 0))
    return positions[last_stated] + index - last_stated


def _formulas(
    cells: pa.Array, rows: Integers, columns: Integers, groups: dict[str, Formula]
) -> Iterator[FormulaCell]:
    """Of a formula that was copied to a group of cells, only the first holds the text.

    `groups` keeps what each group's formula reads, from one block of cells to the next.
    """
    index = pc.indices_nonzero(_part(cells, "formula").is_valid()).to_numpy()
    cells = cells.take(index)
    found = [_part(cells, name).to_pylist() for name in ("formula", "formula group", "value")]
    are_text = pc.match_substring_regex(cells, '^[^>]*t="str"').to_pylist()
    places = rows[index].tolist(), columns[index].tolist()
    for row, column, text, group, result, is_text in zip(*places, *found, are_text, strict=True):
        if text:
            reads = classify_formula(unescape(text), row, column)
            if group is not None:
                groups[group] = reads
        else:
            reads = groups.get(group, Formula.VALUE)
        yield FormulaCell(row, column, reads, result or ("" if is_text else None))
