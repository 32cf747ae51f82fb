"""The answered cases as a training table, weighted to stand for all decisions."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from demur.common.errors import InputError, Option, listed, notices
from demur.common.files import FilePath
from demur.log.store import Location, Store, opened
from demur.review.account.contents import read_contents
from demur.review.account.sample import Example, read_sample
from demur.review.answers.classes import NONE_OF_THESE
from demur.review.answers.verdicts import Verdicts
from demur.review.records.sheets import (
    as_sheet,
    as_table,
    check_sheet,
    decisions_in_batches,
    field_columns,
)
from demur.tables.arrays import from_numpy, from_texts
from demur.tables.weights import UNREPRESENTED
from demur.tables.writing import write_rows


def export(store: Location, output: FilePath | None) -> int:
    """Write each case that has a verdict and still has its inputs, and return how many there are.

    The verdict is under the target's name, and `answered_by` and `answered_at` say who gave it and
    when. `weight` is the number of cases that it stands for. If some cases are represented by no
    row, a column `demur_unrepresented` gives their share, and `tune` then certifies nothing.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        output: a table's file, in the format that its name says; None for standard output.
    """
    with opened(store) as log, log.reading() as connection:
        check_sheet(output, log)
        contents = read_contents(log, connection)
        sample = read_sample(log, connection, contents)
        kept = [each for each in sample if has_class(each)]
        if not kept:
            raise InputError(f"the log {log.name} has no answered case with inputs to export.")
        parts = labelled_parts(log, connection, kept)
    own = _own_columns(kept)
    if n_unrepresented := _n_unrepresented(sample):
        share = n_unrepresented / (n_unrepresented + sum(each.weight for each in kept))
        notices.warning("No row stands for %.1f%% of the cases in these runs.", 100 * share)
        own[UNREPRESENTED] = from_numpy(np.full(len(kept), float(f"{share:.3g}")))
    _notice_selection(contents.verdicts, sample, n_unrepresented)
    write_rows(output, as_sheet([each.decision.decision_id for each in kept], parts, own))
    return len(kept)


def has_class(example: Example) -> bool:
    return example.verdict is not None and example.verdict.answer != NONE_OF_THESE


def labelled_parts(
    log: Store, connection: Connection, examples: Sequence[Example]
) -> list[pa.Table]:
    """Return the examples' columns with each verdict under the target's name, in parts."""
    labels = {each.decision.serial: each.verdict and each.verdict.answer for each in examples}
    parts = []
    for some in decisions_in_batches(log, connection, list(labels)):
        columns = field_columns(log, connection, some)
        for row, decision in enumerate(some):
            card = log.card(connection, decision.model)
            columns[card.target][row] = labels[decision.serial]
            for name in card.numbers if decision.reason == "unreadable" else ():
                if type(columns[name][row]) is str:  # a bad cell is missing for training
                    columns[name][row] = None
        parts.append(as_table(columns))
    return parts


def _own_columns(examples: list[Example]) -> dict[str, pa.Array]:
    verdicts = [each.verdict for each in examples if each.verdict]
    moments = (datetime.fromtimestamp(int(verdict.time), UTC) for verdict in verdicts)
    return {
        "weight": from_numpy(np.array([each.weight for each in examples]).round(6)),
        "answered_by": from_texts(", ".join(verdict.by) for verdict in verdicts),
        "answered_at": from_texts(f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment in moments),
    }


def _n_unrepresented(sample: list[Example]) -> float:
    """Return how many cases a test on the exported rows would overlook, or count unfairly."""
    batches = {each.batch.first_run: each.batch for each in sample}
    n_cases: float = sum(batch.n_unrepresented for batch in batches.values())
    for each in sample:
        could_be_accepted = each.decision.reason in ("", "uncertain", "overflow")
        is_volunteered = not (each.is_fair or each.decision.rejected) and each.batch.is_fair
        if (could_be_accepted and not has_class(each)) or is_volunteered:
            n_cases += each.weight
    return n_cases


def _notice_selection(verdicts: Verdicts, sample: list[Example], n_unrepresented: float) -> None:
    if n_open := sum(each.verdict is None for each in sample):
        notices.warning(
            "Cases still open: %s. The queue is taken in order, so no weight stands for them.",
            f"{n_open:,}",
        )
    if n_unrepresented and all(each.decision.rejected for each in sample if each.verdict):
        notices.warning(
            "Every answer is to a rejection, so no weight stands for the accepted rows. "
            "Draw some with %s.",
            Option("spot_check"),
        )
    if guessers := [name for name, score in verdicts.reviewers.items() if score.is_guessing]:
        notices.warning("Left out the answers of %s: no better than chance.", listed(guessers))
    if n_classless := sum(bool(each.verdict) and not has_class(each) for each in sample):
        notices.warning("Left out the cases answered %r: %s.", NONE_OF_THESE, f"{n_classless:,}")
