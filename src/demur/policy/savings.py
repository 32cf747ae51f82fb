"""What the review of a row is expected to save, by which a queue or a capacity ranks rows."""

import numpy as np
from numpy.typing import NDArray

from demur.policy.cost import Costs
from demur.policy.policy import Policy

_LEAST_COST = 1e-9


def expected_savings(
    policy: Policy,
    confidence: NDArray[np.float32],
    costs: Costs,
    stakes: NDArray[np.float64] | None,
) -> NDArray[np.float64]:
    """Return the saving for rows that were decided at these costs, and 0 for an unreadable row.

    It is in money if there are prices, and otherwise in mistakes.
    """
    price, stake = policy.prices.review_price, policy.common_stake if stakes is None else stakes
    doubt = 1 - confidence.astype(np.float64) - policy.reviewer_error
    usual = np.minimum(policy.costs_at(None), policy.ceilings())
    if stakes is None and not np.isin(costs, [0, *usual]).all():  # a row's own cost implies a stake
        ratio = np.clip(np.subtract(costs, policy.reviewer_error), _LEAST_COST, None)
        saved = (price or policy.review_cost) * (doubt / ratio - 1)
    elif price is None or stake is None:
        saved = doubt - policy.review_cost
    else:
        saved = stake * doubt - price
    return np.where(np.isfinite(saved), saved, 0.0)
