"""The answered cases as a training table, weighted to stand for all decisions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection, Row

from demur.common.errors import InputError, Option, listed, notices
from demur.common.files import FilePath
from demur.log.store import Location, Store, opened
from demur.review.answers.classes import NONE_OF_THESE
from demur.review.answers.verdicts import Verdict, Verdicts
from demur.review.queues.order import Backlog
from demur.review.records.sheets import (
    as_sheet,
    as_table,
    check_sheet,
    decisions_in_lots,
    field_columns,
)
from demur.tables.arrays import from_numpy, from_texts
from demur.tables.writing import write_rows


@dataclass(frozen=True)
class Example:
    """A case with its verdict. `decision` is the latest that still has its inputs."""

    decision: Row[Any]
    verdict: Verdict
    weight: float


def export(store: Location, output: FilePath | None) -> int:
    """Write each case that has a verdict and still has its inputs, and return how many there are.

    The verdict is under the target's name, and `answered_by` and `answered_at` say who gave it and
    when. `weight` is one over the chance that the case had of an answer: 1 for a rejection, and
    1 / R for a spot check.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        output: a table's file, in the format that its name says; None for standard output.
    """
    with opened(store) as log, log.reading() as connection:
        check_sheet(output, log)
        verdicts = Verdicts(log, connection)
        found = examples_of(verdicts)
        kept = [each for each in found if each.verdict.answer != NONE_OF_THESE]
        if not kept:
            raise InputError(f"the log {log.name} has no answered case with inputs to export.")
        sheet = as_training_table(log, connection, kept)
        _notice_selection(connection, verdicts, kept, len(found) - len(kept))
    write_rows(output, sheet)
    return len(kept)


def examples_of(verdicts: Verdicts) -> list[Example]:
    """Oldest first. A disputed spot check is left out until its second opinion is in, or late."""
    examples, weights = [], verdicts.weights()
    for key, case in verdicts.cases.items():
        held = [decision for decision in case.decisions if not decision.forgotten]
        if held and not verdicts.is_waiting(case) and (verdict := verdicts.of(case)):
            examples.append(Example(held[-1], verdict, weights[key]))
    return sorted(examples, key=lambda example: example.decision.serial)


def as_training_table(log: Store, connection: Connection, examples: list[Example]) -> pa.Table:
    labels = {example.decision.serial: example.verdict.answer for example in examples}
    parts = []
    for some in decisions_in_lots(log, connection, list(labels)):
        columns = field_columns(log, connection, some)
        for row, decision in enumerate(some):
            card = log.card(connection, decision.model)
            columns[card.target][row] = labels[decision.serial]
            for name in card.numbers if decision.reason == "unreadable" else ():
                if type(columns[name][row]) is str:  # a bad cell is missing for training
                    columns[name][row] = None
        parts.append(as_table(columns))
    moments = (datetime.fromtimestamp(int(each.verdict.time), UTC) for each in examples)
    own = {
        "weight": from_numpy(np.array([example.weight for example in examples])),
        "answered_by": from_texts(", ".join(example.verdict.by) for example in examples),
        "answered_at": from_texts(f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment in moments),
    }
    return as_sheet([example.decision.decision_id for example in examples], parts, own)


def _notice_selection(
    connection: Connection, verdicts: Verdicts, kept: list[Example], n_classless: int
) -> None:
    if n_open := Backlog(connection).size:
        notices.warning(
            "Cases still open: %s. The queue is taken in order, so no weight stands for them.",
            f"{n_open:,}",
        )
    if all(example.decision.rejected for example in kept):
        notices.warning(
            "Every answer is to a rejection, so no weight stands for the accepted rows. "
            "Draw some with %s.",
            Option("spot_check"),
        )
    if guessers := [name for name, record in verdicts.reviewers.items() if record.is_guessing]:
        notices.warning("Left out the answers of %s: no better than chance.", listed(guessers))
    if n_classless:
        notices.warning("Left out the cases answered %r: %s.", NONE_OF_THESE, f"{n_classless:,}")
