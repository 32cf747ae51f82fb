"""The answered cases as a training table, weighted to stand for all decisions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, func, select

from demur.common.errors import InputError, Option, notices
from demur.common.files import FilePath
from demur.log.schema import answers, decisions, tallies
from demur.log.store import Location, opened
from demur.review.answers.recording import standing_answer
from demur.review.queues.order import open_counts
from demur.review.records.sheets import (
    as_sheet,
    as_table,
    check_sheet,
    decisions_in_lots,
    field_columns,
)
from demur.tables.arrays import from_numpy
from demur.tables.writing import write_rows


def export(store: Location, output: FilePath | None) -> int:
    """Write each answered case that still has its inputs, and return how many there are.

    The answer is under the target's name. `weight` is one over the chance that the row had of a
    review: 1 for a rejection, and 1 / R for a spot check.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        output: a table's file, in the format that its name says; None for standard output.
    """
    with opened(store) as log, log.reading() as connection:
        check_sheet(output, log)
        answered = _answered(connection)
        weights = _weights(connection, answered)
        labels = {row.serial: row.answer for row in answered if row.has_inputs}
        if not labels:
            raise InputError(f"the log {log.name} has no answered case with inputs to export.")
        ids, parts = [], []
        for some in decisions_in_lots(log, connection, list(labels)):
            columns = field_columns(log, connection, some)
            for row, decision in enumerate(some):
                card = log.card(connection, decision.model)
                columns[card.target][row] = labels[decision.serial]
                for name in card.numbers if decision.reason == "unreadable" else ():
                    if type(columns[name][row]) is str:  # a bad cell is missing for training
                        columns[name][row] = None
            ids += [decision.decision_id for decision in some]
            parts.append(as_table(columns))
        _notice_selection(connection, answered)
    column = from_numpy(np.array([weights[serial] for serial in labels]))
    write_rows(output, as_sheet(ids, parts, "weight", column))
    return len(ids)


def _answered(connection: Connection) -> list[Row[Any]]:
    query = select(
        *decisions.c["serial", "model", "rejected", "spot_check", "chance"],
        decisions.c.inputs.is_not(None).label("has_inputs"),
        standing_answer().label("answer"),
    ).where(decisions.c.serial.in_(select(answers.c.decision)))
    found = connection.execute(query.order_by(decisions.c.serial))
    return [row for row in found if row.answer is not None]


def _weights(connection: Connection, answered: Sequence[Row[Any]]) -> dict[int, float]:
    """A spot check stands for itself and for 1 / R - 1 rows that were not drawn. Those of them
    that were answered all the same, as by another system, stand for themselves."""
    volunteered = Counter(row.model for row in answered if not row.rejected and not row.spot_check)
    unanswered = {}
    for model, n_volunteered in volunteered.items():
        accepted = select(func.sum(tallies.c.decisions - tallies.c.rejected))
        drawn = select(func.count()).where(decisions.c.model == model, decisions.c.spot_check)
        n_accepted = int(connection.scalar(accepted.where(tallies.c.model == model)) or 0)
        unanswered[model] = 1 - n_volunteered / (n_accepted - (connection.scalar(drawn) or 0))
    return {
        row.serial: round(1 + (1 / row.chance - 1) * unanswered.get(row.model, 1), 6)
        if row.spot_check
        else 1.0
        for row in answered
    }


def _notice_selection(connection: Connection, answered: Sequence[Row[Any]]) -> None:
    if n_open := open_counts(connection)[0]:
        notices.warning(
            "Cases still open: %s. The queue is taken in order, so no weight stands for them.",
            f"{n_open:,}",
        )
    if all(row.rejected for row in answered):
        notices.warning(
            "Every answer is to a rejection, so no weight stands for the accepted rows. "
            "Draw some with %s.",
            Option("spot_check"),
        )
