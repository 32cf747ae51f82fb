"""Writes rows back out, with added columns, in the format that the output's name asks for."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa

from demur.common.errors import InputError
from demur.common.files import FilePath, check_output, replacing
from demur.tables.csv_file import csv_output
from demur.tables.dialect import Dialect
from demur.tables.folders import JSON_LINES, PARQUET
from demur.tables.table import Output, Table, rows_a_part


@dataclass(frozen=True)
class OpenFile:
    """An output that the caller has opened. The name chooses its format."""

    name: str
    file: BinaryIO

    def __str__(self) -> str:
        return self.name


Destination: TypeAlias = FilePath | OpenFile | None
"""None is standard output."""


def format_of(destination: Destination) -> str:
    name = str(destination).lower()
    if name.endswith(PARQUET):
        return "parquet"
    if name.endswith(".xlsx"):
        return "workbook"
    return "json" if name.removesuffix(".gz").endswith(JSON_LINES) else "csv"


def check_table_output(path: FilePath, others: Iterable[object]) -> None:
    if str(path) == "-" or str(path).lower().endswith((".xls", ".xlsm", ".xlsb", ".ods", ".json")):
        raise InputError(
            f"cannot write {path}: name a .csv, .tsv, .csv.gz, .xlsx, .jsonl or .parquet file."
        )
    check_output(path, others)


@contextmanager
def open_output(
    destination: Destination,
    schema: pa.Schema,
    dialect: Dialect | None,
    *,
    verbatim: bool,
    choices: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[Output]:
    """A table with this schema. A file appears whole or not at all."""
    name, kind = str(destination).lower(), format_of(destination)
    with ExitStack() as stack:
        if destination is None or isinstance(destination, OpenFile):
            file = destination.file if destination else sys.stdout.buffer
        else:
            file = stack.enter_context(replacing(destination))
        if kind == "parquet":
            from demur.tables.parquet import parquet_output

            yield stack.enter_context(parquet_output(file, schema))
        elif kind == "workbook":
            from demur.tables.workbook_output import workbook_output

            yield stack.enter_context(workbook_output(file, schema.names, choices or {}))
        elif kind == "json":
            from demur.tables.json_lines import json_lines_output

            yield json_lines_output(file, schema.names, is_gzip=name.endswith(".gz"))
        else:
            dialect = dialect or Dialect()
            if name.endswith((".tsv", ".tsv.gz")):
                dialect = replace(dialect, delimiter="\t")
            is_gzip = name.endswith(".gz")
            yield csv_output(file, schema.names, dialect, verbatim=verbatim, is_gzip=is_gzip)


def write_table(path: FilePath, table: Table) -> None:
    """A copy of a user's rows for demur to read again, so no cell is changed."""
    with open_output(path, table.cells.schema, table.dialect, verbatim=True) as output:
        _copy(table, output)


def write_rows(
    destination: Destination, rows: pa.Table, choices: Mapping[str, Sequence[str]] | None = None
) -> None:
    """Rows for people to open. In a workbook, a column with `choices` has a drop-down list."""
    with open_output(destination, rows.schema, None, verbatim=False, choices=choices) as output:
        _copy(Table("the table", rows, np.arange(len(rows)) + 1), output)


def write_parts(destination: Destination, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    """Write rows for people to open, holding only one part of them at a time."""
    with open_output(destination, schema, None, verbatim=False) as output:
        for part in parts:
            output.write(output.render(Table("the table", part, np.arange(len(part)) + 1), []))
        output.finish()


def _copy(table: Table, output: Output) -> None:
    n_rows = rows_a_part(len(table.names), len(table) or 1)
    for start in range(0, len(table), n_rows):
        rows = slice(start, start + n_rows)
        cells, lines = table.cells[rows], table.lines[rows]
        part = replace(table, cells=cells, lines=lines, records=None, objects=None)
        output.write(output.render(part, []))
    output.finish()
