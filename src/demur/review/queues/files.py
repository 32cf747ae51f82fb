"""Review through a file: the open cases go out, and come back with answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from sqlalchemy import Connection

from demur.common.errors import InputError, Option, listed, notices
from demur.common.files import FilePath
from demur.log.cases import find
from demur.log.store import Location, is_storable, opened
from demur.review.answers.classes import Classes
from demur.review.answers.recording import Answered, record_answers, standing_answers
from demur.review.queues.order import first_in_order
from demur.review.records.sheets import (
    ID_COLUMN,
    as_sheet,
    as_table,
    check_sheet,
    decisions_in_lots,
    field_columns,
    our_name,
)
from demur.tables.cells import cell_text
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data, read_table
from demur.tables.table import Table
from demur.tables.writing import write_rows

_ANSWER_COLUMN = "answer"


@dataclass(frozen=True)
class Queued:
    """How many cases were written, and how many are open in all."""

    cases: int
    backlog: int


def queue(store: Location, output: FilePath | None, *, limit: int | None = None) -> Queued:
    """Write the open cases, with an empty `answer` and nothing that the model said.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        output: a table's file, in the format that its name says; None for standard output.
        limit: at most this many. Those where a review saves most come first.
    """
    if limit is not None and limit < 1:
        raise InputError(Option("limit"), f" must be at least 1, got {limit}.")
    with opened(store) as log, log.reading() as connection:
        check_sheet(output, log)
        _refuse_to_lose_answers(connection, output)
        serials, backlog = first_in_order(connection, limit)
        ids, parts, models = [], [], set[str]()
        for some in decisions_in_lots(log, connection, serials):
            ids += [decision.decision_id for decision in some]
            parts.append(as_table(field_columns(log, connection, some)))
            models.update(decision.model for decision in some)
        cards = [log.card(connection, model) for model in sorted(models)]
    classes = list(dict.fromkeys(name for card in cards for name in card.classes))
    if str(output).lower().endswith(".csv") and (alike := Classes(classes).confusable()):
        notices.warning(
            "A spreadsheet saves the classes %s alike in a CSV file. Write a .xlsx file instead.",
            listed(alike),
        )
    sheet = as_sheet(ids, parts, _ANSWER_COLUMN, pa.nulls(len(ids), pa.string()))
    write_rows(output, sheet, choices={sheet.column_names[-1]: classes})
    return Queued(len(ids), backlog)


def answer(
    store: Location,
    data: Data,
    *,
    by: str | None = None,
    new_classes: Sequence[str] = (),
    csv: CsvFormat | None = None,
) -> Answered:
    """Store the answers in a table, all or none. A row with an empty answer stays open.

    Args:
        data: a table with the columns `decision_id`, which may hold your own IDs, and `answer`.
        by: who answered. The default is the file's name.
        new_classes: answers to accept although the model does not know them.
        csv: settles what a CSV file leaves ambiguous.
    """
    if isinstance(new_classes, str) or not all(n.strip() and is_storable(n) for n in new_classes):
        raise InputError(Option("new_classes"), f" must be a list of names, got {new_classes!r}.")
    with opened(store) as log:
        table = read_table(data, csv)
        given = _filled_in(table)
        rows, by = list(given), by or Path(table.origin).name[:200]
        return record_answers(
            log,
            list(given.values()),
            by=by.encode(errors="replace").decode(),
            place=lambda index: table.place(rows[index]),
            new_classes=[name.strip() for name in new_classes],
        )


def _filled_in(table: Table) -> dict[int, tuple[str, str]]:
    """The ID and the answer of each row that has an answer."""
    ids, answers = (
        map(cell_text, table.cells.column(table.find(our_name(name, table.names))).to_pylist())
        for name in (ID_COLUMN, _ANSWER_COLUMN)
    )
    return {row: pair for row, pair in enumerate(zip(ids, answers, strict=True)) if pair[1]}


def _refuse_to_lose_answers(connection: Connection, output: FilePath | None) -> None:
    if output is None or not Path(output).is_file():
        return
    try:
        ids = [name for name, _ in _filled_in(read_table(output)).values()]
    except InputError:  # not a queue
        return
    serials = {name: rows[-1].serial for name, rows in find(connection, ids).items()}
    stored = standing_answers(connection, list(serials.values()))
    if n_lost := sum(name not in serials or stored[serials[name]] is None for name in ids):
        raise InputError(
            f"{output} holds answers that are not in the log: {n_lost:,}. "
            "Store them with `demur review answer`, or choose another name."
        )
