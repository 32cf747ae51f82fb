"""Decides a dropped file as `demur score --bad-rows reject` does, and keeps all of its cells."""

from collections import Counter
from contextlib import closing
from typing import Any

import numpy as np

from demur.assess.seen import TrainingRowsCheck
from demur.columns.inputs import Inputs, notice_unknown
from demur.columns.kinds import column_of
from demur.serve._deciding.checking import unknown_categories, word_faults
from demur.serve._page.figures import figures_of
from demur.serve._page.form import field_names
from demur.serve._page.rows import in_page_words, page_rows
from demur.serve._state.worker import InForce
from demur.tables.cells import Vocabulary, as_text, cell_text, plain, shortest_floats
from demur.tables.table import Table, fold


def decide_table(parts: list[Table], now: InForce) -> dict[str, Any]:
    """`id` and `target` are positions among the file's columns, or None.

    A row's `typed` cells are for the form, where they are read as the table read its own.
    """
    card, first = now.card, parts[0]
    fields = [_position(first, name) for name in field_names(now.policy)]
    target = None if card.target in field_names(now.policy) else _position(first, card.target)
    rows, unknown = list[dict[str, Any]](), Counter[str]()
    with closing(TrainingRowsCheck(card)) as training:
        for table in parts:
            inputs = now.runner.reader.from_table(table, keep_unreadable=True)
            unknown += inputs.unknown
            training.add(inputs, table)
            rows += _decided(table, inputs, now, fields, target)
        training.warn_if_seen(first.origin)
    notice_unknown(unknown)

    stakes = None
    if (stake := now.policy.prices.stake_column) and _position(first, stake) is not None:
        stakes = np.concatenate([now.policy.stakes(table, {}) for table in parts])
    return {
        "columns": first.names,
        "id": _id_position(first, rows, now, {*fields, target}),
        "target": target,
        "rows": rows,
        **figures_of(now.policy, rows, stakes),
    }


def _decided(
    table: Table, inputs: Inputs, now: InForce, fields: list[int | None], target: int | None
) -> list[dict[str, Any]]:
    card = now.card
    word_faults(inputs, in_page_words)
    decided = now.runner.decide(inputs, now.policy.costs(table, inputs.unreadable))
    labels = np.full(len(table), "", object)
    if target is not None:
        labels = as_text(table.cells.column(target), Vocabulary(card.classes))
    guesses = np.array(card.classes, object)[decided.class_index]
    columns = (shortest_floats(plain(column)).to_pylist() for column in table.cells.columns)
    shown = [list(map(cell_text, column)) for column in columns]
    typed = now.runner.reader.typed(inputs)
    if len(typed) < len(fields):  # the stake is no input
        stake, stakes = (
            column_of(card, str(now.policy.stake_in_force)),
            now.policy.stakes(table, {}),
        )
        pairs = zip(stakes.tolist(), shown[fields[-1] or 0], strict=True)
        typed.append([text if np.isnan(read) else stake.typed(read) for read, text in pairs])
    unknown, position = (
        unknown_categories(card, inputs),
        dict(zip(field_names(now.policy), fields, strict=True)),
    )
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


def _position(table: Table, name: str) -> int | None:
    return table.find(name) if fold(name) in map(fold, table.names) else None


def _id_position(
    table: Table, rows: list[dict[str, Any]], now: InForce, used: set[int | None]
) -> int | None:
    """The server's ID column, or else the first unused one that tells all rows apart."""
    if now.id_column is not None and (at := _position(table, now.id_column)) is not None:
        return at
    unused = (at for at in range(len(table.names)) if at not in used)
    return next((at for at in unused if len({row["cells"][at] for row in rows}) == len(rows)), None)
