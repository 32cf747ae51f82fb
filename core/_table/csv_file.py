"""A CSV file as a source of parts, whose cells Arrow parses."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from demur._card import MISSING_MARKERS
from demur._errors import InputError
from demur._table.dialect import CsvFormat, Dialect, sniff
from demur._table.records import MAX_RECORD_BYTES, Records, split_records, too_long_error
from demur._table.table import Source, Table
from demur._table.text import BLOCK_BYTES, Text


def open_csv(file: BinaryIO, origin: str, stated: CsvFormat) -> Source:
    text = Text(file, origin, stated.encoding)
    blocks = iter(text)
    start = _first_lines(blocks, origin)
    is_utf8 = codecs.lookup(text.encoding or "utf-8").name == "utf-8"
    needs_bom = start.startswith(codecs.BOM_UTF8) or not is_utf8
    start = start.removeprefix(codecs.BOM_UTF8)
    if b"\0" in start[:4096]:
        raise InputError(
            f"{origin} is not a CSV file: it holds binary data. "
            "If it is text, name its encoding with --encoding."
        )
    end = len(start) if len(start) < BLOCK_BYTES // 4 else 1 + max(map(start.rfind, b"\r\n"))
    layout = sniff(start[: end or None].decode(), origin, stated, needs_bom=needs_bom)
    dialect, names = layout.dialect, layout.names
    all_records = split_records(
        chain([start], blocks), dialect.delimiter, origin, layout.n_lines_above_rows
    )
    parts = (partial(_parse_part, records, origin, names, dialect) for records in all_records)
    return Source(origin, pa.schema((name, pa.string()) for name in names), parts, dialect)


def _first_lines(blocks: Iterator[bytes], origin: str) -> bytes:
    """Enough blocks to hold a header and some rows."""
    start = b""
    for block in blocks:
        start += block
        if start.count(b"\n") + start.count(b"\r") > 10:
            break
        if len(start) > MAX_RECORD_BYTES:
            if b"\n" not in start and b"\r" not in start:
                raise too_long_error(origin, 1)
            break
    return start


def _parse_part(
    records: Records, origin: str, names: list[str], dialect: Dialect, numbers: Sequence[int]
) -> Table:
    text, lines, n_empty = records.text, records.lines, 0
    mark = rf"\x{ord(dialect.delimiter):02x}"
    nothing = r'(?:\s|""|\x1a)*' if len(names) > 1 else r"\s*"  # a lone "" is a missing value
    blank = pc.match_substring_regex(text, rf"^{nothing}(?:{mark}{nothing})*$")
    if blank.true_count:
        n_empty = pc.match_substring(text.filter(blank), dialect.delimiter).true_count
        keep = ~blank.to_numpy(zero_copy_only=False)
        text, lines = text.filter(keep), lines[keep]
    try:
        cells = parse_cells(text, names, dialect, numbers)
    except pa.ArrowInvalid:
        raise _ragged_error(Records(text, lines), origin, names, dialect) from None
    return Table(origin, cells, lines, dialect, text, n_empty)


def parse_cells(
    text: pa.Array, names: list[str], dialect: Dialect, numbers: Sequence[int] = ()
) -> pa.Table:
    """The cells of whole records: as text, or as float64 where `numbers` holds nothing odd."""
    if not len(text):
        return pa.table([pa.array([], pa.string())] * len(names), names)
    data = joined(text)
    if dialect.delimiter != " " and b'"' in data and b' "' in data:
        # Arrow sees a quote only right after the delimiter.
        mark = re.escape(dialect.delimiter.encode())
        data = re.sub(rb'(?<![^%b\r\n]) *+("(?:[^"]++|"")*+")' % mark, rb"\1", data)
    if data.startswith(codecs.BOM_UTF8):  # part of a cell here, but Arrow would drop it
        data = b"\n" + data
    keys = [str(position) for position in range(len(names))]

    def read(numbers: Sequence[int]) -> pa.Table:
        types = dict.fromkeys(keys, pa.string()) | {keys[i]: pa.float64() for i in numbers}
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=list(MISSING_MARKERS),
                decimal_point=dialect.decimal,
                check_utf8=False,
            ),
        ).rename_columns(names)

    if numbers and not (dialect.decimal_is_doubtful and b"." in data):
        with suppress(pa.ArrowInvalid):
            return read(numbers)
    return read(())


def joined(text: pa.Array) -> bytes:
    """The values of a string or binary array, end to end."""
    _, offsets, data = text.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return data[start:end].to_pybytes()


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
