"""The thresholds at which `evaluate` measures a model, and the one that it is compared with."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.common.errors import InputError, notices
from demur.policy.cost import USUAL_COSTS, check_cost, check_costs
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.tied import other_costs

_SHORT_GRID = 12
_LONG_GRID = 100


@dataclass(frozen=True)
class Policies:
    """The policy of each model. Both are billed at the prices of the first."""

    own: Policy
    other: Policy | None

    @classmethod
    def in_force(cls, own: Card, other: Card | None, prices: Prices) -> "Policies":
        policy = Policy.of(own).billed_at(prices)
        if prices.has_money:
            prices = replace(policy.prices, mistake_price=policy.common_stake)
        return cls(policy, Policy.of(other).billed_at(prices) if other else None)

    def at(self, cost: float) -> "Policies":
        return Policies(self.own.under(cost=cost), self.other and self.other.under(cost=cost))

    def with_usual_costs(self) -> "list[Policies]":
        own = self.own
        costs = list(
            dict.fromkeys([*([] if own.stake_column else [own.review_cost]), *USUAL_COSTS])
        )
        for policy in filter(None, [own, self.other]):
            costs = other_costs(policy.card, costs)
        return [self, *(self.at(c) for c in costs if c != own.cost or own.stake_in_force)]

    def checked(self, cost: Any) -> NDArray[np.float64]:
        """The costs that were asked for, if both models can decide at them."""
        if cost is None:
            return np.empty(0)
        is_one = isinstance(cost, str | dict) or not isinstance(cost, Collection)
        costs: Any = [cost] if is_one else cost
        if isinstance(costs, np.ndarray):
            costs = np.atleast_1d(costs)
        for card in (policy.card for policy in (self.own, self.other) if policy):
            if len(costs) <= _SHORT_GRID:  # so that an error speaks of no row
                costs = [check_cost(each, card) for each in costs]
            costs = check_costs(costs, len(costs), card)
        return costs


def is_one_a_row(cost: object, asked: NDArray[np.float64], n_rows: int) -> bool:
    """A grid is short or in order. A short list without repeats is one even on as many rows."""
    if len(asked) != n_rows:
        steps = np.diff(asked)
        if len(asked) > _LONG_GRID and not ((steps > 0).all() or (steps < 0).all()):
            raise InputError(
                f"cost must be a grid in order, or one for each of {n_rows:,} rows, "
                f"got {len(asked):,} values."
            )
        return False
    if 1 < n_rows <= _SHORT_GRID and isinstance(cost, list | tuple) and len(set(asked)) == n_rows:
        notices.warning("The costs were tried in turn. For one a row, give them as an array.")
        return False
    return n_rows > 1
