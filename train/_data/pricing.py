"""The threshold and the prices that a new model gets."""

import numpy as np

from demur.card.schema import Card
from demur.common.errors import InputError
from demur.policy.cost import why_tied
from demur.policy.money import cost_at, priced, read_stakes, stake_in_force
from demur.tables.table import Table
from demur.train._like import with_policy_of
from demur.train._options import Options


def with_policy(card: Card, table: Table, options: Options) -> Card:
    """With a stake column, the card's cost is a typical row's, for programs that pass no other."""
    is_tied = card.cost_is_fixed
    if options.like is not None:
        card = with_policy_of(options.like, card)
    if options.reject_label is not None:
        card = card.model_copy(update={"reject_label": options.reject_label})
    card = priced(
        card.model_copy(update={"cost_is_fixed": False}),  # the cost that it is tied to is this one
        cost=options.cost,
        review_price=options.review_price,
        mistake_price=options.mistake_price,
        stake_column=options.stake_column,
    )
    if is_tied and (stake_in_force(card) or not 0 < card.cost < 1):
        raise InputError(f"one cost above 0 and below 1 is needed, since {why_tied(card)}")
    if card.stake_column is not None and card.review_price is not None:
        stakes = read_stakes(card, table, unreadable={})
        if stake_in_force(card) and not np.isnan(stakes).all():
            cost = float(f"{cost_at(card.review_price, np.nanmedian(stakes)):.3g}")
            card = card.model_copy(update={"cost": cost})
    return card.model_copy(update={"cost_is_fixed": is_tied})
