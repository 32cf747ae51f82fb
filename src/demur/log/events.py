"""What has happened to each model: its alarms, how they ended, and its renewals."""

import json
import time
from typing import Any, Literal

from sqlalchemy import Connection, Row, insert, select

from demur.log.schema import decisions, events
from demur.log.store import next_serial

Kind = Literal[
    "alarm",
    "corrected",  # and so the alarm has ended, as it has after each of the next three
    "retired",
    "acknowledged",
    "answered",  # by a renewal
    "renewed",
    "kept",  # a renewal tried a challenger, and left the file as it was
    "undone",
    "migrated",
]
ENDINGS = ("corrected", "retired", "acknowledged", "answered")
RESTARTS = ("acknowledged", "answered")
"""After these, only later decisions count against the promise."""


def add_event(connection: Connection, model: str, kind: Kind, note: str = "", **facts: Any) -> None:
    row = {
        "serial": next_serial(connection, events),
        "time": time.time(),
        "model": model,
        "kind": kind,
        "last_decision": next_serial(connection, decisions) - 1,
        "note": note,
        "facts": json.dumps(facts),
    }
    connection.execute(insert(events).values(row))


def read_events(connection: Connection) -> list[Row[Any]]:
    return list(connection.execute(select(events).order_by(events.c.serial)))


def facts_of(event: Row[Any]) -> dict[str, Any]:
    return json.loads(event.facts)
