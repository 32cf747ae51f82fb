"""Prices in money, and the cost at which they have each row decided.

A row's stake is the price of a mistake on it, or of the dearest one under a cost matrix. Its cost
is the price of a review over its stake, at most 1.
"""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.card.schema import Card
from demur.common.errors import InputError, quoted
from demur.policy.cost import check_cost, why_tied
from demur.tables.arrays import from_texts
from demur.tables.cells import cell_text
from demur.tables.number_cells import as_numbers, why_unreadable
from demur.tables.number_columns import read_numbers
from demur.tables.table import Table, find_columns

_MAX_AMOUNT = 1e100  # so that no bill overflows


def check_prices(review_price: object, mistake_price: object, stake_column: object) -> None:
    """Refuse a value that is wrong for any model. None stands for an option that is not given."""
    for name, price in (("review-price", review_price), ("mistake-price", mistake_price)):
        is_number = isinstance(price, Real) and not isinstance(price, bool)
        if price is not None and not (is_number and 0 < price < _MAX_AMOUNT):  # type: ignore[operator]
            raise InputError(f"{name} must be above 0 and below 1e100, got {quoted(price)}.")
    if mistake_price is not None and stake_column is not None:
        raise InputError("give --mistake-price or --stake-column, not both: each prices a mistake.")


def cost_at(review_price: float, stake: ArrayLike) -> NDArray[np.float64]:
    return review_price / np.maximum(stake, review_price)


def priced(
    card: Card,
    *,
    cost: float | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
) -> Card:
    """The card by which rows are decided and billed under these options.

    A price that is not given keeps its value. New prices set the threshold, unless `cost` does.
    """
    repriced = not (review_price is None and mistake_price is None and stake_column is None)
    if repriced:
        card = _with_prices(card, review_price, mistake_price, stake_column)
        if cost is None and card.cost_is_fixed and card.stake_column is not None:
            raise InputError(f"a stake column gives each row its own cost, but {why_tied(card)}")
        if cost is None:
            at_price = check_cost(review_cost(card), card)
            return card.model_copy(update={"cost": at_price, "review_cost": None})
    if cost is None:
        return card
    cost = check_cost(cost, card)
    if cost == card.cost and not repriced and stake_in_force(card) is None:
        return card
    price = None if card.review_price is None else review_cost(card)
    return card.model_copy(update={"cost": cost, "review_cost": price})


def as_run(card: Card, **prices: Any) -> Card:
    """As `priced`, but a threshold that was tuned, or is fixed, stays in force."""
    is_kept = (
        card.cost_is_fixed or card.review_cost is not None or card.max_reject or card.guarantee
    )
    return priced(card, cost=card.cost if is_kept else None, **prices)


def at_threshold(card: Card, cost: float) -> Card:
    """The card with every row decided at `cost`, and a review billed as before."""
    has_no_price = card.review_price is None and card.review_cost is None
    was_tuned = card.max_reject or card.guarantee  # so its cost is no price either
    price = None if has_no_price and was_tuned else review_cost(card)
    return card.model_copy(update={"cost": cost, "review_cost": price})


def _with_prices(
    card: Card, review_price: float | None, mistake_price: float | None, stake_column: str | None
) -> Card:
    check_prices(review_price, mistake_price, stake_column)
    if mistake_price is None and stake_column is None:
        mistake_price, stake_column = card.mistake_price, card.stake_column
    review_price = review_price or card.review_price
    if review_price is None:
        raise InputError("the price of a mistake needs --review-price, the price of a review.")
    if mistake_price is None and stake_column is None and not card.cost_matrix:
        raise InputError(
            "--review-price needs the price of a mistake: --mistake-price, or --stake-column for "
            "each row's own."
        )
    return card.model_copy(
        update={
            "review_price": float(review_price),
            "mistake_price": mistake_price and float(mistake_price),
            "stake_column": stake_column,
        }
    )


def common_stake(card: Card) -> float | None:
    """The stake that all rows share. None if they have their own, or no price is known."""
    if card.stake_column is not None:
        return None
    return card.mistake_price or (max(map(max, card.cost_matrix)) if card.cost_matrix else None)


def review_cost(card: Card) -> float:
    """What a review really costs, as a fraction of a mistake, whatever threshold is in force."""
    stake = common_stake(card)
    if card.review_price is not None and stake is not None:
        return float(cost_at(card.review_price, stake))
    return card.cost if card.review_cost is None else card.review_cost


def stake_in_force(card: Card) -> str | None:
    """The column from which each row's cost comes, unless one threshold is in force."""
    return card.stake_column if card.review_cost is None else None


def row_costs(
    card: Card,
    rows: Table | Sequence[Mapping[str, Any]],
    unreadable: dict[int, str] | None = None,
) -> float | NDArray[np.float64]:
    """The cost at which each row is decided. The arguments are those of `read_stakes`."""
    if stake_in_force(card) is None or card.review_price is None:
        return card.cost
    return cost_at(card.review_price, read_stakes(card, rows, unreadable))


def read_stakes(
    card: Card,
    rows: Table | Sequence[Mapping[str, Any]],
    unreadable: dict[int, str] | None = None,
) -> NDArray[np.float64]:
    """The values of the card's stake column.

    A bad one is an error, unless `unreadable` is given to note it in. It is then NaN, at which the
    graph rejects the row.
    """
    name = str(card.stake_column)
    if isinstance(rows, Table):
        at = _find(name, rows.names, rows.origin)
        column, dialect = rows.cells.column(at), rows.dialect
        stakes = read_numbers(rows, at, trained=card.number_styles.get(name))
    else:
        column = from_texts(cell_text(_cell(name, row, at)) for at, row in enumerate(rows))
        stakes, dialect = as_numbers(column), None
    usable = (stakes >= 0) & (stakes < _MAX_AMOUNT)
    for row in np.flatnonzero(~usable).tolist():
        cell = column[row].as_py()
        why = (
            why_unreadable(cell, dialect)
            if np.isinf(stakes[row])
            else f"a stake must be an amount from 0 to 1e100, got {quoted(cell_text(cell))}"
        )
        problem = f"column {quoted(name)}: {why}"
        if unreadable is None:
            place = rows.place(row) if isinstance(rows, Table) else f"row {row}"
            raise InputError(f"{place}, {problem}.")
        unreadable.setdefault(row, problem)
    return np.where(usable, stakes, np.nan)


def _cell(name: str, row: Mapping[str, Any], index: int) -> object:
    if name in row:
        return row[name]
    return list(row.values())[_find(name, [str(key) for key in row], f"row {index}")]


def _find(name: str, names: Sequence[str], origin: str) -> int:
    try:
        return find_columns([name], names, origin)[0]
    except InputError as error:
        raise InputError(f"{error} The stake column gives each row's price of a mistake.") from None


def expected_savings(
    card: Card, confidence: NDArray[np.float32], stakes: NDArray[np.float64] | None = None
) -> NDArray[np.float64]:
    """What a review of each row is expected to save: in money, or else in mistakes."""
    doubt = 1 - confidence.astype(np.float64)
    stake = common_stake(card) if stakes is None else stakes
    if card.review_price is None or stake is None:
        return doubt - review_cost(card)
    return stake * doubt - card.review_price
