"""Turns decisions into entries for the log: their IDs, and which are drawn for a spot check."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import repeat
from os import urandom
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from demur._card import Card
from demur._decisions import Decisions
from demur._errors import InputError, quoted
from demur._inputs import Inputs
from demur._money import read_stakes
from demur._table.cells import cell_text
from demur.review._order import savings
from demur.review._store import check_storable, is_storable

# A decision's lot is random bytes, or a hash where it must come out the same again. Its first
# bytes are the ID, and the rest are the draw, so an ID says nothing about a spot check.
_ID_BYTES, _DRAW_BYTES = 10, 6
_LOT_BYTES = _ID_BYTES + _DRAW_BYTES


class Record(NamedTuple):
    """One decision, in the order of the table's columns after `model`."""

    decision_id: str
    case_id: str | None
    cost: float | None
    best_guess: str
    confidence: float
    rejected: bool
    reason: str
    chance: float
    spot_check: bool
    saving: float
    inputs: str | None
    kept: str | None
    notes: str | None


class Repeatable(NamedTuple):
    """A request with an Idempotency-Key: a hash of what it asked, and what it was told."""

    key: str
    fingerprint: str
    response: bytes


@dataclass
class Entry:
    """Decisions of one model. If `may_be_logged`, those already in the log are passed over."""

    model: str
    card: str
    records: list[Record]
    may_be_logged: bool = False
    repeatable: Repeatable | None = None

    @property
    def ids(self) -> list[str]:
        return [record[0] for record in self.records]


class Recorder:
    """Makes one model's entries, in any thread, without touching the store.

    `card` has the prices in force. `kept_columns` are those that a reviewer or a retraining needs
    beside the inputs.
    """

    def __init__(
        self,
        model: str,
        card: Card,
        *,
        id_column: str | None = None,
        spot_check: float | None = None,
    ) -> None:
        self._chance = float(spot_check or 0)
        if not 0 <= self._chance <= 1:
            raise InputError(f"spot-check must be between 0 and 1, got {spot_check:g}. 2% is 0.02.")
        self._model = model
        self._card, self._card_json = card, card.model_dump_json()
        self._id_column = id_column
        self._input_columns = {*card.numbers, *card.categories}
        wanted = [
            id_column,
            card.group,
            card.period.column if card.period else None,
            card.stake_column,
        ]
        self.kept_columns = [name for name in dict.fromkeys(wanted) if name]

    def entry(
        self,
        inputs: Inputs | None,
        decisions: Decisions,
        *,
        kept: Mapping[str, Sequence[Any]] | None = None,
        key: str | None = None,
    ) -> Entry:
        """A request's decisions. `kept` has the cells of those `kept_columns` that it held."""
        rows = None if inputs is None else input_rows(inputs)
        kept, stakes = kept or {}, None
        if (name := self._card.stake_column) and name in kept:
            stakes = read_stakes(self._card, [{name: cell} for cell in kept[name]], {})
        return self.entry_of_rows(rows, decisions, kept, stakes, None, "row {}".format)

    def entry_of_rows(
        self,
        rows: list[list[Any]] | None,
        decisions: Decisions,
        kept: Mapping[str, Sequence[Any]],
        stakes: NDArray[np.float64] | None,
        positions: Sequence[str] | None,
        place: Callable[[int], str],
    ) -> Entry:
        """`positions` says where each row is, so that deciding it again gives the same ID.

        A row with an ID of the user's is known by that instead, in whichever file it comes.
        """
        n_rows = len(decisions)
        texts = {name: [_text(cell) for cell in cells] for name, cells in kept.items()}
        case_ids = self._case_ids(texts, n_rows, place)
        inputs = [None] * n_rows if rows is None else list(map(_json, rows))
        costs = [None if math.isnan(cost) else cost for cost in decisions.cost.tolist()]
        if positions is None:
            lots = [urandom(_LOT_BYTES) for _ in range(n_rows)]
        else:
            lots = [
                hashlib.sha256(f"{self._model}\0{cost}\0{case or at}\0{row}".encode()).digest()
                for cost, case, at, row in zip(costs, case_ids, positions, inputs, strict=True)
            ]
        rejected = decisions.rejected.tolist()
        below = self._chance * 256**_DRAW_BYTES
        others = {name: cells for name, cells in texts.items() if name not in self._input_columns}
        columns = zip(
            # The letter stops a spreadsheet from reading an ID as a number.
            ["d" + lot[:_ID_BYTES].hex() for lot in lots],
            case_ids,
            costs,
            decisions.best_guess.tolist(),
            decisions.confidence.tolist(),
            rejected,
            decisions.reason.tolist(),
            [1.0 if is_rejected else self._chance for is_rejected in rejected],
            [
                not is_rejected and int.from_bytes(lot[_ID_BYTES:_LOT_BYTES]) < below
                for is_rejected, lot in zip(rejected, lots, strict=True)
            ],
            savings(self._card, decisions, stakes).tolist(),
            inputs,
            _objects(others) if others else repeat(None),
            _notes(decisions),
            strict=False,
        )
        records = list(map(Record._make, columns))
        return Entry(self._model, self._card_json, records, may_be_logged=positions is not None)

    def _case_ids(
        self, texts: Mapping[str, list[str]], n_rows: int, place: Callable[[int], str]
    ) -> Sequence[str | None]:
        if self._id_column is None or self._id_column not in texts:
            return [None] * n_rows
        ids = texts[self._id_column]
        for row, case_id in enumerate(ids):
            if not is_storable(case_id):
                check_storable(f"{place(row)}, column {quoted(self._id_column)}: an ID", case_id)
        return [case_id or None for case_id in ids]


def input_rows(inputs: Inputs) -> list[list[Any]]:
    return list(map(list.__add__, inputs.numbers.tolist(), inputs.categories.tolist()))


def _text(cell: object) -> str:
    text = cell.strip() if type(cell) is str else cell_text(cell)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _json(value: object) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def _objects(columns: Mapping[str, Sequence[Any]]) -> list[str]:
    rows = zip(*columns.values(), strict=True)
    return [_json(dict(zip(columns, row, strict=True))) for row in rows]


def _notes(decisions: Decisions) -> list[str | None]:
    told: dict[str, Sequence[Any]] = {"detail": decisions.detail.tolist()}
    if (shortlist := getattr(decisions, "shortlist", None)) is not None:
        told["shortlist"] = shortlist.tolist()
    if (because := getattr(decisions, "because", None)) is not None:
        told["because"] = [list(map(asdict, reasons)) for reasons in because]
    return [
        _json({name: v for name, v in zip(told, row, strict=True) if v}) if any(row) else None
        for row in zip(*told.values(), strict=True)
    ]
