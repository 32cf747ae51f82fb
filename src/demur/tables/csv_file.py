"""A CSV file as a source of parts, whose cells Arrow parses."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from demur.card.columns import MISSING_MARKERS
from demur.common.errors import InputError
from demur.tables.arrays import from_texts, joined, to_numpy, whole
from demur.tables.cells import is_numeric
from demur.tables.dialect import CsvFormat, Dialect, Marks
from demur.tables.formulas import restored
from demur.tables.layout import sniff
from demur.tables.records import Records, split_records
from demur.tables.table import Source, Table, no_rows
from demur.tables.text import BLOCK_BYTES


def csv_source(
    start: bytes,
    rest: Iterator[bytes],
    origin: str,
    stated: CsvFormat,
    *,
    needs_bom: bool,
    max_rows: int,
) -> Source:
    """`start` holds a header and some rows, and `rest` the blocks of text that follow it."""
    end = len(start) if len(start) < BLOCK_BYTES // 4 else 1 + max(map(start.rfind, b"\r\n"))
    layout = sniff(start[: end or None].decode(), origin, stated, needs_bom=needs_bom)
    dialect, names = layout.dialect, restored(from_texts(layout.names)).to_pylist()
    blocks = split_records(
        chain([start], rest), dialect.delimiter, origin, layout.n_lines_above_rows
    )
    noticed = set[str]()
    parts = (
        partial(_parse_part, records, origin, names, dialect, noticed)
        for block in blocks
        for records in block.split(max_rows)
    )
    return Source(origin, _all_text(names), parts, dialect)


def _all_text(names: list[str]) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in names)


def _parse_part(
    records: Records,
    origin: str,
    names: list[str],
    dialect: Dialect,
    noticed: set[str],
    numbers: Sequence[int],
) -> Table:
    text, lines, n_empty = records.text, records.lines, 0
    mark = rf"\x{ord(dialect.delimiter):02x}"
    nothing = r'(?:\s|""|\x1a)*' if len(names) > 1 else r"\s*"  # a lone "" is a missing value
    blank = pc.match_substring_regex(text, rf"^{nothing}(?:{mark}{nothing})*$")
    if blank.true_count:
        n_empty = pc.match_substring(text.filter(blank), dialect.delimiter).true_count
        text, lines = text.filter(pc.invert(blank)), lines[~to_numpy(blank)]
    try:
        cells = parse_cells(text, names, dialect, numbers)
    except pa.ArrowInvalid:
        raise _ragged_error(Records(text, lines), origin, names, dialect) from None
    return Table(origin, cells, lines, dialect, text, n_empty, noticed=noticed)


def as_typed(table: Table) -> pa.Table:
    """The cells, with any that the CSV parser has read as numbers back in their own spelling."""
    if table.records is None or table.dialect is None:
        return table.cells
    if not any(is_numeric(column) for column in table.cells.columns):
        return table.cells
    return parse_cells(table.records, table.names, table.dialect)


def parse_cells(
    text: pa.Array, names: list[str], dialect: Dialect, numbers: Sequence[int] = ()
) -> pa.Table:
    """The cells of whole records: as text, or as float64 where `numbers` holds nothing odd."""
    if not len(text):
        return no_rows(_all_text(names))
    data = joined(text)
    if dialect.delimiter != " " and b'"' in data and b' "' in data:
        data = joined(_without_padding(text, dialect.delimiter))
    if data.startswith(codecs.BOM_UTF8):  # part of a cell here, but Arrow would drop it
        data = b"\n" + data
    keys = [str(position) for position in range(len(names))]

    def read(numbers: Sequence[int]) -> pa.Table:
        types = dict.fromkeys(keys, pa.string()) | {keys[i]: pa.float64() for i in numbers}
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=list(MISSING_MARKERS),
                decimal_point=dialect.decimal,
                check_utf8=False,
            ),
        ).columns
        if b"'" in data:
            cells = [column if is_numeric(column) else restored(whole(column)) for column in cells]
        return pa.table(cells, names)

    if not dialect.decimal_is_stated and dialect.decimal.encode() in data:
        # 5.668 must stay text, unless the column has shown that its mark is a decimal one.
        numbers = [i for i in numbers if dialect.marks.get(names[i], Marks())[0] == dialect.decimal]
    if numbers:
        with suppress(pa.ArrowInvalid):
            return read(numbers)
    return read(())


def _without_padding(text: pa.Array, delimiter: str) -> pa.Array:
    """Arrow sees a quote only right after the delimiter."""
    mark = rf"\x{ord(delimiter):02x}"
    is_padded = pc.match_substring_regex(text, rf'(^|{mark}) +"')
    quoted_cell = re.compile(rf'(?<![^{mark}\r\n]) *+("(?:[^"]++|"")*+")')
    mended = (quoted_cell.sub(r"\1", row.decode()) for row in text.filter(is_padded).to_pylist())
    return pc.replace_with_mask(text, is_padded, from_texts(mended).view(pa.binary()))


def _ragged_error(records: Records, origin: str, names: list[str], dialect: Dialect) -> InputError:
    low, high = 0, len(records.text)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            parse_cells(records.text[low:middle], names, dialect)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    unquoted = re.sub(r'"[^"]*"', "", records.text[low].as_py().decode())
    n_cells = unquoted.count(dialect.delimiter) + 1
    return InputError(
        f"{origin}, line {records.lines[low]}: the row has {n_cells} "
        f"{'field' if n_cells == 1 else 'fields'}, but the header has {len(names)} columns. "
        f"Quote any cell that holds a {dialect.delimiter!r}, or if that is not the delimiter, "
        "name it with --delimiter."
    )
