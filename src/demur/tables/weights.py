"""Reads a column that says how many rows each row stands for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from demur.common.errors import quoted
from demur.tables.numbers import read_numbers
from demur.tables.table import Table

UNREPRESENTED = "demur_unrepresented"
"""The column in which `review export` gives the share of cases that no row stands for."""


def exported_weight(names: Sequence[str]) -> str | None:
    """The name of the weights, if these are the columns of a file from `review export`."""
    present = {name.strip() for name in names}
    if present.isdisjoint(["decision_id", "demur_decision_id"]) or "best_guess" in present:
        return None
    return next((name for name in ("demur_weight", "weight") if name in present), None)


def unrepresented_share(table: Table) -> float:
    """Return the share of cases that an exported table says it has no row for."""
    if UNREPRESENTED not in table.names:
        return 0.0
    return float(np.nan_to_num(read_numbers(table, table.find(UNREPRESENTED))).max(initial=0))


def read_weights(table: Table, name: str) -> NDArray[np.float64]:
    """An empty cell is 1."""
    values = read_numbers(table, at := table.find(name))
    if (is_bad := (values < 0) | np.isinf(values)).any():
        got = quoted(table.cells.column(at)[row := int(is_bad.argmax())].as_py())
        raise table.error(
            f"a weight must be a number of at least 0, got {got}.", row=row, column=name
        )
    return np.nan_to_num(values, nan=1)
