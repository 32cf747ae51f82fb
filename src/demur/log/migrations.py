"""Brings a log's tables up to date.

To change the schema, edit `schema.py`, add a step here that makes the same change to an older
log, and store fixtures of the new version beside the old ones. A step spells out the tables and
the card keys that it uses, and never imports today's, so that later changes cannot break it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, MetaData, Row, Table, insert, inspect, select, update

from demur.log.databases import Database
from demur.log.schema import metadata, version
from demur.log.to_format_2 import to_format_2
from demur.log.to_format_3 import to_format_3

STEPS: list[Callable[[Connection], object]] = [to_format_2, to_format_3]
"""The first step turns version 1 into 2, and so on."""

_ROWS_AT_A_TIME = 10_000


def latest_version() -> int:
    return len(STEPS) + 1


def stored_version(connection: Connection) -> int | None:
    """Return the log's format, or None for a database that holds no log."""
    if not inspect(connection).has_table(version.name):
        return None
    return connection.scalar(select(version.c.version))


def migrate(connection: Connection, database: Database) -> None:
    """Create the log or bring it to the latest format, and guard it against older writers.

    Both databases can roll back a change of tables, so a failed step leaves the old log.
    """
    found = stored_version(connection)
    if found is not None and found >= latest_version():  # another program was quicker
        return
    database.remove_guard(connection)
    if found is None:
        metadata.create_all(connection)
        connection.execute(insert(version).values(version=latest_version()))
    else:
        for step in STEPS[found - 1 :]:
            step(connection)
        connection.execute(update(version).values(version=latest_version()))
    database.add_guard(connection, list(metadata.tables))


def copy_tables(source: Connection, target: Connection) -> None:
    """Copy a log of any format into an empty database, which may be of another kind."""
    stored = MetaData()
    stored.reflect(source, only=lambda name, _: name.startswith("demur_"))
    for table in stored.tables.values():
        for column in table.columns:
            column.type, column.server_default = column.type.as_generic(), None
        table.create(target)
        for rows in _batches_of_rows(source, table):
            target.execute(insert(table), [row._asdict() for row in rows])


def _batches_of_rows(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    """Only the tables with a serial number are read in several parts. They are the large ones."""
    if "serial" not in table.c:
        yield from connection.execute(select(table)).partitions(_ROWS_AT_A_TIME)
        return
    last, query = 0, select(table).order_by(table.c.serial).limit(_ROWS_AT_A_TIME)
    while rows := connection.execute(query.where(table.c.serial > last)).all():
        yield rows
        last = rows[-1].serial
