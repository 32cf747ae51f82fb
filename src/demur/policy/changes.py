"""Whether two model files decide alike, and what differs if they do not."""

import hashlib
import json

import numpy as np
from pydantic_core import to_jsonable_python

from demur.card.schema import Card, RejectorKeys
from demur.policy.policy import Policy

THE_COST = "the cost in force"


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
    class_costs = [policy.class_costs.get(name, 1.0) for name in card.classes]
    terms[THE_COST] = policy.cost_terms, np.minimum(class_costs, policy.cost_terms[-1]).tolist()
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
