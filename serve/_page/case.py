"""Decides the case that was typed into the form, and says what is wrong in which field."""

import math
from collections.abc import Iterator
from typing import Any

from demur.columns.inputs import Inputs
from demur.columns.kinds.number import Number
from demur.columns.kinds.quantity import Quantity
from demur.common.errors import InputError, Option, quoted, suggestion, worded
from demur.runtime.explain.reasons import explain
from demur.serve._http.bodies import Body
from demur.serve._page.form import field_names
from demur.serve._page.rows import page_rows
from demur.serve._state.worker import InForce
from demur.tables.cells import cell_text
from demur.tables.durations import seconds_of
from demur.tables.numbers import fits, is_ambiguous

_N_REASONS = 4


class TypedCase(Body):
    cells: list[str]


def decide_case(typed: TypedCase, now: InForce) -> dict[str, Any]:
    """Return the decided row, unless there are errors. `errors` and `notes` are by field number."""
    runner, names = now.runner, field_names(now.policy)
    if len(typed.cells) != len(names):
        raise InputError(f"the form has {len(names)} fields, got {len(typed.cells)} cells.")
    row = dict(zip(names, typed.cells, strict=True))
    inputs = runner.reader.from_records([row], keep_unreadable=True)
    faults = [*_ambiguous_numbers(now, typed.cells, inputs), *inputs.faults]
    faults += _mistyped_cells(now, inputs)
    try:
        cost = now.policy.costs([row])
    except InputError as fault:
        faults.insert(0, fault)
    errors = {names.index(str(f.column)): _field_error(f, row[str(f.column)]) for f in faults}
    answer = {"row": None, "errors": errors, "notes": _notes(now, typed.cells, inputs)}
    if errors:
        return answer
    decided = runner.decide(inputs, cost)
    reasons = explain(runner, inputs, decided, _N_REASONS)[0]
    because = [{"text": str(reason), "size": reason.size} for reason in reasons]
    return answer | {"row": page_rows(now.policy, decided, because=[because])[0]}


def _ambiguous_numbers(now: InForce, cells: list[str], inputs: Inputs) -> Iterator[InputError]:
    """Yield an error for a number such as 8.978, unless training's reading of it is in range."""
    for column, cell, value in zip(
        now.runner.reader.columns, cells, inputs.numbers[0], strict=False
    ):
        if isinstance(column, Number) and is_ambiguous(cell) and not fits(value, column.style):
            yield InputError(Option("decimal"), column=column.name)


def _mistyped_cells(now: InForce, inputs: Inputs) -> Iterator[InputError]:
    """Yield an error for each mistyped date or quantity, which the graph would take for missing."""
    for column, cells in zip(now.runner.reader.columns, inputs.columns, strict=True):
        if why := column.why_unreadable(cells[0]):
            yield InputError(why, ".", column=column.name)


def _field_error(fault: InputError, cell: str) -> str:
    if fault.option != "decimal":
        return worded(fault.words)
    digits = "".join(filter(str.isdigit, cell))
    return (
        f"{quoted(cell.strip())} could be {digits} or {digits[:-3]}.{digits[-3:]}0. "
        "Type the one that you mean."
    )


def _notes(now: InForce, cells: list[str], inputs: Inputs) -> dict[int, str]:
    """Say how a cell was read, wherever the user may have meant something else."""
    notes: dict[int, str | None] = {}
    for at, values in enumerate(inputs.columns):
        column, read, cell = now.runner.reader.columns[at], values.tolist(), cells[at].strip()
        if column.unknown(read):
            hint = suggestion(read[0][:100], column.known)
            notes[at] = f"Training did not see this value.{hint}"
        elif isinstance(column, Number):
            notes[at] = _number_note(column, cell, read[0])
        elif isinstance(column, Quantity):
            notes[at] = _unit_note(column, read[0])
    return {at: note for at, note in notes.items() if note}


def _number_note(column: Number, cell: str, value: float) -> str | None:
    is_duration = column.style is not None and column.style.duration
    if is_duration and math.isfinite(value) and seconds_of(cell) is None:
        return f"Read as {cell_text(value)} seconds."
    return f"Read as {cell_text(value)}." if is_ambiguous(cell) else None


def _unit_note(column: Quantity, read: str) -> str | None:
    """Name the unit in which a bare number was taken."""
    value = column.value(read)
    if math.isnan(value) or not column.units or any(unit in read for unit in column.units):
        return None
    if "%" not in column.units:
        return f"Read as {cell_text(value)}, {column.hint}."
    if 0 < abs(value) <= 1:
        return f"Read as {value:g}%. For {100 * value:g}%, type {100 * value:g}."
    return f"Read as {value:g}%."
