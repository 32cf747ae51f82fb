"""The decisions as they were made, as a table for an auditor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from math import inf
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json
from sqlalchemy import Connection, Row, case, func, select

from demur.card.schema import Card
from demur.common.errors import InputError, Option, quoted
from demur.common.files import FilePath
from demur.log import schema
from demur.log.class_names import ClassNames, logged_cards
from demur.log.schema import SECONDS_A_DAY, tallies
from demur.log.store import Location, Store, opened
from demur.policy.shortlist import SEPARATOR
from demur.review.answers.verdicts import Verdicts
from demur.review.records.sheets import ID_COLUMN, as_array, check_sheet, field_columns, free_name
from demur.runtime.decisions import Contribution
from demur.tables.arrays import from_numpy, from_texts
from demur.tables.table import fold
from demur.tables.writing import write_parts

_ROWS_AT_A_TIME = 5000

Moment = str | date | datetime | None


def decisions(
    store: Location, output: FilePath | None, *, since: Moment = None, until: Moment = None
) -> int:
    """Write each logged decision as it was made, oldest first, and return how many there are.

    A row has the `decision_id`, the `time`, the inputs and kept columns, and the results under the
    names that `score --audit` gives them. Then come `spot_check`, and the case's `verdict` with
    `answered_by` and `answered_at`. Verdicts have today's names, so after a class was renamed,
    `best_guess_now` is there to compare them. A forgotten decision has your ID but no inputs. If
    the name of your ID column was forgotten too, or there are several, the IDs are in `case_id`.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        output: a table's file, in the format that its name says; None for standard output.
        since: the first day, such as "2026-03-01", or a time. Without an offset it is in UTC.
        until: the last day, or the time before which to stop.
    """
    start, end = _seconds("since", since, -inf), _seconds("until", until, inf)
    if start >= end:
        raise InputError(Option("until", until), " is before ", Option("since", since), ".")
    with opened(store) as log, log.reading() as connection:
        check_sheet(output, log)
        layout = _Layout()
        for some in _in_period(connection, start, end, _FOR_THE_LAYOUT):
            for decision in some:
                layout.add(log.card(connection, decision.model), decision)
        tabulator = _Tabulator(log, connection, layout)
        parts = map(tabulator.table, _in_period(connection, start, end, schema.decisions.c))
        write_parts(output, tabulator.table([]).schema, parts)
    return layout.n_rows


def _seconds(option: str, given: Moment, default: float) -> float:
    """Return a limit of the period in seconds since 1970. A day as `until` means its end."""
    if given is None:
        return default
    text = str(given).strip()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        rule = " must be a date such as 2026-03-31, or a time such as 2026-03-31T17:00+02:00"
        raise InputError(Option(option), f"{rule}, got {quoted(text)}.") from None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    is_a_day = len(text) <= len("2026-03-31")
    return seconds + SECONDS_A_DAY if is_a_day and option == "until" else seconds


def _in_period(
    connection: Connection, start: float, end: float, columns: Any
) -> Iterator[Sequence[Row[Any]]]:
    """Yield some columns of a period's decisions, a few thousand at a time."""
    day_start = tallies.c.day * float(SECONDS_A_DAY)
    span = select(func.min(tallies.c.first_decision), func.max(tallies.c.last_decision))
    span = span.where(day_start < end, day_start + SECONDS_A_DAY > start)
    first, last = connection.execute(span).one()
    logged = schema.decisions.c
    query = select(*columns).where(logged.time >= start, logged.time < end).order_by(logged.serial)
    for low in range(first, last + 1, _ROWS_AT_A_TIME) if first else ():
        in_range = logged.serial.between(low, low + _ROWS_AT_A_TIME - 1)
        if some := connection.execute(query.where(in_range)).all():
            yield some


# Only an unreadable row can have text in a column of numbers.
_FOR_THE_LAYOUT = [
    *schema.decisions.c["model", "case_id", "forgotten", "kept", "hidden", "notes"],
    case((schema.decisions.c.reason == "unreadable", schema.decisions.c.inputs)).label("inputs"),
]


@dataclass
class _Layout:
    """The columns that the table needs, which must be known before its first row is written.

    Attributes:
        is_text: for each input and kept column, whether it has text and not only numbers.
        id_names: the columns that hold the user's IDs, going by the decisions not forgotten.
    """

    is_text: dict[str, bool] = field(default_factory=dict)
    models: set[str] = field(default_factory=set)
    id_names: set[str] = field(default_factory=set)
    has_forgotten_ids: bool = False
    has_shortlists: bool = False
    n_reasons: int = 0
    n_rows: int = 0

    def add(self, card: Card, decision: Row[Any]) -> None:
        self.n_rows += 1
        if decision.kept:
            kept = from_json(decision.kept)
            self.is_text |= dict.fromkeys(kept, True)
            first_name = next(iter(kept), "")  # the recorder puts the ID first
            if decision.case_id and kept.get(first_name) == decision.case_id:
                self.id_names.add(first_name)
        self.has_forgotten_ids |= _has_forgotten_id(decision)
        if decision.model not in self.models:
            self.models.add(decision.model)
            self.is_text |= {name: self.is_text.get(name, False) for name in card.numbers}
            self.is_text |= dict.fromkeys(card.categories, True)
            self.has_shortlists |= card.shortlist is not None
        if decision.inputs:
            cells = zip(card.numbers, from_json(decision.inputs), strict=False)
            self.is_text |= {name: True for name, cell in cells if isinstance(cell, str)}
        if decision.hidden:
            self.is_text |= dict.fromkeys(from_json(decision.hidden), True)
        if decision.notes:
            self.n_reasons = max(self.n_reasons, len(from_json(decision.notes).get("because", ())))


def _has_forgotten_id(decision: Row[Any]) -> bool:
    """Whether `forget` has erased the user's ID from the kept columns, leaving only `case_id`."""
    return decision.case_id is not None and decision.forgotten is not None


class _Tabulator:
    """Turns decisions into tables that all have the same columns."""

    def __init__(self, store: Store, connection: Connection, layout: _Layout) -> None:
        self._store, self._connection, self._layout = store, connection, layout
        self._verdicts = Verdicts(store, connection)
        self._cards = logged_cards(store, connection)
        self._class_names = ClassNames(self._cards.values())
        taken = set(map(fold, layout.is_text))
        own = *self._identity([]), *self._results([]), *self._outcomes([])
        self._own_names = {name: free_name(name, taken) for name in own}

    def table(self, some: Sequence[Row[Any]]) -> pa.Table:
        is_text = self._layout.is_text
        cells = field_columns(self._store, self._connection, some, with_hidden=is_text)
        if len(self._layout.id_names) == 1:
            (id_name,) = self._layout.id_names
            for row, decision in enumerate(some):
                if _has_forgotten_id(decision):
                    cells[id_name][row] = decision.case_id
        fields = {name: as_array(cells[name], as_text=is_text[name]) for name in is_text}
        first, last = self._identity(some), self._results(some) | self._outcomes(some)
        first, last = ({self._own_names[name]: own[name] for name in own} for own in (first, last))
        return pa.table(first | fields | last)

    def _identity(self, some: Sequence[Row[Any]]) -> dict[str, pa.Array]:
        columns = {
            ID_COLUMN: from_texts(decision.decision_id for decision in some),
            "time": _times([decision.time for decision in some]),
        }
        if self._layout.has_forgotten_ids and len(self._layout.id_names) != 1:
            columns["case_id"] = from_texts(decision.case_id or "" for decision in some)
        return columns

    def _results(self, some: Sequence[Row[Any]]) -> dict[str, pa.Array]:
        notes = [from_json(decision.notes or "{}") for decision in some]
        columns = {
            "prediction": from_texts(map(self._prediction, some)),
            "best_guess": from_texts(decision.best_guess for decision in some),
            "confidence": from_numpy(np.array([each.confidence for each in some], np.float32)),
            "rejected": from_numpy(np.array([decision.rejected for decision in some], bool)),
            "reason": from_texts(decision.reason for decision in some),
            "detail": from_texts(note.get("detail", "") for note in notes),
        }
        if self._layout.has_shortlists:
            lists = (note.get("shortlist", ()) for note in notes)
            columns["shortlist"] = from_texts(map(SEPARATOR.join, lists))
        for rank in range(self._layout.n_reasons):
            columns[f"because_{rank + 1}"] = from_texts(_reason(note, rank) for note in notes)
        costs = np.array([decision.cost for decision in some], np.float64)
        columns["cost"] = from_numpy(costs, np.isnan(costs))
        columns["model"] = from_texts(decision.model for decision in some)
        return columns

    def _prediction(self, decision: Row[Any]) -> str:
        card = self._cards[decision.model]
        return card.reject_label if decision.rejected else decision.best_guess

    def _best_guess_now(self, decision: Row[Any]) -> str:
        return self._class_names.current(self._cards[decision.model].target, decision.best_guess)

    def _outcomes(self, some: Sequence[Row[Any]]) -> dict[str, pa.Array]:
        cases = (self._verdicts.cases.get(decision.case_key) for decision in some)
        verdicts = [self._verdicts.of(answers) if answers else None for answers in cases]
        is_check = np.array([decision.spot_check for decision in some], bool)
        columns = {"spot_check": from_numpy(is_check)}
        if any(card.renamed_classes for card in self._cards.values()):
            columns["best_guess_now"] = from_texts(map(self._best_guess_now, some))
        return columns | {
            "verdict": from_texts(verdict.answer if verdict else "" for verdict in verdicts),
            "answered_by": from_texts(", ".join(each.by) if each else "" for each in verdicts),
            "answered_at": _times([verdict.time if verdict else None for verdict in verdicts]),
        }


def _reason(notes: dict[str, Any], rank: int) -> str:
    reasons = notes.get("because", ())
    return str(Contribution(**reasons[rank])) if rank < len(reasons) else ""


def _times(seconds: Sequence[float | None]) -> pa.Array:
    """Spell times in ISO 8601. Most are those of a whole run, so each is spelt once."""
    spelt = {
        each: f"{datetime.fromtimestamp(int(each), UTC):%Y-%m-%dT%H:%M:%SZ}" if each else ""
        for each in set(seconds)
    }
    return from_texts(spelt[each] for each in seconds)
