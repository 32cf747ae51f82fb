"""JSON Lines, read and written: one object a line."""

import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json, to_json

from demur.common.errors import InputError, quoted
from demur.tables.arrays import to_numpy, whole
from demur.tables.cells import plain, shortest_floats
from demur.tables.dialect import Dialect, check_width, typed_dialect
from demur.tables.frames import common_type, typed_array
from demur.tables.records import Records, split_records
from demur.tables.table import Output, Request, Shared, Source, Table

_MAX_EMPTY_CELLS, _MOST_EMPTY = 5_000_000, 50


def is_json(start: bytes) -> bool:
    return bool(re.match(rb'\s*(\[\s*)?\{\s*("(?:[^"\\]|\\.)*"\s*:|\})', start))


def open_json_lines(read: Callable[[], Iterable[bytes]], request: Request) -> Source:
    """`read` gives the text from its start. A key or a type may first appear in the last line, so
    the file is read once for its columns and once for its rows."""
    origin, types = request.origin, defaultdict[str, set[type]](set)
    n_rows = n_values = 0
    for records in split_records(read(), None, origin):
        for row in _objects(_filled(records), origin):
            n_rows, n_values = n_rows + 1, n_values + len(row)
            for name, value in row.items():
                # An integer that a float cannot hold is an ID, and keeps its digits as text.
                types[name].add(str if type(value) is int and abs(value) > 2**53 else type(value))
        check_width(len(types), origin)
        if n_rows * len(types) > max(_MAX_EMPTY_CELLS, _MOST_EMPTY * n_values):
            raise InputError(
                f"{origin} is no table: its first {n_rows:,} lines have {len(types):,} different "
                f"keys, and fill under 1 in {_MOST_EMPTY} of the cells."
            )
    schema = pa.schema((name, common_type(found)) for name, found in types.items())
    dialect, shared = typed_dialect(request.stated, "line"), Shared()
    parts = (
        partial(_parse_part, records, origin, schema, dialect, shared)
        for block in split_records(read(), None, origin)
        for records in _filled(block).split(request.rows_a_part(len(schema)))
    )
    return Source(origin, schema, parts, dialect)


def _filled(records: Records) -> Records:
    is_filled = pc.match_substring_regex(records.text, r"\S")
    return Records(records.text.filter(is_filled), records.lines[to_numpy(is_filled)])


def _objects(records: Records, origin: str) -> list[dict[str, Any]]:
    rows = []
    for text, line in zip(records.text.to_pylist(), records.lines, strict=True):
        try:
            row = from_json(text)
            if not isinstance(row, dict):
                raise ValueError(f"found {quoted(text.decode().strip(), 30)}")
        except ValueError as error:
            cause = re.sub(r" at line \d+", " at", str(error))
            raise InputError(
                f"JSON Lines must have one whole object on each line ({cause}).",
                place=f"{origin}, line {line}",
            ) from None
        rows.append(row)
    return rows


def _parse_part(
    records: Records,
    origin: str,
    schema: pa.Schema,
    dialect: Dialect,
    shared: Shared,
    _numbers: Sequence[int],
) -> Table:
    rows = _objects(records, origin)
    columns = []
    for name, kind in zip(schema.names, schema.types, strict=True):
        values = [row.get(name) for row in rows]
        if kind == pa.string():
            values = [to_json(v).decode() if isinstance(v, list | dict) else v for v in values]
        columns.append(typed_array(values, kind, dialect.decimal))
    cells = pa.table(columns, schema.names)
    return Table(origin, cells, records.lines, dialect, objects=records.text, shared=shared)


def json_lines_output(file: BinaryIO, names: list[str], *, is_gzip: bool) -> Output:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"JSON cannot hold the column {quoted(twice[0])} twice. Rename one.")
    return Output(partial(_render, names, is_gzip), file.write, file.flush)


def _render(names: list[str], is_gzip: bool, table: Table, added: list[pa.Array]) -> bytes:
    if table.objects is None:
        lines = _encoded(names, [*table.cells.columns, *added])
    else:  # as typed, with the added keys before the closing brace
        lines = [text.strip() for text in table.objects.to_pylist()]
        for row, tail in enumerate(_encoded(names[table.cells.num_columns :], added)):
            head = lines[row][:-1].rstrip()
            lines[row] = tail if head == b"{" else head + b"," + tail[1:]
    text = b"".join(line + b"\n" for line in lines)
    return gzip.compress(text, 3, mtime=0) if is_gzip else text


def _encoded(names: list[str], columns: list[pa.Array]) -> list[bytes]:
    rows = zip(*map(_values, columns), strict=True)
    encode = partial(to_json, inf_nan_mode="null", fallback=str)
    return [encode(dict(zip(names, row, strict=True))) for row in rows]


def _values(column: pa.Array) -> list[Any]:
    column = whole(column)
    return shortest_floats(column if pa.types.is_nested(column.type) else plain(column)).to_pylist()
