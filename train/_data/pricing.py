"""The cost, the prices and the rules that a new model gets."""

from dataclasses import replace

import numpy as np

from demur.card.schema import Card, CostKeys
from demur.policy.carrying import carried_to
from demur.policy.policy import Policy
from demur.policy.prices import cost_at
from demur.policy.promises import Aim, Promises
from demur.policy.tied import check_switchable
from demur.runtime.model import runner_of
from demur.tables.table import Table
from demur.train._settling import prices_of
from demur.train.options import Options


def with_cost(card: Card, table: Table, options: Options) -> Card:
    """Return the card with the prices and the cost to train at. With stakes, a typical row's."""
    base = (options.earlier or card).replace(cost_is_fixed=False)  # its cost is being chosen here
    policy = Policy.of(base).untuned().promising(aim=Aim()).under(prices_of(options), options.cost)
    if policy.stake_in_force or policy.reviewer_error or not 0 < policy.cost < 1:
        check_switchable(card.replace(cost=policy.cost), "one cost above 0 and below 1 is needed")
    if policy.stake_column is not None and (price := policy.prices.review_price):
        stakes = replace(policy, card=card).stakes(table, unreadable={})
        if policy.stake_in_force and not np.isnan(stakes).all():
            typical = float(f"{cost_at(price, np.nanmedian(stakes)):.3g}")
            policy = replace(policy, price_ratio=typical)
    return card.replace(**policy.to_card().part(CostKeys))


def with_earlier_policy(card: Card, options: Options) -> Card:
    """Return the trained card with the rules, aims and ancestors of the model that it is like."""
    if options.like is None:
        return card
    earlier, own = runner_of(options.like), Policy.of(card)
    aim = Promises.of(earlier.card).voided().aim
    # Training has learnt the class shares afresh, so an adjusted prior is left behind.
    policy = replace(own, card=earlier.card.replace(adjusted_prior=None)).promising(aim=aim)
    carried = carried_to(card, policy).card
    if options.reject_label is not None:
        carried = carried.replace(reject_label=card.reject_label)
    return carried.as_child_of(earlier.card, earlier.content_hash)
