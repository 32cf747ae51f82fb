"""Turns decisions into entries for the log: their IDs, their cases, and the spot checks."""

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
from demur.log.ids import (
    IdBytes,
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
from demur.policy.savings import expected_savings
from demur.runtime.decisions import Decisions
from demur.tables.cells import cell_text
from demur.tables.table import fold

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
    by_file_policy: list[bool]
    stake: Sequence[float | None]
    hidden: Sequence[str | None]


@dataclass
class Entry:
    """Decisions of one model, ready for the log.

    Attributes:
        has_stakes: each row has its own price of a mistake.
        may_be_logged: their IDs are not random, so those that the log has are left out.
        request: the request that they answer, if it had an Idempotency-Key.
    """

    model: str
    card: str
    records: DecisionColumns
    review_price: float | None = None
    has_stakes: bool = False
    may_be_logged: bool = False
    request: KeyedRequest | None = None

    @property
    def ids(self) -> list[str]:
        return self.records.decision_id

    def part(self, rows: slice) -> "Entry":
        return replace(self, records=DecisionColumns._make(each[rows] for each in self.records))

    def spot_check_draws(self) -> NDArray[np.float64]:
        """Return, for each spot check, the highest chance at which it would not be drawn."""
        return draws(self.records.case_key, "spot check")[self.records.spot_check]


@dataclass(frozen=True)
class Origin:
    """Where a file's rows are from, so that deciding them again gives the same IDs and cases."""

    source: str
    lines: list[int]
    place: Callable[[int], str]


class Recorder:
    """Makes one model's entries, in any thread, without touching the store.

    Args:
        keep: further columns to log, which reviewers are not shown.

    Attributes:
        kept_columns: all the columns that are logged beside the inputs, where the rows have them.
        required_columns: those of them that the user has named, and that the rows must have.
    """

    def __init__(
        self,
        model: str,
        policy: Policy,
        *,
        id_column: str | None = None,
        spot_check: float | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        if spot_check is None:
            spot_check = DEFAULT_SPOT_CHECK if policy.promises.concern_errors else 0
        self.chance = float(spot_check)
        if not 0 <= self.chance <= 1:
            rule = f" must be between 0 and 1, got {spot_check:g}. 2% is 0.02."
            raise InputError(Option("spot_check"), rule)
        self.policy, self.id_column, self._model, card = policy, id_column, model, policy.card
        self._card_json = card.model_dump_json()
        inputs = card.numbers + card.categories
        dated = card.period.column if card.period else None
        shown = [name for name in (id_column, card.group, dated, policy.stake_column) if name]
        # A column that is logged anyway keeps its own spelling.
        spelling = {fold(name): name for name in (*shown, *inputs)}
        kept = [spelling.get(fold(name), name) for name in keep]
        segments = [name for name in segment_columns(card) if name not in shown]
        self._shown = [name for name in dict.fromkeys(shown) if name not in inputs]
        self._hidden = [name for name in dict.fromkeys(kept + segments) if name not in inputs]
        self.kept_columns = list(dict.fromkeys(shown + self._hidden))
        named = [name for name in kept if name in self._hidden]
        self.required_columns = [id_column, *named] if id_column else named

    def entry(
        self,
        inputs: Inputs | None,
        decisions: Decisions,
        *,
        kept: Mapping[str, Sequence[Any]],
        by_file_policy: NDArray[np.bool_],
        stakes: NDArray[np.float64] | None = None,
        origin: Origin | None = None,
    ) -> Entry:
        """Return the entry for some decided rows.

        Args:
            inputs: None for tensors, which are not logged.
            kept: the cells of those `kept_columns` that the rows have.
            by_file_policy: which rows were decided by the model file's own policy.
            origin: None for a request, whose decisions get random IDs.
        """
        policy, n_rows = self.policy, len(decisions)
        if stakes is None and (name := policy.stake_column) and name in kept:
            stakes = policy.stakes([{name: cell} for cell in kept[name]], {})
        common_stake = policy.common_stake if policy.prices.review_price else None
        rows = [None] * n_rows if inputs is None else json_rows(inputs)
        texts = {name: list(map(_text, cells)) for name, cells in kept.items()}
        case_ids = self._case_ids(texts, n_rows, origin)
        id_bytes = self._id_bytes(decisions, rows, case_ids, origin)
        ids = decision_ids(id_bytes)
        keys = self._case_keys(inputs, rows, case_ids, ids, origin)
        may_be_drawn = decisions.reason == ""  # neither rejected nor an overflow
        chances = np.where(decisions.rejected, 1.0, np.where(may_be_drawn, self.chance, 0.0))
        records = DecisionColumns(
            lookup_key=lookup_keys(id_bytes),
            decision_id=ids,
            case_id=case_ids,
            cost=none_for_nan(decisions.cost),
            best_guess=decisions.best_guess.tolist(),
            confidence=decisions.confidence.tolist(),
            rejected=decisions.rejected.tolist(),
            reason=decisions.reason.tolist(),
            chance=chances.tolist(),
            spot_check=((draws(keys, "spot check") < chances) & may_be_drawn).tolist(),
            saving=expected_savings(policy, decisions.confidence, decisions.cost, stakes).tolist(),
            inputs=rows,
            kept=_objects({name: texts[name] for name in self._shown if name in texts}, n_rows),
            notes=_notes(decisions),
            case_key=keys.tolist(),
            by_file_policy=by_file_policy.tolist(),
            stake=[common_stake] * n_rows if stakes is None else none_for_nan(stakes),
            hidden=_objects({name: texts[name] for name in self._hidden if name in texts}, n_rows),
        )
        return Entry(
            self._model,
            self._card_json,
            records,
            review_price=policy.prices.review_price,
            has_stakes=stakes is not None,
            may_be_logged=origin is not None,
        )

    def _id_bytes(
        self,
        decisions: Decisions,
        rows: Sequence[str | None],
        case_ids: list[str | None],
        origin: Origin | None,
    ) -> IdBytes:
        """A file's row gets the same ID whenever the same model decides it in the same way."""
        if origin is None:
            return random_id_bytes(len(decisions))
        places = zip(case_ids, origin.lines, strict=True)
        names = [case_id or f"\0{origin.source} {line}" for case_id, line in places]
        costs = none_for_nan(decisions.cost)
        contents = list(map("{}\0{}\0{}".format, repeat(self._model), costs, rows))
        for row in np.flatnonzero(decisions.reason == "overflow").tolist():
            contents[row] += "\0overflow"
        return hashed_id_bytes(names, contents)

    def _case_keys(
        self,
        inputs: Inputs | None,
        rows: Sequence[Any],
        case_ids: list[str | None],
        ids: list[str],
        origin: Origin | None,
    ) -> NDArray[np.int64]:
        card = self.policy.card
        if inputs is None:  # tensors are not logged, so only an ID tells that they came before
            rows = ["" if case_id else own for case_id, own in zip(case_ids, ids, strict=True)]
        elif card.rule_columns:  # a new rule makes no new case
            rows = json_rows(inputs.scored(card))
        return case_keys(card.target, case_ids, rows, origin.source if origin else "")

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


def segment_columns(card: Card) -> list[str]:
    """Return the columns by whose values the model's promises are divided."""
    names = card.guarantee.by if card.guarantee else None, card.steered_by
    return [name for name in names if name]


def none_for_nan(numbers: NDArray[np.float64]) -> list[float | None]:
    return [None if math.isnan(number) else number for number in numbers.tolist()]


def json_rows(inputs: Inputs) -> list[str]:
    """Return each row as a JSON array. A bad cell stays as typed, for the reviewer to see."""
    rows = _plain_rows(inputs)
    for (row, at), typed in inputs.bad_cells.items():
        cells = from_json(rows[row])
        cells[at] = _text(typed)
        rows[row] = _json(cells)
    return rows


def _plain_rows(inputs: Inputs) -> list[str]:
    """For speed, all the numbers are encoded in one call. 3.0 is written as 3."""
    block = _json(inputs.numbers.tolist()).replace(".0,", ",").replace(".0]", "]")
    numbers = block[2:-2].split("],[")[: len(inputs)]
    if not inputs.categories.shape[1]:
        return [f"[{row}]" for row in numbers]
    comma = "," if inputs.numbers.shape[1] else ""
    texts = map(_json, inputs.categories.tolist())
    return [f"[{first}{comma}{rest[1:]}" for first, rest in zip(numbers, texts, strict=True)]


def _text(cell: object) -> str:
    text = cell.strip() if type(cell) is str else cell_text(cell)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _json(value: object) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def _objects(columns: Mapping[str, Sequence[Any]], n_rows: int) -> Sequence[str | None]:
    """Return each row as a JSON object, or None if there are no columns."""
    if not columns:
        return [None] * n_rows
    rows = zip(*columns.values(), strict=True)
    return [_json(dict(zip(columns, row, strict=True))) for row in rows]


def _notes(decisions: Decisions) -> list[str | None]:
    notes: dict[str, Sequence[Any]] = {"detail": decisions.detail.tolist()}
    if decisions.shortlist is not None:
        notes["shortlist"] = decisions.shortlist.tolist()
    if decisions.because is not None:
        notes["because"] = decisions.because
    return [
        _json({name: v for name, v in zip(notes, row, strict=True) if v}) if any(row) else None
        for row in zip(*notes.values(), strict=True)
    ]
