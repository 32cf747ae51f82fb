"""The policy: how a model's rows are decided, what they are billed at, and what is promised."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card, Guarantee, Shortlist
from demur.common.errors import InputError, Option
from demur.policy.cost import Costs, check_cost, why_tied
from demur.policy.prices import Prices, Rows, cost_at, read_stakes

_NO_PRICES = Prices()


@dataclass(frozen=True)
class Promises:
    """What tuning has promised. Each field is a key of the card."""

    guarantee: Guarantee | None = None
    max_reject: float | None = None
    shortlist: Shortlist | None = None

    @property
    def names(self) -> list[str]:
        return [key.replace("max_reject", "review budget") for key, x in vars(self).items() if x]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Each public entry builds one, as `Policy.of(card).under(prices, cost)`, and hands it on.

    Attributes:
        card: the model's, for its classes and columns. Its keys for the policy are read by `of`
            and written by `to_card`, and nothing else needs them.
        price_ratio: the price of a review over that of a mistake, where `prices` do not give one
            for all rows. With stakes it is a typical row's. None if no price was ever stated.
        threshold: the one cost at which every row is decided, if the prices do not set it.
    """

    card: Card = field(repr=False)
    prices: Prices
    price_ratio: float | None
    threshold: float | None
    promises: Promises

    @classmethod
    def of(cls, card: Card) -> Self:
        """The policy that the model file holds."""
        is_set_apart = card.review_cost is not None or bool(card.guarantee or card.max_reject)
        return cls(
            card=card,
            prices=Prices(card.review_price or None, card.mistake_price, card.stake_column),
            price_ratio=card.review_cost if is_set_apart else card.cost,
            threshold=card.cost if is_set_apart else None,
            promises=Promises(card.guarantee, card.max_reject, card.shortlist),
        )

    def to_card(self) -> Card:
        """The card of a file that holds this policy."""
        has_price = self.price_ratio is not None or self.prices.review_price is not None
        review_cost = self.review_cost if self.threshold is not None and has_price else None
        keys = {"cost": self.cost, "review_cost": review_cost}
        return self.card.model_copy(update=keys | vars(self.prices) | vars(self.promises))

    def under(self, prices: Prices = _NO_PRICES, cost: float | None = None) -> Self:
        """This policy under a user's options. What is not given keeps its value.

        New prices set the threshold, unless it was tuned. `cost` always does, and where there are
        no prices in money it is the price of a review as well.
        """
        policy = self._repriced(prices) if prices else self
        if cost is None:
            if prices and self.card.cost_is_fixed:
                if policy.stake_in_force:
                    why = why_tied(self.card)
                    raise InputError(f"a stake column gives each row its own cost, but {why}")
                check_cost(policy.cost, self.card)
            return policy
        cost = check_cost(cost, self.card)
        if cost == policy.cost and not policy.stake_in_force:
            return policy
        if policy.prices.review_price is None:
            return replace(policy, price_ratio=cost, threshold=None)
        return replace(policy, threshold=cost)

    def billed_at(self, prices: Prices) -> Self:
        """As `under`, for measuring: a model that is tied to one cost can be billed at any."""
        return self.under(prices, self.cost if self.card.cost_is_fixed else None)

    def _repriced(self, given: Prices) -> Self:
        prices = given.over(self.prices)
        if prices.review_price is None:
            raise InputError(
                "the price of a mistake needs ", Option("review_price"), ", the price of a review."
            )
        if not (prices.mistake_price or prices.stake_column or self.card.cost_matrix):
            raise InputError(
                *(Option("review_price"), " needs the price of a mistake: "),
                *(Option("mistake_price"), ", or ", Option("stake_column"), " for each row's own."),
            )
        threshold = self.threshold if self.is_tuned else None
        return replace(self, prices=prices, price_ratio=self.review_cost, threshold=threshold)

    def tuned(self, cost: float, **promises: Guarantee | float | Shortlist | None) -> Self:
        """With every row decided at `cost` for these promises, and a review billed as before."""
        return replace(self, threshold=cost, promises=Promises(**promises))  # type: ignore[arg-type]

    def without_promises(self) -> Self:
        return replace(self, promises=Promises())

    @property
    def is_tuned(self) -> bool:
        """Whether a promise has picked the threshold."""
        return bool(self.promises.guarantee or self.promises.max_reject)

    @property
    def cost(self) -> float:
        """The cost at which a row is decided, unless its stake gives it its own."""
        return self.review_cost if self.threshold is None else self.threshold

    @property
    def review_cost(self) -> float:
        """What a review is billed at, as a fraction of a mistake, whatever the threshold."""
        if self.prices.review_price is not None and (stake := self.common_stake) is not None:
            return float(cost_at(self.prices.review_price, stake))
        return (self.threshold or 0.0) if self.price_ratio is None else self.price_ratio

    @property
    def common_stake(self) -> float | None:
        """The stake that all rows share. None if they have their own, or no price is known."""
        if self.prices.stake_column is not None:
            return None
        matrix = self.card.cost_matrix
        return self.prices.mistake_price or (max(map(max, matrix)) if matrix else None)

    @property
    def stake_in_force(self) -> str | None:
        """The column from which each row's cost comes, unless one threshold decides them all."""
        return self.prices.stake_column if self.threshold is None else None

    def decides_like(self, other: "Policy") -> bool:
        """Whether both give every row the same cost."""
        if self.stake_in_force != other.stake_in_force:
            return False
        if self.stake_in_force is None:
            return self.cost == other.cost
        return self.prices.review_price == other.prices.review_price

    def stakes(self, rows: Rows, unreadable: dict[int, str] | None = None) -> NDArray[np.float64]:
        """The values of the stake column.

        A bad one is an error, unless `unreadable` is given to note it in. It is then NaN, at which
        the graph rejects the row.
        """
        name = str(self.prices.stake_column)
        return read_stakes(rows, name, self.card.number_styles.get(name), unreadable)

    def costs(self, rows: Rows, unreadable: dict[int, str] | None = None) -> Costs:
        """The cost at which each row is decided. The arguments are those of `stakes`."""
        return self.costs_at(self.stakes(rows, unreadable) if self.stake_in_force else None)

    def costs_at(self, stakes: NDArray[np.float64] | None) -> Costs:
        """As `costs`, for stakes that have been read."""
        if self.stake_in_force is None or self.prices.review_price is None or stakes is None:
            return self.cost
        return cost_at(self.prices.review_price, stakes)

    def savings(
        self, confidence: NDArray[np.float32], stakes: NDArray[np.float64] | None = None
    ) -> NDArray[np.float64]:
        """What a review of each row is expected to save: in money, or else in mistakes."""
        doubt = 1 - confidence.astype(np.float64)
        stake = self.common_stake if stakes is None else stakes
        if self.prices.review_price is None or stake is None:
            return doubt - self.review_cost
        return stake * doubt - self.prices.review_price
