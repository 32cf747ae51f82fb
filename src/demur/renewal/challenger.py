"""Trains a model like the live one on history and verdicts, and says whether it is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from demur.assess.billing import Charges, mistake_prices
from demur.common.errors import InputError, MissingExtraError, collected_warnings, notices
from demur.export.graph.saving import with_card
from demur.policy.carrying import carried_to
from demur.policy.policy import Policy
from demur.renewal.guesses import Guesses
from demur.renewal.reading import TrainingVerdicts
from demur.renewal.relatives import one_third, related_to
from demur.renewal.rows import LoggedRows
from demur.renewal.steering import Forecast, renewed_policy
from demur.review.account.likelihood import Floats
from demur.runtime.model import Model, runner_of
from demur.runtime.runner import Runner
from demur.tables.sources import Data, read_table
from demur.tables.table import Table

_MIN_HELD = 60
_MIN_AGREEMENT = 0.15  # Cohen's kappa
_SIGMAS = 1.0  # by which the log loss must be lower too, since a bill from few verdicts is noisy
_WORTH_RETRAINING = 0.05  # the share of all rows that was set aside


@dataclass(frozen=True)
class TooFewToCompare:
    n_needed: int = _MIN_HELD


@dataclass(frozen=True)
class SuspectAnswers:
    """The verdicts agree with the live model little better than chance, as bad answers would."""


@dataclass(frozen=True)
class NotTrained:
    cause: str


@dataclass(frozen=True)
class Compared:
    """A challenger and the live model, on recent verdicts that neither was trained on.

    Attributes:
        model: the challenger, with the live policy. A winner may be trained again on all rows.
        forecast: of the challenger on the rows that were set aside.
        live_loss, loss: the mean price of a row, under the live model and under the challenger.
    """

    model: Runner
    forecast: Forecast
    n_verdicts: int
    live_loss: float
    loss: float
    is_clear: bool

    @property
    def is_better(self) -> bool:
        return self.loss < self.live_loss and self.is_clear


Contest = TooFewToCompare | SuspectAnswers | NotTrained | Compared


def challenge(
    live: Runner,
    policy: Policy,
    recent: LoggedRows,
    history: Sequence[Data],
    training_verdicts: TrainingVerdicts,
    forecast_of: Callable[[Runner, LoggedRows], Forecast],
) -> Contest:
    """Hold a contest on a third of the recent rows. `live` has no recalibration."""
    held = recent.take(one_third(live.card, recent))
    if held.is_judged.sum() < _MIN_HELD or not held.is_latest.any():
        return TooFewToCompare()
    live_forecast = forecast_of(live, held)
    if _agreement(live_forecast.guesses) < _MIN_AGREEMENT:
        return SuspectAnswers()
    try:
        tables = [read_table(each, expected=[live.card.target]) for each in history]
        weights = pa.array(training_verdicts.weights)
        tables.append(read_table(training_verdicts.table.append_column(_weight(live), weights)))
        is_related = related_to(live.card, held, tables)
        model = _trained(live, policy, list(map(Table.filter, tables, map(np.invert, is_related))))
        compared = _compared(model, forecast_of(model, held), policy, live_forecast)
        is_worth_it = np.concatenate(is_related).mean() > _WORTH_RETRAINING
        # A shortlist is calibrated on one model's own probabilities, so it needs unseen rows.
        if compared.is_better and is_worth_it and not policy.promises.shortlist:
            on_all_rows = _trained(live, policy, tables)
            if on_all_rows.card.classes == model.card.classes:
                return replace(compared, model=on_all_rows)
    except (InputError, MissingExtraError) as error:  # the live model can still be steered
        notices.warning("No challenger could be trained: %s", error)
        return NotTrained(str(error))
    return compared


def mean_loss(guesses: Guesses, policy: Policy) -> float:
    """Return the mean price of a row with a verdict: in money, or else in mistakes."""
    rows = guesses.rows
    names, index = np.unique(np.concatenate([rows.verdicts, guesses.names]), return_inverse=True)
    price = mistake_prices(policy.card, list(names), *index.reshape(2, -1))
    stakes = np.nan_to_num(rows.stakes) if policy.stake_column else None
    confidence, costs = guesses.confidence_under(policy), guesses.costs_under(policy)
    charges = Charges(policy, confidence, costs, price, stakes)
    amounts = charges.amounts()
    losses = charges.losses() if amounts is None else amounts
    return float(np.average(losses, weights=rows.weights * rows.is_judged))


def _agreement(guesses: Guesses) -> float:
    """Return 1 for full agreement and 0 for that of chance. New classes are left out."""
    rows = guesses.rows
    names, index = np.unique(np.concatenate([guesses.names, rows.verdicts]), return_inverse=True)
    guess, answer = index.reshape(2, -1)
    weights = np.sqrt(rows.weights) * rows.is_judged * np.isin(answer, guess)
    weights /= max(weights.sum(), 1e-9)
    by_chance = np.bincount(guess, weights, len(names)) @ np.bincount(answer, weights, len(names))
    return float((weights @ (guess == answer) - by_chance) / max(1 - by_chance, 1e-9))


def _weight(live: Runner) -> str:
    """Return the name of the column of weights, which the history may have too."""
    options = live.card.training.options if live.card.training else {}
    return str(options.get("weight") or "demur_weight")


def _trained(live: Runner, policy: Policy, tables: list[Table]) -> Runner:
    from demur.train import fit

    # Verdicts are mostly of hard rows, which training would take for a change over time.
    is_random = live.card.validation is not None and live.card.validation.split == "random"
    with collected_warnings(quiet=True):  # they would repeat those of the first training
        tables = [table for table in tables if len(table)]
        model = runner_of(fit(tables, like=Model(live), weight=_weight(live), shuffle=is_random))
    return with_card(model, carried_to(model.card, policy).card)


def _compared(model: Runner, forecast: Forecast, policy: Policy, live: Forecast) -> Compared:
    """Each is judged at the threshold that steering would give it."""
    aims = {promise: promise.max_error for promise in policy.promises.error_bounds()}
    rows = forecast.guesses.rows
    gain = (_log_losses(live, policy) - _log_losses(forecast, policy)) * np.sqrt(rows.weights)
    gain = gain[rows.is_judged]
    return Compared(
        model=model,
        forecast=forecast,
        n_verdicts=len(gain),
        live_loss=mean_loss(live.guesses, renewed_policy(policy, live, aims)),
        loss=mean_loss(forecast.guesses, renewed_policy(Policy.of(model.card), forecast, aims)),
        is_clear=bool(gain.mean() > _SIGMAS * gain.std() / np.sqrt(len(gain))),
    )


def _log_losses(forecast: Forecast, policy: Policy) -> Floats:
    """Return how badly the recalibrated confidence foretold each verdict."""
    guesses = forecast.guesses
    sure = guesses.recalibrated(forecast.overall.recalibration).clip(0.01, 0.999)
    of_each_other_class = (1 - sure) / (len(policy.card.classes) - 1)
    return -np.log(np.where(guesses.names == guesses.rows.verdicts, sure, of_each_other_class))
