"""The policy: how a model's rows are decided, what they are billed at, and what is promised."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from demur.card.promises import Guarantee, Shortlist
from demur.card.schema import Card
from demur.common.errors import InputError, Option
from demur.policy.cost import Costs, check_cost, check_costs, why_tied
from demur.policy.prices import Prices, Rows, cost_at, read_stakes
from demur.tables.table import Table, fold

_NO_PRICES = Prices()
_LEAST_COST = 1e-9
_NAMES = {"max_reject": "review budget", "steered_error": "aim"}


@dataclass(frozen=True)
class Promises:
    """What tuning or renewing has promised. Each field is a key of the card."""

    guarantee: Guarantee | None = None
    max_reject: float | None = None
    steered_error: float | None = None
    shortlist: Shortlist | None = None

    @property
    def names(self) -> list[str]:
        return [_NAMES.get(key, key) for key, value in vars(self).items() if value]

    @property
    def max_error(self) -> float | None:
        """The error among accepted rows that is guaranteed, or else aimed at."""
        return (self.guarantee and self.guarantee.max_error) or self.steered_error

    @property
    def concern_errors(self) -> bool:
        return bool(self.guarantee or self.steered_error)

    @property
    def pick_a_cost(self) -> bool:
        return bool(self.concern_errors or self.max_reject)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Each public entry builds one, as `Policy.of(card).under(prices, cost)`, and hands it on.

    The costs that it gives include the reviewers' error. The graph then lowers a row's cost to that
    of its best guess in `class_costs`, and to 0 where one of the card's rules applies.

    Attributes:
        card: the model's, for its classes, columns and rules. Its other keys for the policy are
            read by `of` and written by `to_card`, and nothing else needs them.
        price_ratio: the price of a review over that of a mistake, where `prices` do not give one
            for all rows. With stakes it is a typical row's. None if no price was ever stated.
        stated_cost: one cost for every row, which the user has put in place of all the rest.
        tuned_cost: the cost that tuning picked.
        keeps_prices: the tuned cost is only a ceiling on the cost that the prices give a row.
    """

    card: Card = field(repr=False)
    prices: Prices
    price_ratio: float | None
    stated_cost: float | None = None
    tuned_cost: float | None = None
    keeps_prices: bool = False
    class_costs: dict[str, float] = field(default_factory=dict)
    promises: Promises = Promises()

    @classmethod
    def of(cls, card: Card) -> Self:
        """The policy that the model file holds."""
        promises = Promises(card.guarantee, card.max_reject, card.steered_error, card.shortlist)
        is_tuned = promises.pick_a_cost or card.keeps_prices
        is_stated = card.review_cost is not None and not is_tuned
        money = card.review_price or None, card.mistake_price, card.stake_column
        return cls(
            card=card,
            prices=Prices(*money, card.reviewer_error or None),
            price_ratio=card.review_cost if is_tuned or is_stated else card.cost,
            stated_cost=card.cost if is_stated else None,
            tuned_cost=card.cost if is_tuned else None,
            keeps_prices=card.keeps_prices,
            class_costs=card.class_costs,
            promises=promises,
        )

    def to_card(self) -> Card:
        """The card of a file that holds this policy."""
        has_price = self.price_ratio is not None or self.prices.review_price is not None
        keys = {
            "cost": self.cost,
            "review_cost": self.review_cost if has_price and not self.follows_prices else None,
            "keeps_prices": self.keeps_prices and self.stated_cost is None,
            "class_costs": self.class_costs,
            "reviewer_error": self.reviewer_error,
        }
        return self.card.model_copy(update=vars(self.prices) | vars(self.promises) | keys)

    def under(self, prices: Prices = _NO_PRICES, cost: float | None = None) -> Self:
        """This policy under a user's options. What is not given keeps its value.

        New prices set each row's cost, as far as a tuned cost allows. `cost` always does, and where
        there are no prices in money it is the price of a review as well.
        """
        policy = self._repriced(prices) if prices else self
        if policy.reviewer_error and self.card.cost_is_fixed and cost is None:
            raise InputError(f"the reviewers' error changes the cost, but {why_tied(self.card)}")
        if cost is None:
            if prices and self.card.cost_is_fixed:
                if policy.stake_in_force:
                    why = why_tied(self.card)
                    raise InputError(f"a stake column gives each row its own cost, but {why}")
                check_cost(policy.cost, self.card)
            return policy
        cost = check_cost(cost, self.card)
        if cost == policy.cost and not (policy.stake_in_force or prices):
            return policy
        if policy.prices.review_price is None and cost != policy.cost:
            plain = replace(policy, stated_cost=None, tuned_cost=None, keeps_prices=False)
            return replace(plain, price_ratio=cost)
        return replace(policy, stated_cost=cost) if policy.prices.review_price else policy

    def billed_at(self, prices: Prices) -> Self:
        """As `under`, for measuring: a model that is tied to one cost can be billed at any."""
        return self.under(prices, self.cost if self.card.cost_is_fixed else None)

    def _repriced(self, given: Prices) -> Self:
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
        # A promise about errors may only ever add to the reviews that the prices ask for.
        keeps = policy.keeps_prices or (
            self.promises.concern_errors and not self.promises.max_reject
        )
        return replace(
            policy,
            prices=prices,
            price_ratio=self.review_cost,
            stated_cost=None,
            keeps_prices=keeps,
        )

    def tuned(
        self, cost: float, *, keeps_prices: bool, class_costs: dict[str, float] | None = None
    ) -> Self:
        """At a cost that tuning has picked, with a review billed as before and nothing promised."""
        return replace(
            self.untuned(),
            stated_cost=None,
            tuned_cost=cost,
            keeps_prices=keeps_prices,
            class_costs=class_costs or {},
        )

    def untuned(self) -> Self:
        """Decided by the prices again."""
        policy = self.without_promises()
        return replace(policy, price_ratio=self.review_cost, tuned_cost=None, keeps_prices=False)

    def filed(self) -> Self:
        """As a file with this policy would decide, whatever the file at hand holds."""
        return replace(self, card=self.to_card())

    def promising(self, **promises: Any) -> Self:
        return replace(self, promises=replace(self.promises, **promises))

    def without_promises(self) -> Self:
        return replace(self, promises=Promises(), class_costs={})

    @property
    def reviewer_error(self) -> float:
        return self.prices.reviewer_error or 0.0

    @property
    def is_priced(self) -> bool:
        """Whether the user has said what a review is worth, beyond giving a cost."""
        return bool(self.prices.review_price or self.reviewer_error or self.card.cost_matrix)

    @property
    def follows_prices(self) -> bool:
        """Whether nothing but the prices sets a row's cost."""
        return self.stated_cost is None and self.tuned_cost is None

    @property
    def cost(self) -> float:
        """The cost as users give and see it. With stakes it is a typical row's, or the ceiling."""
        if self.stated_cost is not None:
            return self.stated_cost
        if self.tuned_cost is None:
            return self.review_cost
        return self.tuned_cost if self.stake_in_force else float(self.costs_at(None))

    @property
    def review_cost(self) -> float:
        """What a review is billed at, as a fraction of a mistake, whatever the threshold."""
        if self.prices.review_price is not None and (stake := self.common_stake) is not None:
            return float(cost_at(self.prices.review_price, stake))
        return (self.tuned_cost or 0.0) if self.price_ratio is None else self.price_ratio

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
        is_heeded = self.stated_cost is None and (self.tuned_cost is None or self.keeps_prices)
        return self.prices.stake_column if is_heeded else None

    def decides_like(self, other: "Policy") -> bool:
        """Whether both give every row the same cost."""

        def terms(policy: Policy) -> object:
            if name := policy.stake_in_force:
                return name, policy.prices.review_price, policy.reviewer_error, policy.tuned_cost
            return np.float32(policy.costs_at(None))

        return type(terms(self)) is type(terms(other)) and bool(terms(self) == terms(other))

    @property
    def is_as_filed(self) -> bool:
        """Whether it decides as the model file does, so that the file's promises cover it."""
        return self.decides_like(Policy.of(self.card))

    def are_as_filed(self, costs: Costs, stakes: NDArray[np.float64] | None) -> NDArray[np.bool_]:
        """Which of these rows' costs are those that the model file itself would give them."""
        filed = Policy.of(self.card)
        if filed.stake_in_force and (stakes is None or self.stake_column != filed.stake_column):
            return np.zeros(np.shape(costs), bool)
        highest = class_ceilings(self.card).max()
        own, its = (np.minimum(c, highest).astype("f") for c in (costs, filed.costs_at(stakes)))
        return np.asarray(own == its)

    @property
    def stake_column(self) -> str | None:
        return self.prices.stake_column

    def stakes(self, rows: Rows, unreadable: dict[int, str] | None = None) -> NDArray[np.float64]:
        """The values of the stake column.

        A bad one is an error, unless `unreadable` is given to note it in. It is then NaN, at which
        the graph rejects the row.
        """
        name = str(self.prices.stake_column)
        return read_stakes(rows, name, self.card.number_styles.get(name), unreadable)

    def stakes_if_there(self, table: Table) -> NDArray[np.float64] | None:
        """The same, with NaN for a bad one, if there is a stake column and the table has it."""
        name = self.prices.stake_column
        return self.stakes(table, {}) if name and fold(name) in map(fold, table.names) else None

    def costs(self, rows: Rows, unreadable: dict[int, str] | None = None) -> Costs:
        """The cost at which each row is decided. The arguments are those of `stakes`."""
        return self.costs_at(self.stakes(rows, unreadable) if self.stake_in_force else None)

    def costs_at(self, stakes: NDArray[np.float64] | None) -> Costs:
        """As `costs`, for stakes that have been read."""
        if self.stated_cost is not None:
            return self.with_error(self.stated_cost)
        if self.tuned_cost is not None and not self.keeps_prices:
            return self.tuned_cost
        costs: Costs = self.review_cost
        if self.stake_in_force and self.prices.review_price is not None and stakes is not None:
            costs = cost_at(self.prices.review_price, stakes)
        costs = self.with_error(costs)
        return costs if self.tuned_cost is None else _at_most(costs, self.tuned_cost)

    def given(self, cost: object, n_rows: int) -> Costs:
        """As `costs`, where the user has given one cost, or one for each row."""
        return self.with_error(check_costs(cost, n_rows, self.card))

    def with_error(self, costs: Costs) -> Costs:
        """A review that may be wrong is dearer by that chance (Mozannar and Sontag 2020)."""
        if not self.reviewer_error or self.card.cost_is_fixed:
            return costs
        return _at_most(costs + self.reviewer_error, 1.0)

    def ceilings(self, guess: Any) -> Costs:
        """The highest cost that the graph allows the rows with these best guesses."""
        ceilings = class_ceilings(self.card)
        return 1.0 if (ceilings == 1).all() else ceilings[guess]

    def savings(
        self, confidence: NDArray[np.float32], stakes: NDArray[np.float64] | None = None
    ) -> NDArray[np.float64]:
        """What a review of each row is expected to save: in money, or else in mistakes."""
        doubt = 1 - confidence.astype(np.float64) - self.reviewer_error
        stake = self.common_stake if stakes is None else stakes
        if self.prices.review_price is None or stake is None:
            return doubt - self.review_cost
        return stake * doubt - self.prices.review_price

    def savings_at(
        self, confidence: NDArray[np.float32], costs: Costs, stakes: NDArray[np.float64] | None
    ) -> NDArray[np.float64]:
        """The same for rows that were decided at these costs, and 0 where that is unreadable."""
        saved = self.savings(confidence, stakes)
        usual = np.minimum(self.costs_at(None), class_ceilings(self.card))
        if stakes is None and not np.isin(costs, [0, *usual]).all():  # a cost implies a stake
            ratio = np.clip(np.subtract(costs, self.reviewer_error), _LEAST_COST, None)
            price = self.prices.review_price or self.review_cost
            saved = price * ((1 - confidence - self.reviewer_error) / ratio - 1)
        return np.where(np.isfinite(saved), saved, 0.0)


def _at_most(costs: Costs, ceiling: float) -> Costs:
    return np.minimum(costs, ceiling) if isinstance(costs, np.ndarray) else min(costs, ceiling)


def class_ceilings(card: Card) -> NDArray[np.float64]:
    """For each best guess, the highest cost at which the graph decides a row.

    A tuned cost already allows for the reviewers' error, which the graph must not add again.
    """
    highest = card.cost if card.reviewer_error and Policy.of(card).tuned_cost is not None else 1
    return np.array([min(card.class_costs.get(name, 1), highest) for name in card.classes], float)
