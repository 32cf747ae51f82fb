"""Turns decisions into entries for the log: their IDs, and which are drawn for a spot check."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.common.errors import InputError, Option
from demur.log.ids import decision_ids, is_drawn, random_lots, stable_lots
from demur.log.store import check_storable, is_storable
from demur.policy.policy import Policy
from demur.runtime.decisions import Decisions
from demur.tables.cells import cell_text

_LEAST_COST = 1e-9


class DecisionColumns(NamedTuple):
    """Decisions by column, in the order of the table's columns after `lookup_key`."""

    decision_id: list[str]
    case_id: list[str | None]
    cost: list[float | None]
    best_guess: list[str]
    confidence: list[float]
    rejected: list[bool]
    reason: list[str]
    chance: list[float]
    spot_check: list[bool]
    saving: list[float]
    inputs: Sequence[str | None]
    kept: Sequence[str | None]
    notes: Sequence[str | None]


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
    records: DecisionColumns
    may_be_logged: bool = False
    repeatable: Repeatable | None = None

    @property
    def ids(self) -> list[str]:
        return self.records.decision_id

    def part(self, rows: slice) -> "Entry":
        return replace(self, records=DecisionColumns._make(each[rows] for each in self.records))


class Recorder:
    """Makes one model's entries, in any thread, without touching the store.

    `kept_columns` are those that a reviewer or a retraining needs beside the inputs.
    """

    def __init__(
        self,
        model: str,
        policy: Policy | Card,
        *,
        id_column: str | None = None,
        spot_check: float | None = None,
    ) -> None:
        self._chance = float(spot_check or 0)
        if not 0 <= self._chance <= 1:
            rule = f" must be between 0 and 1, got {spot_check:g}. 2% is 0.02."
            raise InputError(Option("spot_check"), rule)
        policy = Policy.of(policy) if isinstance(policy, Card) else policy
        self._model, self._policy, self._id_column = model, policy, id_column
        card, self._stake_column = policy.to_card(), policy.prices.stake_column
        self._card_json = card.model_dump_json()
        self._input_columns = {*card.numbers, *card.categories}
        dated = card.period.column if card.period else None
        wanted = [id_column, card.group, dated, self._stake_column]
        self.kept_columns = [name for name in dict.fromkeys(wanted) if name]

    def entry(
        self,
        inputs: Inputs | None,
        decisions: Decisions,
        *,
        kept: Mapping[str, Sequence[Any]] | None = None,
    ) -> Entry:
        """A request's decisions. `kept` has the cells of those `kept_columns` that it held."""
        kept, stakes = kept or {}, None
        if (name := self._stake_column) and name in kept:
            stakes = self._policy.stakes([{name: cell} for cell in kept[name]], {})
        rows = [None] * len(decisions) if inputs is None else json_rows(inputs)
        return self.entry_of_rows(rows, decisions, kept, stakes, None, lambda _: None)

    def entry_of_rows(
        self,
        rows: Sequence[str | None],
        decisions: Decisions,
        kept: Mapping[str, Sequence[Any]],
        stakes: NDArray[np.float64] | None,
        positions: Sequence[str] | None,
        place: Callable[[int], str | None],
    ) -> Entry:
        """`positions` says where each row is, so that deciding it again gives the same ID.

        A row with an ID of the user's is known by that instead, in whichever file it comes.
        """
        texts = {name: list(map(_text, cells)) for name, cells in kept.items()}
        others = {name: cells for name, cells in texts.items() if name not in self._input_columns}
        case_ids = self._case_ids(texts, len(rows), place)
        costs = [None if math.isnan(cost) else cost for cost in decisions.cost.tolist()]
        if positions is None:
            lots = random_lots(len(rows))
        else:
            names = [case or at for case, at in zip(case_ids, positions, strict=True)]
            lots = stable_lots(names, map("{}\0{}\0{}".format, repeat(self._model), costs, rows))
        records = DecisionColumns(
            decision_id=decision_ids(lots),
            case_id=case_ids,
            cost=costs,
            best_guess=decisions.best_guess.tolist(),
            confidence=decisions.confidence.tolist(),
            rejected=decisions.rejected.tolist(),
            reason=decisions.reason.tolist(),
            chance=np.where(decisions.rejected, 1.0, self._chance).tolist(),
            spot_check=(is_drawn(lots, self._chance) & ~decisions.rejected).tolist(),
            saving=_savings(self._policy, decisions, stakes).tolist(),
            inputs=rows,
            kept=_objects(others) if others else [None] * len(rows),
            notes=_notes(decisions),
        )
        return Entry(self._model, self._card_json, records, may_be_logged=positions is not None)

    def _case_ids(
        self, texts: Mapping[str, list[str]], n_rows: int, place: Callable[[int], str | None]
    ) -> list[str | None]:
        if self._id_column is None or self._id_column not in texts:
            return [None] * n_rows
        ids = texts[self._id_column]
        for row, case_id in enumerate(ids):
            if not is_storable(case_id):
                check_storable("an ID", case_id, place=place(row), row=row, column=self._id_column)
        return [case_id or None for case_id in ids]


def _savings(
    policy: Policy, decisions: Decisions, stakes: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """What a review of each row is expected to save; 0 where its stake or cost is unreadable."""
    if stakes is None and (decisions.cost != policy.cost).any():  # a row's cost implies its stake
        price = policy.prices.review_price or policy.review_cost
        saved = price * ((1 - decisions.confidence) / decisions.cost.clip(_LEAST_COST) - 1)
    else:
        saved = policy.savings(decisions.confidence, stakes)
    return np.where(np.isfinite(saved), saved, 0.0)


def json_rows(inputs: Inputs) -> list[str]:
    """Each row as a JSON array. A bad cell is as it was typed, for the reviewer to see."""
    rows = _plain_rows(inputs)
    for (row, at), typed in inputs.bad_cells.items():
        cells = from_json(rows[row])
        cells[at] = _text(typed)
        rows[row] = _json(cells)
    return rows


def _plain_rows(inputs: Inputs) -> list[str]:
    """All numbers go through one call, and 3.0 is written as 3."""
    block = _json(inputs.numbers.tolist()).replace(".0,", ",").replace(".0]", "]")
    numbers = block[2:-2].split("],[")[: len(inputs)]
    if not inputs.categories.shape[1]:
        return [f"[{row}]" for row in numbers]
    comma, texts = "," * bool(inputs.numbers.shape[1]), map(_json, inputs.categories.tolist())
    return [f"[{first}{comma}{rest[1:]}" for first, rest in zip(numbers, texts, strict=True)]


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
    if decisions.shortlist is not None:
        told["shortlist"] = decisions.shortlist.tolist()
    if decisions.because is not None:
        told["because"] = decisions.because
    return [
        _json({name: v for name, v in zip(told, row, strict=True) if v}) if any(row) else None
        for row in zip(*told.values(), strict=True)
    ]
