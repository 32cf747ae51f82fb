"""The policy: how a model's rows are decided, what they are billed at, and what is promised."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from demur.card.promises import Guarantee
from demur.card.schema import Card
from demur.common.errors import InputError, Option
from demur.policy.cost import DEFAULT_COST, Costs, check_cost, check_costs
from demur.policy.prices import Prices, Rows, cost_at, read_stakes
from demur.policy.promises import Aim, Promises
from demur.policy.threshold import (
    Capped,
    FromPrices,
    Stated,
    Threshold,
    Tied,
    Tuned,
    plus_error,
    row_costs,
    stored_threshold,
)
from demur.policy.tied import check_switchable
from demur.tables.table import Table, fold

_NO_PRICES = Prices()


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A model's prices, threshold and promises. `Policy.of(card).under(prices, cost)` builds one.

    A *picked* cost is one that tuning or steering has chosen.

    Attributes:
        card: the model's card, which gives its classes, its columns and its `RejectorKeys`.
        price_ratio: the price of a review over that of a mistake, for when `prices` do not give
            one for all rows. With stakes it is a typical row's.
        class_costs: a ceiling on the cost of the rows with each of these best guesses.
    """

    card: Card = field(repr=False)
    prices: Prices
    price_ratio: float
    threshold: Threshold
    class_costs: dict[str, float]
    promises: Promises

    @classmethod
    def of(cls, card: Card) -> Self:
        """Return the policy that a card holds."""
        money = card.review_price or None, card.mistake_price, card.stake_column
        return cls(
            card=card,
            prices=Prices(*money, card.reviewer_error or None),
            price_ratio=card.cost if card.review_cost is None else card.review_cost,
            threshold=stored_threshold(card),
            class_costs=card.class_costs,
            promises=Promises.of(card),
        )

    def to_card(self) -> Card:
        """Return the card of a file that holds this policy."""
        stored = replace(self, threshold=self._threshold_to_store())
        if stored.stake_in_force and stored.threshold == FromPrices() and not stored.price_ratio:
            # Passing the card's cost means "use the stakes", and passing 0 must reject every row.
            stored = replace(stored, price_ratio=DEFAULT_COST)
        return self.card.replace(
            cost=stored.cost,
            review_cost=None if stored.follows_prices else self.review_cost,
            keeps_prices=isinstance(stored.threshold, Capped),
            cost_is_stated=isinstance(stored.threshold, Stated),
            class_costs=self.class_costs,
            **vars(self.prices) | {"reviewer_error": self.reviewer_error},
            **self.promises.card_keys(),
        )

    def _threshold_to_store(self) -> Threshold:
        """Return a threshold that decides the same. A guarantee or budget needs a picked one."""
        if not (self.promises.guarantee or self.promises.max_reject):
            return self.threshold
        match self.threshold:
            case FromPrices():
                return Capped(1.0)
            case Stated():
                return Tuned(float(self.costs_at(None)))
        return self.threshold

    # What the policy is

    @property
    def cost(self) -> float:
        """The cost that users see. With stakes it is a typical row's, or a `Capped` one's cap."""
        match self.threshold:
            case FromPrices():
                return self.review_cost
            case Capped() if not self.stake_in_force:
                return float(self.costs_at(None))
        return self.threshold.cost

    @property
    def review_cost(self) -> float:
        """What a review is billed at, as a fraction of a mistake, whatever the threshold."""
        if self.prices.review_price is not None and (stake := self.common_stake) is not None:
            return float(cost_at(self.prices.review_price, stake))
        return self.price_ratio

    @property
    def reviewer_error(self) -> float:
        return self.prices.reviewer_error or 0.0

    @property
    def is_priced(self) -> bool:
        """Whether the user has said what a review is worth, beyond giving a cost."""
        return bool(self.prices.review_price or self.reviewer_error or self.card.cost_matrix)

    @property
    def follows_prices(self) -> bool:
        """Whether the cost is just what the prices give."""
        return self.threshold in (FromPrices(), Tied(self.review_cost))

    @property
    def common_stake(self) -> float | None:
        """The stake that all rows share. None if they have their own, or no price is known."""
        if self.prices.stake_column is not None:
            return None
        matrix = self.card.cost_matrix
        return self.prices.mistake_price or (max(map(max, matrix)) if matrix else None)

    @property
    def stake_column(self) -> str | None:
        return self.prices.stake_column

    @property
    def stake_in_force(self) -> str | None:
        """The stake column if it sets each row's cost, and None if it only prices the bill."""
        return self.stake_column if isinstance(self.threshold, FromPrices | Capped) else None

    # From rows to costs

    def costs(self, rows: Rows, unreadable: dict[int, str] | None = None) -> Costs:
        """Return the cost at which each row is decided. The arguments are those of `stakes`."""
        return self.costs_at(self.stakes(rows, unreadable) if self.stake_in_force else None)

    def costs_at(self, stakes: NDArray[np.float64] | None) -> Costs:
        """As `costs`, for stakes that have been read.

        The graph then lowers each to its `ceilings`, and to 0 where a rule applies.
        """
        ratios: Costs = self.review_cost
        if self.stake_in_force and self.prices.review_price is not None and stakes is not None:
            ratios = cost_at(self.prices.review_price, stakes)
        return row_costs(self.threshold, ratios, self.reviewer_error)

    def given(self, cost: object, n_rows: int) -> Costs:
        """As `costs`, where the user has given one cost, or one for each row."""
        return self.with_error(check_costs(cost, n_rows, self.card))

    def with_error(self, costs: Costs) -> Costs:
        """Return these costs with the reviewers' error added."""
        return costs if isinstance(self.threshold, Tied) else plus_error(costs, self.reviewer_error)

    def ceilings(self, guess: Any = slice(None)) -> NDArray[np.float64]:
        """Return the highest cost that the graph allows these best guesses, by default each class.

        The graph adds the reviewers' error to any cost. A picked cost already includes that error,
        so the graph caps the sum at it.
        """
        card, highest = self.card, 1.0
        if card.reviewer_error and isinstance(stored_threshold(card), Capped | Tuned):
            highest = card.cost
        by_class = [self.class_costs.get(name, 1.0) for name in card.classes]
        return np.minimum(by_class, highest)[guess]

    def stakes(self, rows: Rows, unreadable: dict[int, str] | None = None) -> NDArray[np.float64]:
        """Return the values of the stake column.

        A bad one is an error, unless `unreadable` is given to note it in. It is then NaN, at which
        the graph rejects the row.
        """
        name = str(self.stake_column)
        return read_stakes(rows, name, self.card.number_styles.get(name), unreadable)

    def stakes_if_there(self, table: Table) -> NDArray[np.float64] | None:
        """Return the stakes, with NaN for a bad one, or None if the table has no stake column."""
        name = self.stake_column
        return self.stakes(table, {}) if name and fold(name) in map(fold, table.names) else None

    # Changing it

    def under(self, prices: Prices = _NO_PRICES, cost: float | None = None) -> Self:
        """Return this policy under a user's options. What is not given keeps its value.

        New prices set each row's cost, as far as a picked cost allows. `cost` always sets it, and
        without prices in money it is the price of a review as well.
        """
        policy = self.billed_at(prices)
        if cost is not None:
            cost = check_cost(cost, self.card)
        if isinstance(policy.threshold, Tied):
            if cost is None and prices:
                policy._check_prices_match_tied_cost()
            return policy
        if cost is None:
            return policy
        is_same = cost == policy.cost and not policy.stake_in_force
        if policy.prices.review_price is None:
            return policy if is_same else replace(policy, threshold=FromPrices(), price_ratio=cost)
        return policy if is_same and not prices else replace(policy, threshold=Stated(cost))

    def _check_prices_match_tied_cost(self) -> None:
        if self.reviewer_error:
            check_switchable(self.card, "the reviewers' error changes the cost")
        if self.stake_column:
            check_switchable(self.card, "a stake column gives each row its own cost")
        check_cost(self.review_cost, self.card)

    def billed_at(self, given: Prices) -> Self:
        """Return this policy with new prices. Unlike `under`, it takes any for a tied model."""
        if not given:
            return self
        prices = given.over(self.prices)
        if not given.has_money:
            return replace(self, prices=prices)
        if prices.review_price is None:
            raise InputError(
                "the price of a mistake needs ", Option("review_price"), ", the price of a review."
            )
        if not (prices.mistake_price or prices.stake_column or self.card.cost_matrix):
            raise InputError(
                *(Option("review_price"), " needs the price of a mistake: "),
                *(Option("mistake_price"), ", or ", Option("stake_column"), " for each row's own."),
            )
        policy = self if self.promises.pick_a_cost else self.untuned()
        match threshold := policy.threshold:
            case Stated():
                threshold = FromPrices()
            case Tuned(cost) if not self.promises.max_reject:
                threshold = Capped(cost)  # so that new prices cannot loosen it
        return replace(policy, prices=prices, price_ratio=self.review_cost, threshold=threshold)

    def tuned(self, threshold: Capped | Tuned, class_costs: dict[str, float] | None = None) -> Self:
        """Return this policy at a picked cost, with its prices as before.

        A guarantee becomes an aim, and a budget and a shortlist are dropped.
        """
        policy = replace(self.untuned(), threshold=threshold, class_costs=class_costs or {})
        return replace(policy, card=policy.to_card())

    def steered(self, cost: float, class_costs: dict[str, float] | None = None) -> Self:
        """As `tuned`, at a cost that never accepts a row that the prices would reject.

        If no prices were given and tuning has replaced the user's cost, there is no ceiling.
        """
        was_replaced = isinstance(self.threshold, Tuned) and self.promises.concern_errors
        if was_replaced and not self.is_priced:
            return self.tuned(Tuned(cost), class_costs)
        return self.tuned(Capped(cost), class_costs)

    def untuned(self) -> Self:
        """Return this policy without any picked cost. Of its promises, only aims are left."""
        return replace(
            self,
            price_ratio=self.review_cost,
            threshold=self.threshold if isinstance(self.threshold, Stated | Tied) else FromPrices(),
            class_costs={},
            promises=self.promises.voided(),
        )

    def certified(self, guarantee: Guarantee) -> Self:
        """Return this policy, deciding as before, with a guarantee in place of its aims."""
        card = self.promising(guarantee=guarantee, aim=Aim()).to_card()
        return self.of(card.replace(guarantee=guarantee.replace(cost=card.cost)))

    def promising(self, **promises: Any) -> Self:
        """Return this policy with these fields of `Promises` set."""
        return replace(self, promises=replace(self.promises, **promises))
