"""The part of the rejector that turns the input `cost` into the cost of each row."""

import numpy as np

from demur.card.outputs import outputs_of
from demur.card.schema import Card
from demur.export.graph.interface import number_type
from demur.export.graph.rules import first_rule, number_in
from demur.export.graph.stage import Stage
from demur.policy.policy import Policy
from demur.policy.prices import MAX_AMOUNT
from demur.policy.stake_input import stake_input
from demur.policy.threshold import Capped


def cost_of_each_row(stage: Stage, card: Card, class_index: str) -> str:
    """Return float32 [rows] or [1]: the costs that `Policy` gives, or 0 where review is a must."""
    policy, cost = Policy.of(card), "cost"
    must_review = []
    if column := stake_input(card):
        own, is_bad = _cost_from_stake(stage, policy, column)
        # Any other cost than the card's is the caller's own threshold, whatever the stake.
        is_default = stage.op("Equal", "cost", stage.constant(card.cost))
        cost = stage.op("Where", is_default, own, "cost")
        must_review.append(stage.op("And", is_default, is_bad))
    if card.reviewer_error:
        cost = stage.op("Add", cost, stage.constant(card.reviewer_error))
    has_output = "row_cost" in outputs_of(card)  # which needs a value for each row
    if card.reviewer_error or card.class_costs or has_output:
        ceilings = stage.op("Gather", stage.constant(policy.ceilings()), class_index)
        cost = stage.op("Min", cost, ceilings)
    if card.has_rules:
        stage.op("Identity", first_rule(stage, card, class_index), output="rule")
        must_review.append(stage.op("GreaterOrEqual", "rule", stage.integers(0)))
    for flags in must_review:
        cost = stage.op("Where", flags, stage.constant(0), cost)
    if has_output:
        stage.op("Identity", cost, output="row_cost")
    return cost


def _cost_from_stake(stage: Stage, policy: Policy, column: str) -> tuple[str, str]:
    """Return the review price over each stake, under any ceiling, and which stakes are bad."""
    kind, stake = number_type(policy.card), number_in(stage, policy.card, column)
    price = stage.constant(policy.prices.review_price or 0, kind)
    largest = stage.constant(min(MAX_AMOUNT, float(np.finfo(kind).max)), kind)
    is_out_of_range = stage.op(
        "Or",
        stage.op("Less", stake, stage.constant(0, kind)),
        stage.op("Greater", stake, largest),
    )
    is_bad = stage.op("Or", is_out_of_range, stage.op("IsNaN", stage.cast(stake)))
    ratio = stage.cast(stage.op("Div", price, stage.op("Max", stake, price)))
    ceiling = policy.threshold.cost if isinstance(policy.threshold, Capped) else 1
    return stage.op("Min", ratio, stage.constant(ceiling)), is_bad
