"""An open log: its transactions, and the cards that it holds."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeAlias, TypeVar

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Table, bindparam, select, text
from sqlalchemy.exc import DBAPIError

from demur.card.schema import Card, parse_card
from demur.common.errors import InputError, Option, quoted
from demur.common.files import FilePath
from demur.log.databases import Columns, Database, PostgreSQL, SQLite
from demur.log.location import LogLocation
from demur.log.migrations import copy_tables, latest_version, migrate, stored_version
from demur.log.schema import models

_MAX_NAME_LENGTH = 200
_T = TypeVar("_T")


class StoreError(InputError):
    """The log cannot be read or written now. The transaction is lost whole or kept whole."""


class Store:
    """An open log, which threads may share. Writers take turns, also across processes.

    Args:
        create: make the log if there is none.
        read_only: change nothing. A log of an older format is then read from a temporary copy,
            which is migrated in its place.
        patience: the seconds to wait for another writer.
    """

    def __init__(
        self,
        location: FilePath | LogLocation,
        *,
        create: bool = False,
        read_only: bool = False,
        patience: float = 60,
    ) -> None:
        self.location = where = LogLocation.of(location)
        self.name = where.name
        self._read_only = read_only
        self._database: Database = (
            SQLite(where.path, latest_version(), patience, create=create, read_only=read_only)
            if where.path
            else PostgreSQL(where, latest_version(), patience)
        )
        self._cards: dict[str, Card] = {}
        self._temporary_files = ExitStack()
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
            if self._read_only:
                self._switch_to_a_copy()
            with self._transaction(writing=True) as connection:
                migrate(connection, self._database)
        if create:
            with self._failures():
                self._database.prepare()

    def _switch_to_a_copy(self) -> None:
        folder = self._temporary_files.enter_context(TemporaryDirectory(prefix="demur-log-"))
        copy = SQLite(Path(folder, "log.db"), latest_version(), 0, create=True, read_only=False)
        with self.reading() as source, copy.engine.connect() as target:
            copy.begin(target, writing=True)
            copy_tables(source, target)
            target.commit()
        self._database.engine.dispose()
        self._database = copy

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.engine.dispose()
        self._temporary_files.close()

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees the log as it was at one moment."""
        return self._transaction(writing=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that no other writer overlaps, and that is on disk when it ends."""
        if self._read_only:
            raise StoreError(f"cannot write to the log {self.name}: it was opened for reading.")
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
        """Insert rows, given by column. `same` has the columns with one value for all rows."""
        if n_rows := len(next(iter(columns.values()), ())):
            shared = {name: [value] * n_rows for name, value in (same or {}).items()}
            filled = {
                name: column
                for name, column in {**columns, **shared}.items()
                if column[0] is not None or column.count(None) < n_rows
            }
            self._database.insert(connection, table, filled)

    def insert_rows(
        self, connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]
    ) -> None:
        """Insert rows that all have the same columns."""
        if rows:
            self.insert(connection, table, {name: [row[name] for row in rows] for name in rows[0]})

    def one_of(self, column: Column[int], numbers: Sequence[int]) -> ColumnElement[bool]:
        """Return `column.in_(numbers)`, without a limit on how many numbers there are."""
        given: Any = bindparam("numbers", json.dumps(sorted(numbers)), unique=True)
        listed = text(self._database.EACH_OF_JSON).bindparams(given)
        return column.in_(listed.columns(value=BigInteger))

    def purge(self, tries: int = 100) -> bool:
        """Overwrite erased values on disk, and return whether that could be done now."""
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
        except BrokenPipeError:  # of the caller's output, which a command streams while it reads
            raise
        except (DBAPIError, driver_error, OSError) as error:
            # The driver's first line. The statement and its values stay out of the message.
            cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
            first_line = str(cause).partition("\n")[0].rstrip(".")
            raise StoreError(f"cannot use the log {self.name}: {first_line}.") from None


Location: TypeAlias = FilePath | LogLocation | Store


def opened(location: Location) -> AbstractContextManager[Store]:
    """Open a log for a `with` block. A store that is given open is left open."""
    return nullcontext(location) if isinstance(location, Store) else Store(location)


def next_serial(connection: Connection, table: Table) -> int:
    return (connection.exec_driver_sql(f"SELECT max(serial) FROM {table.name}").scalar() or 0) + 1


def in_batches(items: Sequence[_T], size: int = 5000) -> Iterator[Sequence[_T]]:
    """Split items into batches that are small enough for one statement's parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))


def is_storable(name: str) -> bool:
    """Whether both databases can hold this ID or name, and index it."""
    is_text = name.isascii() or name.encode(errors="replace").decode() == name
    return len(name) <= _MAX_NAME_LENGTH and "\0" not in name and is_text


def check_storable(what: str, name: str, **where: Any) -> None:
    if not is_storable(name):
        rule = f"{what} must be text of at most {_MAX_NAME_LENGTH} characters"
        raise InputError(f"{rule}, got {quoted(name)}.", **where)
