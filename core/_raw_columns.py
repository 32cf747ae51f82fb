"""Reads a table's column of text, dates or quantities, which the graph parses itself."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur._errors import quoted
from demur._kinds import CardColumn
from demur._kinds.parsed import Parsed
from demur._spellings import style_within
from demur._table.arrays import Column, from_numpy, from_texts, scalar, to_numpy
from demur._table.cells import as_text, is_numeric, plain, shortest_floats
from demur._table.dialect import Dialect, Marks
from demur._table.number_cells import as_numbers
from demur._table.table import Table


def read_raw(raw: CardColumn, column: Column, table: Table) -> NDArray[np.object_]:
    """Each cell in a spelling that the graph reads."""
    column, dialect = plain(column), table.dialect or Dialect()
    shown = dialect.marks.get(raw.name, Marks()).decimal or None
    decimal = dialect.decimal if dialect.decimal_is_stated else shown
    is_percentage = raw.kind.name == "quantity" and "%" in raw.kind.spelling
    if is_percentage and (is_numeric(column) or table.from_workbook):
        column = _as_percent(raw, column, table)
    decimal = "." if is_numeric(column) else decimal
    text = column if pa.types.is_string(column.type) else from_texts(as_text(column))
    text = pc.utf8_trim_whitespace(text).fill_null(scalar(""))
    if not isinstance(raw, Parsed):
        return np.array(text.to_pylist(), object)
    encoded = text.dictionary_encode()
    cells = np.array(encoded.dictionary.to_pylist(), object)
    odd = ~to_numpy(pc.match_substring_regex(encoded.dictionary, f"^(?:{raw.pattern})$"))
    odd |= raw.kind.name == "quantity" and decimal not in (None, raw.kind.decimal)
    cells[odd] = [raw.respelt(cell, decimal) for cell in cells[odd]]
    return cells[to_numpy(encoded.indices)]


def _as_percent(raw: CardColumn, column: pa.Array, table: Table) -> pa.Array:
    """A spreadsheet shows 83.7% and stores 0.837, while a bare number here means percent."""
    numbers, trained = as_numbers(shortest_floats(column)), style_within(raw.familiar)
    largest = np.abs(numbers[~np.isnan(numbers)]).max(initial=0)
    if not trained or not 0 < largest <= trained.largest / 30:
        return column
    table.warn_once(
        f"The column {quoted(raw.name)} held percentages in training, and here it seems to hold "
        f"fractions. 0.5 was read as {'50%' if table.from_workbook else '0.5%'}."
    )
    return from_numpy(np.round(numbers * 100, 10)) if table.from_workbook else column
