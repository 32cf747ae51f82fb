"""The log as batch scoring writes it."""

import hashlib
import pickle
import tempfile
from pathlib import Path
from typing import Any, Self

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.common.errors import InputError
from demur.common.files import FilePath, open_input
from demur.log.cases import find
from demur.log.location import LogLocation
from demur.log.recorder import Entry, Recorder, json_rows
from demur.log.store import Store
from demur.log.writing import append
from demur.policy.policy import Policy
from demur.runtime.decisions import Decisions
from demur.tables.folders import DataSet
from demur.tables.sources import Data, is_path
from demur.tables.table import Table

# Each commit rewrites much of the index of IDs, and a service on the same log waits for it.
_ROWS_A_COMMIT = 40_000
_BYTES_A_COMMIT = 24 << 20


def source_of(data: Data) -> str | None:
    """What tells one file from another, whatever its name. A stream or a frame has nothing."""
    if isinstance(data, DataSet):
        parts = [
            (str(file.parent.relative_to(data.folder)), source_of(file)) for file in data.files
        ]
        return _hashed(repr(parts))
    if not is_path(data) or str(data) == "-" or not Path(data).is_file():
        return None
    with open_input(data) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


class TableRecorder(Recorder):
    """Makes the entries for blocks of a table, in any thread or process."""

    def entry(  # type: ignore[override]
        self, table: Table, inputs: Inputs, decisions: Decisions, source: str | None
    ) -> Entry:
        """Without a `source`, these rows' own content stands for it."""
        rows = json_rows(inputs)
        source = source or _hashed("".join(rows))
        positions = [f"\0{source} {line}" for line in table.lines.tolist()]
        kept = self._kept(table)
        stakes = self._policy.stakes(table, {}) if self._stake_column in kept else None
        return self.entry_of_rows(rows, decisions, kept, stakes, positions, table.place)

    def _kept(self, table: Table) -> dict[str, list[Any]]:
        kept = {}
        for name in self.kept_columns:
            try:
                kept[name] = table.cells.column(table.find(name)).to_pylist()
            except InputError:
                if name == self._id_column:
                    raise
        return kept


class ScoringLog:
    """Entries wait in a temporary file until `commit`, so a run that fails logs nothing."""

    def __init__(
        self,
        location: FilePath | LogLocation,
        model: str,
        policy: Policy | Card,
        *,
        id_column: str | None = None,
        spot_check: float | None = None,
    ) -> None:
        self.entries = TableRecorder(model, policy, id_column=id_column, spot_check=spot_check)
        self._store = Store(location, create=True)
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115
        self._n_waiting = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.close()
        self._store.close()

    def holds(self, decision_id: str) -> bool:
        with self._store.reading() as connection:
            return bool(find(connection, [decision_id]))

    def add(self, entry: Entry) -> None:
        pickle.dump(entry, self._waiting)
        self._n_waiting += 1

    def commit(self) -> None:
        self._waiting.seek(0)
        entries, start = [], 0
        for n_left in reversed(range(self._n_waiting)):
            entries.append(pickle.load(self._waiting))
            n_rows, n_bytes = sum(len(e.ids) for e in entries), self._waiting.tell() - start
            if not n_left or n_rows >= _ROWS_A_COMMIT or n_bytes >= _BYTES_A_COMMIT:
                append(self._store, entries)
                entries, start = [], self._waiting.tell()
        self._waiting.seek(0)
        self._n_waiting = 0


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
