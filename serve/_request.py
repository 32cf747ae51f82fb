"""Reads the JSON body of a request, strictly: nothing in it is guessed at or passed over."""

import codecs
import math
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from demur._card import Card
from demur._errors import InputError, listed, quoted, suggestion
from demur._table.dialect import MAX_COLUMNS

MAX_BODY_BYTES = 16 << 20
MAX_ROWS = 10_000

_MAX_BRACKETS = 10 * MAX_ROWS
_UP_TO_A_BRACKET = rb'(?:[^"\[{]++|"(?:[^"\\]++|\\.)*+")*+[\[{]'  # one that is not in a string
_TOO_MANY_BRACKETS = re.compile(rb"(?:%b){%d}+" % (_UP_TO_A_BRACKET, _MAX_BRACKETS), re.DOTALL)
_EXAMPLE = '{"rows": [{"age": 41}], "cost": 0.2}'


@dataclass(frozen=True, slots=True)
class PredictRequest:
    """A request for decisions. Its cells and its cost are checked once the model is known."""

    rows: list[dict[str, Any]]
    cost: object
    probabilities: bool


def read_predict_request(body: bytes) -> PredictRequest:
    n_brackets = _count_brackets(body)
    fields = _read_object(body, n_brackets, ("rows", "cost", "probabilities"), _EXAMPLE)
    rows, cost = fields["rows"], fields.get("cost")
    if type(rows) is not list:
        raise InputError(f"rows must be a list, as in {_EXAMPLE}, got {_shown(rows)}.")
    check_row_count(len(rows))
    probabilities = fields.get("probabilities", False)
    if type(probabilities) is not bool:
        raise InputError(f"probabilities must be true or false, got {_shown(probabilities)}.")
    for index, row in enumerate(rows):
        if type(row) is not dict:
            raise InputError(f"row {index} must map column names to values, got {_shown(row)}.")
        if len(row) > MAX_COLUMNS:
            raise InputError(f"row {index} has {len(row):,} keys. The limit is {MAX_COLUMNS:,}.")
    # Cells need a look only if there are more brackets than the body, its lists and its rows have.
    if n_brackets > 2 + len(rows) + (type(cost) is list):
        _refuse_nested_cells(rows)
    return PredictRequest(rows, cost, probabilities)


def read_new_cost(body: bytes) -> object:
    return _read_object(body, _count_brackets(body), ("cost",), '{"cost": 0.2}')["cost"]


def has_cost_column(card: Card) -> bool:
    left_out = card.training.left_out if card.training else {}
    return any(name.casefold() == "cost" for name in (*card.numbers, *card.categories, *left_out))


def refuse_costs_in_rows(rows: list[dict[str, Any]], card: Card) -> None:
    """For a request without a cost. Passing over these would decide the rows at the default."""
    index = next((index for index, row in enumerate(rows) if "cost" in row), None)
    if index is not None and not has_cost_column(card):
        raise InputError(
            f"row {index}, column 'cost': the model has no such column. For a cost a row, put a "
            'list beside the rows, as in {"rows": [...], "cost": [0.1, 0.2]}.'
        )


def check_row_count(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"a request may hold at most {MAX_ROWS:,} rows. Split it, or use `demur score`."
        )


def _read_object(
    body: bytes, n_brackets: int, keys: tuple[str, ...], example: str
) -> dict[str, Any]:
    """A JSON object that has the first of `keys`, and none but them."""
    # Millions of empty lists fit in a body, and would take far more time and memory to build.
    if n_brackets > _MAX_BRACKETS and _TOO_MANY_BRACKETS.match(body):
        raise InputError(
            f"the body has too many rows or nested values. It may hold {MAX_ROWS:,} flat rows."
        )
    body = body.removeprefix(codecs.BOM_UTF8)  # Windows programs save files with one
    try:
        fields = from_json(body, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise InputError(_why_not_json(body, str(error))) from None
    if type(fields) is not dict:
        raise InputError(f"the body must be an object such as {example}, got {_shown(fields)}.")
    for key in fields:
        if key not in keys:
            raise InputError(
                f"the body may have the keys {listed(keys)}, got {quoted(key)}."
                + suggestion(key[:100], keys)
            )
    if keys[0] not in fields:
        raise InputError(f"the body must have the key {keys[0]!r}, as in {example}.")
    return fields


def _count_brackets(text: bytes) -> int:
    return text.count(b"{") + text.count(b"[")


def _refuse_nested_cells(rows: list[dict[str, Any]]) -> None:
    for index, row in enumerate(rows):
        for name, value in row.items():
            if isinstance(value, list | dict):
                raise InputError(
                    f"row {index}, column {quoted(name)}: "
                    f"a cell must be one value, got the nested {_shown(value)}."
                )


def _why_not_json(body: bytes, cause: str) -> str:
    """Python writes NaN and Infinity, which JSON lacks. Say where one is, if that is the cause."""
    if cause.startswith("recursion limit"):
        return "the body is nested too deeply: it may hold a list of rows, each of plain values."
    try:
        fields = from_json(body, cache_strings="keys")
        costs = fields.get("cost")
        for index, cost in enumerate(costs if type(costs) is list else [costs]):
            if _is_not_finite(cost):
                place = f"row {index}: " if type(costs) is list else ""
                return f"{place}cost must be a number between 0 and 1, got {_shown(cost)}."
        for index, row in enumerate(fields["rows"]):
            for name, value in row.items():
                if _is_not_finite(value):
                    return (
                        f"row {index}, column {quoted(name)}: {_shown(value)} is not a JSON "
                        "number. A missing value is null."
                    )
    except (ValueError, AttributeError, KeyError, TypeError):
        pass
    return f"the body is not valid JSON: {cause}."


def _is_not_finite(value: object) -> bool:
    return type(value) is float and not math.isfinite(value)


def _shown(value: object, limit: int = 60) -> str:
    text = to_json(value).decode()
    return text if len(text) <= limit else text[:limit] + "..."
