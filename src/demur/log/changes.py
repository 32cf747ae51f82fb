"""Works out what new decisions add to the log, given what it already holds of their cases."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Row, false, select

from demur.log.judgement import stored_judgement
from demur.log.recorder import DecisionColumns
from demur.log.schema import answers, decisions, events, open_cases
from demur.log.store import Store


class Result(NamedTuple):
    """A later decision of a case with the same result is a repeat."""

    model: str
    by_file_policy: bool
    rejected: bool


_result = cache(Result)  # a run has few different ones, and very many rows


@dataclass(slots=True)
class LoggedDecision:
    serial: int
    result: Result
    chance: float
    spot_check: bool
    is_forgotten: bool = False


@dataclass(slots=True)
class LoggedCase:
    """What the log holds of one case.

    Attributes:
        decisions: those that are not repeats.
        open_decision: the serial under which the case is open, if it is.
        is_open_as_check: whether it waits there as a spot check.
        was_answered: whether it ever had an answer, even one that does not count.
    """

    decisions: list[LoggedDecision] = field(default_factory=list)
    open_decision: int | None = None
    is_open_as_check: bool = False
    was_answered: bool = False
    has_verdict: bool = False


@dataclass
class Changes:
    """What to write. A row is a position in the new decisions.

    Attributes:
        inserted: the rows that are not yet in the log, and `is_repeat` for each of them.
        counted: the rows whose case is new to this model.
        raised: earlier decisions whose chance of a spot check is now higher.
        opened: for each case that now goes to review, its decision's serial and its row.
        redrawn: the same for each open rejection that is now a spot check. It must wait among the
            checks, since its place among the rejections would depend on how hard it is.
        completed: the serial and the new `hidden` of each logged decision that gains a column.
        answered_before: the keys of the cases that ever had an answer.
        has_new_guess_on_answered: whether one of those gets a decision that is no repeat.
    """

    inserted: list[int] = field(default_factory=list)
    is_repeat: list[bool] = field(default_factory=list)
    counted: list[int] = field(default_factory=list)
    raised: list[LoggedDecision] = field(default_factory=list)
    opened: list[tuple[int, int]] = field(default_factory=list)
    redrawn: list[tuple[int, int]] = field(default_factory=list)
    completed: list[tuple[int, str]] = field(default_factory=list)
    answered_before: set[int] = field(default_factory=set)
    has_new_guess_on_answered: bool = False


def find_changes(
    store: Store,
    connection: Connection,
    model: str,
    records: DecisionColumns,
    first_serial: int,
    *,
    may_be_logged: bool,
) -> Changes:
    """With `may_be_logged`, the decisions' IDs may be in the log, as when a file is rescored."""
    keys = records.case_key
    cases = _logged_cases(store, connection, keys)
    logged = _already_logged(store, connection, records, cases) if may_be_logged else {}
    if not cases and not logged and len(set(keys)) == len(keys):
        return _all_new(records, first_serial)
    identities = list(zip(records.decision_id, records.rejected, strict=True))
    may_change = (  # a logged decision changes its case only if it is now drawn
        key
        for key, identity, is_check in zip(keys, identities, records.spot_check, strict=True)
        if is_check or identity not in logged
    )
    if known := {key: cases[key] for key in may_change if key in cases}:
        _note_open_cases(store, connection, known)
        _note_answers(store, connection, known)
    changes = Changes(answered_before={key for key, case in cases.items() if case.was_answered})
    seen = set(logged)
    for row, (key, identity) in enumerate(zip(keys, identities, strict=True)):
        result = _result(model, records.by_file_policy[row], records.rejected[row])
        serial = first_serial + len(changes.inserted)
        new = LoggedDecision(serial, result, records.chance[row], records.spot_check[row])
        _add(changes, cases[key], new, row, is_logged=identity in seen)
        seen.add(identity)
        if (hidden := records.hidden[row]) and identity in logged:
            _complete(changes, logged[identity], hidden)
    return changes


def _all_new(records: DecisionColumns, first_serial: int) -> Changes:
    """The usual situation, which needs no loop."""
    rows = list(range(len(records.case_key)))
    sent = np.flatnonzero(np.logical_or(records.rejected, records.spot_check)).tolist()
    opened = [(first_serial + row, row) for row in sent]
    return Changes(inserted=rows, is_repeat=[False] * len(rows), counted=rows, opened=opened)


def _add(
    changes: Changes, case: LoggedCase, new: LoggedDecision, row: int, *, is_logged: bool
) -> None:
    """Note what one decision changes, in `changes` and in its case."""
    alike = next((d for d in case.decisions if d.result == new.result and not d.is_forgotten), None)
    if alike and new.chance > alike.chance:
        alike.chance, alike.spot_check = new.chance, alike.spot_check or new.spot_check
        changes.raised.append(alike)
    elif is_logged:
        return

    if case.open_decision is None:
        if (new.result.rejected or new.spot_check) and not case.has_verdict:
            case.open_decision, case.is_open_as_check = (alike or new).serial, new.spot_check
            changes.opened.append((case.open_decision, row))
    elif new.spot_check and not case.is_open_as_check:
        case.is_open_as_check = True
        changes.redrawn.append((case.open_decision, row))

    if is_logged:
        return
    if all(earlier.result.model != new.result.model for earlier in case.decisions):
        changes.counted.append(row)
    changes.inserted.append(row)
    changes.is_repeat.append(alike is not None)
    if alike is None:
        case.decisions.append(new)
        changes.has_new_guess_on_answered |= case.was_answered


def _complete(changes: Changes, decision: Row[Any], hidden: str) -> None:
    """Add the columns that a decision was logged without. What it has is never changed."""
    if decision.forgotten is None and decision.hidden != hidden:
        merged = from_json(hidden) | from_json(decision.hidden or "{}")
        changes.completed.append((decision.serial, to_json(merged).decode()))


def _logged_cases(
    store: Store, connection: Connection, keys: list[int]
) -> defaultdict[int, LoggedCase]:
    cases = defaultdict[int, LoggedCase](LoggedCase)
    query = select(
        *decisions.c["case_key", "serial", "chance", "spot_check", "forgotten"],
        *decisions.c[Result._fields],
    ).where(store.one_of(decisions.c.case_key, keys), decisions.c.is_repeat == false())
    for key, serial, chance, is_check, forgotten, *result in connection.execute(query).all():
        logged = LoggedDecision(serial, _result(*result), chance, is_check, forgotten is not None)
        cases[key].decisions.append(logged)
    return cases


def _note_open_cases(store: Store, connection: Connection, cases: dict[int, LoggedCase]) -> None:
    serials = select(decisions.c.serial).where(store.one_of(decisions.c.case_key, list(cases)))
    query = select(*open_cases.c["case_key", "decision", "spot_check"]).where(
        open_cases.c.decision.in_(serials)
    )
    for key, serial, is_check in connection.execute(query).all():
        cases[key].open_decision, cases[key].is_open_as_check = serial, is_check


def _note_answers(store: Store, connection: Connection, cases: dict[int, LoggedCase]) -> None:
    query = select(*answers.c["case_key", "reviewer", "is_truth", "answer"]).where(
        store.one_of(answers.c.case_key, list(cases))
    )
    in_order = connection.execute(query.order_by(answers.c.serial))
    latest = {(key, reviewer, is_truth): answer for key, reviewer, is_truth, answer in in_order}
    discarded = stored_judgement(connection).discarded
    for (key, reviewer, is_truth), answer in latest.items():
        cases[key].was_answered = True
        if answer is not None and (is_truth or reviewer not in discarded):
            cases[key].has_verdict = True


def _already_logged(
    store: Store, connection: Connection, records: DecisionColumns, cases: dict[int, LoggedCase]
) -> dict[tuple[str, bool], Row[Any]]:
    """Return the logged decisions that may be these, by their ID and whether they were rejected.

    Only a known case can have a logged decision, unless a migration gave its case another key.
    """
    lookup_keys = records.lookup_key
    if connection.scalar(select(events.c.serial).where(events.c.kind == "migrated")) is None:
        pairs = zip(lookup_keys, records.case_key, strict=True)
        lookup_keys = [lookup_key for lookup_key, case_key in pairs if case_key in cases]
    query = select(*decisions.c["decision_id", "rejected", "serial", "hidden", "forgotten"])
    found = connection.execute(query.where(store.one_of(decisions.c.lookup_key, lookup_keys)))
    return {decision[:2]: decision for decision in found.all()}
