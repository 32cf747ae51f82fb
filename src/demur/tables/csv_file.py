"""CSV files, read and written. Arrow parses the cells, and rows go out as they came in.

A cell that a spreadsheet would run as a formula is written behind an apostrophe, which reading
takes off again.
"""

import codecs
import gzip
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from demur.card.columns import MISSING_MARKERS
from demur.common.errors import InputError, Option
from demur.tables import arrays
from demur.tables.arrays import Column, from_numpy, from_texts, joined, scalar, to_numpy, whole
from demur.tables.cells import is_numeric, plain
from demur.tables.dialect import Dialect, Marks
from demur.tables.layout import sniff
from demur.tables.records import BLOCK_BYTES, Records, split_records
from demur.tables.table import Output, Request, Shared, Source, Table, no_rows

# A cell that has apostrophes of its own gets one more, so that it too reads back as it was.
_FORMULA = r"^'*(\s*[=@]|\s*[-+]\s*\S|[\t\r])"
_SIGNED_NUMBER = "^'*\\s*[-+][$€£¥]? ?[.,]?\\d[\\d.,' \u00a0\u202f]*([eE][-+]?\\d+)?[%$€£¥]?\\s*$"
_MAY_START = np.array([chr(byte) in "'=@+- \t\n\f\r" for byte in range(256)])


def open_csv(start: bytes, rest: Iterator[bytes], request: Request, *, needs_bom: bool) -> Source:
    """`start` holds a header and some rows, and `rest` the blocks of text that follow it."""
    end = len(start) if len(start) < BLOCK_BYTES // 4 else 1 + max(map(start.rfind, b"\r\n"))
    origin = request.origin
    layout = sniff(start[: end or None].decode(), request, needs_bom=needs_bom)
    dialect, names = layout.dialect, _restored(from_texts(layout.names)).to_pylist()
    blocks = split_records(
        chain([start], rest), dialect.delimiter, origin, layout.n_lines_above_rows
    )
    shared = Shared()
    parts = (
        partial(_parse_part, records, origin, names, dialect, shared)
        for block in blocks
        for records in block.split(request.max_rows)
    )
    return Source(origin, _all_text(names), parts, dialect)


def _all_text(names: list[str]) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in names)


def _parse_part(
    records: Records,
    origin: str,
    names: list[str],
    dialect: Dialect,
    shared: Shared,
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
        cells = _parse_cells(text, names, dialect, numbers)
    except pa.ArrowInvalid:
        raise _ragged_error(Records(text, lines), origin, names, dialect) from None
    return _without_headers(Table(origin, cells, lines, dialect, text, n_empty, shared=shared))


def _without_headers(table: Table) -> Table:
    """Files that were joined end to end repeat theirs. Its first name may follow a byte order
    mark."""
    columns = table.cells.columns
    if len(columns) < 2 or any(map(is_numeric, columns)):
        return table
    is_header = np.ones(len(table), bool)
    for column, name in zip(columns, table.names, strict=True):
        is_header &= to_numpy(pc.equal(pc.utf8_trim(whole(column), '\ufeff" '), scalar(name)))
        if not is_header.any():
            return table
    table.warn_once("In %s, repeats of the header were passed over.", table.origin)
    return table.filter(~is_header)


def as_typed(table: Table) -> pa.Table:
    """The cells, with any that the CSV parser has read as numbers back in their own spelling."""
    has_numbers = any(map(is_numeric, table.cells.columns))
    if table.records is None or not has_numbers:
        return table.cells
    return _parse_cells(table.records, table.names, table.dialect)


def _parse_cells(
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
            cells = [column if is_numeric(column) else _restored(whole(column)) for column in cells]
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
            _parse_cells(records.text[low:middle], names, dialect)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    unquoted = re.sub(r'"[^"]*"', "", records.text[low].as_py().decode())
    n_cells = unquoted.count(dialect.delimiter) + 1
    return InputError(
        f"the row has {n_cells} {'field' if n_cells == 1 else 'fields'}, but the header has "
        f"{len(names)} columns. Quote any cell that holds a {dialect.delimiter!r}, or if that is "
        "not the delimiter, name it with ",
        *(Option("delimiter"), "."),
        place=f"{origin}, line {records.lines[low]}",
    )


def csv_output(
    file: BinaryIO, names: list[str], dialect: Dialect, *, verbatim: bool, is_gzip: bool
) -> Output:
    lines = _Lines(dialect, verbatim, is_gzip)
    header = dialect.delimiter.join(lines.cells(from_texts(names)).to_pylist()) + dialect.newline
    pending = [lines.packed(codecs.BOM_UTF8 * dialect.needs_bom + header.encode())]

    def write(rows: bytes) -> None:
        # The header waits for the first rows, so that an early error prints nothing.
        file.writelines([*pending, rows])
        pending.clear()

    def finish() -> None:
        write(b"")
        file.flush()

    return Output(lines.render, write, finish)


@dataclass(frozen=True)
class _Lines:
    dialect: Dialect
    verbatim: bool
    is_gzip: bool

    def packed(self, text: bytes) -> bytes:
        """Gzip members can follow one another, so each thread compresses its own rows."""
        return gzip.compress(text, 3, mtime=0) if self.is_gzip else text

    def render(self, table: Table, added: list[pa.Array]) -> bytes:
        if not len(table):
            return b""
        *columns, last = self._own_cells(table), *map(self.cells, added)
        last = _join([last, scalar(self.dialect.newline)], "")
        return self.packed(joined(_join([*columns, last], self.dialect.delimiter)))

    def _own_cells(self, table: Table) -> pa.Array:
        """Each row's own bytes, unless its delimiter or one of its cells has to change."""
        delimiter = self.dialect.delimiter
        if table.records is None or table.dialect.delimiter != delimiter:
            return self._rewritten(table)
        typed = pc.ascii_rtrim(table.records.view(pa.string()), "\r\n")
        texts = [whole(column) for column in table.cells.columns if not is_numeric(column)]
        found = None if self.verbatim or not texts else _formulas(pa.concat_arrays(texts))
        if found is None or not found.true_count:
            return typed
        rows = to_numpy(found).reshape(-1, len(table)).sum(axis=0) > 0
        return pc.replace_with_mask(typed, from_numpy(rows), self._rewritten(table.filter(rows)))

    def _rewritten(self, table: Table) -> pa.Array:
        return _join(list(map(self.cells, as_typed(table).columns)), self.dialect.delimiter)

    def cells(self, column: Column) -> pa.Array:
        if isinstance(column, pa.DictionaryArray):
            return self.cells(column.dictionary).take(column.indices).fill_null(scalar(""))
        column = plain(column)
        text = column.cast(pa.string())
        text = text.fill_null(scalar("")) if text.null_count else text
        if is_numeric(column) and self.dialect.decimal == ",":
            text = pc.replace_substring(text, ".", ",")
        if is_numeric(column) and self.dialect.decimal != self.dialect.delimiter:
            return text
        return self._quoted(text if self.verbatim else _defused(text))

    def _quoted(self, text: pa.Array) -> pa.Array:
        # Any usual delimiter: a spreadsheet that splits on another one must not find a formula.
        own = rf"\x{ord(self.dialect.delimiter):02x}"
        special = pc.match_substring_regex(text, rf'["\r\n,;\t{own}]')
        if not special.true_count:
            return text
        enclosed = _join([scalar('"'), pc.replace_substring(text, '"', '""'), scalar('"')], "")
        return pc.if_else(special, enclosed, text)


def _join(pieces: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, scalar(separator))


def _formulas(text: pa.Array) -> pa.Array:
    """Which cells a spreadsheet would run."""
    if not _MAY_START[arrays.first_bytes(text)].any():  # ten times as fast as the pattern
        return from_numpy(np.zeros(len(text), bool))
    suspects = pc.match_substring_regex(text, _FORMULA)
    if not suspects.true_count:
        return suspects
    return pc.and_not(suspects, pc.match_substring_regex(text, _SIGNED_NUMBER))


def _defused(text: pa.Array) -> pa.Array:
    if not (found := _formulas(text)).true_count:
        return text
    return pc.if_else(found, _join([scalar("'"), text], ""), text)


def _restored(text: pa.Array) -> pa.Array:
    if not (marked := pc.starts_with(text, "'")).true_count:
        return text
    return pc.if_else(pc.and_(marked, _formulas(text)), pc.utf8_slice_codeunits(text, 1), text)
