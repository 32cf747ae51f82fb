"""Carries a policy over to a newly trained model, whose classes and columns may differ."""

from dataclasses import replace

import numpy as np

from demur.card.schema import Card, RejectorKeys
from demur.common.errors import InputError, listed, notices
from demur.policy.policy import Policy
from demur.policy.promises import by_new_name
from demur.policy.rules import scored_card, with_rules


def carried_to(card: Card, policy: Policy) -> Policy:
    """Return `policy` for the model with this card, in place of any that the card has.

    A guarantee becomes an aim, because it was tested on the earlier model. The threshold, a review
    budget and a shortlist are copied, and need to be fitted again. A recalibration is left behind.
    """
    earlier = policy.card

    def if_kept(name: str) -> str | None:
        return name if name in card.classes else None

    rejector = earlier.part(RejectorKeys) | {
        "adjusted_prior": _carried_prior(earlier, card),
        "cost_matrix": _carried_matrix(earlier, card),
        "recalibration": None,
        "always_review": [],
        "accept_only": _carried_accept_only(earlier, card),
    }
    new = scored_card(card).replace(
        **rejector,
        renamed_classes={
            old: name for old, name in earlier.renamed_classes.items() if old not in card.classes
        },
        reject_label=(card if earlier.reject_label in card.classes else earlier).reject_label,
    )
    class_costs = by_new_name(policy.class_costs, if_kept)
    if len(policy.class_costs) == len(earlier.classes):  # none was left at the general threshold
        class_costs = dict.fromkeys(card.classes, min(policy.class_costs.values())) | class_costs
    carried = replace(
        policy,
        card=with_rules(new, earlier.always_review),
        class_costs=class_costs,
        promises=policy.promises.without_guarantee().with_class_names(if_kept),
    )
    return replace(carried, card=carried.to_card())


def _carried_accept_only(earlier: Card, card: Card) -> list[str]:
    accepted = [name for name in card.classes if name in earlier.accept_only]
    if earlier.accept_only and not accepted:
        raise InputError(f"only {listed(earlier.accept_only)} may be accepted, and no row has it.")
    return accepted


def _carried_matrix(earlier: Card, card: Card) -> list[list[float]] | None:
    """Return the earlier prices by name. A mistake about a new class gets the dearest price."""
    if not earlier.cost_matrix or not card.has_probabilities:
        return None
    if new := [name for name in card.classes if name not in earlier.classes]:
        notices.warning("Mistakes about new classes get the dearest price: %s.", listed(new))
    at = [-1 if name in new else earlier.classes.index(name) for name in card.classes]
    padded = np.pad(earlier.cost_matrix, (0, 1), constant_values=np.max(earlier.cost_matrix))
    prices = padded[np.ix_(at, at)]
    np.fill_diagonal(prices, 0)
    return prices.tolist() if prices.any() else None


def _carried_prior(earlier: Card, card: Card) -> list[float] | None:
    """Return the adjusted shares by name. A new class keeps its share of the training rows."""
    if not (earlier.adjusted_prior and card.class_prior) or not card.has_probabilities:
        return None
    adjusted = dict(zip(earlier.classes, earlier.adjusted_prior, strict=True))
    prior = np.array(card.class_prior)
    is_old = np.array([name in adjusted for name in card.classes])
    shares = np.array([adjusted[name] for name in card.classes if name in adjusted])
    prior[is_old] = shares / shares.sum() * prior[is_old].sum()
    return prior.tolist()
