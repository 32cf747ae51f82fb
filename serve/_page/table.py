"""Decides a dropped file as `demur score --bad-rows reject` does, and keeps all of its cells."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from demur.assess.seen import TrainingRowsCheck
from demur.card.schema import Card, kind_of
from demur.columns.inputs import Inputs, notice_absent, notice_unknown
from demur.serve._deciding.checking import unknown_categories
from demur.serve._page.figures import figures_of
from demur.serve._page.form import field_names
from demur.serve._page.rows import page_rows
from demur.serve._state.worker import InForce
from demur.tables.cells import Vocabulary, as_text, cell_text, is_numeric, plain, shortest_floats
from demur.tables.dialect import Dialect, Marks
from demur.tables.table import Table, fold


def decide_table(parts: list[Table], now: InForce) -> dict[str, Any]:
    """`fields`, `id` and `target` are positions among the file's columns, or None."""
    card, first = now.card, parts[0]
    fields = [_position(first, name) for name in field_names(card)]
    target = None if card.target in field_names(card) else _position(first, card.target)
    rows, unknown = list[dict[str, Any]](), Counter[str]()
    with closing(TrainingRowsCheck(card)) as training:
        for table in parts:
            inputs = now.runner.reader.from_table(table, keep_unreadable=True)
            unknown += inputs.unknown
            training.add(inputs, table)
            rows += _decided(table, inputs, now, fields, target)
        training.warn_if_seen(first.origin)
    notice_absent(inputs.absent)
    notice_unknown(unknown)

    stakes = None
    if card.stake_column is not None and _position(first, card.stake_column) is not None:
        stakes = np.concatenate([read_stakes(card, table, {}) for table in parts])
    return {
        "columns": first.names,
        "fields": fields,
        "id": _id_position(first, rows, now, {*fields, target}),
        "target": target,
        "dialect": _dialect(first, card),
        "rows": rows,
        **figures_of(card, rows, stakes),
    }


def _decided(
    table: Table, inputs: Inputs, now: InForce, fields: list[int | None], target: int | None
) -> list[dict[str, Any]]:
    card = now.card
    decided = now.runner.decide(inputs, row_costs(card, table, inputs.unreadable))
    labels = np.full(len(table), "", object)
    if target is not None:
        labels = as_text(table.cells.column(target), Vocabulary(card.classes))
    guesses = np.array(card.classes, object)[decided.class_index]
    return page_rows(
        card,
        decided,
        line=table.lines.tolist(),
        cells=list(zip(*_as_shown(table, inputs, card), strict=True)),
        label=labels.tolist(),
        wrong=((labels != "") & (labels != guesses)).tolist(),
        unknown=_unknown(card, inputs, fields),
    )


def _position(table: Table, name: str) -> int | None:
    return table.find(name) if fold(name) in map(fold, table.names) else None


def _as_shown(table: Table, inputs: Inputs, card: Card) -> list[list[str]]:
    """Each column as text that means the same when it is copied into the form."""
    columns = [shortest_floats(plain(column)).to_pylist() for column in table.cells.columns]
    for at, name in _typed_quantities(table, card).items():
        columns[at] = inputs.categories[:, card.categories.index(name)]
    return [list(map(cell_text, column)) for column in columns]


def _typed_quantities(table: Table, card: Card) -> dict[int, str]:
    """These are shown as they were read, since a workbook holds 15% as 0.15."""
    found = {
        _position(table, name): name for name in card.kinds if kind_of(card, name) == "quantity"
    }
    return {
        at: name for at, name in found.items() if at is not None and is_numeric(table.cells[at])
    }


def _unknown(card: Card, inputs: Inputs, fields: list[int | None]) -> list[list[int | None]]:
    """For each row, the file's columns whose category training did not see."""
    found, position = (
        unknown_categories(card, inputs),
        dict(zip(field_names(card), fields, strict=True)),
    )
    return [[position[name] for name in found.get(row, ())] for row in range(len(inputs))]


def _id_position(
    table: Table, rows: list[dict[str, Any]], now: InForce, used: set[int | None]
) -> int | None:
    """The server's ID column, or else the first unused one that tells all rows apart."""
    if now.id_column is not None and (at := _position(table, now.id_column)) is not None:
        return at
    unused = (at for at in range(len(table.names)) if at not in used)
    return next((at for at in unused if len({row["cells"][at] for row in rows}) == len(rows)), None)


def _dialect(table: Table, card: Card) -> Dialect:
    """How the cells are written once they are text, in which a typed number has a point."""
    dialect, columns = (
        table.dialect or Dialect(),
        zip(table.names, table.cells.columns, strict=True),
    )
    typed = {name: Marks(".") for name, column in columns if is_numeric(column)}
    for at, name in _typed_quantities(table, card).items():
        typed[table.names[at]] = Marks(card.kinds[name].decimal)
    return replace(dialect, marks={**dialect.marks, **typed})
