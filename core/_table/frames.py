"""Data frames, dicts and Parquet columns as Arrow tables of a few plain types."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from demur._errors import InputError
from demur._table.cells import cell_text, plain


def to_arrow(data: Any) -> pa.Table:
    if hasattr(data, "iloc") and hasattr(data, "columns"):  # pandas: its columns can mix types
        columns = [_to_array(data.iloc[:, position]) for position in range(data.shape[1])]
        return pa.table(columns, [str(name) for name in data.columns])
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return pa.table(data)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = list(dict.fromkeys(name for row in data for name in row))
        columns = [_to_array([row.get(name) for row in data]) for name in names]
        return pa.table(columns, [str(name) for name in names])
    raise InputError(
        "a table must be a path, a pandas, polars or Arrow table, or a list of dicts, "
        f"got {type(data).__name__}."
    )


def _to_array(values: Any) -> pa.Array:
    try:
        array = pa.array(values, from_pandas=True)
        if "pandas." not in str(array.type):  # only pandas can spell its intervals and periods
            return array
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([cell_text(value) for value in values], pa.string())


def simplified(table: pa.Table) -> pa.Table:
    """Without the types that Arrow cannot filter, or that differ between writers of one table."""

    def is_awkward(kind: pa.DataType) -> bool:
        return pa.types.is_dictionary(kind) or kind in (
            pa.string_view(),
            pa.binary_view(),
            pa.null(),
        )

    columns = [plain(column) if is_awkward(column.type) else column for column in table.columns]
    return pa.table(columns, table.column_names) if columns else table
