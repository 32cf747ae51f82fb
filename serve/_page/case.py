"""Decides the case that was typed into the form, and says what is wrong in which field."""

from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import field

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.common.errors import InputError, quoted, suggestion
from demur.runtime.explain.reasons import explain
from demur.serve._deciding.contract import MAX_VALUES
from demur.serve._http.bodies import Body, check_row_count
from demur.serve._page.form import field_names
from demur.serve._page.rows import page_rows
from demur.serve._state.worker import InForce
from demur.tables.arrays import from_texts
from demur.tables.cells import cell_text
from demur.tables.dialect import CsvFormat, Dialect
from demur.tables.numbers import is_ambiguous, why_unreadable
from demur.tables.table import Table

_N_REASONS = 4


class TypedCase(Body):
    """A cell for each field, which is read as one more row of the loaded file would be.

    Attributes:
        dialect: that file's.
        beside: its cells for some of the fields, since a column settles what `5.668` means.
    """

    cells: list[str]
    dialect: Dialect | None = None
    beside: dict[str, list[str]] = field(default_factory=dict)


def decide_case(typed: TypedCase, now: InForce) -> dict[str, Any]:
    """`errors` and `notes` are by the field's position. With any error there is no row."""
    card, runner = now.card, now.runner
    table = _as_table(typed, field_names(card))
    inputs = runner.reader.from_table(table, keep_unreadable=True).take(slice(1))
    bad_stakes: dict[int, str] = {}
    cost = float(np.ravel(row_costs(card, table, bad_stakes))[0])

    errors = {
        at: _why_unreadable(typed.cells[at], typed.dialect)
        for at in np.flatnonzero(np.isinf(inputs.numbers[0])).tolist()
    }
    if 0 in bad_stakes:
        at = table.names.index(str(card.stake_column))
        errors.setdefault(at, "The price of a mistake must be an amount of at least 0.")
    answer = {"row": None, "errors": errors, "notes": _notes(card, typed.cells, inputs)}
    if errors:
        return answer
    decided = runner.decide(inputs, cost)
    reasons = explain(runner, inputs, decided, _N_REASONS)[0]
    because = [{"text": str(reason), "size": reason.size} for reason in reasons]
    return answer | {"row": page_rows(card, decided, because=[because])[0]}


def _as_table(typed: TypedCase, names: list[str]) -> Table:
    if len(typed.cells) != len(names):
        raise InputError(f"the form has {len(names)} fields, got {len(typed.cells)} cells.")
    CsvFormat(decimal=typed.dialect.decimal if typed.dialect else None)  # which checks it
    n_beside = max(map(len, typed.beside.values()), default=0)
    check_row_count(n_beside)
    n_rows = 1 + min(n_beside, 2 * MAX_VALUES // len(names))
    columns = [
        from_texts([cell, *typed.beside.get(name, ()), *[""] * n_rows][:n_rows])
        for name, cell in zip(names, typed.cells, strict=True)
    ]
    return Table("the form", pa.table(columns, names), np.arange(n_rows), typed.dialect)


def _why_unreadable(cell: str, dialect: Dialect | None) -> str:
    cell = cell.strip()
    if not is_ambiguous(cell):
        return why_unreadable(cell, dialect).replace(" finite", "") + "."
    digits = "".join(filter(str.isdigit, cell))
    return (
        f"{quoted(cell)} could be {digits} or {digits[:-3]}.{digits[-3:]}0. "
        "Type the one that you mean."
    )


def _notes(card: Card, cells: list[str], inputs: Inputs) -> dict[int, str]:
    notes = {
        at: f"Read as {cell_text(number)}."
        for at, number in enumerate(inputs.numbers[0].tolist())
        if np.isfinite(number) and is_ambiguous(cells[at].strip())
    }
    for at, name in enumerate(card.categories):
        known, text = card.known_categories[name], inputs.categories[0, at]
        if known and text and text not in known:
            hint = suggestion(text[:100], known)
            notes[len(card.numbers) + at] = f"Training did not see this value.{hint}"
    return notes
