"""POST /predict: rows as JSON objects, and a result for each."""

import re
import struct
from typing import Annotated, Any

import numpy as np
from msgspec import UNSET, Meta, defstruct
from msgspec.json import encode
from msgspec.structs import astuple
from numpy.typing import NDArray
from starlette.responses import Response

from demur.card.interfaces import check_takes_tables
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.records import cells_by_row
from demur.common.errors import InputError, quoted
from demur.policy.succession import has_cost_column
from demur.serve._deciding.checking import CheckedRows, check_rows, unknown_categories
from demur.serve._deciding.contract import Cell, PredictRequest, PredictResponse, Result
from demur.serve._deciding.pipeline import Wording
from demur.serve._deciding.running import FIELDS, DecidedRows
from demur.serve._http.bodies import MAX_ROWS, Body, read_body, shown
from demur.serve._http.routing import JSON, Request
from demur.serve._state.worker import InForce
from demur.tables.dialect import MAX_COLUMNS

_MAX_TYPED_COLUMNS = 256  # msgspec searches a struct's keys in turn if they come in another order


Kept = dict[str, list[Any]]


class JsonRows:
    def __init__(self) -> None:
        self._reader: _RowReader | None = None

    def read(self, request: Request, now: InForce) -> tuple[CheckedRows, Wording]:
        if not (reader := self._reader) or reader.generation != now.generation:
            self._reader = reader = _RowReader(now)
        asked, inputs, kept = reader.read(request.body)
        rows = check_rows(
            now,
            inputs,
            kept,
            cost=asked.cost,
            probabilities=asked.probabilities,
            explain=asked.explain,
            bad_rows=asked.bad_rows,
        )
        return rows, _word

    def repeated(self, content: bytes) -> Response:
        return Response(content, media_type=JSON)


def _word(decided: DecidedRows) -> Response:
    rows, fields = decided.rows, decided.fields
    results = list(map(Result, *(fields[name] for name in FIELDS)))
    for name in fields.keys() - FIELDS:
        for result, value in zip(results, fields[name], strict=True):
            setattr(result, name, value)
    if rows.probabilities:
        for result, estimates in zip(results, decided.probabilities, strict=True):
            result.probabilities = dict(zip(rows.now.card.classes, estimates.tolist(), strict=True))
    for row, columns in unknown_categories(rows.now.card, rows.inputs).items():
        results[row].unknown_categories = columns

    response = PredictResponse(results, rows.named_cost, rows.now.runner.content_hash)
    return Response(encode(response), media_type=JSON)


class _RowReader:
    """For one model."""

    def __init__(self, now: InForce) -> None:
        check_takes_tables(now.card, advice="Send them to /v2/models/demur/infer.")
        self.generation, self._reader, self._card = now.generation, now.runner.reader, now.card
        self._kept_columns = now.kept_columns
        self._has_cost_column = has_cost_column(now.card) or "cost" in now.kept_columns
        self._usual, self._keys = _usual_contract(now.card, now.kept_columns)

    def read(self, body: bytes) -> tuple[PredictRequest, Inputs, Kept]:
        request = read_body(body, PredictRequest, usual=self._usual)
        if type(request) is self._usual:
            return request, *self._from_structs(request.rows, request.bad_rows == "reject")
        if request.cost is None and not self._has_cost_column:
            _refuse_costs_in_rows(request.rows)
        return request, *self._from_objects(request.rows, request.bad_rows == "reject")

    def _from_structs(self, rows: list[Any], keep_unreadable: bool) -> tuple[Inputs, Kept]:
        cells, card = list(map(astuple, rows)), self._card
        numbers = _first_numbers(cells, len(card.numbers))
        categories = [[row[self._keys[name]] for row in cells] for name in card.categories]
        kept = {}
        for name in self._kept_columns:
            column = [row[self._keys[name]] for row in cells]
            if column.count(UNSET) < len(column):
                kept[name] = [None if cell is UNSET else cell for cell in column]
        inputs = self._reader.from_cells(numbers, categories, keep_unreadable=keep_unreadable)
        return inputs, kept

    def _from_objects(self, rows: list[Any], keep_unreadable: bool) -> tuple[Inputs, Kept]:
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
        cells, absent = cells_by_row(rows, self._kept_columns)
        columns = zip(self._kept_columns, zip(*cells, strict=True), strict=False)
        return inputs, {name: list(each) for name, each in columns if name not in absent}


def _first_numbers(cells: list[tuple[Any, ...]], n_numbers: int) -> NDArray[np.float64]:
    """Return the first cells of each row, which are floats or None, as [rows, numbers]."""
    pack = struct.Struct(f"{n_numbers}d").pack
    try:  # three times as fast as NumPy
        numbers = np.frombuffer(bytearray().join([pack(*row[:n_numbers]) for row in cells]))
    except struct.error:  # a cell is None
        numbers = np.array([row[:n_numbers] for row in cells], float)
    return numbers.reshape(len(cells), n_numbers)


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
                "the model has no such column. For a cost a row, put a list beside the rows, "
                'as in {"rows": [...], "cost": [0.1, 0.2]}.',
                row=index,
                column="cost",
            )


def _empty_nested_cells(row: dict[str, Any]) -> str:
    """Make such cells missing, and say what the first was."""
    nested = {name: cell for name, cell in row.items() if type(cell) in (list, dict)}
    row.update(dict.fromkeys(nested))
    name, cell = next(iter(nested.items()))
    return f"column {quoted(name)}: a cell must be one value, got the nested {shown(cell)}"
