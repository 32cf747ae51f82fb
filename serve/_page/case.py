"""Decides the case that was typed into the form, and says what is wrong in which field."""

from collections.abc import Iterator
from typing import Any

from demur.columns.inputs import Inputs
from demur.columns.kinds.number import Number
from demur.common.errors import InputError, Option, quoted, suggestion, worded
from demur.runtime.explain.reasons import explain
from demur.serve._http.bodies import Body
from demur.serve._page.form import field_names
from demur.serve._page.rows import page_rows
from demur.serve._state.worker import InForce
from demur.tables.cells import cell_text
from demur.tables.numbers import fits, is_ambiguous

_N_REASONS = 4


class TypedCase(Body):
    cells: list[str]


def decide_case(typed: TypedCase, now: InForce) -> dict[str, Any]:
    """`errors` and `notes` are by the field's position. With any error there is no row."""
    runner, names = now.runner, field_names(now.policy)
    if len(typed.cells) != len(names):
        raise InputError(f"the form has {len(names)} fields, got {len(typed.cells)} cells.")
    row = dict(zip(names, typed.cells, strict=True))
    inputs = runner.reader.from_records([row], keep_unreadable=True)
    faults = [*_doubts(now, typed.cells, inputs), *inputs.faults, *_strays(now, inputs)]
    try:
        cost = now.policy.costs([row])
    except InputError as fault:
        faults.insert(0, fault)
    errors = {names.index(str(f.column)): _at_field(f, row[str(f.column)]) for f in faults}
    answer = {"row": None, "errors": errors, "notes": _notes(now, typed.cells, inputs)}
    if errors:
        return answer
    decided = runner.decide(inputs, cost)
    reasons = explain(runner, inputs, decided, _N_REASONS)[0]
    because = [{"text": str(reason), "size": reason.size} for reason in reasons]
    return answer | {"row": page_rows(now.policy, decided, because=[because])[0]}


def _doubts(now: InForce, cells: list[str], inputs: Inputs) -> Iterator[InputError]:
    """A person may mean either by 8.978, so training's mark settles only a value that fits."""
    for column, cell, value in zip(
        now.runner.reader.columns, cells, inputs.numbers[0], strict=False
    ):
        if isinstance(column, Number) and is_ambiguous(cell) and not fits(value, column.style):
            yield InputError(Option("decimal"), column=column.name)


def _strays(now: InForce, inputs: Inputs) -> Iterator[InputError]:
    """A mistyped date or quantity, which the graph would take for missing."""
    for column, cells in zip(now.runner.reader.columns, inputs.columns, strict=True):
        if why := column.why_unreadable(cells[0]):
            yield InputError(why, ".", column=column.name)


def _at_field(fault: InputError, cell: str) -> str:
    if fault.option != "decimal":
        return worded(fault.words)
    digits = "".join(filter(str.isdigit, cell))
    return (
        f"{quoted(cell.strip())} could be {digits} or {digits[:-3]}.{digits[-3:]}0. "
        "Type the one that you mean."
    )


def _notes(now: InForce, cells: list[str], inputs: Inputs) -> dict[int, str]:
    notes = {}
    for at, values in enumerate(inputs.columns):
        column, read = now.runner.reader.columns[at], values.tolist()
        if column.unknown(read):
            hint = suggestion(read[0][:100], column.known)
            notes[at] = f"Training did not see this value.{hint}"
        elif column.name in now.card.numbers and is_ambiguous(cells[at].strip()):
            notes[at] = f"Read as {cell_text(read[0])}."
    return notes
