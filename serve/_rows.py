"""Reads the rows of POST /predict for one model."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any

import numpy as np
from msgspec import UNSET, Meta, defstruct
from msgspec.structs import astuple

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.records import cells_by_row
from demur.common.errors import InputError, quoted
from demur.runtime.runner import Runner
from demur.serve._contract import MAX_ROWS, Body, Cell, PredictRequest
from demur.serve._request import read_body, shown
from demur.tables.dialect import MAX_COLUMNS

_MAX_TYPED_COLUMNS = 256  # msgspec searches a struct's keys in turn if they come in another order


@dataclass(slots=True)
class ReadRows:
    """A model's inputs, and the cells of those columns that the cost or the log needs."""

    inputs: Inputs
    kept: dict[str, list[Any]]


class JsonRowReader:
    def __init__(self, runner: Runner, kept_columns: list[str]) -> None:
        self._reader, self._card, self.kept_columns = runner.reader, runner.card, kept_columns
        self._has_cost_column = has_cost_column(runner.card) or "cost" in kept_columns
        self._usual, self._keys = _usual_contract(runner.card, kept_columns)

    def read(self, body: bytes) -> tuple[PredictRequest, ReadRows]:
        request = read_body(body, PredictRequest, usual=self._usual)
        if type(request) is self._usual:
            return request, self._from_structs(request.rows, request.bad_rows == "reject")
        if request.cost is None and not self._has_cost_column:
            _refuse_costs_in_rows(request.rows)
        return request, self._from_objects(request.rows, request.bad_rows == "reject")

    def _from_structs(self, rows: list[Any], keep_unreadable: bool) -> ReadRows:
        cells, card = list(map(astuple, rows)), self._card
        n_numbers = len(card.numbers)
        of_numbers = cells if len(self._keys) == n_numbers else [row[:n_numbers] for row in cells]
        flat = chain.from_iterable(of_numbers)
        numbers = np.fromiter(flat, float, len(rows) * n_numbers).reshape(len(rows), n_numbers)
        categories = [[row[self._keys[name]] for row in cells] for name in card.categories]
        kept = {}
        for name in self.kept_columns:
            column = [row[self._keys[name]] for row in cells]
            if column.count(UNSET) < len(column):
                kept[name] = [None if cell is UNSET else cell for cell in column]
        inputs = self._reader.from_cells(numbers, categories, keep_unreadable=keep_unreadable)
        return ReadRows(inputs, kept)

    def _from_objects(self, rows: list[Any], keep_unreadable: bool) -> ReadRows:
        faults = {}
        for index, row in enumerate(rows):
            if type(row) is not dict:
                raise InputError(f"row {index} must map column names to values, got {shown(row)}.")
            if (n_keys := len(row)) > MAX_COLUMNS:
                raise InputError(f"row {index} has {n_keys:,} keys. The limit is {MAX_COLUMNS:,}.")
            if not {list, dict}.isdisjoint(map(type, row.values())):
                faults[index] = _empty_nested_cells(row)
                if not keep_unreadable:
                    raise InputError(f"row {index}, {faults[index]}.")
        inputs = self._reader.from_records(rows, keep_unreadable=keep_unreadable)
        inputs.unreadable.update(faults)
        cells, absent = cells_by_row(rows, self.kept_columns)
        columns = zip(self.kept_columns, zip(*cells, strict=True), strict=False)
        return ReadRows(inputs, {name: list(each) for name, each in columns if name not in absent})


def has_cost_column(card: Card) -> bool:
    left_out = card.training.left_out if card.training else {}
    names = (*card.numbers, *card.categories, *left_out, card.stake_column or "")
    return any(name.casefold() == "cost" for name in names)


def _usual_contract(
    card: Card, kept_columns: list[str]
) -> tuple[type[PredictRequest] | None, dict[str, int]]:
    """Most requests have every column under its own name, numbers as numbers, and no key that the
    training table lacked. msgspec reads those three times as fast, with no dict for each row."""
    types: dict[str, Any] = dict.fromkeys(card.numbers, float | None)
    types |= dict.fromkeys(card.categories, Cell)
    others = [*kept_columns, *(card.training.left_out if card.training else ())]
    keys = {name: at for at, name in enumerate(dict.fromkeys([*types, *others]))}
    if len(keys) > _MAX_TYPED_COLUMNS or re.search(r'[\\"\x00-\x1f]', "".join(keys)):
        return None, keys
    fields = [
        (f"c{at}", types[name]) if name in types else (f"c{at}", Cell, UNSET)
        for name, at in keys.items()
    ]
    names = {f"c{at}": name for name, at in keys.items()}
    row: Any = defstruct("Row", fields, bases=(Body,), rename=names, gc=False)
    rows = Annotated[list[row], Meta(max_length=MAX_ROWS)]
    usual: Any = defstruct("UsualRequest", [("rows", rows)], bases=(PredictRequest,))
    return usual, keys


def _refuse_costs_in_rows(rows: list[Any]) -> None:
    """For a request without a cost. Passing over these would decide the rows at the default."""
    for index, row in enumerate(rows):
        if type(row) is dict and "cost" in row:
            raise InputError(
                f"row {index}, column 'cost': the model has no such column. For a cost a row, put "
                'a list beside the rows, as in {"rows": [...], "cost": [0.1, 0.2]}.'
            )


def _empty_nested_cells(row: dict[str, Any]) -> str:
    """Make such cells missing, and say what the first was."""
    nested = {name: cell for name, cell in row.items() if type(cell) in (list, dict)}
    row.update(dict.fromkeys(nested))
    name, cell = next(iter(nested.items()))
    return f"column {quoted(name)}: a cell must be one value, got the nested {shown(cell)}"
