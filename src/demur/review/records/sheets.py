"""Logged cases as a table for a file."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pydantic_core import from_json
from sqlalchemy import Connection, Row, select

from demur.common.errors import notices, quoted
from demur.common.files import FilePath
from demur.log.schema import decisions
from demur.log.store import Store, in_batches
from demur.tables.arrays import from_numpy, from_texts, scalar, whole
from demur.tables.cells import cell_text
from demur.tables.table import fold
from demur.tables.writing import check_table_output

ID_COLUMN = "decision_id"
_PREFIX = "demur_"
_MAX_CHARACTERS = 32_000

Columns = dict[str, NDArray[np.object_]]


def check_sheet(output: FilePath | None, store: Store) -> None:
    if output is not None:
        check_table_output(output, [store.location.path])


def decisions_in_batches(
    store: Store, connection: Connection, serials: Sequence[int]
) -> Iterator[list[Row[Any]]]:
    """Yield these decisions in this order, some thousands at a time."""
    query = select(
        *decisions.c["serial", "decision_id", "case_key", "model", "reason"],
        *decisions.c["inputs", "kept", "hidden"],
    )
    for some in in_batches(serials):
        found = connection.execute(query.where(store.one_of(decisions.c.serial, some)))
        by_serial = {decision.serial: decision for decision in found.all()}
        yield [by_serial[serial] for serial in some]


def field_columns(
    store: Store,
    connection: Connection,
    some: Sequence[Row[Any]],
    with_hidden: Collection[str] = (),
) -> Columns:
    """Return some decisions' ID, group, time and stake columns, and their inputs.

    Looking up any other name in the result adds a column full of None.

    Args:
        with_hidden: the hidden columns to add, such as those of `--keep`.
    """
    columns = defaultdict[str, NDArray[np.object_]](lambda: np.full(len(some), None))
    by_model = defaultdict(list)
    for row, decision in enumerate(some):
        for name, cell in from_json(decision.kept or "{}").items():
            columns[name][row] = cell
        if decision.inputs:
            by_model[decision.model].append(row)
    for model, rows in by_model.items():
        card = store.card(connection, model)
        cells = np.array([from_json(some[row].inputs) for row in rows], object)
        for name, column in zip(card.numbers + card.categories, cells.T, strict=True):
            columns[name][rows] = column
    for row, decision in enumerate(some if with_hidden else ()):
        for name, cell in from_json(decision.hidden or "{}").items():
            if name in with_hidden:
                columns[name][row] = cell
    return columns


def columns_for_reviewers(
    store: Store, connection: Connection, some: Sequence[Row[Any]]
) -> Columns:
    """Return `field_columns`, without a group, time or stake column that was named in `--keep`."""
    columns, emptied = field_columns(store, connection, some), set[str]()
    for row, decision in enumerate(some):
        if decision.hidden and decision.kept:
            for name in from_json(decision.hidden).keys() & from_json(decision.kept).keys():
                columns[name][row] = None
                emptied.add(name)
    return {name: cells for name, cells in columns.items() if name not in emptied or cells.any()}


def as_table(columns: Columns) -> pa.Table:
    return pa.table({name: as_array(cells) for name, cells in columns.items()})


def as_array(cells: NDArray[np.object_], *, as_text: bool = False) -> pa.Array:
    """Return numbers, or text if any cell is text: a bad cell, or another model's category."""
    if as_text or str in set(map(type, cells.tolist())):
        texts = (cell if type(cell) is str else cell_text(cell) for cell in cells)
        return from_texts(text.replace("\0", "\ufffd") for text in texts)
    numbers = cells.astype(np.float64)
    return from_numpy(numbers, np.isnan(numbers))


def as_sheet(ids: list[str], parts: list[pa.Table], own: dict[str, pa.Array]) -> pa.Table:
    """Join the IDs, the parts' fields and demur's `own` columns into one table.

    One of demur's columns gets a prefix if a field has its name.
    """
    is_text = {f.name for part in parts for f in part.schema if pa.types.is_string(f.type)}
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for part in parts for name in part.column_names):
        kind = pa.string() if name in is_text else pa.float64()
        chunks = [
            whole(part[name]) if name in part.column_names else pa.nulls(len(part))
            for part in parts
        ]
        columns[name] = pa.chunked_array([chunk.cast(kind) for chunk in chunks], kind)
    taken = set(map(fold, columns))
    first = {free_name(ID_COLUMN, taken): from_texts(ids)}
    last = {free_name(name, taken): column for name, column in own.items()}
    return pa.table({**first, **columns, **last})


def shortened(sheet: pa.Table) -> pa.Table:
    """Return the table with each cell cut to a length that a spreadsheet can hold."""

    def cut(column: pa.ChunkedArray) -> Any:
        if not pa.types.is_string(column.type):
            return column
        if (pc.max(pc.binary_length(column)).as_py() or 0) <= _MAX_CHARACTERS:
            return column
        return from_texts(map(_cut, column.fill_null(scalar("")).to_pylist()))

    return pa.table(list(map(cut, sheet.columns)), sheet.column_names)


def _cut(text: str) -> str:
    kept = text.encode("utf-16-le")[: 2 * _MAX_CHARACTERS].decode("utf-16-le", "ignore")
    n_more = len(text) - len(kept)
    return f"{kept}… and {n_more:,} more characters" if n_more else text


def free_name(name: str, taken: set[str]) -> str:
    """Return the name for one of demur's columns, given the fields' folded names."""
    free = name
    while free in taken or _PREFIX + free in taken:
        free = _PREFIX + free
    if free != name:
        notices.warning("A column is called %s, so demur's own is %s.", quoted(name), quoted(free))
    return free


def our_name(name: str, names: Sequence[str]) -> str:
    """Return what `as_sheet` called one of demur's columns, in a file with these columns."""
    folded = set(map(fold, names))
    prefixed = (_PREFIX * times + name for times in (3, 2, 1))
    return next((each for each in prefixed if each in folded), name)
