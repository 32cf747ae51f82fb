"""Writes rows back out, with added columns, as CSV or Parquet by the output's name."""

import codecs
import gzip
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from demur._errors import InputError
from demur._files import FilePath, check_output, replacing
from demur._table.cells import is_numeric, plain
from demur._table.csv_file import joined, parse_cells
from demur._table.dialect import Dialect
from demur._table.table import Table

_FORMULA = r"^(\s*[=@]|\s*[-+]\s*\S|[\t\r])"
_SIGNED_NUMBER = "^\\s*[-+][$€£¥]? ?[.,]?\\d[\\d.,' \u00a0\u202f]*([eE][-+]?\\d+)?[%$€£¥]?\\s*$"
_ROW_GROUP_BYTES = 16 << 20
_COPY_ROWS = 16_384


@dataclass(frozen=True)
class Output:
    """`render` takes rows and their added columns, in any thread. `write` takes what it gave,
    and `finish` must follow the last of those."""

    render: Callable[[Table, list[pa.Array]], Any]
    write: Callable[[Any], object]
    finish: Callable[[], None]


def is_parquet(path: FilePath | None) -> bool:
    return str(path).lower().endswith((".parquet", ".pq"))


def check_table_output(path: FilePath, others: Iterable[object]) -> None:
    if str(path) == "-" or str(path).lower().endswith((".xlsx", ".xls", ".ods", ".json", ".jsonl")):
        raise InputError(f"cannot write {path}: name a .csv, .tsv, .csv.gz or .parquet file.")
    check_output(path, others)


@contextmanager
def open_output(
    path: FilePath | None, schema: pa.Schema, dialect: Dialect | None, *, verbatim: bool
) -> Iterator[Output]:
    """A table with this schema, which appears whole or not at all. No path is standard output."""
    with ExitStack() as stack:
        file = sys.stdout.buffer if path is None else stack.enter_context(replacing(path))
        if is_parquet(path):
            yield stack.enter_context(_parquet_output(file, schema))
            return
        is_gzip = str(path).lower().endswith(".gz")
        dialect = dialect or Dialect()
        if str(path).lower().endswith((".tsv", ".tsv.gz")):
            dialect = replace(dialect, delimiter="\t")
        names = _quote(_defuse(pa.array(schema.names), verbatim), dialect).to_pylist()
        header = (dialect.delimiter.join(names) + dialect.newline).encode()
        pending = [codecs.BOM_UTF8 * dialect.needs_bom + header]

        def packed(text: bytes) -> bytes:
            """Gzip members can follow one another, so each thread compresses its own rows."""
            return gzip.compress(text, 3, mtime=0) if is_gzip else text

        def render(table: Table, added: list[pa.Array]) -> bytes:
            return packed(_csv_lines(table, added, dialect, verbatim))

        def write(lines: bytes) -> None:
            # The header waits for the first rows, so that an early error prints nothing.
            file.writelines([*map(packed, pending), lines])
            pending.clear()

        def finish() -> None:
            write(b"")
            file.flush()

        yield Output(render, write, finish)


def write_table(path: FilePath, table: Table) -> None:
    """A copy of a user's rows for demur to read again, so no cell is changed."""
    with open_output(path, table.cells.schema, table.dialect, verbatim=True) as output:
        for start in range(0, len(table), _COPY_ROWS):
            rows = slice(start, start + _COPY_ROWS)
            part = replace(table, cells=table.cells[rows], lines=table.lines[rows], records=None)
            output.write(output.render(part, []))
        output.finish()


@contextmanager
def _parquet_output(file: Any, schema: pa.Schema) -> Iterator[Output]:
    import pyarrow.parquet as pq

    schema = schema.remove_metadata()
    waiting: list[pa.Table] = []

    def render(table: Table, added: list[pa.Array]) -> pa.Table:
        try:
            for column, field in zip(table.cells.columns, schema, strict=False):
                if "string" in str(column.type) and "string" not in str(field.type):
                    raise ValueError(f"{field.name!r} is text here, and {field.type} there.")
            return pa.table([*table.cells.columns, *added], schema.names).cast(schema)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(
                f"the columns of {table.origin} differ in type from the first file's: {error}"
            ) from None

    def write(rows: pa.Table, limit: int = _ROW_GROUP_BYTES) -> None:
        waiting.append(rows)
        if sum(part.nbytes for part in waiting) >= limit:
            writer.write_table(pa.concat_tables(waiting))
            waiting.clear()

    def finish() -> None:
        write(pa.Table.from_batches([], schema), limit=0)
        writer.close()
        file.flush()

    with pq.ParquetWriter(file, schema) as writer:
        yield Output(render, write, finish)


def _csv_lines(table: Table, added: list[pa.Array], dialect: Dialect, verbatim: bool) -> bytes:
    if not len(table):
        return b""
    typed = table.dialect is not None and table.dialect.delimiter == dialect.delimiter
    if table.records is not None and typed and (verbatim or not _has_formula(table.cells)):
        columns = [pc.ascii_rtrim(table.records.view(pa.string()), "\r\n")]
    else:
        columns = [_cells(column, dialect, verbatim) for column in as_typed(table).columns]
    columns += [_cells(column, dialect, verbatim) for column in added]
    columns[-1] = pc.binary_join_element_wise(columns[-1], dialect.newline, "")
    return joined(pc.binary_join_element_wise(*columns, dialect.delimiter))


def as_typed(table: Table) -> pa.Table:
    """The cells, with any that the CSV parser has read as numbers back in their own spelling."""
    if table.records is None or table.dialect is None:
        return table.cells
    if not any(is_numeric(column) for column in table.cells.columns):
        return table.cells
    return parse_cells(table.records, table.names, table.dialect)


def _has_formula(cells: pa.Table) -> bool:
    texts = [c for column in cells.columns if not is_numeric(column) for c in column.chunks]
    return bool(texts) and _formulas(pa.concat_arrays(texts)).true_count > 0


def _formulas(text: pa.Array) -> pa.Array:
    """The cells that a spreadsheet would run."""
    suspects = pc.match_substring_regex(text, _FORMULA)
    if not suspects.true_count:
        return suspects
    return pc.and_not(suspects, pc.match_substring_regex(text, _SIGNED_NUMBER))


def _defuse(text: pa.Array, verbatim: bool) -> pa.Array:
    if verbatim or not (formulas := _formulas(text)).true_count:
        return text
    return pc.if_else(formulas, pc.binary_join_element_wise("'", text, ""), text)


def _quote(text: pa.Array, dialect: Dialect) -> pa.Array:
    # Any usual delimiter: a spreadsheet that splits on another one must not find a formula.
    special = pc.match_substring_regex(text, rf'["\r\n,;\t\x{ord(dialect.delimiter):02x}]')
    if not special.true_count:
        return text
    enclosed = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(special, enclosed, text)


def _cells(column: pa.Array | pa.ChunkedArray, dialect: Dialect, verbatim: bool) -> pa.Array:
    """A column as CSV cells."""
    if isinstance(column, pa.DictionaryArray):
        return _cells(column.dictionary, dialect, verbatim).take(column.indices).fill_null("")
    column = plain(column)
    text = column.cast(pa.string())
    text = text.fill_null("") if text.null_count else text
    if is_numeric(column) and dialect.decimal == ",":
        text = pc.replace_substring(text, ".", ",")
    if is_numeric(column) and dialect.decimal != dialect.delimiter:
        return text
    return _quote(_defuse(text, verbatim), dialect)
