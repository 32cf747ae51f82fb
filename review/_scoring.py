"""The log as batch scoring writes it."""

import hashlib
import pickle
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np

from demur._card import Card
from demur._decisions import Decisions
from demur._errors import InputError
from demur._files import FilePath, open_input
from demur._inputs import Inputs
from demur._money import read_stakes
from demur._table.cells import cell_text
from demur._table.sources import Data, is_path
from demur._table.table import Table
from demur.review._recorder import Entry, Recorder, input_rows
from demur.review._store import Store
from demur.review._writing import append


def source_of(data: Data) -> str | None:
    """What tells one file from another, whatever its name. A stream or a frame has nothing."""
    if not is_path(data) or str(data) == "-" or not Path(data).is_file():
        return None
    with open_input(data) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


class ScoringLog:
    """Entries wait in a temporary file until `commit`, so a run that fails logs nothing."""

    def __init__(
        self,
        location: FilePath,
        model: str,
        card: Card,
        *,
        id_column: str | None = None,
        spot_check: float | None = None,
    ) -> None:
        self._recorder = Recorder(model, card, id_column=id_column, spot_check=spot_check)
        self._card = card
        self._id_column = id_column
        self._store = Store(location, create=True)
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115
        self._n_waiting = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.close()
        self._store.close()

    def entry(
        self, table: Table, inputs: Inputs, decisions: Decisions, source: str | None
    ) -> Entry:
        """Any thread may call this. Without a `source`, these rows' own content stands for it."""
        rows = input_rows(inputs)
        for row, at in np.argwhere(np.isinf(inputs.numbers)).tolist():  # a bad cell, as typed
            column = table.cells.column(table.find(self._card.numbers[at]))
            rows[row][at] = cell_text(column[row].as_py())
        source = source or hashlib.sha256(repr(rows).encode()).hexdigest()[:32]
        positions = [f"\0{source} {line}" for line in table.lines.tolist()]
        kept = self._kept(table)
        stakes = read_stakes(self._card, table, {}) if self._card.stake_column in kept else None
        return self._recorder.entry_of_rows(rows, decisions, kept, stakes, positions, table.place)

    def add(self, entry: Entry) -> None:
        pickle.dump(entry, self._waiting)
        self._n_waiting += 1

    def commit(self) -> None:
        """One transaction an entry, so that a service on the same log never waits long."""
        self._waiting.seek(0)
        for _ in range(self._n_waiting):
            append(self._store, [pickle.load(self._waiting)])
        self._waiting.seek(0)
        self._n_waiting = 0

    def _kept(self, table: Table) -> dict[str, list[Any]]:
        kept = {}
        for name in self._recorder.kept_columns:
            try:
                kept[name] = table.cells.column(table.find(name)).to_pylist()
            except InputError:
                if name == self._id_column:
                    raise
        return kept
