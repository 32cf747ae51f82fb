"""All that differs between SQLite and PostgreSQL.

Each database has a guard against older writers. A server that was started before a migration
does not look at the log's format again, so triggers refuse the rows of every connection that has
not declared the log's format.
"""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    BigInteger,
    Boolean,
    Connection,
    Double,
    LargeBinary,
    Table,
    Text,
    create_engine,
    event,
)
from sqlalchemy.exc import OperationalError

from demur.common.errors import InputError, needs_extra
from demur.common.files import check_output
from demur.log.location import LogLocation

Columns = Mapping[str, Sequence[Any]]

_ROWS_A_STATEMENT = 1000  # SQLite takes 32,766 values in one
_SQLITE_SETTINGS = (
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -65536",
    "trusted_schema = ON",  # the guard's triggers call a function of ours
)
_COPY_TYPES: dict[type, str] = {
    BigInteger: "int8",
    Boolean: "bool",
    Double: "float8",
    LargeBinary: "bytea",
    Text: "text",
}
_WRITERS_LOCK = int.from_bytes(b"demur")
# A server's readiness probe deletes no row from this table, so an older server stops being ready.
_PROBED_TABLE = "demur_models"


class SQLite:
    EACH_OF_JSON = "SELECT value FROM json_each(:numbers)"

    def __init__(
        self, path: Path, log_format: int, patience: float, *, create: bool, read_only: bool
    ) -> None:
        if path.exists() and not path.is_file():
            raise InputError(f"cannot use {path} as a log: it is a folder, a pipe or a device.")
        if create:
            check_output(path)
            with suppress(FileExistsError):  # SQLite gives its other files the same permissions
                path.resolve().touch(0o600, exist_ok=False)
        elif not path.exists():
            raise InputError(f"cannot read the log {path}: the file does not exist.")
        self._path = path.resolve()
        self._patience = patience
        self._inode: int | None = None
        # Only a connection that has this function can compile the guard's triggers. SQLite shows
        # the name to the others in its error.
        self._guard_function = f"upgrade_demur_to_write_log_format_{log_format}"
        # A normal connection would move a killed writer's commits into the main file. Without such
        # commits, a read-only connection would leave two empty files behind.
        mode = "ro" if read_only and Path(f"{self._path}-wal").exists() else "rw"
        url = URL.create(
            "sqlite", database=self._path.as_uri(), query={"uri": "true", "mode": mode}
        )
        self.engine = create_engine(url, connect_args={"timeout": patience}, max_overflow=-1)
        event.listen(self.engine, "connect", self._set_up)

    def _set_up(self, driver: Any, _: object) -> None:
        driver.isolation_level = None  # `begin` starts each transaction
        driver.create_function(self._guard_function, 0, bool)
        for setting in _SQLITE_SETTINGS:
            driver.execute(f"PRAGMA {setting}")

    def add_guard(self, connection: Connection, tables: Sequence[str]) -> None:
        guarded = [(table, "INSERT") for table in tables] + [(_PROBED_TABLE, "DELETE")]
        for table, action in guarded:
            connection.exec_driver_sql(
                f"CREATE TRIGGER {table}_guard_{action.lower()} BEFORE {action} ON {table} "
                f"WHEN 0 BEGIN SELECT {self._guard_function}(); END"
            )

    def remove_guard(self, connection: Connection) -> None:
        query = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB ?"
        for name in connection.exec_driver_sql(query, ("demur_*_guard_*",)).scalars().all():
            connection.exec_driver_sql(f"DROP TRIGGER {name}")

    def check_present(self) -> None:
        """SQLite would go on writing to a file that was removed or replaced, and lose it all."""
        if self._inode is not None and self._path.stat().st_ino != self._inode:
            raise OSError(0, "another file has taken its place")

    def prepare(self) -> None:
        """Turn on the write-ahead log, with which readers block no writer."""
        deadline = time.monotonic() + self._patience
        with self.engine.connect() as connection:
            while True:
                try:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    return
                except OperationalError as error:  # SQLite does not itself wait for this lock
                    if "locked" not in str(error.orig) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    def begin(self, connection: Connection, *, writing: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
        self._inode = self._inode or self._path.stat().st_ino

    def insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        # The driver binds an int several times faster than a bool.
        flags = [name for name in columns if isinstance(table.c[name].type, Boolean)]
        columns = {**columns, **{name: bytes(columns[name]) for name in flags}}
        # Many rows a statement, because the driver gives up Python's lock at each statement.
        width, into = len(columns), _with_columns(table, columns)
        for start in range(0, len(next(iter(columns.values()))), _ROWS_A_STATEMENT):
            some = [column[start : start + _ROWS_A_STATEMENT] for column in columns.values()]
            values: list[Any] = [None] * (width * len(some[0]))
            for at, column in enumerate(some):
                values[at::width] = column
            marks = ",".join([f"({','.join('?' * width)})"] * len(some[0]))
            # A failure undoes the whole transaction, so the statement needs no journal of its own.
            connection.exec_driver_sql(f"INSERT OR FAIL INTO {into} VALUES {marks}", tuple(values))

    def purge(self, tries: int) -> bool:
        """Overwrite erased values, and say whether that could be done now.

        A checkpoint that waits for a reader blocks every writer meanwhile, so this one never waits.
        """
        with self.engine.connect() as connection:
            connection.detach()
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            for _ in range(tries):
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    return True
                time.sleep(0.05)
        return False


class PostgreSQL:
    # The inner SELECT hides how many there are, so that the planner looks each one up.
    EACH_OF_JSON = "SELECT unnest((SELECT CAST(translate(:numbers, '[]', '{}') AS bigint[])))"

    def __init__(self, location: LogLocation, log_format: int, patience: float) -> None:
        with needs_extra("review"):
            import psycopg  # noqa: F401
        self._format, self._patience_ms = log_format, int(patience * 1000)
        limits = {
            "connect_timeout": str(int(min(max(patience, 2), 10))),
            "tcp_user_timeout": str(self._patience_ms),
            "keepalives_idle": "5",
            "client_encoding": "utf8",
        }
        self.engine = create_engine(
            "postgresql+psycopg://",
            connect_args={
                **limits,
                **location.libpq_keywords(),
                "autocommit": True,  # `begin` starts each transaction
                "prepare_threshold": None,  # behind a pooler, the next one has another session
            },
            max_overflow=-1,
        )

    def add_guard(self, connection: Connection, tables: Sequence[str]) -> None:
        connection.exec_driver_sql(f"""
            CREATE FUNCTION demur_guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF current_setting('demur.format', true) IS DISTINCT FROM '{self._format}' THEN
                    RAISE 'it has format {self._format} now. Upgrade demur to write to it';
                END IF;
                RETURN NULL;
            END $$""")
        for table in tables:
            actions = "INSERT OR DELETE" if table == _PROBED_TABLE else "INSERT"
            connection.exec_driver_sql(
                f"CREATE TRIGGER demur_guard BEFORE {actions} ON {table} "
                "FOR EACH STATEMENT EXECUTE FUNCTION demur_guard()"
            )

    def remove_guard(self, connection: Connection) -> None:
        connection.exec_driver_sql("DROP FUNCTION IF EXISTS demur_guard CASCADE")

    def check_present(self) -> None: ...

    def prepare(self) -> None: ...

    def begin(self, connection: Connection, *, writing: bool) -> None:
        if not writing:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
            return
        # The second limit frees the lock of a writer that has frozen or lost its network.
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL demur.format = {self._format};"
            f"SET LOCAL lock_timeout = {self._patience_ms};"
            "SET LOCAL idle_in_transaction_session_timeout = 20000;"
            # Until a new table has statistics, the planner would read all of it at each commit.
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off;"
            f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})"
        )

    def insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        cursor: Any = connection.connection.cursor()
        into = _with_columns(table, columns)
        with cursor, cursor.copy(f"COPY {into} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([_COPY_TYPES[type(table.c[name].type)] for name in columns])
            for row in zip(*columns.values(), strict=True):
                copy.write_row(row)

    def purge(self, tries: int) -> bool:
        """The server's own vacuum does it."""
        return True


Database = SQLite | PostgreSQL


def _with_columns(table: Table, columns: Columns) -> str:
    names = ",".join(f'"{name}"' for name in columns)
    return f"{table.name} ({names})"
