"""Writes rows as CSV, in the dialect in which they came."""

import codecs
import gzip
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from demur.tables.arrays import Column, from_numpy, from_texts, joined, scalar, to_numpy, whole
from demur.tables.cells import is_numeric, plain
from demur.tables.csv_file import as_typed
from demur.tables.dialect import Dialect
from demur.tables.formulas import defused, formulas
from demur.tables.table import Output, Table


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
        if table.records is None or table.dialect is None or table.dialect.delimiter != delimiter:
            return self._rewritten(table)
        typed = pc.ascii_rtrim(table.records.view(pa.string()), "\r\n")
        texts = [whole(column) for column in table.cells.columns if not is_numeric(column)]
        found = None if self.verbatim or not texts else formulas(pa.concat_arrays(texts))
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
        return self._quoted(text if self.verbatim else defused(text))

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
