"""Opens whatever a user gives as a table: a file, a folder, standard input, a frame or dicts."""

import gzip
import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from demur.common.errors import InputError, Option, notices
from demur.common.files import FilePath, open_input
from demur.tables.csv_file import open_csv
from demur.tables.dialect import CsvFormat
from demur.tables.folders import DataSet, data_set_in, tables_in
from demur.tables.frames import open_frame
from demur.tables.json_lines import is_json, open_json_lines
from demur.tables.records import MAX_RECORD_BYTES, Utf8Blocks, too_long_error
from demur.tables.table import Request, Source, Table, no_rows

Data = Any
"""A path ("-" is standard input), a pandas, polars or Arrow table, or a list of dicts."""

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Upload:
    """A file's content, as a table. `origin` is its name in messages."""

    content: bytes
    origin: str


def is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


@contextmanager
def readable_twice(data: Data) -> Iterator[Data]:
    """The table itself, or a copy on disk of one that comes through a pipe."""
    if not is_path(data) or not (str(data) == "-" or Path(data).is_fifo()):
        yield data
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "standard input" if str(data) == "-" else Path(data).name)
        with _open_path(data) as file, copy.open("wb") as kept:
            shutil.copyfileobj(file, kept)
        yield copy


def _open_path(path: FilePath) -> AbstractContextManager[BinaryIO]:
    if str(path) != "-":
        return open_input(path)
    if sys.stdin is None:
        raise InputError("cannot read standard input: it is closed.")
    return nullcontext(sys.stdin.buffer)


@contextmanager
def open_table(
    data: Data,
    csv: CsvFormat | None = None,
    *,
    expected: Sequence[str] = (),
    max_rows: int = sys.maxsize,
) -> Iterator[Source]:
    """Parts hold a few megabytes each, and at most `max_rows`.

    Args:
        expected: the target or the model's columns. The row that holds them is the header.
    """
    request = Request("the table", csv or CsvFormat(), expected, max_rows)
    if is_path(data) and str(data) != "-" and Path(data).is_dir():
        folder = Path(data)
        data = data_set_in(folder, tables_in(folder))
        if data is None:
            raise InputError(
                f"cannot read {folder}: a folder is one table only if it is a Parquet data set. "
                "Name a file in it."
            )
    if isinstance(data, Source):  # which the caller has opened
        yield data
    elif isinstance(data, DataSet):
        from demur.tables.parquet import open_data_set

        yield open_data_set(data, request)
    elif isinstance(data, Upload):
        yield _open_file(io.BytesIO(data.content), replace(request, origin=data.origin))
    elif is_path(data):
        origin = "standard input" if str(data) == "-" else str(data)
        with _open_path(data) as file:
            yield _open_file(file, replace(request, origin=origin))
    else:
        yield open_frame(data, request)


def _open_file(file: BinaryIO, request: Request) -> Source:
    """A file in any format, which is known by its content."""
    file = file if hasattr(file, "peek") else io.BufferedReader(cast(io.RawIOBase, file))
    magic = cast(io.BufferedReader, file).peek(4)[:4]
    if magic != b"PAR1" and magic not in _WORKBOOKS:
        unpacked = cast(BinaryIO, gzip.GzipFile(fileobj=file)) if magic[:2] == _GZIP else file
        return _open_text(unpacked, request, can_rewind=file.seekable())
    # These have their index at the end, so a pipe has to be read whole.
    file = file if file.seekable() else io.BytesIO(file.read())
    if magic in _WORKBOOKS:
        from demur.tables.workbook import open_workbook

        return open_workbook(file, request)
    from demur.tables.parquet import open_parquet

    return open_parquet(file, request)


def _open_text(file: BinaryIO, request: Request, *, can_rewind: bool) -> Source:
    origin, stated = request.origin, request.stated
    text = Utf8Blocks(file, origin, stated.encoding)
    blocks = iter(text)
    start = _first_lines(blocks, origin)
    if b"\0" in start[:4096]:
        problem = f"{origin} is not a CSV file: it holds binary data."
        raise InputError(
            f"{problem} If it is text, name its encoding with ", Option("encoding"), "."
        )
    if not is_json(start):
        return open_csv(start, blocks, request, needs_bom=not text.is_plain_utf8)
    kept = None if can_rewind else [start, *blocks]

    def read() -> Iterable[bytes]:
        if kept is not None:
            return kept
        file.seek(0)
        return Utf8Blocks(file, origin, stated.encoding)

    return open_json_lines(read, request)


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


def read_table(data: Data, csv: CsvFormat | None = None, *, expected: Sequence[str] = ()) -> Table:
    """A whole table in memory. The cells of a CSV file are text, as typed."""
    if isinstance(data, Table):
        return data
    with open_table(data, csv, expected=expected) as source:
        last = empty_table(source)
        cells, lines, n_empty = [last.cells], [last.lines], 0
        for part in source.parts:
            last = part(())
            cells.append(last.cells)
            lines.append(last.lines)
            n_empty += last.n_empty
    notice_empty_rows(n_empty)
    whole = replace(last, records=None, objects=None, n_empty=0)
    return replace(whole, cells=pa.concat_tables(cells), lines=np.concatenate(lines))


def empty_table(source: Source) -> Table:
    return Table(source.origin, no_rows(source.schema), np.empty(0, np.int64), source.dialect)


def notice_empty_rows(n_empty: int) -> None:
    if n_empty:
        notices.warning("Rows with nothing but delimiters were passed over: %s.", f"{n_empty:,}")
