"""The ways of setting a row's cost, and the one function that applies them."""

from dataclasses import dataclass

import numpy as np

from demur.card.schema import Card
from demur.policy.cost import Costs


@dataclass(frozen=True)
class FromPrices:
    """A row's cost is the price of a review over the price of a mistake on that row."""


@dataclass(frozen=True)
class Capped:
    """As `FromPrices`, but at most the cost that tuning or steering picked."""

    cost: float


@dataclass(frozen=True)
class Tuned:
    """Every row has the cost that tuning or steering picked, whatever the prices."""

    cost: float


@dataclass(frozen=True)
class Stated:
    """Every row has the cost that the user gave, whatever the prices."""

    cost: float


@dataclass(frozen=True)
class Tied:
    """Every row has the cost for which the model was trained, and no other is possible."""

    cost: float


Threshold = FromPrices | Capped | Tuned | Stated | Tied


def row_costs(threshold: Threshold, price_ratios: Costs, reviewer_error: float) -> Costs:
    """Return the cost of each row, given its price of a review over its price of a mistake.

    A picked cost was measured with the reviewers' error in it, so that is not added again.
    """
    match threshold:
        case FromPrices():
            return plus_error(price_ratios, reviewer_error)
        case Capped(ceiling):
            return _at_most(plus_error(price_ratios, reviewer_error), ceiling)
        case Tuned(cost) | Tied(cost):
            return cost
        case Stated(cost):
            return plus_error(cost, reviewer_error)


def plus_error(costs: Costs, reviewer_error: float) -> Costs:
    """A review that may be wrong is dearer by that chance (Mozannar and Sontag 2020)."""
    return _at_most(costs + reviewer_error, 1.0) if reviewer_error else costs


def _at_most(costs: Costs, ceiling: float) -> Costs:
    return np.minimum(costs, ceiling) if isinstance(costs, np.ndarray) else min(costs, ceiling)


def stored_threshold(card: Card) -> Threshold:
    """Return the threshold that a card holds. The stored keys imply it, and do not name it."""
    if card.cost_is_fixed:
        return Tied(card.cost)
    if card.keeps_prices:
        return Capped(card.cost)
    if card.guarantee or card.max_reject:
        return Tuned(card.cost)
    if card.review_cost is None:
        return FromPrices()
    is_steered = (card.steered_error or card.steered_class_errors) and not card.cost_is_stated
    return Tuned(card.cost) if is_steered else Stated(card.cost)
