"""A guarantee from labelled rows, or else why there is none and what they could give instead.

The chance of a false guarantee is divided evenly among its promises. Each promised class gets its
own cost first. The overall error is then tested over the cost of the other classes, at a level that
allows for every choice of costs that the promised ones could have made.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from demur.assess import guarantee
from demur.assess.forecast import Forecast, validation_curve
from demur.assess.guarantee import Counts
from demur.assess.independence import table_hash
from demur.assess.planning import GRID
from demur.assess.rows import MeasuredRows
from demur.card.promises import Guarantee
from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.policy.cost import check_share, cost_for_budget, rejects
from demur.policy.policy import Policy
from demur.policy.rules import check_class
from demur.policy.threshold import Capped, Tuned

MaxError = float | str | Mapping[str | None, float] | Iterable[float | str]

_MAX_NAMED = 30


class CannotCertify(InputError):
    """The rows do not show what was asked for.

    Attributes:
        can_certify: the lowest error that they do show, if any.
        more_rows: about how many more would show the target, if any number is likely to.
    """

    can_certify: float | None = None
    more_rows: int | None = None


@dataclass(frozen=True)
class Targets:
    """The errors to promise, the confidence for all of them together, and any review budget."""

    overall: float | None
    by_class: dict[str, float]
    confidence: float
    max_reject: float | None

    @classmethod
    def read(
        cls, given: MaxError | None, classes: list[str], confidence: float, max_reject: float | None
    ) -> "Targets":
        errors: dict[Any, float] = {}
        for name, error in _pairs(given):
            if name in errors:
                which = "all rows" if name is None else quoted(name)
                raise InputError(Option("max_error"), f" is given twice for {which}.")
            if name is not None:
                check_class(name, classes)
            errors[name] = check_share("max_error", error)
        return cls(
            errors.pop(None, None), errors, check_share("confidence", confidence), max_reject
        )

    def __bool__(self) -> bool:
        return bool(self.overall or self.by_class)

    @property
    def level(self) -> float:
        """The chance that any one promise may have of being false."""
        return (1 - self.confidence) / (len(self.by_class) + bool(self.overall))


def _pairs(given: Any) -> Iterable[tuple[str | None, float]]:
    if isinstance(given, Mapping):
        yield from ((None if name is None else str(name), x) for name, x in given.items())
        return
    for entry in [] if given is None else [given] if isinstance(given, str | Real) else given:
        name, equals, error = str(entry).rpartition("=")  # a class such as <=50K has its own
        try:
            yield name if equals else None, float(error)
        except ValueError:
            rule = f" must be a share such as 0.05, or CLASS=SHARE, got {quoted(entry)}."
            raise InputError(Option("max_error"), rule) from None


def certify(
    rows: MeasuredRows, policy: Policy, targets: Targets, group: str | None, by: str | None
) -> Policy:
    """The policy that accepts most and passes the tests, with its guarantee.

    `policy` follows its prices. What is certified is the whole rule: a row is accepted only if the
    tested cost, its own prices where they are kept, and every rule allow it.
    """
    keeps_prices = _keeps_prices(rows, policy, targets)
    allowed = policy.costs_at(rows.stakes) if keeps_prices else 1.0
    is_rough = rows.ruled is not None or rows.segment is not None or np.ndim(allowed) > 0
    rows = rows.allowed_at(allowed)

    def forecast(guess: str | None, *, is_rough: bool) -> Forecast | None:
        curve = validation_curve(policy.card, guess)
        return Forecast(curve, float(np.max(allowed)), is_rough) if curve else None

    class_costs, small, confidence = {}, set[str](), rows.confidence.copy()
    for name, error in targets.by_class.items():
        is_own = rows.guess == rows.names.index(name)
        expected = forecast(name, is_rough=is_rough)
        test = _Test(rows.take(is_own), error, targets, targets.level, expected, name)
        class_costs[name] = test.highest_cost()
        confidence[is_own] = ~rejects(confidence[is_own], class_costs[name])
        small |= test.small_segments()
    cost, rows = 1.0, replace(rows, confidence=confidence)
    if targets.overall:
        level = targets.level / len(GRID) ** len(class_costs)
        expected = forecast(None, is_rough=is_rough or bool(class_costs))
        test = _Test(rows, targets.overall, targets, level, expected)
        cost = test.highest_cost()
        small |= test.small_segments()
    else:
        _budget_cost(rows, targets)
    if (ceiling := max([cost, *class_costs.values()])) > cost:
        class_costs = dict.fromkeys(policy.card.classes, cost) | class_costs
    policy = policy.tuned(Capped(ceiling) if keeps_prices else Tuned(ceiling), class_costs)
    if small:
        notices.warning(
            "These values of %s have too few independent rows for a promise of their own: %s.",
            quoted(by),
            listed(sorted(small), _MAX_NAMED),
        )
    promise = Guarantee(
        max_error=targets.overall,
        class_errors=targets.by_class,
        confidence=targets.confidence,
        cost=policy.cost,
        rows=len(rows),
        rows_hash=table_hash(rows.hashes),
        group=group,
        groups=rows.n_groups,
        days=rows.n_days,
        by=by,
        segments=[name for name in rows.segments() if name not in small],
        small_segments=sorted(small),
    )
    return policy.certified(promise)


def _keeps_prices(rows: MeasuredRows, policy: Policy, targets: Targets) -> bool:
    """Only a bare cost is ever loosened, and only for a target that says something of the model."""
    if policy.is_priced or not targets.overall:
        return True
    seen = np.bincount(rows.actual, minlength=len(rows.names)) / len(rows)
    shares = max(
        seen.tolist(), policy.card.adjusted_prior or policy.card.class_prior or [0], key=max
    )
    if 1 - max(shares) > targets.overall:
        return False
    commonest = rows.names[shares.index(max(shares))]
    if commonest not in targets.by_class:
        notices.warning(
            "Always answering %s would meet this target, since only %.2g%% of the rows have "
            "another class. So the model's cost of %g is not loosened. To bound the share of those "
            "rows that slip through, promise a lower error for that one class, as with %s.",
            *(quoted(commonest), 100 * (1 - max(shares)), policy.cost),
            Option("max_error", f"{commonest}={max(1 - max(shares), 0.004) / 4:.1g}"),
        )
    return True


def _budget_cost(rows: MeasuredRows, targets: Targets) -> float:
    """The lowest cost that keeps to the review budget, or 0 if there is none."""
    if targets.max_reject is None:
        return 0
    try:
        return cost_for_budget(rows.confidence, targets.max_reject, rows.group_size)
    except InputError as error:
        raise CannotCertify(*error.words) from None


class _Test:
    """One promise, tested on the rows that it is about: all, or those with one best guess."""

    def __init__(
        self,
        rows: MeasuredRows,
        error: float,
        targets: Targets,
        level: float,
        forecast: Forecast | None,
        guess: str = "",
    ) -> None:
        self._rows, self._error, self._targets, self._level = rows, error, targets, level
        self._guess = guess
        self._described = f"these {len(rows):,} rows"
        if guess:
            self._described += f" guessed as {quoted(guess)}"
        if not rows.confidence.any():
            raise CannotCertify(
                f"{self._described} cannot certify any error: the prices or the rules reject them "
                "all, or all have confidence 0, as unfamiliar rows do."
            )
        self._counts = guarantee.counts_of(rows, forecast)
        self._budget_cost = 0 if guess else _budget_cost(rows, targets)

    def highest_cost(self) -> float:
        cost = guarantee.certified_cost(self._counts, self._error, self._level)
        if cost is None:
            raise self._cannot_certify()
        if cost < self._budget_cost:
            raise self._cannot_meet_both(cost)
        return cost

    def small_segments(self) -> set[str]:
        tested = guarantee.tested_segments(self._counts, self._error, self._level)
        return set(self._rows.segment_names) - set(tested)

    def _lowest(self) -> tuple[float | None, str | Option]:
        error = guarantee.lowest_certifiable_error(
            self._counts, self._error, self._level, self._budget_cost
        )
        value = f"{self._guess}={error}" if self._guess else error
        return error, "no error rate" if error is None else Option("max_error", value)

    def _cannot_certify(self) -> CannotCertify:
        rows, (lowest, as_option) = self._rows, self._lowest()
        growth = guarantee.growth_needed(self._counts, self._error, self._level)
        n_more = None if growth is None else int(float(f"{len(rows) * (growth - 1):.2g}"))
        grouped = "" if rows.n_groups is None else f", which count as {rows.n_groups:,},"
        if rows.n_days:
            grouped = f", from {rows.n_days:,} days that each have their own error,"
        more = "More rows are unlikely to help: even the most confident ones are wrong too often."
        if n_more is not None:
            days = ", from as many more days" if rows.n_days else ""
            more = f"At the same rates, about {n_more:,} more labelled rows are needed{days}."
        within = " within the budget" if self._budget_cost else ""
        error = CannotCertify(
            f"{self._described}{grouped} cannot certify an error of at most "
            f"{100 * self._error:g}% with {100 * self._targets.confidence:g}% confidence"
            f"{_in_segments(self._counts, self._error, self._level)}. They can certify ",
            as_option,
            f"{within}. {more}",
        )
        error.can_certify, error.more_rows = lowest, n_more
        return error

    def _cannot_meet_both(self, certified: float) -> CannotCertify:
        rows, (lowest, as_option) = self._rows, self._lowest()
        n_rejected = np.count_nonzero(rejects(rows.confidence, certified))
        share = (n_rejected + rows.group_size) / (len(rows) + rows.group_size)
        error = CannotCertify(
            *("no cost meets both ", Option("max_error", self._error), " and "),
            *(Option("max_reject", self._targets.max_reject), ". That error needs "),
            Option("max_reject", math.ceil(1000 * share) / 1000),
            *(", and within that budget these rows can certify ", as_option, "."),
        )
        error.can_certify = lowest
        return error


def _in_segments(counts: Counts, max_error: float, level: float) -> str:
    """Names the segments that fail on their own, by whether more rows would help."""
    if not counts.segments:
        return ""
    failing: dict[str, list[str]] = {"Too few rows": [], "Too many mistakes": []}
    for name, each in counts.segments.items():
        if guarantee.certified_cost(each, max_error, level) is None:
            is_small = each.n_rows < guarantee.fewest_rows(max_error, level)
            could = is_small or guarantee.certified_cost(each.times(10), max_error, level)
            why = "Too few rows" if could else "Too many mistakes"
            failing[why].append(f"{quoted(name)} ({each.n_rows:,} rows)")
    words = " in every segment"
    for why, names in failing.items():
        if names:
            words += f". {why}: {', '.join(names[:_MAX_NAMED])}"
        if len(names) > _MAX_NAMED:
            words += " and more"
    return words
