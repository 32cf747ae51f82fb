"""An open log: its transactions, and the cards that it holds."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Self, TypeAlias, TypeVar

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Table, bindparam, select, text
from sqlalchemy.exc import DBAPIError

from demur.card.schema import Card, parse_card
from demur.common.errors import InputError, Option, quoted
from demur.common.files import FilePath
from demur.log.databases import Columns, PostgreSQL, SQLite
from demur.log.location import LogLocation
from demur.log.migrations import latest_version, migrate, stored_version
from demur.log.schema import models

_MAX_NAME_LENGTH = 200
_T = TypeVar("_T")


class StoreError(InputError):
    """The log cannot be read or written now. The transaction is lost whole or kept whole."""


class Store:
    """Threads may share one. Writers take turns, in every process, so they cannot conflict.

    Args:
        create: make the log if there is none.
        patience: the seconds to wait for another writer.
    """

    def __init__(
        self, location: FilePath | LogLocation, *, create: bool = False, patience: float = 60
    ) -> None:
        self.location = where = LogLocation.of(location)
        self.name = where.name
        self._database = (
            SQLite(where.path, create, patience) if where.path else PostgreSQL(where, patience)
        )
        self._cards: dict[str, Card] = {}
        try:
            self._bring_up_to_date(create)
        except InputError:
            self.close()
            raise

    def _bring_up_to_date(self, create: bool) -> None:
        with self.reading() as connection:
            found = stored_version(connection)
        if found is None and not create:
            raise InputError(f"{self.name} holds no demur log. ", Option("log"), " starts one.")
        if found is not None and found > latest_version():
            raise InputError(
                f"the log {self.name} has version {found}, and this demur reads up to version "
                f"{latest_version()}. Upgrade demur to open it."
            )
        if found != latest_version():
            with self.writing() as connection:
                migrate(connection)
        if create:
            with self._failures():
                self._database.prepare()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.engine.dispose()

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees the log as it was at one moment."""
        return self._transaction(writing=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that no other writer overlaps, and that is on disk when it ends."""
        return self._transaction(writing=True)

    def ping(self) -> None:
        """Raise StoreError unless a decision could be written now."""
        with self.writing() as connection:
            connection.execute(models.delete().where(models.c.model == ""))

    def insert(
        self,
        connection: Connection,
        table: Table,
        columns: Columns,
        same: Mapping[str, Any] | None = None,
    ) -> None:
        """Add rows in the database's fastest way. `same` has the values that all of them share."""
        if n_rows := len(next(iter(columns.values()), ())):
            shared = {name: [value] * n_rows for name, value in (same or {}).items()}
            filled = {
                name: column
                for name, column in {**columns, **shared}.items()
                if column[0] is not None or column.count(None) < n_rows
            }
            self._database.insert(connection, table, filled)

    def one_of(self, column: Column[int], numbers: Sequence[int]) -> ColumnElement[bool]:
        """As `in_`, for any count of numbers: they travel as one JSON array."""
        given: Any = bindparam("numbers", json.dumps(sorted(numbers)), unique=True)
        listed = text(self._database.EACH_OF_JSON).bindparams(given)
        return column.in_(listed.columns(value=BigInteger))

    def purge(self, tries: int = 100) -> bool:
        """Move all that is committed into the database's own file, over any erased values."""
        with self._failures():
            return self._database.purge(tries)

    def card(self, connection: Connection, model: str) -> Card:
        if model not in self._cards:
            stored = connection.scalar(select(models.c.card).where(models.c.model == model))
            self._cards[model] = parse_card(stored, f"the model {model} in {self.name}")
        return self._cards[model]

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        with self._failures():
            self._database.check_present()
            with self._database.engine.connect() as connection:
                try:
                    self._database.begin(connection, writing=writing)
                except DBAPIError as error:
                    if not error.connection_invalidated:
                        raise
                    connection.rollback()  # it was lost while idle, and the next use reconnects
                    self._database.begin(connection, writing=writing)
                yield connection
                connection.commit()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        driver_error: Any = self._database.engine.dialect.loaded_dbapi.Error
        try:
            yield
        except (DBAPIError, driver_error, OSError) as error:
            # The driver's first line. The statement and its values stay out of the message.
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            first_line = str(cause).partition("\n")[0].rstrip(".")
            raise StoreError(f"cannot use the log {self.name}: {first_line}.") from None


Location: TypeAlias = FilePath | LogLocation | Store


def opened(location: Location) -> AbstractContextManager[Store]:
    """A store that stays open only if it was given open."""
    return nullcontext(location) if isinstance(location, Store) else Store(location)


def next_serial(connection: Connection, table: Table) -> int:
    return (connection.exec_driver_sql(f"SELECT max(serial) FROM {table.name}").scalar() or 0) + 1


def in_lots(items: Sequence[_T], size: int = 5000) -> Iterator[Sequence[_T]]:
    """Few enough at a time for one statement's parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))


def is_storable(name: str) -> bool:
    """Whether both databases can hold this ID or name, and index it."""
    is_text = name.isascii() or name.encode(errors="replace").decode() == name
    return len(name) <= _MAX_NAME_LENGTH and "\0" not in name and is_text


def check_storable(what: str, name: str, **where: Any) -> None:
    if not is_storable(name):
        rule = f"{what} must be text of at most {_MAX_NAME_LENGTH} characters"
        raise InputError(f"{rule}, got {quoted(name)}.", **where)
