"""Turns decisions into entries for the log: their IDs, their cases, and the spot checks."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from demur.columns.inputs import Inputs
from demur.common.errors import InputError, Option
from demur.log.ids import (
    case_keys,
    decision_ids,
    draws,
    hashed_id_bytes,
    lookup_keys,
    random_id_bytes,
)
from demur.log.requests import KeyedRequest
from demur.log.store import check_storable, is_storable
from demur.policy.policy import Policy
from demur.runtime.decisions import Decisions
from demur.tables.cells import cell_text

DEFAULT_SPOT_CHECK = 0.05  # for a model that promises an error


class DecisionColumns(NamedTuple):
    """Decisions by column, under the names that the table gives them."""

    lookup_key: list[int]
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
    case_key: list[int]
    is_as_filed: list[bool]
    stake: Sequence[float | None]


@dataclass
class Entry:
    """Decisions of one model. If `may_be_logged`, those already in the log are passed over."""

    model: str
    card: str
    records: DecisionColumns
    review_price: float | None = None
    may_be_logged: bool = False
    request: KeyedRequest | None = None

    @property
    def ids(self) -> list[str]:
        return self.records.decision_id

    def part(self, rows: slice) -> "Entry":
        return replace(self, records=DecisionColumns._make(each[rows] for each in self.records))

    def spot_check_draws(self) -> NDArray[np.float64]:
        """Each spot check would not have been drawn at this chance or a lower one."""
        return draws(self.records.case_key, "spot check")[self.records.spot_check]


@dataclass(frozen=True)
class Origin:
    """Where a file's rows are from, so that deciding them again gives the same IDs and cases."""

    source: str
    lines: list[int]
    place: Callable[[int], str]


class Recorder:
    """Makes one model's entries, in any thread, without touching the store.

    `kept_columns` are those that a reviewer or a retraining needs beside the inputs.
    """

    def __init__(
        self,
        model: str,
        policy: Policy,
        *,
        id_column: str | None = None,
        spot_check: float | None = None,
    ) -> None:
        if spot_check is None:
            spot_check = DEFAULT_SPOT_CHECK * policy.promises.concern_errors
        self.chance = float(spot_check)
        if not 0 <= self.chance <= 1:
            rule = f" must be between 0 and 1, got {spot_check:g}. 2% is 0.02."
            raise InputError(Option("spot_check"), rule)
        self.policy, self.id_column, self._model, card = policy, id_column, model, policy.card
        self._card_json = card.model_dump_json()
        self._input_columns = {*card.numbers, *card.categories}
        dated = card.period.column if card.period else None
        wanted = [id_column, card.group, dated, policy.stake_column]
        self.kept_columns = [name for name in dict.fromkeys(wanted) if name]

    def entry(
        self,
        inputs: Inputs | None,
        decisions: Decisions,
        *,
        kept: Mapping[str, Sequence[Any]],
        is_as_filed: NDArray[np.bool_],
        stakes: NDArray[np.float64] | None = None,
        origin: Origin | None = None,
    ) -> Entry:
        """`kept` has the cells of those `kept_columns` that the rows held."""
        policy, n_rows, card = self.policy, len(decisions), self.policy.card
        if stakes is None and (name := policy.stake_column) and name in kept:
            stakes = policy.stakes([{name: cell} for cell in kept[name]], {})
        rows = [None] * n_rows if inputs is None else json_rows(inputs)
        texts = {name: list(map(_text, cells)) for name, cells in kept.items()}
        others = {name: cells for name, cells in texts.items() if name not in self._input_columns}
        case_ids = self._case_ids(texts, n_rows, origin)
        costs = _or_none(decisions.cost)
        if origin is None:
            id_bytes = random_id_bytes(n_rows)
        else:
            places = zip(case_ids, origin.lines, strict=True)
            names = [case or f"\0{origin.source} {line}" for case, line in places]
            contents = list(map("{}\0{}\0{}".format, repeat(self._model), costs, rows))
            # With room for it, the same row would have been another decision.
            for row in np.flatnonzero(decisions.reason == "overflow").tolist():
                contents[row] += "\0overflow"
            id_bytes = hashed_id_bytes(names, contents)
        ids = decision_ids(id_bytes)
        if inputs is None:  # tensors are not logged, so only an ID tells that they came before
            contents = ["" if case else own for case, own in zip(case_ids, ids, strict=True)]
        else:
            contents = json_rows(inputs.scored(card)) if card.rule_columns else rows
        keys = case_keys(card.target, case_ids, contents, origin.source if origin else "")
        is_free = decisions.reason == ""
        chances = np.where(decisions.rejected, 1.0, self.chance * is_free)
        common = policy.common_stake if policy.prices.review_price else None
        records = DecisionColumns(
            lookup_key=lookup_keys(id_bytes),
            decision_id=ids,
            case_id=case_ids,
            cost=costs,
            best_guess=decisions.best_guess.tolist(),
            confidence=decisions.confidence.tolist(),
            rejected=decisions.rejected.tolist(),
            reason=decisions.reason.tolist(),
            chance=chances.tolist(),
            spot_check=((draws(keys, "spot check") < chances) & is_free).tolist(),
            saving=policy.savings_at(decisions.confidence, decisions.cost, stakes).tolist(),
            inputs=rows,
            kept=_objects(others) if others else [None] * n_rows,
            notes=_notes(decisions),
            case_key=keys.tolist(),
            is_as_filed=is_as_filed.tolist(),
            stake=[common] * n_rows if stakes is None else _or_none(stakes),
        )
        price = policy.prices.review_price
        return Entry(self._model, self._card_json, records, price, origin is not None)

    def _case_ids(
        self, texts: Mapping[str, list[str]], n_rows: int, origin: Origin | None
    ) -> list[str | None]:
        if self.id_column is None or self.id_column not in texts:
            return [None] * n_rows
        ids = texts[self.id_column]
        for row, case_id in enumerate(ids):
            if not is_storable(case_id):
                place = origin.place(row) if origin else None
                check_storable("an ID", case_id, place=place, row=row, column=self.id_column)
        return [case_id or None for case_id in ids]


def _or_none(numbers: NDArray[np.float64]) -> list[float | None]:
    return [None if math.isnan(number) else number for number in numbers.tolist()]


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
