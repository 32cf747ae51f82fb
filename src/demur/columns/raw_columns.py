"""Reads a table's column of text, dates or quantities, which the graph parses itself."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur.columns.kinds import CardColumn
from demur.columns.kinds.date import DAY_FIRST, MONTH_FIRST, Date
from demur.columns.kinds.parsed import Parsed
from demur.columns.spellings import style_within
from demur.common.errors import quoted
from demur.tables.arrays import Column, from_numpy, from_texts, scalar, to_numpy
from demur.tables.cells import as_text, is_numeric, plain, shortest_floats
from demur.tables.date_order import find_day_first, with_month_named
from demur.tables.dialect import Dialect, Marks
from demur.tables.number_cells import as_numbers
from demur.tables.table import Table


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
    may_differ = odd.any() or raw.name in dialect.day_first
    day_first = _other_order(raw, cells, table) if isinstance(raw, Date) and may_differ else None
    if day_first is not None:
        cells[:] = [with_month_named(cell, day_first=day_first) for cell in cells]
        odd[:] = True
    cells[odd] = [raw.respelt(cell, decimal) for cell in cells[odd]]
    return cells[to_numpy(encoded.indices)]


def _other_order(raw: Date, cells: NDArray[np.object_], table: Table) -> bool | None:
    """Whether the day comes first, if this column shows an order that training did not have."""
    trained = {True: DAY_FIRST, False: MONTH_FIRST}
    shown = (table.dialect or Dialect()).day_first.get(raw.name)
    if shown is None:
        shown = find_day_first(cells)
    if shown is None or raw.calendars[0] in trained[shown]:
        return None
    if raw.calendars[0] in trained[not shown]:
        table.warn_once(
            f"Dates in {quoted(raw.name)} were read with the {'day' if shown else 'month'} first, "
            "as that column shows. In training it was the other way round."
        )
    return shown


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
