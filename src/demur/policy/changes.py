"""Whether two model files decide alike, and what differs if they do not."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from demur.card.schema import Card, RejectorKeys
from demur.policy.cost import Costs
from demur.policy.policy import Policy
from demur.policy.threshold import Capped

THE_COST = "the cost in force"


def has_same_costs(one: Policy, other: Policy) -> bool:
    """Whether both policies give every row the same cost."""
    return _cost_terms(one) == _cost_terms(other)


def matches_file(policy: Policy) -> bool:
    """Whether a policy decides as its model file does, so that the file's promises cover it."""
    return has_same_costs(policy, Policy.of(policy.card))


def rows_matching_file(
    policy: Policy, costs: Costs, stakes: NDArray[np.float64] | None
) -> NDArray[np.bool_]:
    """Return which of these rows' costs are those that the model file would give them."""
    stored = Policy.of(policy.card)
    if stored.stake_in_force and (stakes is None or policy.stake_column != stored.stake_column):
        return np.zeros(np.shape(costs), bool)
    highest = stored.ceilings().max()
    given = np.minimum(costs, highest).astype(np.float32)
    return np.asarray(given == np.minimum(stored.costs_at(stakes), highest).astype(np.float32))


def _cost_terms(policy: Policy) -> tuple[Any, ...]:
    """Return all that a row's cost depends on. The last is the highest cost that a row can have."""
    if not policy.stake_in_force:
        return (float(np.float32(policy.costs_at(None))),)
    ceiling = policy.threshold.cost if isinstance(policy.threshold, Capped) else 1.0
    prices = policy.stake_in_force, policy.prices.review_price, policy.reviewer_error
    return *prices, float(np.float32(ceiling))


def deciding_terms(policy: Policy) -> dict[str, object]:
    """Return everything in a policy that affects a decision, by what messages call it.

    Classes are given by position, so that renaming one changes nothing.
    """
    card, fields = policy.card, RejectorKeys.model_fields
    values = card.part(RejectorKeys)
    for key in "accept_only", "retired_classes":
        values[key] = [at for at, name in enumerate(card.classes) if name in values[key]]
    terms: dict[str, object] = {str(fields[key].title): value for key, value in values.items()}
    terms["the set of classes"] = len(card.classes), [*map(card.classes.index, card.score_classes)]
    costs = _cost_terms(policy)
    class_costs = [policy.class_costs.get(name, 1.0) for name in card.classes]
    terms[THE_COST] = costs, np.minimum(class_costs, costs[-1]).tolist()
    return terms


def differences(one: Policy, other: Policy) -> list[str]:
    """Return the names of whatever makes two policies decide otherwise with the same scorer."""
    theirs = deciding_terms(other)
    return [name for name, value in deciding_terms(one).items() if value != theirs[name]]


def fingerprint(card: Card) -> str | None:
    """Return a hash that is equal for files that decide alike, whatever they promise.

    It is None for a classifier that was wrapped without rows, since its card does not identify it.
    """
    if card.data_hash is None:
        return None
    scorer = card.target, card.data_hash, card.training, card.validation
    terms = to_jsonable_python([scorer, deciding_terms(Policy.of(card))])
    return hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()[:16]
