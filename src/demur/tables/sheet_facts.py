"""What an .xlsx file says of a sheet beyond its values: formats, totals, formulas and size.

The library that reads the values passes over these, and holds a sheet as one full rectangle.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.common.errors import InputError

MAX_UNPACKED_BYTES = 1 << 30
_MAX_TEXT = 200 << 20
_MAX_SMALL_PART = 50 << 20
_MAX_EMPTY_AREA, _MOST_EMPTY = 10_000_000, 20  # cells, and as a multiple of the filled ones
_BLOCK_BYTES = 4 << 20

_CELL_START = r"<(?:\w+:)?c\b"
_PARTS = {
    "place": r'^[^>]*\br="(?P<column>[A-Z]{1,3})(?P<row>\d{1,7})"',
    "style": r'^[^>]*\bs="(?P<x>\d{1,6})"',
    "shared": r'^[^>]*\bt="s"[^>]*>\s*<(?:\w+:)?v>(?P<x>\d{1,9})',
    "formula": r"^[^>]*>\s*<(?:\w+:)?f\b[^>]*>(?P<x>[^<]*)",
    "value": r"<(?:\w+:)?v>(?P<x>[^<]+)",
    "error": r'^[^>]*\bt="e"(?s:.*?)<(?:\w+:)?v>(?P<x>#[^<]+)',
}
_TOTAL = re.compile(
    r"(?:SUM|AVERAGE|COUNTA?|MIN|MAX)\(\$?([A-Z]+)\$?\d+:\$?\1\$?(\d+)\)|(SUBTOTAL|AGGREGATE)\(.*"
)
_PERCENTAGES: dict[str | None, str] = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|_.|\*.')


@dataclass
class SheetFacts:
    """Rows and columns count from 0.

    Attributes:
        formats: of the cells that show their number as a percentage or with leading zeros.
        errors: the cells that show one, such as #DIV/0!.
        totals: the rows that add up those above them.
        uncalculated: by column, the first row of formulas that have no result.
    """

    formats: dict[int, dict[int, str]] = field(default_factory=dict)
    errors: dict[int, dict[int, str]] = field(default_factory=dict)
    totals: set[int] = field(default_factory=set)
    uncalculated: dict[int, int] = field(default_factory=dict)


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
        formulas: dict[int, list[tuple[int, str | None]]] = {}
        for cells in self._cells(part):
            place = pc.extract_regex(cells, _PARTS["place"])
            cells, place = cells.filter(place.is_valid()), place.drop_null()
            rows, columns = _integers(place.field("row")) - 1, _columns(place.field("column"))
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
            texts = _part(cells, "formula")
            index = pc.indices_nonzero(texts.is_valid())
            found = index, texts.take(index), _part(cells.take(index), "value")
            for at, text, value in zip(*(each.to_pylist() for each in found), strict=True):
                is_text = cells[at].as_py().partition(">")[0].count('t="str"')
                formulas.setdefault(columns[at], []).append(
                    (rows[at], value or ("" if is_text else None))
                )
                if _is_total(text, rows[at], columns[at]):
                    facts.totals.add(rows[at])
        if height * width > max(_MAX_EMPTY_AREA, _MOST_EMPTY * n_cells):
            raise self._too_large(
                f"its {n_cells:,} cells are spread over {height:,} rows and {width:,} columns. "
                "Delete any stray cell far from the table"
            )
        if len(facts.totals) > max(height / 3, 1):  # then they are the table's own values
            facts.totals.clear()
        facts.uncalculated = self._uncalculated(formulas, facts.totals)
        return facts

    def _uncalculated(
        self, formulas: dict[int, list[tuple[int, str | None]]], totals: set[int]
    ) -> dict[int, int]:
        """Programs that write formulas store no result, or a 0 with a request to calculate."""
        calculation = self._elements("xl/workbook.xml", "calcPr")
        is_due = any(each.get("fullCalcOnLoad") in ("1", "true") for each in calculation)
        found = {}
        for column, cells in formulas.items():
            own = [(row, value) for row, value in cells if row not in totals]
            are_zeros = is_due and all(value in ("0", None) for _, value in own)
            if rows := [row for row, value in own if value is None or are_zeros]:
                found[column] = rows[0]
        return found

    def _cells(self, part: str) -> Iterator[pa.Array]:
        """The XML of the cells that are not empty, from their attributes on."""
        assert self._zip
        with self._zip.open(part) as file:
            rest = b""
            while block := file.read(_BLOCK_BYTES):
                whole, end, rest = (rest + block).rpartition(b"row>")
                if len(rest) > _MAX_SMALL_PART:
                    raise self._too_large("one of its rows is over 50 MB")
                text = pa.array([(whole + end).decode(errors="replace")])
                cells = pc.split_pattern_regex(text, _CELL_START).values[1:]
                yield cells.filter(pc.invert(pc.match_substring_regex(cells, "^[^>]*/>")))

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

    def _text_lengths(self) -> NDArray[np.int64]:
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


def _integers(texts: pa.Array) -> NDArray[np.int64]:
    return texts.cast(pa.int64()).to_numpy()


def _columns(letters: pa.Array) -> NDArray[np.int64]:
    coded = letters.dictionary_encode()
    return np.array(list(map(_column, coded.dictionary.to_pylist())), int)[coded.indices.to_numpy()]


def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


def _is_total(formula: str, row: int, column: int) -> bool:
    found = _TOTAL.fullmatch(formula)
    return bool(found and (found[3] or (_column(found[1]) == column and int(found[2]) <= row)))
