"""Prices in money, and the stakes that rows carry.

A row's stake is the price of a mistake on it, or of the dearest one under a cost matrix. Its cost
is the price of a review over its stake, at most 1.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.card.columns import NumberStyle
from demur.common.errors import InputError, Option, quoted, worded
from demur.tables.arrays import from_texts
from demur.tables.cells import cell_text
from demur.tables.numbers import as_numbers, read_numbers, why_unreadable
from demur.tables.table import Table, find_columns

Rows = Table | Sequence[Mapping[str, Any]]

MAX_AMOUNT = 1e100  # so that no bill overflows


@dataclass(frozen=True)
class Prices:
    """Prices as a user gives them, or as a model holds them. None is a price that is not given."""

    review_price: float | None = None
    mistake_price: float | None = None
    stake_column: str | None = None
    reviewer_error: float | None = None

    def __post_init__(self) -> None:
        if (error := self.reviewer_error) is not None:
            if isinstance(error, bool) or not isinstance(error, Real) or not 0 <= error < 1:
                rule = f" must be from 0 to below 1, got {quoted(error)}. 10% is 0.1."
                raise InputError(Option("reviewer_error"), rule)
            object.__setattr__(self, "reviewer_error", float(error))
        for name in ("review_price", "mistake_price"):
            if (price := getattr(self, name)) is None:
                continue
            is_number = isinstance(price, Real) and not isinstance(price, bool)
            if not (is_number and 0 < price < MAX_AMOUNT):
                raise InputError(
                    Option(name), f" must be above 0 and below 1e100, got {quoted(price)}."
                )
            object.__setattr__(self, name, float(price))
        if self.mistake_price is not None and self.stake_column is not None:
            raise InputError(
                *("give ", Option("mistake_price"), " or ", Option("stake_column")),
                ", not both: each prices a mistake.",
            )

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    @property
    def has_money(self) -> bool:
        return bool(replace(self, reviewer_error=None))

    def over(self, earlier: "Prices") -> "Prices":
        """Return these prices, with the earlier ones where none is given."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.mistake_price is not None or self.stake_column is not None:
            given = {"mistake_price": None, "stake_column": None} | given
        return replace(earlier, **given)


def cost_at(review_price: float, stake: ArrayLike) -> NDArray[np.float64]:
    """Return the price of a review over each stake, and at most 1."""
    return review_price / np.maximum(stake, review_price)


def read_stakes(
    rows: Rows, name: str, style: NumberStyle | None, unreadable: dict[int, str] | None
) -> NDArray[np.float64]:
    """Return the values of the column `name`, which training wrote in this `style`."""
    if isinstance(rows, Table):
        at = _find(name, rows.names, rows.origin)
        column, dialect = rows.cells.column(at), rows.dialect
        stakes = read_numbers(rows, at, trained=style)
    else:
        column = from_texts(cell_text(_cell(name, row, at)) for at, row in enumerate(rows))
        stakes, dialect = as_numbers(column), None
    usable = (stakes >= 0) & (stakes < MAX_AMOUNT)
    for row in np.flatnonzero(~usable).tolist():
        cell = column[row].as_py()
        why = (
            why_unreadable(cell, dialect)
            if np.isinf(stakes[row])
            else (f"a stake must be an amount from 0 to 1e100, got {quoted(cell_text(cell))}",)
        )
        if unreadable is None:
            place = rows.place(row) if isinstance(rows, Table) else None
            raise InputError(*why, ".", place=place, row=row, column=name)
        unreadable.setdefault(row, f"column {quoted(name)}: {worded(why)}")
    return np.where(usable, stakes, np.nan)


def _cell(name: str, row: Mapping[str, Any], index: int) -> object:
    if name in row:
        return row[name]
    return list(row.values())[_find(name, [str(key) for key in row], f"row {index}")]


def _find(name: str, names: Sequence[str], origin: str) -> int:
    try:
        return find_columns([name], names, origin)[0]
    except InputError as error:
        error.words += (" The stake column gives each row's price of a mistake.",)
        raise
