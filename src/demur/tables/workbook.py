"""Reads a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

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
from demur.tables.dialect import CsvFormat, typed_dialect
from demur.tables.frames import common_type, typed_array
from demur.tables.layout import SAMPLE_ROWS, Row, empty_error, header_position
from demur.tables.table import Part, Request, Source, Table, fold, no_rows, ready


def open_workbook(file: BinaryIO, request: Request) -> Source:
    origin, stated = request.origin, request.stated
    try:
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _chosen_sheet(workbook, origin, stated.sheet)
    except CalamineError as error:
        raise InputError(
            f"cannot read {origin} as a workbook ({error}). "
            "Save the table as CSV, or as .xlsx with no password."
        ) from None
    origin = f"{origin}, sheet {quoted(sheet.name)}"
    names, n_rows_above = _header(sheet, origin, stated)
    types = [set[type]() for _ in names]
    for _, columns in _blocks(sheet, n_rows_above, request.rows_a_part(len(names))):
        for found, values in zip(types, columns, strict=True):
            found.update(map(type, values))
    schema = pa.schema(zip(names, map(common_type, types), strict=True))
    dialect = typed_dialect(stated)
    start = Table(origin, no_rows(schema), np.empty(0, np.int64), dialect, from_workbook=True)

    def parts() -> Iterator[Part]:
        for lines, columns in _blocks(sheet, n_rows_above, request.rows_a_part(len(names))):
            arrays = [
                typed_array(values, kind, dialect.decimal)
                for values, kind in zip(columns, schema.types, strict=True)
            ]
            yield ready(replace(start, cells=pa.table(arrays, names), lines=np.array(lines)))

    return Source(origin, schema, parts(), dialect)


def _chosen_sheet(workbook: CalamineWorkbook, origin: str, wanted: str | None) -> CalamineSheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        names = [sheet.name for sheet in sheets]
        for name in names:
            if fold(name) == fold(str(wanted)):
                return workbook.get_sheet_by_name(name)
        hint = suggestion(str(wanted), names) or f" Its sheets: {listed(names)}."
        raise InputError(f"{origin} has no sheet {quoted(wanted)}.{hint}")
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    for position, name in enumerate(names):
        if (sheet := workbook.get_sheet_by_name(name)).start is not None:
            if later := names[position + 1 :]:
                notices.warning(
                    "Of %s, only the sheet %s is read, and not %s. %s names another.",
                    *(origin, quoted(name), listed(later), Option("sheet")),
                )
            return sheet
    raise empty_error(origin)


def _header(sheet: CalamineSheet, origin: str, stated: CsvFormat) -> tuple[list[str], int]:
    """The names, and the number of the row that holds them."""
    rows = [Row(list(map(cell_text, row)), line) for line, row in islice(_rows(sheet), SAMPLE_ROWS)]
    if not rows:
        raise empty_error(origin)
    if stated.names is None:
        header = rows[header_position(rows)]
        return header.cells, header.last_line
    if len(stated.names) != sheet.width:
        raise InputError(f"{origin} has {sheet.width} columns, got {len(stated.names)} names.")
    return list(stated.names), 0


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """The rows that are not blank, each with its number."""
    rows = enumerate(sheet.iter_rows() if sheet.start else (), 1)
    return ((line, row) for line, row in rows if row.count("") < len(row))


def _blocks(
    sheet: CalamineSheet, n_rows_above: int, n_rows: int
) -> Iterator[tuple[tuple[int, ...], list[list[Any]]]]:
    """Row numbers and columns of values. A workbook stores 7 as 7.0."""
    rows = (numbered for numbered in _rows(sheet) if numbered[0] > n_rows_above)
    while block := list(islice(rows, n_rows)):
        lines, cells = zip(*block, strict=True)
        yield lines, [list(map(_value, column)) for column in zip(*cells, strict=True)]


def _value(cell: object) -> object:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if cell == "" else cell
