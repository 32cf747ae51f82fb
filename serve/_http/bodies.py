"""Reads a JSON body by its contract, strictly: nothing in it is guessed at or passed over."""

import codecs
import math
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from pydantic_core import from_json, to_json

from demur.common.errors import InputError, Option, listed, quoted, suggestion
from demur.policy.cost import check_cost

B = TypeVar("B", bound=msgspec.Struct)

MAX_BODY_BYTES = 16 << 20
MAX_ROWS = 10_000

_INSTEAD_OF = {"decimal": "a JSON number in place of text"}
_MAX_BRACKETS = 10 * MAX_ROWS
_UP_TO_A_BRACKET = rb'(?:[^"\[{]++|"(?:[^"\\]++|\\.)*+")*+[\[{]'  # one that is not in a string
_TOO_MANY_BRACKETS = re.compile(rb"(?:%b){%d}+" % (_UP_TO_A_BRACKET, _MAX_BRACKETS), re.DOTALL)


class Body(msgspec.Struct, forbid_unknown_fields=True):
    """A contract, which checks a request or writes a response, and gives OpenAPI its schema."""


def must_be(rule: str, description: str = "", **bounds: Any) -> msgspec.Meta:
    """A field's `rule` is what a refusal says of it, and starts its description."""
    whole = f"{rule[0].upper()}{rule[1:]}. {description}".strip()
    return msgspec.Meta(description=whole, extra={"rule": rule}, **bounds)


def read_body(
    body: bytes, contract: type[B], *, usual: type[B] | None = None, allow_nan: bool = False
) -> B:
    """A body that keeps to `contract`.

    Args:
        usual: a narrower contract that most bodies keep to, and which is quicker to read.
        allow_nan: admits NaN and Infinity, which Python writes and JSON lacks.
    """
    _refuse_many_brackets(body)
    if usual:
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(body, type=usual)
    body = body.removeprefix(codecs.BOM_UTF8)  # Windows programs save files with one
    try:
        fields = from_json(body, allow_inf_nan=allow_nan, cache_strings="keys")
    except ValueError as error:
        raise _why_not_json(body, str(error)) from None
    return _checked(fields, contract)


def _checked(fields: object, contract: type[B]) -> B:
    """Parsed JSON as `contract`, or a refusal that names the key and its rule."""
    try:
        return msgspec.convert(fields, contract)
    except msgspec.ValidationError as error:
        cause = str(error)
    rules = {field.name: field for field in msgspec.structs.fields(contract)}
    if not isinstance(fields, dict):
        raise InputError(f"the body must be an object with {listed(rules)}, got {shown(fields)}.")
    for key, value in fields.items():
        if key not in rules:
            raise InputError(
                f"the body may have the keys {listed(rules)}, got {quoted(key)}."
                + suggestion(key[:100], rules)
            )
        _check_field(rules[key], value)
    for key, field in rules.items():
        if field.required and key not in fields:
            raise InputError(f"the body must have the key {key!r}.")
    raise InputError(f"the body does not keep to its schema: {cause[:300]}.")


def check_row_count(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"a request may hold at most {MAX_ROWS:,} rows. Split it, or use `demur score`."
        )


def in_service_words(option: Option) -> str:
    """An option as a key of a request, or else what a caller can do in its place."""
    if option.name in _INSTEAD_OF:
        return _INSTEAD_OF[option.name]
    return f'"{option.name}"' + ("" if option.value is None else f": {shown(option.value)}")


def shown(value: object, limit: int = 60) -> str:
    text = to_json(value).decode()
    return text if len(text) <= limit else text[:limit] + "..."


def _check_field(field: msgspec.structs.FieldInfo, value: object) -> None:
    try:
        msgspec.convert(value, field.type)
    except msgspec.ValidationError:
        if field.name == "cost":
            _check_each_cost(value)
        if field.name == "rows" and isinstance(value, list):
            check_row_count(len(value))
        for meta in getattr(field.type, "__metadata__", ()):
            if meta.extra:
                rule = meta.extra["rule"]
                raise InputError(f"{field.name} must be {rule}, got {shown(value)}.") from None


def _check_each_cost(costs: object) -> None:
    for index, cost in enumerate(costs if isinstance(costs, list) else [costs]):
        try:
            if _is_not_finite(cost):
                raise InputError(f"cost must be a number between 0 and 1, got {shown(cost)}.")
            check_cost(cost)
        except InputError as error:
            raise InputError(*error.words, row=index if isinstance(costs, list) else None) from None


def _refuse_many_brackets(body: bytes) -> None:
    """Millions of empty lists fit in a body, and would take far more time and memory to build."""
    if (
        len(body) > 3 * _MAX_BRACKETS
        and body.count(b"{") + body.count(b"[") > _MAX_BRACKETS
        and _TOO_MANY_BRACKETS.match(body)
    ):
        raise InputError(
            f"the body has too many rows or nested values. It may hold {MAX_ROWS:,} flat rows."
        )


def _why_not_json(body: bytes, cause: str) -> InputError:
    """Python writes NaN and Infinity, which JSON lacks. Say where one is, if that is the cause."""
    if cause.startswith("recursion limit"):
        return InputError("the body is nested too deeply: it may hold a list of flat rows.")
    try:
        fields: Any = from_json(body, cache_strings="keys")
        if fields.get("cost") is not None:
            _check_each_cost(fields["cost"])
        for index, row in enumerate(fields["rows"]):
            for name, value in row.items():
                if _is_not_finite(value):
                    why = f"{shown(value)} is not a JSON number. A missing value is null."
                    return InputError(why, row=index, column=name)
    except InputError as error:
        return error
    except (ValueError, AttributeError, KeyError, TypeError):
        pass
    return InputError(f"the body is not valid JSON: {cause}.")


def _is_not_finite(value: object) -> bool:
    return type(value) is float and not math.isfinite(value)
