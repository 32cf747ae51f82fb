"""Appends entries to the log, so that a case is opened once and counted once."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, false, insert, select, update

from demur.common.errors import InputError, quoted
from demur.log.ids import draws
from demur.log.recorder import DecisionColumns, Entry, Repeatable
from demur.log.schema import (
    SECONDS_A_DAY,
    answers,
    decisions,
    events,
    models,
    open_cases,
    requests,
    tallies,
)
from demur.log.store import Store, in_lots, next_serial

Appended = bytes | InputError | None

_SHUFFLED_SECONDS = 3600  # a service's spot checks of so long are handed out in no order
_REQUESTS = select(requests.c.key, requests.c.fingerprint, requests.c.response).where(
    requests.c.key.in_(bindparam("keys"))
)
_ADD_TO_TALLY = (
    update(tallies)
    .where(tallies.c.model == bindparam("of"), tallies.c.day == bindparam("on"))
    .values(
        decisions=tallies.c.decisions + bindparam("n_cases"),
        rejected=tallies.c.rejected + bindparam("n_rejected"),
        outside=tallies.c.outside + bindparam("n_outside"),
        review_bill=tallies.c.review_bill + bindparam("bill"),
        last_decision=bindparam("last"),
    )
)
_RAISE_CHANCE = (
    update(decisions)
    .where(decisions.c.serial == bindparam("of"))
    .values(chance=bindparam("raised"), spot_check=bindparam("is_drawn"))
)


@dataclass
class Run:
    """What the commits of one scoring run share. `first` is the serial of its first decision."""

    time: float = field(default_factory=lambda: time.time())
    first: int | None = None


def append(store: Store, entries: Sequence[Entry], run: Run | None = None) -> list[Appended]:
    """Commit the entries in one transaction.

    Returns:
        For each entry, None if it is now in the log. For one whose key was used before, the
        response that was given then, or the reason why that cannot be given again.
    """
    outcomes: list[Appended] = []
    by_model = defaultdict(list)
    with store.writing() as connection:
        seen = _earlier_requests(connection, [e.repeatable for e in entries if e.repeatable])
        for entry in entries:
            request = entry.repeatable
            if request and (key := _hashed(request.key)) in seen:
                outcomes.append(_repeated(request, *seen[key]))
                continue
            if request:
                seen[key] = request.fingerprint, request.response
            outcomes.append(None)
            by_model[entry.model].append(entry)
        for some in by_model.values():
            _insert(store, connection, some, run)
    return outcomes


def earlier_response(connection: Connection, request: Repeatable) -> Appended:
    """As `append` answers a key, for a request that logs no decision."""
    found = _earlier_requests(connection, [request]).get(_hashed(request.key))
    return _repeated(request, *found) if found else None


def keep_response(connection: Connection, request: Repeatable) -> None:
    row = _hashed(request.key), request.fingerprint, 0, 0, request.response
    connection.execute(insert(requests).values(row))


class _Earlier(NamedTuple):
    """A decision of a case that is not a repeat."""

    serial: int
    model: str
    is_as_filed: bool
    rejected: bool
    chance: float
    spot_check: bool
    forgotten: float | None


class _Sorting:
    """Sorts new decisions by what the log already holds of their cases.

    Attributes:
        rows: those to insert, and `is_repeat` for each of them.
        counted: the rows whose case is new to this model.
        opened: for each case that now goes to review, its decision's serial and its row.
        raised: earlier decisions whose chance of a spot check is now higher.
    """

    def __init__(
        self, store: Store, connection: Connection, model: str, records: DecisionColumns, first: int
    ) -> None:
        self._store, self._connection = store, connection
        self._model, self._records, self._first = model, records, first
        self.rows, self.is_repeat, self.counted = list[int](), list[bool](), list[int]()
        self.opened, self.raised = list[tuple[int, int]](), list[dict[str, Any]]()
        self._earlier = defaultdict[int, list[_Earlier]](list)
        query = select(decisions.c.case_key, *decisions.c[_Earlier._fields]).where(
            store.one_of(decisions.c.case_key, records.case_key), decisions.c.is_repeat == false()
        )
        for key, *fields in connection.execute(query):
            self._earlier[key].append(_Earlier(*fields))

    def sort(self, *, may_be_logged: bool) -> None:
        records, keys = self._records, self._records.case_key
        logged = self._logged() if may_be_logged else set()
        if not (logged or self._earlier) and len(set(keys)) == len(keys):  # as it mostly is
            self.rows = self.counted = list(range(len(keys)))
            self.is_repeat = [False] * len(keys)
            sent = np.flatnonzero(np.logical_or(records.rejected, records.spot_check)).tolist()
            self.opened = [(self._first + row, row) for row in sent]
            return
        query = select(answers.c.case_key).where(
            self._store.one_of(answers.c.case_key, list(self._earlier))
        )
        answered = set(self._connection.scalars(query)) if self._earlier else set()
        for row, key in enumerate(keys):
            self._add(
                row, is_logged=records.decision_id[row] in logged, is_answered=key in answered
            )
            logged.add(records.decision_id[row])

    def _logged(self) -> set[str]:
        """A decision of a new case is new, unless its case had another key before a migration."""
        records, query = self._records, select(events.c.serial).where(events.c.kind == "migrated")
        keys = records.lookup_key
        if self._connection.scalar(query) is None:
            pairs = zip(keys, records.case_key, strict=True)
            keys = [key for key, case in pairs if case in self._earlier]
        wanted = self._store.one_of(decisions.c.lookup_key, keys)
        found = set(self._connection.scalars(select(decisions.c.decision_id).where(wanted)))
        return found.intersection(records.decision_id)

    def _add(self, row: int, *, is_logged: bool, is_answered: bool) -> None:
        records, serial = self._records, self._first + len(self.rows)
        earlier = self._earlier[records.case_key[row]]
        kind = self._model, records.is_as_filed[row], records.rejected[row]
        own = _Earlier(serial, *kind, records.chance[row], records.spot_check[row], None)
        was_sent = any((e.rejected or e.spot_check) and not e.forgotten for e in earlier)
        like = next((e for e in earlier if e[1:4] == kind and not e.forgotten), None)
        if like and own.chance > like.chance:
            is_drawn = own.spot_check or like.spot_check
            self.raised.append({"of": like.serial, "raised": own.chance, "is_drawn": is_drawn})
            earlier[earlier.index(like)] = like._replace(chance=own.chance, spot_check=is_drawn)
        elif is_logged:
            return
        if (own.rejected or own.spot_check) and not (was_sent or is_answered):
            self.opened.append((like.serial if like else serial, row))
        if is_logged:
            return
        if all(each.model != self._model for each in earlier):
            self.counted.append(row)
        self.rows.append(row)
        self.is_repeat.append(like is not None)
        earlier += [] if like else [own]


def _insert(store: Store, connection: Connection, entries: list[Entry], run: Run | None) -> None:
    """Entries of one model. Either all of them are requests, or none is."""
    columns = zip(*(entry.records for entry in entries), strict=True)
    records = DecisionColumns._make(list(chain.from_iterable(column)) for column in columns)
    model, first, shared = entries[0].model, next_serial(connection, decisions), run or Run()
    sorting = _Sorting(store, connection, model, records, first)
    sorting.sort(may_be_logged=any(entry.may_be_logged for entry in entries))
    shared.first, n_rows = shared.first or first, len(sorting.rows)

    new: dict[str, Any] = records._asdict()
    if n_rows < len(records.decision_id):
        new = {name: [column[row] for row in sorting.rows] for name, column in new.items()}
    same = {"time": shared.time, "model": model, "run": shared.first}
    new |= {"serial": range(first, first + n_rows), "is_repeat": sorting.is_repeat}
    store.insert(connection, decisions, new, same)
    if sorting.raised:
        connection.execute(_RAISE_CHANCE, sorting.raised)
    if sorting.opened:
        serials, rows = zip(*sorting.opened, strict=True)
        fields = (np.take(c, rows) for c in (records.spot_check, records.saving, records.case_key))
        is_check, saving, keys = fields
        order = ranks(is_check, saving, keys, shared.time, 1 if run else _SHUFFLED_SECONDS)
        cases = {"decision": serials, "spot_check": is_check.tolist(), "rank": order.tolist()}
        same = {"time": shared.time, "model": model, "is_second": False}
        store.insert(connection, open_cases, cases, same)
    _keep_requests(store, connection, entries, first)
    if n_rows or sorting.opened:
        _tally(connection, entries[0], records, sorting, shared.time, range(first, first + n_rows))


def ranks(is_check: Any, saving: Any, keys: Any, at: float, shuffled_seconds: float = 1) -> Any:
    """Open cases' places among those of their kind. The lowest is reviewed first.

    Spot checks go newest first, so that a backlog does not delay the alarm, and otherwise at
    random.
    """
    return np.where(is_check, shuffled_seconds * draws(keys, "order") - at, np.negative(saving))


def _keep_requests(store: Store, connection: Connection, entries: list[Entry], first: int) -> None:
    ends = accumulate(len(entry.ids) for entry in entries)
    keyed = [
        (_hashed(it.key), it.fingerprint, first + end - len(e.ids), first + end - 1, it.response)
        for e, end in zip(entries, ends, strict=True)
        if (it := e.repeatable) and e.ids
    ]
    columns = zip(requests.columns.keys(), zip(*keyed, strict=True), strict=False)
    store.insert(connection, requests, dict(columns))


def _tally(
    connection: Connection,
    entry: Entry,
    records: DecisionColumns,
    sorting: _Sorting,
    now: float,
    serials: range,
) -> None:
    model, day, last = entry.model, int(now // SECONDS_A_DAY), serials.stop - 1
    counts = {
        "n_cases": len(sorting.counted),
        "n_rejected": sum(records.rejected[row] for row in sorting.counted),
        "n_outside": sum(not records.is_as_filed[row] for row in sorting.counted),
        "bill": len(sorting.opened) * (entry.review_price or 0.0),
    }
    if connection.execute(_ADD_TO_TALLY, {"of": model, "on": day, "last": last, **counts}).rowcount:
        return
    n_cases, n_rejected, *more = counts.values()
    row = model, day, n_cases, n_rejected, min(serials.start, last), last, *more
    connection.execute(insert(tallies).values(row))
    if connection.scalar(select(models.c.model).where(models.c.model == model)) is None:
        connection.execute(insert(models).values(model=model, card=entry.card))


def _earlier_requests(connection: Connection, asked: Sequence[Repeatable]) -> dict[str, Any]:
    return {
        key: (fingerprint, response)
        for some in in_lots([_hashed(request.key) for request in asked])
        for key, fingerprint, response in connection.execute(_REQUESTS, {"keys": some})
    }


def _repeated(request: Repeatable, fingerprint: str, response: bytes | None) -> Appended:
    used = f"the Idempotency-Key {quoted(request.key)} was used before"
    if fingerprint != request.fingerprint:
        return InputError(f"{used}, with another request. Give each request a key of its own.")
    return (
        InputError(f"{used}, and its rows have been forgotten.") if response is None else response
    )


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
