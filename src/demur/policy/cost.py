"""Costs: which ones are valid, what the rule does at one, and which one meets a review budget."""

import math
from collections.abc import Collection
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.common.errors import InputError, Option, notices, quoted
from demur.policy.tied import can_decide_at, why_tied

Costs = float | NDArray[np.float64]
"""One cost for all rows, or one for each."""

DEFAULT_COST = 0.1
USUAL_COSTS = (0.05, 0.1, 0.2, 0.3, 0.4)


def check_cost(cost: object, card: Card | None = None) -> float:
    """Return `cost` as a float, if it is valid and the model with this card can decide at it."""
    if isinstance(cost, bool) or not isinstance(cost, Real):
        raise InputError(f"cost must be a number between 0 and 1, got {quoted(cost)}.")
    if cost < 0 or not cost <= 1:
        raise InputError(
            f"cost must be between 0 and 1, got {str(cost).removesuffix('.0')[:30]}. "
            "It is a fraction of the price of a mistake."
        )
    if card and not can_decide_at(card, float(cost)):
        raise InputError(f"{why_tied(card)} Got cost {float(cost):g}.")
    return float(cost)


def check_costs(cost: object, n_rows: int, card: Card) -> Costs:
    """Return one valid cost, or one for each row."""
    if (
        isinstance(cost, str | dict)
        or not isinstance(cost, Collection)
        or getattr(cost, "ndim", 1) == 0
    ):
        return check_cost(cost, card)
    if len(cost) != n_rows:
        raise InputError(
            f"cost must be one number or one for each of {n_rows} rows, got {len(cost)}."
        )
    is_floats = getattr(cost, "ndim", 0) == 1 and np.asarray(cost).dtype.kind == "f"
    if is_floats and usable_costs(costs := np.asarray(cost, np.float64), card).all():
        return costs
    costs = np.empty(n_rows)
    for row, value in enumerate(cost):
        try:
            costs[row] = check_cost(value, card)
        except InputError as error:
            raise InputError(*error.words, row=row) from None
    return costs


def usable_costs(costs: NDArray[np.float64], card: Card) -> NDArray[np.bool_]:
    """Return which of many costs would pass `check_cost`."""
    usable = (costs >= 0) & (costs <= 1)
    return usable & can_decide_at(card, np.where(usable, costs, 0))


def rejects(confidence: NDArray[np.float32], cost: Costs) -> NDArray[np.bool_]:
    """Return which rows the graph would reject, so that many costs can be tried after one run."""
    return ~(confidence > np.float32(1) - np.asarray(cost, np.float32))


def check_share(name: str, share: float) -> float:
    """Return `share`, the value of the option `name`, if it is strictly between 0 and 1."""
    if not 0 < share < 1:
        raise InputError(Option(name), f" must be above 0 and below 1, got {share:g}. 15% is 0.15.")
    return share


def cost_for_budget(
    confidence: NDArray[np.float32], max_reject: float, group_size: float = 1
) -> float:
    """Return the lowest cost, to six decimals, that rejects `max_reject` of new rows or fewer.

    A cost that rejects k of n rows rejects (k + 1) / (n + 1) of new ones on average. With groups,
    the 1 is a whole group.
    """
    share = check_share("max_reject", max_reject)
    n_allowed = math.floor(share * (len(confidence) + group_size) - group_size + 1e-9)
    if n_allowed < 0 and confidence.all():
        notices.warning(
            "A budget of %g%% needs at least %s independent rows. With fewer, only cost 1 is sure "
            "to keep it, which rejects nothing but unfamiliar rows.",
            100 * share,
            f"{math.ceil(1 / share - 1 - 1e-9):,}",
        )
        return 1.0
    n_allowed = max(n_allowed, 0)
    weakest_accepted = np.sort(confidence)[n_allowed : n_allowed + 1]
    first = math.floor((1 - float(weakest_accepted[0])) * 1e6)
    for millionths in range(first, 1_000_001):
        if not rejects(weakest_accepted, millionths / 1e6)[0]:
            return millionths / 1e6
    raise InputError(
        f"no cost rejects as few as {max_reject:.1%} of the rows: "
        f"{np.mean(rejects(confidence, 1)):.1%} are rejected at any cost. They have confidence 0, "
        "as unfamiliar rows do, or a rule, a price or a class's promise sends them to review."
    )
