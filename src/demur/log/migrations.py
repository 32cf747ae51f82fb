"""Brings a log's tables up to date.

To change the schema, edit `schema.py`, add a step here that makes the same change to an older
log, and store a fixture of the new version beside the old ones.
"""

from collections.abc import Callable

from sqlalchemy import Connection, insert, inspect, select, update

from demur.log.schema import metadata, version
from demur.log.to_format_2 import to_format_2

STEPS: list[Callable[[Connection], object]] = [to_format_2]
"""The first step turns version 1 into 2, and so on."""


def latest_version() -> int:
    return len(STEPS) + 1


def stored_version(connection: Connection) -> int | None:
    """None for a database that holds no log."""
    if not inspect(connection).has_table(version.name):
        return None
    return connection.scalar(select(version.c.version))


def migrate(connection: Connection) -> None:
    """Both databases can roll back a change of tables, so a failed step leaves the old log."""
    found = stored_version(connection)
    if found is None:
        metadata.create_all(connection)
        connection.execute(insert(version).values(version=latest_version()))
    elif found < latest_version():
        for step in STEPS[found - 1 :]:
            step(connection)
        connection.execute(update(version).values(version=latest_version()))
