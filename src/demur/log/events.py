"""What has happened to each model file: its alarms, how they ended, and its renewals."""

import json
import time
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, insert, select

from demur.log.schema import decisions, events
from demur.log.store import next_serial
from demur.policy.promises import Promise

Kind = Literal[
    "alarm",
    "corrected",  # the answers no longer bear the alarm out
    "retired",  # the file stopped deciding, and its alarm sounds again if it comes back
    "answered",  # the same, because a renewal replaced it
    "acknowledged",  # only later decisions count against the promise
    "prepared",  # a successor was made. It takes effect only once it is in place
    "renewed",
    "kept",  # a renewal left the file as it was, and has something to remember
    "undone",
    "migrated",
]
ALARM_KINDS = ("alarm", "corrected", "retired", "answered", "acknowledged")


@dataclass(frozen=True)
class Event:
    """`last_decision` is the serial of the latest decision in the log at that time."""

    serial: int
    time: float
    model: str
    kind: Kind
    last_decision: int
    note: str
    facts: dict[str, Any]

    @property
    def successor(self) -> str | None:
        """The file that took this one's place."""
        return self.facts.get("successor")

    @property
    def is_news(self) -> bool:
        """Whether people should read of it. The other events are only `renew`'s own memory."""
        return self.kind not in ("prepared", "kept") or bool(self.facts.get("is_news", self.note))

    def is_about(self, promise: Promise) -> bool:
        return all(self.facts.get(key) == value for key, value in facts_about(promise).items())


def facts_about(promise: Promise) -> dict[str, Any]:
    """Return the facts by which an event names a promise."""
    return {
        "promise": promise.max_error,
        "best_guess": promise.best_guess,
        "column": promise.column,
        "value": promise.value,
    }


def new_event(
    connection: Connection, model: str, kind: Kind, note: str = "", **facts: Any
) -> Event:
    """Return the event as it would be recorded now."""
    serial, last_decision = next_serial(connection, events), next_serial(connection, decisions) - 1
    return Event(serial, time.time(), model, kind, last_decision, note, facts)


def add_event(connection: Connection, model: str, kind: Kind, note: str = "", **facts: Any) -> None:
    event = new_event(connection, model, kind, note, **facts)
    connection.execute(insert(events).values(vars(event) | {"facts": json.dumps(facts)}))


def read_events(connection: Connection) -> list[Event]:
    rows = connection.execute(select(events).order_by(events.c.serial)).mappings()
    return [Event(**{**row, "facts": json.loads(row["facts"])}) for row in rows]
