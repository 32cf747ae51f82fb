"""Models that are tied to the one cost for which they were trained, and have no probabilities."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.card.links import SWITCHABLE_LOSSES
from demur.card.schema import Card
from demur.common.errors import InputError


def check_switchable(card: Card, need: str) -> None:
    """Refuse a tied model. `need` opens the message, as in "reasons need probabilities"."""
    if card.cost_is_fixed:
        raise InputError(f"{need}: {why_tied(card)}")


def why_tied(card: Card) -> str:
    return (
        f"this model was trained with {card.loss}, which ties it to cost {card.cost:g}. "
        f"To switch the cost, train with one of: {', '.join(SWITCHABLE_LOSSES)}."
    )


def tied_note(card: Card) -> str:
    """Return a sentence to show beside a cost that cannot be changed, or else nothing."""
    return f"Training with {card.loss} ties the model to this cost." if card.cost_is_fixed else ""


def only_cost(card: Card) -> float | None:
    """Return the one cost that the model takes, or None if it takes any."""
    return card.cost if card.cost_is_fixed else None


def can_decide_at(card: Card, costs: ArrayLike) -> NDArray[np.bool_]:
    """Return which of these costs from 0 to 1 the model takes."""
    if not card.cost_is_fixed:
        return np.ones(np.shape(costs), bool)
    return np.asarray(np.asarray(costs, np.float32) == np.float32(card.cost))


def other_costs(card: Card, costs: Iterable[float]) -> list[float]:
    """Return the costs to try beside the model's own: these, or none if it is tied."""
    return [] if card.cost_is_fixed else list(costs)
