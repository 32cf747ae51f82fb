"""The log as batch scoring writes it."""

import hashlib
import pickle
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from demur.columns.inputs import Inputs
from demur.common.files import FilePath, open_input
from demur.log.cases import find
from demur.log.location import LogLocation
from demur.log.recorder import Entry, Origin, Recorder, json_rows
from demur.log.store import Store
from demur.log.writing import Run, append
from demur.policy.policy import Policy
from demur.runtime.decisions import Decisions
from demur.tables.folders import DataSet
from demur.tables.sources import Data, is_path
from demur.tables.table import Table, fold

# Each commit rewrites much of the index of IDs, and a service on the same log waits for it.
_ROWS_A_COMMIT = 40_000
_BYTES_A_COMMIT = 24 << 20


def source_of(data: Data) -> str | None:
    """Return a hash of a file's or a data set's content, or None for a stream or a frame."""
    if isinstance(data, DataSet):
        parts = [
            (str(file.parent.relative_to(data.folder)), source_of(file)) for file in data.files
        ]
        return _hashed(repr(parts))
    if not is_path(data) or str(data) == "-" or not Path(data).is_file():
        return None
    with open_input(data) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def table_entry(
    recorder: Recorder,
    source: str | None,
    table: Table,
    inputs: Inputs,
    decisions: Decisions,
    by_file_policy: NDArray[np.bool_],
) -> Entry:
    """Return the entry for one part of a table. Without a `source`, its rows' hash is used."""
    present = set(map(fold, table.names))
    required = recorder.required_columns
    names = [name for name in recorder.kept_columns if fold(name) in present or name in required]
    return recorder.entry(
        inputs,
        decisions,
        kept={name: table.cells.column(table.find(name)).to_pylist() for name in names},
        by_file_policy=by_file_policy,
        stakes=recorder.policy.stakes_if_there(table),
        origin=Origin(
            source or _hashed("".join(json_rows(inputs))), table.lines.tolist(), table.place
        ),
    )


class ScoringLog:
    """Entries wait in a temporary file until `commit`, so a run that fails logs nothing."""

    def __init__(
        self,
        location: FilePath | LogLocation,
        model: str,
        policy: Policy,
        *,
        id_column: str | None = None,
        spot_check: float | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        self.recorder = Recorder(
            model, policy, id_column=id_column, spot_check=spot_check, keep=keep
        )
        self._run = Run()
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
                append(self._store, entries, self._run)
                entries, start = [], self._waiting.tell()
        self._waiting.seek(0)
        self._n_waiting = 0


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
