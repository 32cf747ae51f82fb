"""Appends decisions to the log, so that a case is opened once and counted once."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import Connection, bindparam, insert, select, update

from demur.log.changes import Changes, find_changes
from demur.log.databases import Columns
from demur.log.ids import draws
from demur.log.judgement import make_judgement_due
from demur.log.recorder import DecisionColumns, Entry, none_for_nan
from demur.log.requests import Replay, replays
from demur.log.schema import SECONDS_A_DAY, decisions, models, open_cases, requests, tallies
from demur.log.store import Store, next_serial

_SHUFFLED_SECONDS = 3600  # A server's spot checks are shuffled within this many seconds.
_ADD_TO_TALLY = (
    update(tallies)
    .where(tallies.c.model == bindparam("of_model"), tallies.c.day == bindparam("of_day"))
    .values(
        decisions=tallies.c.decisions + bindparam("add_decisions"),
        rejected=tallies.c.rejected + bindparam("add_rejected"),
        outside=tallies.c.outside + bindparam("add_outside"),
        review_bill=tallies.c.review_bill + bindparam("add_review_bill"),
        last_decision=bindparam("last"),
    )
)
_UPDATE_DECISION = update(decisions).where(decisions.c.serial == bindparam("of_serial"))
_UPDATE_OPEN_CASE = update(open_cases).where(open_cases.c.decision == bindparam("of_serial"))


@dataclass
class Run:
    """The start time and the first serial of a run that spans several transactions."""

    time: float = field(default_factory=lambda: time.time())
    first: int | None = None


def append(store: Store, entries: Sequence[Entry], run: Run | None = None) -> list[Replay]:
    """Commit the entries in one transaction.

    Returns:
        For each entry, None if it is now in the log. For one whose idempotency key was used before,
        the response that was given then, or the reason why that cannot be given again.
    """
    by_model = defaultdict(list)
    with store.writing() as connection:
        outcomes = replays(connection, [entry.request for entry in entries])
        for entry, replay in zip(entries, outcomes, strict=True):
            if replay is None:
                by_model[entry.model].append(entry)
        for of_one_model in by_model.values():
            _write(store, connection, of_one_model, run)
    return outcomes


def ranks(
    is_check: ArrayLike, saving: ArrayLike, keys: ArrayLike, at: ArrayLike, shuffled_seconds: float
) -> NDArray[np.float64]:
    """Return the keys by which open cases are sorted. The lowest is reviewed first.

    Rejections go by what a review saves. Spot checks go newest first, so that a backlog does not
    delay the alarm, and at random within `shuffled_seconds`.
    """
    newest_first = shuffled_seconds * draws(keys, "order") - np.asarray(at)
    return np.where(is_check, newest_first, np.negative(saving))


def decoy_ranks(stakes: Sequence[float | None], keys: ArrayLike) -> NDArray[np.float64]:
    """Return the sort keys of decoys: rejections that are mixed in to hide the spot checks.

    A row is rejected more often the larger its stake. This order draws rejections with a chance of
    one over their stake, so that their stakes are spread much like those of the accepted rows.
    """
    return np.asarray(stakes, np.float64) * draws(keys, "decoy")


def _write(store: Store, connection: Connection, entries: list[Entry], run: Run | None) -> None:
    """Write entries of one model. All come from a server, or all from one batch `run`."""
    shuffled_seconds = 1  # a batch run's decisions all have one time
    if run is None:
        shuffled_seconds, run = _SHUFFLED_SECONDS, Run()
    columns = zip(*(entry.records for entry in entries), strict=True)
    records = DecisionColumns._make(list(chain.from_iterable(column)) for column in columns)
    model, first = entries[0].model, next_serial(connection, decisions)
    may_be_logged = any(entry.may_be_logged for entry in entries)
    changes = find_changes(store, connection, model, records, first, may_be_logged=may_be_logged)
    serials = range(first, first + len(changes.inserted))
    run.first = run.first or first

    new: dict[str, Any] = records._asdict()
    if len(serials) < len(records.decision_id):
        new = {name: [column[row] for row in changes.inserted] for name, column in new.items()}
    new |= {"serial": serials, "is_repeat": changes.is_repeat}
    store.insert(connection, decisions, new, {"time": run.time, "model": model, "run": run.first})
    if changes.raised:
        raised = [
            {"of_serial": each.serial, "chance": each.chance, "spot_check": each.spot_check}
            for each in changes.raised
        ]
        connection.execute(_UPDATE_DECISION, raised)
    if changes.completed:
        completed = [{"of_serial": serial, "hidden": text} for serial, text in changes.completed]
        connection.execute(_UPDATE_DECISION, completed)
    has_stakes = any(entry.has_stakes for entry in entries)
    opened = _opened_cases(records, changes, run.time, shuffled_seconds, has_stakes=has_stakes)
    store.insert(connection, open_cases, opened, {"time": run.time, "model": model})
    _move_to_spot_checks(connection, records, changes, run.time, shuffled_seconds)
    if changes.has_new_guess_on_answered:  # which changes the reviewers' estimated errors
        make_judgement_due(connection)
    _keep_requests(store, connection, entries, first)
    if serials or changes.opened:
        _tally(connection, entries[0], records, changes, run.time, serials)


def _opened_cases(
    records: DecisionColumns,
    changes: Changes,
    now: float,
    shuffled_seconds: float,
    *,
    has_stakes: bool,
) -> Columns:
    if not changes.opened:
        return {}
    serials, rows = zip(*changes.opened, strict=True)
    is_check = [records.spot_check[row] for row in rows]
    savings = [records.saving[row] for row in rows]
    keys = [records.case_key[row] for row in rows]
    columns: dict[str, Sequence[Any]] = {
        "decision": serials,
        "spot_check": is_check,
        "rank": ranks(is_check, savings, keys, now, shuffled_seconds).tolist(),
        "is_second": [False] * len(rows),
        "case_key": keys,
        "is_fresh": [key not in changes.answered_before for key in keys],
    }
    if has_stakes:
        may_be_decoy = np.logical_and(columns["is_fresh"], np.logical_not(is_check))
        decoys = decoy_ranks([records.stake[row] for row in rows], keys)
        columns["decoy_rank"] = none_for_nan(np.where(may_be_decoy, decoys, np.nan))
    return columns


def _move_to_spot_checks(
    connection: Connection,
    records: DecisionColumns,
    changes: Changes,
    now: float,
    shuffled_seconds: float,
) -> None:
    if not changes.redrawn:
        return
    keys = [records.case_key[row] for _, row in changes.redrawn]
    new_ranks = ranks(True, 0, keys, now, shuffled_seconds).tolist()
    redrawn = [
        {"of_serial": serial, "spot_check": True, "rank": rank, "decoy_rank": None}
        for (serial, _), rank in zip(changes.redrawn, new_ranks, strict=True)
    ]
    connection.execute(_UPDATE_OPEN_CASE, redrawn)


def _keep_requests(store: Store, connection: Connection, entries: list[Entry], first: int) -> None:
    rows = []
    for entry in entries:
        serials = range(first, first + len(entry.ids))
        if entry.request and serials:
            rows.append(entry.request.as_row(serials))
        first = serials.stop
    store.insert_rows(connection, requests, rows)


def _tally(
    connection: Connection,
    entry: Entry,
    records: DecisionColumns,
    changes: Changes,
    now: float,
    serials: range,
) -> None:
    """Add to the model's counts for the day, and store its card if the model is new."""
    model, day, last = entry.model, int(now // SECONDS_A_DAY), serials.stop - 1
    counts = {
        "decisions": len(changes.counted),
        "rejected": sum(records.rejected[row] for row in changes.counted),
        "outside": sum(not records.by_file_policy[row] for row in changes.counted),
        "review_bill": len(changes.opened) * (entry.review_price or 0.0),
    }
    added: dict[str, object] = {f"add_{name}": count for name, count in counts.items()}
    added |= {"of_model": model, "of_day": day, "last": last}
    if connection.execute(_ADD_TO_TALLY, added).rowcount:
        return
    span = {"first_decision": min(serials.start, last), "last_decision": last}
    connection.execute(insert(tallies).values(model=model, day=day, **counts, **span))
    if connection.scalar(select(models.c.model).where(models.c.model == model)) is None:
        connection.execute(insert(models).values(model=model, card=entry.card))
