"""Reads a sheet of an Excel or OpenDocument workbook."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from demur.common.errors import InputError, Option, listed, notices, quoted, suggestion
from demur.tables.cells import cell_text
from demur.tables.dialect import NUMBER_LIKE, typed_dialect
from demur.tables.frames import common_type, typed_array
from demur.tables.layout import SAMPLE_ROWS, Row, empty_error, find_header
from demur.tables.sheet_facts import Package, SheetFacts, shown
from demur.tables.sheet_totals import Formula, find_totals
from demur.tables.table import Part, Request, Source, Table, fold, no_rows, ready


@dataclass(frozen=True)
class _Sheet:
    name: str
    values: CalamineSheet
    facts: SheetFacts

    @property
    def left(self) -> int:
        """The first column that has a value."""
        return self.values.start[1] if self.values.start else 0

    @cached_property
    def possible_totals(self) -> dict[int, dict[int, Formula]]:
        return self.facts.possible_totals()

    @cached_property
    def totals(self) -> set[int]:
        """The rows of totals, counted from 0."""
        if self.values.start is None:
            return set()
        return find_totals(self.values.iter_rows(), self.possible_totals, self.left)

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """The rows as the sheet shows them, each with its number, without blanks and totals."""
        if self.values.start is None:
            return
        left = self.left
        merged: dict[int, list[tuple[int, int]]] = {}  # by first row: each column and last row
        for (top, column), (bottom, _) in self.values.merged_cell_ranges or ():
            if bottom > top and 0 <= column - left < self.values.width:
                merged.setdefault(top, []).append((column - left, bottom))
        spanning: dict[int, tuple[Any, int]] = {}
        for at, row in enumerate(self.values.iter_rows()):
            for column, error in self.facts.errors.get(at, {}).items():
                if 0 <= column - left < len(row):
                    row[column - left] = error
            if at in self.totals or row.count("") == len(row):
                continue
            for column, number_format in self.facts.formats.get(at, {}).items():
                if 0 <= column - left < len(row) and type(row[column - left]) in (int, float):
                    row[column - left] = shown(row[column - left], number_format)
            spanning = {column: span for column, span in spanning.items() if span[1] >= at}
            spanning |= {column: (row[column], bottom) for column, bottom in merged.get(at, ())}
            for column, (value, _) in spanning.items():
                row[column] = value
            yield at + 1, row

    def faults(self, origin: str, names: list[str], n_rows_above: int) -> dict[int, InputError]:
        left = self.left
        return {
            column - left: InputError(
                "the workbook's formulas have not been calculated, so it does not hold their "
                "values. Open it in a spreadsheet program, and save it again.",
                place=f"{origin}, row {row + 1}",
                column=names[column - left],
            )
            for column, row in self.facts.uncalculated(n_rows_above, self.totals).items()
            if 0 <= column - left < len(names)
        }


def open_workbook(file: BinaryIO, request: Request) -> Source:
    origin, stated = request.origin, request.stated
    try:
        package = Package(file, origin)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _chosen_sheet(workbook, package, request)
    except (CalamineError, BadZipFile, ParseError, zlib.error) as error:
        raise InputError(
            f"cannot read {origin} as a workbook ({error}). "
            "Save the table as CSV, or as .xlsx with no password."
        ) from None
    origin = f"{origin}, sheet {quoted(sheet.name)}"
    names, n_rows_above = _header(sheet, origin, request)
    if sheet.totals:
        totals = listed([row + 1 for row in sorted(sheet.totals)]).replace("'", "")
        notices.warning("In %s, rows of totals were passed over: %s.", origin, totals)
    types = [set[type]() for _ in names]
    for _, columns in _blocks(sheet, names, n_rows_above, request.rows_a_part(len(names))):
        for found, values in zip(types, columns, strict=True):
            found.update(map(type, values))
    schema = pa.schema(zip(names, map(common_type, types), strict=True))
    dialect = typed_dialect(stated)
    start = Table(
        origin,
        no_rows(schema),
        np.empty(0, np.int64),
        dialect,
        faults=sheet.faults(origin, names, n_rows_above),
        from_workbook=True,
    )

    def parts() -> Iterator[Part]:
        for lines, columns in _blocks(sheet, names, n_rows_above, request.rows_a_part(len(names))):
            arrays = [
                typed_array(values, kind, dialect.decimal)
                for values, kind in zip(columns, schema.types, strict=True)
            ]
            yield ready(replace(start, cells=pa.table(arrays, names), lines=np.array(lines)))

    return Source(origin, schema, parts(), dialect)


def _chosen_sheet(workbook: CalamineWorkbook, package: Package, request: Request) -> _Sheet:
    """The named one, or the first with the columns that are looked for, or the first with cells."""
    origin, wanted = request.origin, request.stated.sheet

    def opened(name: str) -> _Sheet:
        facts = package.facts(name)
        return _Sheet(name, workbook.get_sheet_by_name(name), facts)

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        names = [sheet.name for sheet in sheets]
        for name in names:
            if fold(name) == fold(str(wanted)):
                return opened(name)
        hint = suggestion(str(wanted), names) or f" Its sheets: {listed(names)}."
        raise InputError(f"{origin} has no sheet {quoted(wanted)}.{hint}")
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    filled = (sheet for sheet in map(opened, names) if sheet.values.start is not None)
    if (chosen := next(filled, None)) is None:
        raise empty_error(origin)
    others = names[names.index(chosen.name) :]
    if others[1:]:
        if not _has_columns(chosen, request):
            chosen = next((sheet for sheet in filled if _has_columns(sheet, request)), chosen)
        others.remove(chosen.name)
        notices.warning(
            "Of %s, only the sheet %s is read, and not %s. %s names another.",
            *(origin, quoted(chosen.name), listed(others), Option("sheet")),
        )
    return chosen


def _has_columns(sheet: _Sheet, request: Request) -> bool:
    rows = islice(sheet.rows(), SAMPLE_ROWS)
    texts = {fold(cell) for _, row in rows for cell in row if isinstance(cell, str)}
    return texts.issuperset(map(fold, request.expected))


def _header(sheet: _Sheet, origin: str, request: Request) -> tuple[list[str], int]:
    """The names, and the number of the last row that holds them."""
    rows = [Row(list(map(cell_text, row)), line) for line, row in islice(sheet.rows(), SAMPLE_ROWS)]
    stated, width = request.stated.names, sheet.values.width
    if not rows:
        raise empty_error(origin)
    if stated is None:
        rows = [_without_sums(row, sheet) for row in _without_titles_that_sum(rows, sheet)]
        names, at = find_header(rows, request.expected)
        return names, rows[at].last_line
    if len(stated) != width:
        raise InputError(f"{origin} has {width} columns, got {len(stated)} names.")
    return list(stated), 0


def _without_titles_that_sum(rows: list[Row], sheet: _Sheet) -> list[Row]:
    """Drop lines such as `March, =SUBTOTAL(...)`, which would pass for a header's upper row."""
    titles = {
        row.last_line
        for row, below in pairwise(rows)
        if row.last_line - 1 in sheet.possible_totals
        and row.n_names < below.n_names == below.n_filled
    }
    return [row for row in rows if row.last_line not in titles]


def _without_sums(row: Row, sheet: _Sheet) -> Row:
    """Empty the numbers that formulas give, since a side cell beside the header names nothing."""
    formulas = sheet.possible_totals.get(row.last_line - 1, {})
    cells = [
        "" if column in formulas and NUMBER_LIKE.fullmatch(cell) else cell
        for column, cell in enumerate(row.cells, sheet.left)
    ]
    return replace(row, cells=cells)


def _blocks(
    sheet: _Sheet, names: list[str], n_rows_above: int, n_rows: int
) -> Iterator[tuple[tuple[int, ...], list[list[Any]]]]:
    """Row numbers and columns of values, without repeats of the header. 7 is stored as 7.0."""
    is_wide = len(names) > 1
    rows = (
        (n, row) for n, row in sheet.rows() if n > n_rows_above and not (is_wide and row == names)
    )
    while block := list(islice(rows, n_rows)):
        lines, cells = zip(*block, strict=True)
        yield lines, [list(map(_value, column)) for column in zip(*cells, strict=True)]


def _value(cell: object) -> object:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else cell
