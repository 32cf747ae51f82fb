"""Review through a file: the open cases go out, and come back with answers."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection, select

from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.common.files import FilePath
from demur.log.cases import find
from demur.log.class_names import logged_cards
from demur.log.schema import answers, decisions
from demur.log.store import Location, Store, is_storable, opened
from demur.review.answers.classes import NONE_OF_THESE, Classes
from demur.review.answers.recording import (
    Answered,
    AnswerReader,
    AnswerSource,
    read_answers,
    store_answers,
)
from demur.review.queues.taking import handing_out
from demur.review.records.sheets import (
    ID_COLUMN,
    as_sheet,
    as_table,
    check_sheet,
    columns_for_reviewers,
    decisions_in_batches,
    our_name,
    shortened,
)
from demur.tables.cells import cell_text
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data, read_table
from demur.tables.table import Table, fold
from demur.tables.writing import write_rows

_ANSWER_COLUMN = "answer"


@dataclass(frozen=True)
class Queued:
    """How many cases were written, and how many are open in all."""

    cases: int
    backlog: int


def queue(
    store: Location, output: FilePath | None, *, limit: int | None = None, by: str | None = None
) -> Queued:
    """Write the open cases, with an empty `answer` and nothing that the model said.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        output: a table's file, in the format that its name says; None for standard output.
        limit: at most this many. Those where a review saves most come first.
        by: the reviewer that it is for. They get no case that they have answered, and for a day
            nobody else gets these cases.
    """
    with opened(store) as log:
        check_sheet(output, log)
        with log.reading() as connection:
            _refuse_to_lose_answers(log, connection, output)
        with handing_out(log, limit, by) as handout:
            _write_queue(log, handout.serials, output)
    return Queued(len(handout.serials), handout.backlog)


def _write_queue(log: Store, serials: list[int], output: FilePath | None) -> None:
    ids, parts, models = [], [], set[str]()
    with log.reading() as connection:
        for some in decisions_in_batches(log, connection, serials):
            ids += [decision.decision_id for decision in some]
            parts.append(as_table(columns_for_reviewers(log, connection, some)))
            models.update(decision.model for decision in some)
        reader = AnswerReader(log, connection)
    offered = (name for model in sorted(models) for name in reader.classes(model).names)
    classes = list(dict.fromkeys(offered))
    if str(output).lower().endswith(".csv") and (alike := Classes(classes).confusable()):
        notices.warning(
            "A spreadsheet saves the classes %s alike in a CSV file. Write a .xlsx file instead.",
            listed(alike),
        )
    sheet = shortened(as_sheet(ids, parts, {_ANSWER_COLUMN: pa.nulls(len(ids), pa.string())}))
    write_rows(output, sheet, choices={sheet.column_names[-1]: [*classes, NONE_OF_THESE]})


def answer(
    store: Location,
    data: Data,
    *,
    by: str | None = None,
    truth: bool = False,
    id_column: str | None = None,
    new_classes: Sequence[str] = (),
    csv: CsvFormat | None = None,
) -> Answered:
    """Store the answers in a table, all or none. A row with an empty answer stays open.

    Args:
        data: a table with the columns `decision_id` and `answer`. Your own ID will do, in that
            column, in `id` or in the one that was logged. Outcomes may be under the target's name.
        by: the reviewer. Answers without a name count as those of one and the same reviewer.
        truth: these are real outcomes, which outrank any reviewer's opinion. Their unknown IDs
            are counted and skipped, unless fewer than a tenth are known.
        id_column: the column with the IDs, if it has another name.
        new_classes: answers to accept although the model does not know them.
        csv: settles what a CSV file leaves ambiguous.
    """
    if isinstance(new_classes, str) or not all(n.strip() and is_storable(n) for n in new_classes):
        raise InputError(Option("new_classes"), f" must be a list of names, got {new_classes!r}.")
    with opened(store) as log:
        table = read_table(data, csv)
        with log.reading() as connection:
            given = _filled_in(table, *_columns(log, connection, table, id_column, truth))
        rows, name = list(given), (by or "").strip()
        shown = (name or Path(table.origin).name[:200]).encode(errors="replace").decode()
        source = AnswerSource(shown, is_named=bool(name), is_truth=truth)
        labels, n_unknown = read_answers(
            log,
            list(given.values()),
            place=lambda index: table.place(rows[index]),
            new_classes=[name.strip() for name in new_classes],
            is_truth=truth,
        )
        return replace(store_answers(log, labels, source), unknown=n_unknown)


def _columns(
    log: Store, connection: Connection, table: Table, id_column: str | None, is_truth: bool
) -> tuple[str, str]:
    """Return the names of the columns of IDs and of answers. A queue's own come first."""
    id_names = [our_name(ID_COLUMN, table.names), *_logged_id_columns(connection), "id"]
    answer_names = [our_name(_ANSWER_COLUMN, table.names)]
    if is_truth:
        answer_names += [card.target for card in logged_cards(log, connection).values()]
    present = set(map(fold, table.names))

    def first_present(names: list[str]) -> str:
        return next((name for name in names if fold(name) in present), names[0])

    return id_column or first_present(id_names), first_present(answer_names)


def _logged_id_columns(connection: Connection) -> list[str]:
    """Return the name of the user's ID column, going by one decision that has an ID."""
    query = select(decisions.c.case_id, decisions.c.kept).where(
        decisions.c.case_id.is_not(None), decisions.c.kept.is_not(None)
    )
    if (decision := connection.execute(query.limit(1)).first()) is None:
        return []
    return [name for name, cell in json.loads(decision.kept).items() if cell == decision.case_id]


def _filled_in(table: Table, id_column: str, answer_column: str) -> dict[int, tuple[str, str]]:
    """Return the ID and the answer of each row that has an answer, by the row's index."""
    ids, answers = (
        map(cell_text, table.cells.column(table.find(name)).to_pylist())
        for name in (id_column, answer_column)
    )
    return {row: pair for row, pair in enumerate(zip(ids, answers, strict=True)) if pair[1]}


def _refuse_to_lose_answers(log: Store, connection: Connection, output: FilePath | None) -> None:
    """Raise an error if the output exists, unless it is a queue whose answers are all stored."""
    if output is None or not Path(output).is_file() or not Path(output).stat().st_size:
        return
    try:
        table = read_table(output)
        names = [our_name(name, table.names) for name in (ID_COLUMN, _ANSWER_COLUMN)]
        given = list(_filled_in(table, *names).values())
    except InputError as error:
        raise InputError(
            f"{output} is not replaced, since it cannot be read as a queue and may hold answers. "
            "Mend or remove it, or choose another name. The cause: ",
            error.worded(),
        ) from None
    ids = list(map(cell_text, table.cells.column(table.find(names[0])).to_pylist()))
    found = find(connection, ids)
    if n_lost := _n_not_stored(log, connection, given, found):
        raise InputError(
            f"{output} holds answers that are not in the log: {n_lost:,}. "
            "Store them with `demur review answer`, or choose another name."
        )
    held = [rows[-1] for rows in found.values()]
    cards = [log.card(connection, model) for model in {decision.model for decision in held}]
    known = {*names, *(name for card in cards for name in card.numbers + card.categories)}
    known |= {name for decision in held for name in json.loads(decision.kept or "{}")}
    for name, column in zip(table.names, table.cells.columns, strict=True):
        if fold(name) not in map(fold, known) and any(map(cell_text, column.to_pylist())):
            raise InputError(
                f"{output} is not replaced, since the log does not hold its column {quoted(name)}. "
                "Remove the file, or choose another name."
            )


def _n_not_stored(
    log: Store, connection: Connection, given: list[tuple[str, str]], found: dict[str, list[Any]]
) -> int:
    """Return how many of these IDs and answers are not in the log."""
    keys = [found[name][-1].case_key for name, _ in given if name in found]
    stored = defaultdict(list)
    query = select(answers.c.case_key, answers.c.answer).where(log.one_of(answers.c.case_key, keys))
    for key, answer in connection.execute(query.where(answers.c.answer.is_not(None))):
        stored[key].append(answer)

    def is_stored(name: str, typed: str) -> bool:
        labels = stored[found[name][-1].case_key] if name in found else []
        with suppress(InputError):
            return Classes(labels).read(typed) in labels
        return False

    return sum(not is_stored(name, typed) for name, typed in given)
