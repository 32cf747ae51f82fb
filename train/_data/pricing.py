"""The cost, the prices and the rules that a new model gets."""

from dataclasses import replace

import numpy as np

from demur.card.schema import Card
from demur.common.errors import InputError, listed, notices
from demur.policy.cost import why_tied
from demur.policy.policy import Policy
from demur.policy.prices import cost_at
from demur.policy.rules import as_typed, with_rules
from demur.tables.table import Table
from demur.train._settling import prices_of
from demur.train.options import Options


def with_policy(card: Card, table: Table, options: Options) -> Card:
    """With a stake column, the card's cost is a typical row's, for programs that pass no other."""
    untied = card.model_copy(update={"cost_is_fixed": False})  # its cost is being chosen here
    policy = Policy.of(untied)
    if earlier := options.earlier:
        untied = untied.model_copy(update=_inherited(earlier, card, options))
        policy = replace(Policy.of(earlier).untuned(), card=untied)
    policy = policy.under(prices_of(options), options.cost)
    if card.cost_is_fixed and (
        policy.stake_in_force or policy.reviewer_error or not 0 < policy.cost < 1
    ):
        why = why_tied(policy.to_card())
        raise InputError(f"one cost above 0 and below 1 is needed, since {why}")
    if policy.prices.stake_column is not None and (price := policy.prices.review_price):
        stakes = policy.stakes(table, unreadable={})
        if policy.stake_in_force and not np.isnan(stakes).all():
            typical = float(f"{cost_at(price, np.nanmedian(stakes)):.3g}")
            policy = replace(policy, price_ratio=typical)
    return policy.to_card().model_copy(update={"cost_is_fixed": card.cost_is_fixed})


def with_earlier_rules(card: Card, earlier: Card | None) -> Card:
    if earlier is None or not earlier.has_rules:
        return card
    accepted = [name for name in card.classes if name in earlier.accept_only]
    if earlier.accept_only and not accepted:
        raise InputError(f"only {listed(earlier.accept_only)} may be accepted, and no row has it.")
    ruled = with_rules(card, list(map(as_typed, earlier.always_review)))
    return ruled.model_copy(update={"accept_only": accepted})


def _inherited(earlier: Card, card: Card, options: Options) -> dict[str, object]:
    changes: dict[str, object] = {"unfamiliar": earlier.unfamiliar}
    if options.reject_label is None and earlier.reject_label not in card.classes:
        changes["reject_label"] = earlier.reject_label
    if earlier.cost_matrix and not card.cost_is_fixed:
        dearest = np.max(earlier.cost_matrix)
        at = [earlier.classes.index(c) if c in earlier.classes else -1 for c in card.classes]
        prices = np.pad(earlier.cost_matrix, (0, 1), constant_values=dearest)[np.ix_(at, at)]
        changes["cost_matrix"] = (prices * (1 - np.eye(len(at)))).tolist()
        if new := [name for name in card.classes if name not in earlier.classes]:
            notices.warning("Mistakes about new classes get the dearest price: %s.", listed(new))
    return changes
