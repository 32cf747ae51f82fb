"""The policy that holds each error at its target, as far as the verdicts support it."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from demur.card.promises import Recalibration, Shortlist
from demur.common.errors import InputError
from demur.policy.cost import cost_for_budget
from demur.policy.policy import Policy
from demur.policy.promises import Promise
from demur.policy.shortlist import calibrate_shortlist
from demur.policy.threshold import FromPrices, Tuned
from demur.renewal.calibrating import Fit, fit_confidence
from demur.renewal.guesses import Guesses
from demur.review.account.cases import Mask
from demur.review.account.likelihood import Floats

USEFUL_SHARE = 0.05

_BENEFIT_OF_DOUBT = 0.85  # of the rows that the best plausible fit would accept at the target
_DEEP_DEBT = 0.5  # Below this share of the target, that floor shrinks in proportion to the aim.


@dataclass(frozen=True)
class Outlook:
    """What a policy is expected to do with rows like the latest."""

    accepted: Mask
    share: float
    error: float | None


@dataclass(frozen=True)
class Forecast:
    """How often one model's guesses are wrong, learnt from the verdicts among some logged rows.

    Attributes:
        log_ratio, weights: for each row, what its answers say against the guess, and its weight.
        start: the recalibration that holds where the verdicts say little.
    """

    guesses: Guesses
    log_ratio: Floats
    weights: Floats
    start: Recalibration

    @cached_property
    def overall(self) -> Fit:
        return self._fitted(self.guesses.rows.is_judged, self.start)

    def fit_for(self, promise: Promise) -> Fit:
        """Return the fit for the rows that a promise is about."""
        is_covered = self.guesses.under(promise)
        if is_covered.all():
            return self.overall
        return self._fitted(is_covered & self.guesses.rows.is_judged, self.overall.recalibration)

    def at_worst(self, promise: Promise | None = None) -> Fit | None:
        """Return the fit in which each row that was passed over is wrong, or None if none was."""
        rows = self.guesses.rows
        if not rows.is_passed_over.any():
            return None
        chosen = rows.is_judged | rows.is_passed_over
        return self._fitted(chosen & self.guesses.under(promise), self.start)

    def _fitted(self, chosen: Mask, start: Recalibration) -> Fit:
        return fit_confidence(
            self.guesses, self.log_ratio, np.where(chosen, self.weights, 0), start
        )

    def outlook(self, policy: Policy) -> Outlook:
        is_latest = self.guesses.rows.is_latest
        accepted = self.guesses.accepted_by(policy)[is_latest]
        chances = self.overall.chances_of_error(self.guesses)[is_latest][accepted]
        error = float(chances.mean()) if len(chances) else None
        return Outlook(accepted, float(accepted.mean()), error)


@dataclass(frozen=True)
class Limits:
    """What keeps steering from going further than the evidence.

    Attributes:
        accepted: which rows the live file accepts.
        broken: the promises that it has broken. For the others it has the benefit of the doubt.
        may_loosen: false while it is not known whether it keeps its promises.
    """

    accepted: Mask
    broken: Collection[Promise]
    may_loosen: bool


def renewed_policy(
    stored: Policy, forecast: Forecast, aims: Mapping[Promise, float], limits: Limits | None = None
) -> Policy:
    """Return `stored` recalibrated, with thresholds at which each promise's error is its aim."""
    policy = stored
    if limits is None or limits.may_loosen:
        policy = _recalibrated(stored, forecast, limits if not aims else None)
    if aims:
        policy = _steered(policy, forecast, aims, limits)
    return _with_other_promises(policy, stored, forecast)


def _recalibrated(stored: Policy, forecast: Forecast, limits: Limits | None) -> Policy:
    """Under a cost matrix the confidence is no probability, and costs by class rest on the old one.

    There it stays as it is. With `limits`, only the worst case may have more rows accepted.
    """
    aim = stored.promises.without_guarantee().aim
    if stored.card.cost_matrix or stored.class_costs or aim.class_errors:
        return stored

    def with_fit(fit: Fit) -> Policy:
        return replace(stored, card=stored.card.replace(recalibration=fit.recalibration))

    def is_looser(policy: Policy) -> bool:
        return (
            limits is not None
            and forecast.guesses.accepted_by(policy).sum() > limits.accepted.sum()
        )

    policy = with_fit(forecast.overall)
    if is_looser(policy) and (worst := forecast.at_worst()):
        return with_fit(worst) if is_looser(with_fit(worst)) else stored
    return policy


def _steered(
    stored: Policy, forecast: Forecast, aims: Mapping[Promise, float], limits: Limits | None
) -> Policy:
    """Each class with a promise gets a cost of its own, and then one cost serves all the others."""
    may_loosen = limits is None or limits.may_loosen
    present = 1.0 if stored.threshold == FromPrices() else stored.cost
    class_costs = dict(stored.class_costs)
    overall = [promise for promise in aims if promise.best_guess is None]
    ceiling = 1.0 if may_loosen and overall else present

    def cost_for(promises: list[Promise], loosest: Policy) -> float:
        return min(_cost_for(each, aims[each], loosest, forecast, limits) for each in promises)

    for name in {promise.best_guess for promise in aims if promise.best_guess}:
        others = {other: cost for other, cost in class_costs.items() if other != name}
        promises = [promise for promise in aims if promise.best_guess == name]
        cost = cost_for(promises, stored.steered(ceiling, others))
        class_costs[name] = cost if may_loosen else min(cost, class_costs.get(name, 1.0))
    class_costs = {name: class_costs[name] for name in stored.card.classes if name in class_costs}
    if overall:
        ceiling = min(cost_for(overall, stored.steered(ceiling, class_costs)), ceiling)
    return stored.steered(ceiling, class_costs)


def _cost_for(
    promise: Promise, aim: float, loosest: Policy, forecast: Forecast, limits: Limits | None
) -> float:
    """Return the highest cost at which the latest rows under a promise should meet its aim."""
    guesses, target = forecast.guesses, promise.max_error
    is_covered = guesses.rows.is_latest & guesses.under(promise)
    allowed = np.flatnonzero(is_covered & guesses.accepted_by(loosest))
    confidence = guesses.confidence_under(loosest)
    in_order = allowed[np.argsort(-confidence[allowed], kind="stable")]

    def n_within(fit: Fit, error: float) -> int:
        # A row that is less often wrong than the target pays the debt off, so it may always stay.
        chances = fit.chances_of_error(guesses)[in_order]
        errors = chances.cumsum() / np.arange(1, len(chances) + 1)
        is_within = (errors <= error) | ((chances <= target) & (errors <= target))
        return int(np.flatnonzero(is_within).max(initial=-1)) + 1

    fit = forecast.fit_for(promise)
    n_accepted = n_within(fit, aim)
    if limits is not None:
        accepted_now = is_covered & limits.accepted
        if promise not in limits.broken:
            n_at_best = n_within(fit.at_best(guesses, accepted_now), target)
            benefit = _BENEFIT_OF_DOUBT * min(aim / (_DEEP_DEBT * target), 1)
            n_accepted = max(n_accepted, min(int(benefit * n_at_best), accepted_now.sum()))
        if n_accepted > accepted_now.sum() and (worst := forecast.at_worst(promise)):
            n_accepted = max(min(n_accepted, n_within(worst, aim)), accepted_now.sum())
    return _cost_accepting(confidence[in_order], n_accepted, loosest)


def _cost_accepting(confidence: np.ndarray, n_accepted: int, loosest: Policy) -> float:
    """Return a cost that accepts at most so many of these rows, whose confidence is falling."""
    if n_accepted >= len(confidence):
        if not (isinstance(loosest.threshold, Tuned) and len(confidence)):
            return 1.0
        return round(min(1.00001 - float(confidence[-1]), 1), 6)  # no price limits it
    first_rejected = float(confidence[n_accepted])
    last_accepted = float(confidence[confidence > first_rejected].min(initial=1))
    return round(1 - (first_rejected + last_accepted) / 2, 6)


def _with_other_promises(policy: Policy, stored: Policy, forecast: Forecast) -> Policy:
    """Fit the review budget and the shortlist again. The error comes before the budget."""
    guesses, budget = forecast.guesses, stored.promises.max_reject or 0
    is_latest = guesses.rows.is_latest
    by_chance = 2 * np.sqrt(budget * (1 - budget) / is_latest.sum())
    if budget and not policy.promises.concern_errors:
        cost = 1.0
        if np.mean(~guesses.may_be_accepted[is_latest]) < budget - 1 / is_latest.sum():
            cost = cost_for_budget(guesses.confidence_under(policy)[is_latest], budget)
        policy = policy.tuned(Tuned(cost)).promising(max_reject=budget)
    elif budget and 1 - forecast.outlook(policy).share <= budget + by_chance:
        policy = policy.promising(max_reject=budget)
    if shortlist := stored.promises.shortlist:
        policy = policy.promising(shortlist=_shortlist(shortlist.coverage, policy, forecast))
    return policy


def _shortlist(coverage: float, policy: Policy, forecast: Forecast) -> Shortlist:
    """Calibrate on the rows that the policy rejects. With too few, the list holds every class."""
    guesses = forecast.guesses
    chosen = guesses.rows.is_judged & ~guesses.accepted_by(policy)
    if guesses.verdict_probability is not None and chosen.any():
        order = np.argsort(guesses.verdict_probability[chosen])
        weights = guesses.rows.weights[chosen][order]
        n_rows = int(weights.sum() ** 2 / (weights @ weights))
        evenly = np.searchsorted(
            weights.cumsum(), (np.arange(n_rows) + 0.5) * weights.sum() / n_rows
        )
        with suppress(InputError):
            probabilities = guesses.verdict_probability[chosen][order][evenly].astype(np.float32)
            return calibrate_shortlist(probabilities, coverage, policy.cost)
    return Shortlist(coverage=coverage, min_probability=0, cost=policy.cost, rows=0)
