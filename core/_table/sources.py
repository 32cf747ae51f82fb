"""Opens whatever a user gives as a table: a file, standard input, a data frame or dicts."""

import gzip
import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from demur._errors import InputError, notices
from demur._files import open_input
from demur._table.csv_file import open_csv
from demur._table.dialect import MAX_COLUMNS, CsvFormat, Dialect
from demur._table.frames import simplified, to_arrow
from demur._table.table import Part, Source, Table

Data = Any
"""A path ("-" is standard input), a pandas, polars or Arrow table, or a list of dicts."""

_CELLS_A_PART = 500_000


def is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


@contextmanager
def open_table(data: Data, csv: CsvFormat | None = None) -> Iterator[Source]:
    if not is_path(data):
        table = to_arrow(data)
        yield _batched(
            "the table", table.schema, iter(table.to_batches(_part_rows(table.schema))), csv
        )
        return
    origin = "standard input" if str(data) == "-" else str(data)
    with nullcontext(sys.stdin.buffer) if str(data) == "-" else open_input(data) as file:
        magic = cast(io.BufferedReader, file).peek(4)[:4]
        if magic == b"PAR1":
            yield _open_parquet(file, origin, csv)
        elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{origin} is a workbook or an archive. Save the table as CSV.")
        else:
            text = gzip.GzipFile(fileobj=file) if magic[:2] == b"\x1f\x8b" else file
            yield open_csv(cast(BinaryIO, text), origin, csv or CsvFormat())


def read_table(data: Data, csv: CsvFormat | None = None) -> Table:
    """A whole table in memory. The cells of a CSV file are text, as typed."""
    with open_table(data, csv) as source:
        cells, lines, n_empty = [empty_table(source).cells], [np.empty(0, np.int64)], 0
        for part in source.parts:
            table = part(())
            cells.append(table.cells)
            lines.append(table.lines)
            n_empty += table.n_empty
    notice_empty_rows(n_empty)
    return Table(source.origin, pa.concat_tables(cells), np.concatenate(lines), source.dialect)


def empty_table(source: Source) -> Table:
    cells = pa.Table.from_batches([], source.schema)
    return Table(source.origin, cells, np.empty(0, np.int64), source.dialect)


def notice_empty_rows(n_empty: int) -> None:
    if n_empty:
        notices.warning("Rows with nothing but delimiters were passed over: %s.", f"{n_empty:,}")


def _part_rows(schema: pa.Schema) -> int:
    return min(_CELLS_A_PART // max(len(schema), 1) + 1, 16_384)


def _batched(
    origin: str, schema: pa.Schema, batches: Iterator[pa.RecordBatch], csv: CsvFormat | None
) -> Source:
    if len(schema) > MAX_COLUMNS:
        raise InputError(f"{origin} has {len(schema):,} columns. The limit is {MAX_COLUMNS:,}.")

    # Text in a typed table can still be a number with a decimal comma.
    dialect = (
        Dialect(decimal=csv.decimal, decimal_is_stated=True, unit="row")
        if csv and csv.decimal
        else None
    )

    def parsed(batch: pa.RecordBatch, first: int, _numbers: Sequence[int]) -> Table:
        return Table(
            origin,
            simplified(pa.Table.from_batches([batch])),
            np.arange(len(batch)) + first,
            dialect,
        )

    def parts() -> Iterator[Part]:
        first = 1
        with _parquet_errors(origin):
            for batch in batches:
                yield partial(parsed, batch, first)
                first += len(batch)

    return Source(origin, simplified(pa.Table.from_batches([], schema)).schema, parts(), dialect)


@contextmanager
def _parquet_errors(origin: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {origin} as Parquet: {error}") from None


def _open_parquet(file: BinaryIO, origin: str, csv: CsvFormat | None) -> Source:
    import pyarrow.parquet as pq

    with _parquet_errors(origin):
        # Parquet's index is at its end, so a pipe has to be read whole.
        seekable = file if file.seekable() else pa.BufferReader(file.read())
        parquet = pq.ParquetFile(seekable, buffer_size=1 << 16, pre_buffer=False)
    schema = parquet.schema_arrow
    return _batched(
        origin, schema, parquet.iter_batches(_part_rows(schema), use_threads=False), csv
    )
