"""Decides a dropped file as `demur score --bad-rows reject` does, and keeps all of its cells."""

from collections import Counter
from typing import Any

import numpy as np

from demur.columns.inputs import Inputs, notice_unknown
from demur.columns.kinds import column_of
from demur.policy.classes import class_vocabulary, current_labels
from demur.serve._deciding.checking import unknown_categories, word_faults
from demur.serve._page.figures import figures_of
from demur.serve._page.form import field_names
from demur.serve._page.rows import in_page_words, page_rows
from demur.serve._state.worker import InForce
from demur.tables.cells import as_text, cell_text, plain, shortest_floats
from demur.tables.table import Table, fold


def decide_table(parts: list[Table], now: InForce) -> dict[str, Any]:
    """Return the file's columns, its decided rows and its figures.

    `id`, `target` and `prose` are positions among the columns. A row's `typed` cells are for the
    form, where they are read as the table read its own.
    """
    card, first, names = now.card, parts[0], field_names(now.policy)
    fields = [_position(first, name) for name in names]
    target = None if card.target in names else _position(first, card.target)
    rows, readable, unknown = list[dict[str, Any]](), list[Table](), Counter[str]()
    for table in parts:
        inputs = now.runner.reader.from_table(table, keep_unreadable=True)
        unknown += inputs.unknown
        rows += _decided(table, inputs, now, fields, target)
        readable.append(table.filter(~np.isin(np.arange(len(table)), list(inputs.unreadable))))
    notice_unknown(unknown)
    return {
        "columns": first.names,
        "id": _id_position(first, rows, now, {*fields, target}),
        "target": target,
        "prose": [_position(first, name) for name in names if column_of(card, name).is_prose],
        "rows": rows,
        **figures_of(rows, readable, now),
    }


def _decided(
    table: Table, inputs: Inputs, now: InForce, fields: list[int | None], target: int | None
) -> list[dict[str, Any]]:
    """Decide one part of the file. A row with a bad stake is added to `inputs.unreadable`."""
    card = now.card
    word_faults(inputs, in_page_words)
    decided = now.runner.decide(inputs, now.policy.costs(table, inputs.unreadable))
    labels = np.full(len(table), "", object)
    if target is not None:
        labels = current_labels(card, as_text(table.cells.column(target), class_vocabulary(card)))
    guesses = np.array(card.classes, object)[decided.class_index]
    columns = (shortest_floats(plain(column)).to_pylist() for column in table.cells.columns)
    shown = [list(map(cell_text, column)) for column in columns]
    typed = now.runner.reader.typed(inputs)
    if len(typed) < len(fields):  # the stake is no input
        typed.append(_typed_stakes(table, now, shown[fields[-1] or 0]))
    unknown = unknown_categories(card, inputs)
    position = dict(zip(field_names(now.policy), fields, strict=True))
    return page_rows(
        now.policy,
        decided,
        line=table.lines.tolist(),
        cells=list(zip(*shown, strict=True)),
        typed=list(zip(*typed, strict=True)),
        label=labels.tolist(),
        wrong=((labels != "") & (labels != guesses)).tolist(),
        unknown=[[position[name] for name in unknown.get(row, ())] for row in range(len(inputs))],
    )


def _typed_stakes(table: Table, now: InForce, cells: list[str]) -> list[str]:
    """Return each stake as the form would take it, or its cell if it cannot be read."""
    column = column_of(now.card, str(now.policy.stake_in_force))
    stakes = now.policy.stakes(table, {}).tolist()
    pairs = zip(stakes, cells, strict=True)
    return [cell if np.isnan(stake) else column.typed(stake) for stake, cell in pairs]


def _position(table: Table, name: str) -> int | None:
    return table.find(name) if fold(name) in map(fold, table.names) else None


def _id_position(
    table: Table, rows: list[dict[str, Any]], now: InForce, used: set[int | None]
) -> int | None:
    """Find the server's ID column, or else the first unused one that tells all rows apart."""
    if now.id_column is not None and (at := _position(table, now.id_column)) is not None:
        return at
    unused = (at for at in range(len(table.names)) if at not in used)
    return next((at for at in unused if len({row["cells"][at] for row in rows}) == len(rows)), None)
