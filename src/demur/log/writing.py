"""Appends entries to the log."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain, compress
from operator import or_
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from demur.common.errors import InputError, quoted
from demur.log.ids import lookup_key
from demur.log.recorder import DecisionColumns, Entry, Repeatable
from demur.log.schema import SECONDS_A_DAY, decisions, models, open_cases, requests, tallies
from demur.log.store import Store, in_lots, next_serial

Appended = bytes | InputError | None

_REQUESTS = select(requests.c.key, requests.c.fingerprint, requests.c.response).where(
    requests.c.key.in_(bindparam("keys"))
)
_ADD_TO_TALLY = (
    update(tallies)
    .where(tallies.c.model == bindparam("of"), tallies.c.day == bindparam("on"))
    .values(
        decisions=tallies.c.decisions + bindparam("n_decisions"),
        rejected=tallies.c.rejected + bindparam("n_rejected"),
        last_decision=bindparam("last"),
    )
)


def append(store: Store, entries: Sequence[Entry]) -> list[Appended]:
    """Commit the entries in one transaction.

    Returns:
        For each entry, None if it is now in the log. For one whose key was used before, the
        response that was given then, or the reason why that cannot be given again.
    """
    outcomes: list[Appended] = []
    by_model = defaultdict(list)
    with store.writing() as connection:
        seen = _earlier_requests(connection, entries)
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
            _insert(store, connection, some)
    return outcomes


def _insert(store: Store, connection: Connection, entries: list[Entry]) -> None:
    """Entries of one model. Either all of them are requests, or none is."""
    columns = zip(*(entry.records for entry in entries), strict=True)
    records = DecisionColumns._make(list(chain.from_iterable(column)) for column in columns)
    keys = list(map(lookup_key, records.decision_id))
    if any(entry.may_be_logged for entry in entries):
        rows = _not_logged(store, connection, records.decision_id, keys)
        if len(rows) < len(keys):
            keys = [keys[row] for row in rows]
            records = DecisionColumns._make([column[row] for row in rows] for column in records)
    if not (n_rows := len(records.decision_id)):
        return
    model, now, first = entries[0].model, time.time(), next_serial(connection, decisions)
    shared = [range(first, first + n_rows), [now] * n_rows, [model] * n_rows]
    store.insert(connection, decisions, [*shared, keys, *records])

    is_open = list(map(or_, records.rejected, records.spot_check))
    cases = [*shared, records.spot_check, map(rank, records.spot_check, records.saving)]
    store.insert(connection, open_cases, [list(compress(column, is_open)) for column in cases])

    ends = accumulate(len(entry.ids) for entry in entries)
    keyed = [
        (
            _hashed(it.key),
            it.fingerprint,
            first + end - len(entry.ids),
            first + end - 1,
            it.response,
        )
        for entry, end in zip(entries, ends, strict=True)
        if (it := entry.repeatable) and entry.ids
    ]
    store.insert(connection, requests, list(zip(*keyed, strict=True)))

    day, last, n_rejected = int(now // SECONDS_A_DAY), first + n_rows - 1, sum(records.rejected)
    counts = {"n_decisions": n_rows, "n_rejected": n_rejected, "last": last}
    if not connection.execute(_ADD_TO_TALLY, {"of": model, "on": day, **counts}).rowcount:
        connection.execute(insert(tallies).values((model, day, n_rows, n_rejected, first, last)))
        if connection.scalar(select(models.c.model).where(models.c.model == model)) is None:
            connection.execute(insert(models).values(model=model, card=entries[0].card))


def rank(spot_check: bool, saving: float) -> float:
    """An open case's place among those of its kind. The lowest is reviewed first."""
    return 0.0 if spot_check else -saving


def _not_logged(store: Store, connection: Connection, ids: list[str], keys: list[int]) -> list[int]:
    """The rows whose ID is new, each ID once."""
    rows = {name: row for row, name in enumerate(ids)}
    query = select(decisions.c.decision_id).where(store.one_of(decisions.c.lookup_key, keys))
    for logged in connection.scalars(query):
        rows.pop(logged, None)
    return list(rows.values())


def _earlier_requests(connection: Connection, entries: Sequence[Entry]) -> dict[str, Any]:
    keys = [_hashed(entry.repeatable.key) for entry in entries if entry.repeatable]
    return {
        key: (fingerprint, response)
        for some in in_lots(keys)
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
