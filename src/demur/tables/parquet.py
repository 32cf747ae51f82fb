"""Parquet files and data sets, read and written."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from demur.common.errors import InputError, listed
from demur.tables.csv_file import as_typed
from demur.tables.folders import DataSet
from demur.tables.frames import rows_in, typed_source
from demur.tables.table import Output, Request, Source, Table, no_rows

_ROW_GROUP_BYTES = 16 << 20
# In nanoseconds, Spark's 9999-12-31 would wrap round to a date in 1816.
_WIDE_TIMES: dict[str, Any] = {"coerce_int96_timestamp_unit": "us"}


def open_parquet(file: BinaryIO, request: Request) -> Source:
    origin = request.origin
    with _reading(origin):
        parquet = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False, **_WIDE_TIMES)
    batches = parquet.iter_batches(_part_rows(parquet.metadata, request), use_threads=False)
    return typed_source(parquet.schema_arrow, _guarded(batches, origin), request)


def open_data_set(data: DataSet, request: Request) -> Source:
    import pyarrow.dataset as ds

    origin = str(data.files[0] if len(data.files) == 1 else data.folder)
    # As text, or Arrow would take the partition 01 for the number 1.
    keys = pa.schema((name, pa.string()) for name in data.partition_names)
    with _reading(origin):
        found = ds.dataset(
            list(map(str, data.files)),
            format=ds.ParquetFileFormat(read_options=_WIDE_TIMES),
            partitioning=ds.HivePartitioning(keys),
            partition_base_dir=str(data.folder),
        )
        fragments = list(found.get_fragments())
        schemas = [fragment.physical_schema for fragment in fragments]
        stored = pa.unify_schemas(schemas, promote_options="permissive")
        fields = [*stored, *(key for key in keys if key.name not in stored.names)]
        schema = pa.schema(fields, stored.metadata)
    for fragment in fragments:
        if lacking := set(stored.names) - {*fragment.physical_schema.names, *keys.names}:
            raise InputError(
                f"{fragment.path} lacks {listed(sorted(lacking))}, which other files of "
                f"{data.folder} have."
            )
    streaming = ds.ParquetFragmentScanOptions(use_buffered_stream=True, pre_buffer=False)
    batches = (
        batch
        for fragment in fragments
        for batch in fragment.to_batches(
            schema,
            batch_size=_part_rows(fragment.metadata, request),
            batch_readahead=0,
            use_threads=False,
            fragment_scan_options=streaming,
        )
    )
    return typed_source(schema, _guarded(batches, origin), replace(request, origin=origin))


def _part_rows(metadata: Any, request: Request) -> int:
    n_bytes = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    return min(request.rows_a_part(metadata.num_columns), rows_in(metadata.num_rows, n_bytes))


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {origin} as Parquet: {error}") from None


def _guarded(batches: Iterator[pa.RecordBatch], origin: str) -> Iterator[pa.RecordBatch]:
    with _reading(origin):
        yield from batches


@contextmanager
def parquet_output(file: BinaryIO, schema: pa.Schema) -> Iterator[Output]:
    schema = schema.remove_metadata()
    waiting: list[pa.Table] = []

    def write(rows: pa.Table, limit: int = _ROW_GROUP_BYTES) -> None:
        waiting.append(rows)
        if sum(part.nbytes for part in waiting) >= limit:
            writer.write_table(pa.concat_tables(waiting))
            waiting.clear()

    def finish() -> None:
        write(no_rows(schema), limit=0)
        writer.close()
        file.flush()

    with pq.ParquetWriter(file, schema) as writer:
        yield Output(partial(_render, schema), write, finish)


def _render(schema: pa.Schema, table: Table, added: list[pa.Array]) -> pa.Table:
    columns = as_typed(table).columns
    try:
        for column, field in zip(columns, schema, strict=False):
            if "string" in str(column.type) and "string" not in str(field.type):
                raise ValueError(f"{field.name!r} is text here, and {field.type} there.")
        return pa.table([*columns, *added], schema.names).cast(schema)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"the columns of {table.origin} differ in type from the first file's: {error}"
        ) from None
