"""All that `decide` needs to know: the account, and what each possible change would bring."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from demur.card.promises import Guarantee, Recalibration
from demur.policy.cost import DEFAULT_COST
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.promises import Aim, Promise, Promises
from demur.policy.threshold import FromPrices, Tuned
from demur.renewal.calibrating import Reviewers, fitting_weights
from demur.renewal.challenger import Compared, Contest, challenge, mean_loss
from demur.renewal.debt import aim_for
from demur.renewal.guesses import Guesses, as_trained
from demur.renewal.memory import UNCHANGED, Trial
from demur.renewal.reading import Reading, TrialCases
from demur.renewal.rows import LoggedRows
from demur.renewal.shadow import ShadowResult, checks_needed, shadow_test
from demur.renewal.steering import USEFUL_SHARE, Forecast, Limits, Outlook, renewed_policy
from demur.renewal.versions import Versions
from demur.review.account.evidence import is_under
from demur.review.account.files import NO_LIMIT
from demur.review.account.judging import accounts_of_file, promises_of
from demur.review.account.results import Account, State, worst_state
from demur.review.monitoring.classes import replaced_classes
from demur.review.monitoring.results import ReplacedClass
from demur.runtime.runner import Runner
from demur.tables.sources import Data

_MARGINS = (0.7, 0.75, 0.8, 0.85)
"""The errors at which a trial may be fixed, as shares of the target. Lower ones pass sooner."""

_KEPT_BY_A_TRIAL = 0.87  # of the rows that steering would accept, when the trial is fixed
_KEPT_BY_A_GUARANTEE = 0.8  # the same, when it has passed
_HALF_LIFE = 800  # in verdicts, or as many as are new
_RECENT_VERDICTS = 1000  # or as many as are new. A third of them are set aside for a contest


@dataclass(frozen=True)
class Proposal:
    """A file that could be written.

    Attributes:
        model: its scorer, without a recalibration.
        fitted: the recalibration that the verdicts give, whether or not the policy can use it.
        is_attainable: a useful share of rows can be accepted at the targets.
    """

    model: Runner
    policy: Policy
    outlook: Outlook
    fitted: Recalibration
    is_attainable: bool = True


@dataclass(frozen=True)
class Tested:
    """A trial after its test. `proposal` carries the guarantee if it has passed and is worth it."""

    trial: Trial
    is_over: bool = False
    checks_needed: float = math.inf
    proposal: Proposal | None = None


class Situation:
    """The facts that `decide` needs, each computed on first use. It does not touch the log.

    Attributes:
        policy: the live file's, with the targets as its aims and the reviewers' measured error.
        accounts: of the live file, as `monitor` gives them with the same `max_error`.
        broken: those of them that are broken, and those of a guarantee that `max_error` hides.
    """

    def __init__(
        self,
        reading: Reading,
        live: Runner,
        versions: Versions,
        history: Sequence[Data],
        max_error: float | None,
    ) -> None:
        self.reading, self.live, self.stored = reading, live, Policy.of(live.card)
        self._versions, self._training_tables = versions, history
        self._reviewers = Reviewers.of(reading.contents, live.card)
        aim = self.stored.promises.without_guarantee().aim
        self.aim = replace(aim, max_error=max_error or aim.max_error)
        self.promises = Promises(aim=self.aim).error_bounds()
        self.policy = self.stored.promising(guarantee=None, aim=self.aim)
        if self.aim.max_error and _has_default_cost(self.stored):  # which is no price, and no limit
            self.policy = self.policy.tuned(Tuned(self.stored.cost)).promising(
                shortlist=self.stored.promises.shortlist
            )
        if self._reviewers.measured_error is not None and self.stored.prices.review_price:
            self.policy = self.policy.under(Prices(reviewer_error=self._reviewers.measured_error))

        self.accounts = self._accounts(max_error)
        own = self._accounts(None) if self.stored.promises.guarantee else []
        by_promise = {account.promise: account for account in own + self.accounts}
        self.broken = [account for account in by_promise.values() if account.state == "broken"]

    def _accounts(self, max_error: float | None) -> list[Account]:
        promises = promises_of(self.live.card, max_error)
        return accounts_of_file(self.reading.contents, self.live.content_hash, promises)

    @property
    def state(self) -> State:
        return worst_state(self.accounts)

    @property
    def may_loosen(self) -> bool:
        """False if there are targets, and it is not known whether they are met."""
        return not self.promises or self.state != "not known"

    @property
    def is_in_doubt(self) -> bool:
        """Whether it is not known that the targets are met, and no promise is broken."""
        return not (self.may_loosen or self.broken)

    @property
    def is_guaranteed(self) -> bool:
        """Whether a guarantee covers every target."""
        guarantee = self.stored.promises.guarantee
        if guarantee is None:
            return False
        guaranteed = {replace(p, max_error=0): p.max_error for p in _bounds(guarantee)}
        return all(guaranteed.get(replace(p, max_error=0), 1) <= p.max_error for p in self.promises)

    @cached_property
    def replaced_classes(self) -> list[ReplacedClass]:
        return replaced_classes(self.reading.contents, self.reading.related_files, self.live.card)

    @cached_property
    def current(self) -> Outlook:
        return self._forecast.outlook(self.stored)

    @cached_property
    def aims(self) -> dict[Promise, float]:
        """The error to aim at for each promise, which is below its target while there is a debt."""
        reading = self.reading
        cases = reading.contents.cases_of(dict.fromkeys(reading.related_files, NO_LIMIT))
        tallies = reading.contents.files.tallies(reading.related_files)
        accepted_share = 1 - sum(tally.rejected for tally in tallies) / max(reading.n_rows, 1)
        n_accepted = (reading.n_rows - reading.memory.rows) * accepted_share
        return {
            p: aim_for(cases[is_under(cases, p)], p.max_error, n_accepted) for p in self.promises
        }

    @cached_property
    def steered(self) -> Proposal:
        """The live model, recalibrated and steered."""
        scopes = {_scope(account.promise) for account in self.broken if account.promise}
        limits = Limits(
            accepted=self._forecast.guesses.accepted_by(self.stored),
            broken=[promise for promise in self.promises if _scope(promise) in scopes],
            may_loosen=self.may_loosen,
        )
        policy = self.policy
        if not self.may_loosen:  # a higher error of the reviewers would loosen it too
            policy = replace(policy, prices=self.stored.prices)
        return self._proposal(self._model, policy, self._forecast, self.aims, limits)

    def share_newly_rejected(self, promise: Promise | None = None) -> float:
        """Return the share of the latest rows that are under a promise and newly rejected."""
        guesses = self._forecast.guesses
        newly_rejected = self.current.accepted & ~self.steered.outlook.accepted
        return float((newly_rejected & guesses.under(promise)[guesses.rows.is_latest]).mean())

    @cached_property
    def threshold_trial(self) -> Proposal | None:
        """The live model with a margin below its targets, unless that leaves too little."""
        return self._with_margin(self._model, self.policy, self._forecast)

    @property
    def can_train(self) -> bool:
        return self.reading.training_verdicts is not None

    @cached_property
    def contest(self) -> Contest:
        """The outcome of training a challenger, which may take minutes."""
        reading, rows = self.reading, self.reading.rows
        assert reading.training_verdicts is not None
        n_recent = max(_RECENT_VERDICTS, reading.n_verdicts - reading.memory.tried)
        recent = rows.take(rows.is_judged[::-1].cumsum()[::-1] <= n_recent)
        return challenge(
            self._model,
            self.policy,
            recent,
            self._training_tables,
            reading.training_verdicts,
            self._forecast_of,
        )

    def promoted(self, winner: Compared) -> Proposal:
        """Return a challenger, steered as the live model would be."""
        policy, forecast = Policy.of(winner.model.card), winner.forecast
        accepted = Guesses.of(self._model, forecast.guesses.rows).accepted_by(self.stored)
        limits = Limits(accepted, broken=self.promises if self.broken else (), may_loosen=True)
        return self._proposal(winner.model, policy, forecast, self.aims, limits)

    def candidate(self, winner: Compared) -> Proposal | None:
        """Return a challenger with a margin, to be tested in the shadow."""
        return self._with_margin(winner.model, Policy.of(winner.model.card), winner.forecast)

    @cached_property
    def tested(self) -> list[Tested]:
        return [self._tested(cases) for cases in self.reading.trial_cases] if self.promises else []

    @cached_property
    def _model(self) -> Runner:
        return as_trained(self.live)

    @cached_property
    def _forecast(self) -> Forecast:
        return self._forecast_of(self._model, self.reading.rows)

    def _forecast_of(self, model: Runner, rows: LoggedRows) -> Forecast:
        memory, guesses = self.reading.memory, Guesses.of(model, rows)
        half_life = max(_HALF_LIFE, self.reading.n_new if memory.verdicts else 0)
        return Forecast(
            guesses,
            self._reviewers.log_ratios(guesses, len(model.card.classes)),
            fitting_weights(guesses, half_life),
            start=memory.recalibration if model is self._model else UNCHANGED,
        )

    def _proposal(
        self,
        model: Runner,
        policy: Policy,
        forecast: Forecast,
        aims: dict[Promise, float],
        limits: Limits | None = None,
    ) -> Proposal:
        renewed = renewed_policy(policy, forecast, aims, limits)
        # Prices or rules may never have accepted much.
        useful = min(USEFUL_SHARE, forecast.outlook(policy.untuned()).share / 2)
        is_attainable = self._share_at_target(policy, forecast) >= useful
        outlook, fitted = forecast.outlook(renewed), forecast.overall.recalibration
        return Proposal(model, renewed, outlook, fitted, is_attainable or not aims)

    def _share_at_target(self, policy: Policy, forecast: Forecast) -> float:
        aims = {promise: promise.max_error for promise in self.promises}
        return forecast.outlook(renewed_policy(policy, forecast, aims)).share

    def _with_margin(self, model: Runner, policy: Policy, forecast: Forecast) -> Proposal | None:
        least = max(_KEPT_BY_A_TRIAL * self._share_at_target(policy, forecast), USEFUL_SHARE)
        for margin in _MARGINS:
            lowered = [replace(each, max_error=margin * each.max_error) for each in self.promises]
            renewed = renewed_policy(policy, forecast, {each: each.max_error for each in lowered})
            if (outlook := forecast.outlook(renewed)).share >= least:
                return Proposal(model, renewed, outlook, forecast.overall.recalibration)
        return None

    def checks_needed(self, trial: Proposal) -> float:
        """Return about how many spot checks a threshold would need if its trial began now."""
        number = self.reading.memory.next_trial
        return checks_needed(self._forecast, trial.policy, self._aim_to_certify(), number)

    def _tested(self, cases: TrialCases) -> Tested:
        trial, aim = cases.trial, self._aim_to_certify()
        is_live = trial.file == self.live.content_hash
        fixed = self.live if is_live else self._versions.open_trial(trial.file)
        model = self._model if trial.kind == "threshold" else as_trained(fixed)
        policy, result = Policy.of(fixed.card), ShadowResult()
        if cases.rows.is_judged.any():
            guesses = Guesses.of(model, cases.rows)
            result = shadow_test(cases, guesses, policy, aim, self._reviewers)
        if result.guarantee is None and trial.kind == "challenger":
            return Tested(trial, result.is_hopeless)
        if result.guarantee is None:
            needed = checks_needed(self._forecast, policy, aim, trial.number, result.log_evidence)
            return Tested(trial, result.is_hopeless, needed)
        if trial.kind == "threshold":
            outlook = self._forecast.outlook(policy)
            at_target = self._share_at_target(self.policy, self._forecast)
            is_worth_it = outlook.share >= _KEPT_BY_A_GUARANTEE * at_target
        else:
            outlook, live_guesses = _weighted(guesses, policy), Guesses.of(self._model, cases.rows)
            is_worth_it = _is_better(guesses, policy, live_guesses, self.stored)
        fitted = policy.card.recalibration or UNCHANGED
        proposal = Proposal(model, policy.certified(result.guarantee), outlook, fitted)
        return Tested(trial, is_over=True, proposal=proposal if is_worth_it else None)

    def _aim_to_certify(self) -> Aim:
        """Return the targets, but nothing looser than what is already guaranteed."""
        guarantee = self.stored.promises.guarantee
        if guarantee and guarantee.max_error and self.aim.max_error:
            return replace(self.aim, max_error=min(guarantee.max_error, self.aim.max_error))
        return self.aim


def _has_default_cost(policy: Policy) -> bool:
    """Whether nobody has ever said what a review is worth, or picked a threshold."""
    training = policy.card.training
    is_unchanged = policy.threshold == FromPrices() and policy.cost == DEFAULT_COST
    return bool(training and training.has_default_cost) and is_unchanged and not policy.is_priced


def _bounds(guarantee: Guarantee) -> list[Promise]:
    return Promises(guarantee).without_guarantee().error_bounds()


def _scope(promise: Promise) -> tuple[str | None, ...]:
    """Return which rows a promise is about."""
    return promise.best_guess, promise.column, promise.value


def _is_better(guesses: Guesses, policy: Policy, live: Guesses, live_policy: Policy) -> bool:
    """With prices that is a lower bill. Without, it is more rows under the same promises."""
    if policy.is_priced:
        return mean_loss(guesses, policy) < mean_loss(live, live_policy)
    return _weighted(guesses, policy).share > _weighted(live, live_policy).share


def _weighted(guesses: Guesses, policy: Policy) -> Outlook:
    """Return what a policy did on a weighted sample."""
    rows, accepted = guesses.rows, guesses.accepted_by(policy)
    judged, error = accepted & rows.is_judged, None
    if judged.any():
        is_wrong = guesses.names != rows.verdicts
        error = float(np.average(is_wrong[judged], weights=rows.weights[judged]))
    return Outlook(accepted, float(np.average(accepted, weights=rows.weights)), error)
