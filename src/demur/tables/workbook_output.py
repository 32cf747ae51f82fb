"""Writes rows as an Excel workbook, in which text stays text whatever it looks like."""

import datetime
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from demur.common.errors import InputError, quoted
from demur.tables.arrays import Column, to_numpy
from demur.tables.cells import plain, shortest_floats
from demur.tables.table import Output, Table

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's own limits
_EXACT_INTEGER = r"^(0|-?[1-9]\d{0,10})$"  # longer ones are IDs, which Excel shows as 1.2E+11
_CHOICES = "choices"


@contextmanager
def workbook_output(
    file: BinaryIO, names: list[str], choices: Mapping[str, Sequence[str]]
) -> Iterator[Output]:
    """`choices` gives a column a drop-down list, and makes what is typed into it stay text."""
    if len(names) > MAX_COLUMNS:
        raise InputError(_too_much(f"{MAX_COLUMNS:,} columns"))
    with TemporaryDirectory() as folder:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder})
        try:
            sheet = _Sheet(workbook, names, choices)
            yield Output(_render, sheet.write, sheet.finish)
        finally:
            for worksheet in workbook.worksheets():
                worksheet.row_data_fh.close()


class _Sheet:
    def __init__(
        self, workbook: Any, names: list[str], choices: Mapping[str, Sequence[str]]
    ) -> None:
        self._workbook, self._names, self._n_rows = workbook, names, 1
        self._sheet = workbook.add_worksheet()
        # With a fixed date, the same rows give the same bytes.
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})
        self._dates = {
            datetime.date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        bold, text = workbook.add_format({"bold": True}), workbook.add_format({"num_format": "@"})
        for at, name in enumerate(names):
            width = min(max(len(name) + 3, 19), 40)
            self._sheet.set_column(at, at, width, text if name in choices else None)
            self._sheet.write_string(0, at, name, bold)
        self._sheet.freeze_panes(1, 0)
        for number, (name, words) in enumerate(choices.items()):
            self._offer(names.index(name), words, f"{_CHOICES}{number + 1}")

    def _offer(self, at: int, words: Sequence[str], title: str) -> None:
        """The list lies on a hidden sheet, since one in the rule holds only 255 characters."""
        hidden = self._workbook.add_worksheet(title)
        hidden.hide()
        for row, word in enumerate(words):
            hidden.write_string(row, 0, word)
        rule = {"validate": "list", "source": f"={title}!$A$1:$A${len(words)}"}
        self._sheet.data_validation(1, at, MAX_ROWS - 1, at, rule | {"error_type": "warning"})

    def write(self, columns: list[list[Any]]) -> None:
        if self._n_rows + len(columns[0]) > MAX_ROWS:
            raise InputError(_too_much(f"{MAX_ROWS:,} rows"))
        for row in zip(*columns, strict=True):
            for at, value in enumerate(row):
                if value is not None and value != "":
                    self._write_cell(at, value)
            self._n_rows += 1

    def _write_cell(self, at: int, value: Any) -> None:
        sheet, row, kind = self._sheet, self._n_rows, type(value)
        if kind is bool:
            sheet.write_boolean(row, at, value)
        elif (kind is float and math.isfinite(value)) or (kind is int and abs(value) < 1e15):
            sheet.write_number(row, at, value)
        elif kind in self._dates and value.year > 1900 and not getattr(value, "tzinfo", None):
            sheet.write_datetime(row, at, value, self._dates[kind])
        elif len(text := str(value)) > MAX_CHARACTERS:
            place = f"row {row + 1} has more in {quoted(self._names[at])}"
            raise InputError(_too_much(f"{MAX_CHARACTERS:,} characters in a cell, and {place}"))
        elif text.startswith("<r>") and text.endswith("</r>"):  # the library takes this for XML
            sheet.write_rich_string(row, at, text[0], text[1], text[2:])
        elif value == value:  # not NaN
            sheet.write_string(row, at, text)

    def finish(self) -> None:
        self._sheet.autofilter(0, 0, self._n_rows - 1, len(self._names) - 1)
        try:
            self._workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        except xlsxwriter.exceptions.FileSizeError:
            raise InputError(_too_much("2 GB")) from None


def _too_much(limit: str) -> str:
    return f"a workbook holds at most {limit}. Write CSV or Parquet instead."


def _render(table: Table, added: list[pa.Array]) -> list[list[Any]]:
    is_csv = table.records is not None
    return [_values(column, is_csv) for column in table.cells.columns] + [
        _values(column, False) for column in added
    ]


def _values(column: Column, is_csv: bool) -> list[Any]:
    """A CSV file has no types, so there a cell that is exactly a whole number becomes one."""
    column = shortest_floats(plain(column))
    if pa.types.is_decimal(column.type) and column.type.precision <= 15:
        column = column.cast(pa.string()).cast(pa.float64())
    values = column.to_pylist()
    if is_csv and pa.types.is_string(column.type):
        for row in to_numpy(pc.match_substring_regex(column, _EXACT_INTEGER)).nonzero()[0]:
            values[row] = int(values[row])
    return values
