"""What a policy does to decided rows, and what that costs: in mistakes, and in money."""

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
        ceilings: the highest cost that the graph allows each row, by its best guess.
        weights: how many rows each stands for in the bill.
    """

    policy: Policy
    confidence: NDArray[np.float32]
    threshold: float | Floats
    price: Floats | NDArray[np.bool_]
    stakes: Floats | None = None
    review_costs: float | Floats | None = None
    ceilings: float | Floats = 1.0
    weights: Floats | None = None

    @cached_property
    def rejected(self) -> NDArray[np.bool_]:
        return rejects(self.confidence, np.minimum(self.threshold, self.ceilings))

    @property
    def review_cost(self) -> float | Floats:
        """What a rejection adds to the risk: the review, and the reviewer's own mistakes."""
        cost = self.policy.review_cost if self.review_costs is None else self.review_costs
        if self.policy.prices.review_price is not None and self.stakes is not None:
            cost = cost_at(self.policy.prices.review_price, self.stakes)
        return cost + self.policy.reviewer_error

    def losses(self) -> Floats:
        """Each row's share of the risk."""
        return row_losses(self.price, self.rejected, self.review_cost)

    def amounts(self) -> Floats | None:
        """Each row's share of the bill, if there are prices in money."""
        if (price := self.policy.prices.review_price) is None:
            return None
        return np.where(self.rejected, price + self._slips(), self._mistakes())

    def bill(self) -> Totals | None:
        amounts, price = self.amounts(), self.policy.prices.review_price
        if amounts is None or price is None:
            return None
        return Totals(
            total=self._sum(amounts),
            reviews=price * self._sum(self.rejected),
            mistakes=self._sum(np.where(self.rejected, self._slips(), amounts)),
            review_everything=self._sum(np.broadcast_to(price + self._slips(), len(amounts))),
            review_nothing=self._sum(self._mistakes()),
        )

    def _sum(self, values: NDArray[Any]) -> float:
        return float(values.sum() if self.weights is None else values @ self.weights)

    def _slips(self) -> float | Floats:
        """What a reviewer's mistakes on each row cost on average."""
        return self.policy.reviewer_error * self.stake if self.policy.reviewer_error else 0.0

    @property
    def stake(self) -> float | Floats:
        return (self.policy.common_stake or 1.0) if self.stakes is None else self.stakes

    def _mistakes(self) -> Floats:
        return np.multiply(self.price, self.stake, dtype=np.float64)
