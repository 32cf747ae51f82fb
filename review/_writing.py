"""Appends entries to the log."""

import hashlib
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from demur._errors import InputError, quoted
from demur.review._order import rank
from demur.review._recorder import Entry, Record, Repeatable
from demur.review._schema import SECONDS_A_DAY, decisions, models, open_cases, requests, tallies
from demur.review._store import Store, in_lots, next_serial

Outcome = bytes | InputError | None

_LOGGED = select(decisions.c.decision_id).where(decisions.c.decision_id.in_(bindparam("ids")))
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


def append(store: Store, entries: Sequence[Entry]) -> list[Outcome]:
    """Commit the entries in one transaction.

    Returns:
        For each entry, None if it is now in the log. For one whose key was used before, the
        response that was given then, or the reason why that cannot be given again.
    """
    outcomes: list[Outcome] = []
    with store.writing() as connection:
        now, serial = time.time(), next_serial(connection, decisions)
        seen = _earlier_requests(connection, entries)
        rows: dict[str, list[tuple[int, Record]]] = {}
        new_requests = []
        for entry in entries:
            request = entry.repeatable
            if request and (key := _hashed(request.key)) in seen:
                outcomes.append(_repeated(request, *seen[key]))
                continue
            outcomes.append(None)
            records = _not_logged(connection, entry) if entry.may_be_logged else entry.records
            if not records:
                continue
            if request:
                seen[key] = request.fingerprint, request.response
                last = serial + len(records) - 1
                new_requests.append((key, request.fingerprint, serial, last, request.response))
            rows.setdefault(entry.model, []).extend(enumerate(records, serial))
            serial += len(records)
        cards = {entry.model: entry.card for entry in entries}
        for model, numbered in rows.items():
            _insert(store, connection, model, now, numbered)
            _tally(connection, model, cards[model], now, numbered)
        store.insert(connection, requests, new_requests)
    return outcomes


def _insert(
    store: Store, connection: Connection, model: str, now: float, rows: list[tuple[int, Record]]
) -> None:
    store.insert(connection, decisions, [(serial, now, model, *record) for serial, record in rows])
    opened = [
        (serial, now, model, record.spot_check, rank(record))
        for serial, record in rows
        if record.rejected or record.spot_check
    ]
    store.insert(connection, open_cases, opened)


def _tally(
    connection: Connection, model: str, card: str, now: float, rows: list[tuple[int, Record]]
) -> None:
    day, first, last = int(now // SECONDS_A_DAY), rows[0][0], rows[-1][0]
    n_rejected = sum(record.rejected for _, record in rows)
    counts = {"n_decisions": len(rows), "n_rejected": n_rejected, "last": last}
    if connection.execute(_ADD_TO_TALLY, {"of": model, "on": day, **counts}).rowcount:
        return
    connection.execute(insert(tallies).values((model, day, len(rows), n_rejected, first, last)))
    if connection.scalar(select(models.c.model).where(models.c.model == model)) is None:
        connection.execute(insert(models).values(model=model, card=card))


def _not_logged(connection: Connection, entry: Entry) -> list[Record]:
    records = {record.decision_id: record for record in entry.records}
    for ids in in_lots(list(records)):
        for logged in connection.scalars(_LOGGED, {"ids": ids}).all():
            del records[logged]
    return list(records.values())


def _earlier_requests(connection: Connection, entries: Sequence[Entry]) -> dict[str, Any]:
    keys = [_hashed(entry.repeatable.key) for entry in entries if entry.repeatable]
    return {
        key: (fingerprint, response)
        for some in in_lots(keys)
        for key, fingerprint, response in connection.execute(_REQUESTS, {"keys": some})
    }


def _repeated(request: Repeatable, fingerprint: str, response: bytes | None) -> Outcome:
    used = f"the Idempotency-Key {quoted(request.key)} was used before"
    if fingerprint != request.fingerprint:
        return InputError(f"{used}, with another request. Give each request a key of its own.")
    return (
        InputError(f"{used}, and its rows have been forgotten.") if response is None else response
    )


def _hashed(key: str) -> str:
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
