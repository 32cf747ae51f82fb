"""Data frames, dicts and other typed values as Arrow tables of a few plain types."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from demur.common.errors import InputError
from demur.tables.arrays import Column
from demur.tables.cells import cell_text, plain
from demur.tables.dialect import check_width, typed_dialect
from demur.tables.table import Part, Request, Source, Table, no_rows, ready

BYTES_A_PART = 4 << 20

_TYPES = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({datetime.date}): pa.date32(),
    frozenset({datetime.datetime}): pa.timestamp("s"),
    frozenset({datetime.date, datetime.datetime}): pa.timestamp("s"),
}


def open_frame(data: Any, request: Request) -> Source:
    cells = to_arrow(data, request.stated.decimal or ".")
    n_rows = min(request.rows_a_part(cells.num_columns), rows_in(len(cells), cells.nbytes))
    # Copies, since a slice that is sent to a cluster takes the whole buffer along.
    batches = (pa.concat_batches([batch]) for batch in cells.to_batches(n_rows))
    return typed_source(cells.schema, batches, request, from_pandas=_is_pandas(data))


def rows_in(n_rows: int, n_bytes: int) -> int:
    """How many rows of a table of this size make a part."""
    return BYTES_A_PART * n_rows // max(n_bytes, 1) + 1


def typed_source(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    request: Request,
    *,
    from_pandas: bool = False,
) -> Source:
    check_width(len(schema), request.origin)
    declared = (schema.pandas_metadata or {}).get("columns", [])
    categorical = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    categorical |= {c["field_name"] for c in declared if c["pandas_type"] == "categorical"}
    start = Table(
        request.origin,
        _simplified(no_rows(schema)),
        np.empty(0, np.int64),
        typed_dialect(request.stated),
        categorical=frozenset(categorical),
        from_pandas=from_pandas,
    )

    def parts() -> Iterator[Part]:
        first = 1
        for batch in batches:
            cells = _simplified(pa.Table.from_batches([batch]))
            yield ready(replace(start, cells=cells, lines=np.arange(len(batch)) + first))
            first += len(batch)

    return Source(start.origin, start.cells.schema, parts(), start.dialect)


def to_arrow(data: Any, decimal: str = ".") -> pa.Table:
    if _is_pandas(data):  # its columns can mix types
        levels = [name for name in data.index.names if name is not None and name not in data]
        columns = [data.index.get_level_values(name) for name in dict.fromkeys(levels)]
        columns += [data.iloc[:, position] for position in range(data.shape[1])]
        names = [str(column.name) for column in columns]
        return pa.table([to_array(column, decimal) for column in columns], names)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return pa.table(data)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        columns = [to_array([row.get(name) for row in data], decimal) for name in names]
        return pa.table(columns, [str(name) for name in names])
    raise InputError(
        "a table must be a path, a pandas, polars or Arrow table, or a list of dicts, "
        f"got {type(data).__name__}."
    )


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def to_array(values: Any, decimal: str) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        array = pa.array(values, from_pandas=True)
        if "pandas." not in str(array.type):  # only pandas can spell its intervals and periods
            return array
    return _as_text(values, decimal)


def common_type(types: set[type]) -> pa.DataType:
    """The type of a column whose values have these Python types. A mixture is text."""
    return _TYPES.get(frozenset(types - {type(None)}), pa.string())


def typed_array(values: Sequence[Any], kind: pa.DataType, decimal: str) -> pa.Array:
    """Values of the `common_type` given."""
    if pa.types.is_timestamp(kind):
        values = [
            datetime.datetime.combine(v, datetime.time()) if type(v) is datetime.date else v
            for v in values
        ]
    return _as_text(values, decimal) if kind == pa.string() else pa.array(values, kind)


def _as_text(values: Iterable[Any], decimal: str) -> pa.Array:
    """Numbers among text get the decimal mark with which that text is going to be read."""

    def text(value: object) -> str | None:
        if isinstance(value, str):
            return value if value.isascii() else value.encode(errors="replace").decode()
        spelt = cell_text(value)
        return (spelt.replace(".", decimal) if isinstance(value, float) else spelt) or None

    return pa.array(map(text, values), pa.string())


def _simplified(table: pa.Table) -> pa.Table:
    """Without the types that Arrow cannot filter, or that differ between writers of one table."""

    def simple(column: Column) -> Column:
        if column.type == pa.binary_view():
            return column.cast(pa.large_binary())
        if pa.types.is_dictionary(column.type) or column.type in (pa.string_view(), pa.null()):
            return plain(column)
        return column

    columns = list(map(simple, table.columns))
    return pa.table(columns, table.column_names) if columns else table
