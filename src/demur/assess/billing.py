"""What a policy does to decided rows, and what that costs: in mistakes, and in money.

The service uses this too, and has no SciPy.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.assess.results import Totals
from demur.card.schema import Card
from demur.policy.cost import rejects
from demur.policy.policy import Policy
from demur.policy.prices import cost_at
from demur.policy.risk import row_losses

Floats = NDArray[np.float64]


def mistake_prices(
    card: Card, names: list[str], actual: NDArray[Any], guess: NDArray[Any]
) -> Floats | NDArray[np.bool_]:
    """The price of each guess over that of the dearest mistake. The indices are into `names`."""
    wrong = actual != guess
    if not card.cost_matrix:
        return wrong
    # A class that the matrix lacks is in a last row and column, at the dearest price.
    prices = np.pad(card.cost_matrix / np.max(card.cost_matrix), (0, 1), constant_values=1)
    position = {name: at for at, name in enumerate(card.classes)}
    at = np.array([position.get(name, -1) for name in names], np.int32)
    return prices[at[actual], at[guess]] * wrong


@dataclass(frozen=True)
class Charges:
    """The decisions at one threshold, charged at a policy's prices.

    Attributes:
        price: of each best guess, as from `mistake_prices`.
        stakes: the values of the policy's stake column, if it has one.
        review_costs: the price of each row's review as a fraction, if it is not the policy's.
    """

    policy: Policy
    confidence: NDArray[np.float32]
    threshold: float | Floats
    price: Floats | NDArray[np.bool_]
    stakes: Floats | None = None
    review_costs: float | Floats | None = None

    @cached_property
    def rejected(self) -> NDArray[np.bool_]:
        return rejects(self.confidence, self.threshold)

    @property
    def review_cost(self) -> float | Floats:
        if self.policy.prices.review_price is not None and self.stakes is not None:
            return cost_at(self.policy.prices.review_price, self.stakes)
        return self.policy.review_cost if self.review_costs is None else self.review_costs

    def losses(self) -> Floats:
        """Each row's share of the risk."""
        return row_losses(self.price, self.rejected, self.review_cost)

    def amounts(self) -> Floats | None:
        """Each row's share of the bill, if there are prices in money."""
        if self.policy.prices.review_price is None:
            return None
        return np.where(self.rejected, self.policy.prices.review_price, self._mistakes())

    def bill(self) -> Totals | None:
        amounts, review_price = self.amounts(), self.policy.prices.review_price
        if amounts is None or review_price is None:
            return None
        return Totals(
            total=amounts.sum(),
            reviews=review_price * np.count_nonzero(self.rejected),
            mistakes=amounts.sum(where=~self.rejected),
            review_everything=review_price * len(amounts),
            review_nothing=self._mistakes().sum(),
        )

    @property
    def stake(self) -> float | Floats:
        return (self.policy.common_stake or 1.0) if self.stakes is None else self.stakes

    def _mistakes(self) -> Floats:
        return np.multiply(self.price, self.stake, dtype=np.float64)
