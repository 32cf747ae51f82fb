"""A guarantee for a file that was fixed at one moment, from the cases that were answered since.

The test bets on each error being below its bound. While it is not, the winnings are a
supermartingale and so seldom grow large (Ville's inequality), however often the test is repeated.
The n-th trial gets 1 / (n (n + 1)) of the chance of a false guarantee, which sums to all of it.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, rel_entr

from demur.assess.days import day_correlation, design_effect
from demur.assess.grouping import row_groups
from demur.assess.independence import numbered, table_hash, text_hashes
from demur.card.promises import Guarantee
from demur.card.schema import Card
from demur.policy.policy import Policy
from demur.policy.promises import Aim, Promise, Promises
from demur.renewal.calibrating import Reviewers
from demur.renewal.guesses import Guesses
from demur.renewal.reading import TrialCases
from demur.renewal.relatives import days_of
from demur.renewal.steering import Forecast
from demur.review.account.cases import Mask
from demur.review.account.likelihood import CERTAIN, Floats, chance_of_mistake, log_ratios
from demur.tables.sources import read_table

_CONFIDENCE = 0.95
_LOWER_ERRORS = np.array([0.1, 0.3, 0.5, 0.7, 0.85])  # as shares of the bound
_HOPELESS = math.log(0.05)


@dataclass(frozen=True)
class ShadowResult:
    """`guarantee` is None unless every promise has passed. The evidence is the weakest one's."""

    log_evidence: float = 0
    guarantee: Guarantee | None = None

    @property
    def is_hopeless(self) -> bool:
        return self.log_evidence < _HOPELESS


def shadow_test(
    cases: TrialCases, guesses: Guesses, policy: Policy, aim: Aim, reviewers: Reviewers
) -> ShadowResult:
    """Test each bound of `aim` on the rows that the policy accepts. What is missing is wrong."""
    accepted = guesses.accepted_by(policy)
    if not accepted.any():
        return ShadowResult()
    ratios = _log_ratios(guesses, reviewers, len(policy.card.classes))
    effect = _dependence(policy.card, guesses, accepted, ratios[:, 0] > 0)
    log_evidence = min(
        _log_evidence(guesses, accepted, scenario, promise, cases.n_unlisted) / effect
        for promise in Promises(aim=aim).error_bounds()
        for scenario in ratios.T
    )
    if log_evidence < _log_bar(cases.trial.number):
        return ShadowResult(log_evidence)
    guarantee = Guarantee(
        max_error=aim.max_error,
        class_errors=aim.class_errors,
        by=aim.by,
        segments=aim.segments,
        confidence=_CONFIDENCE,
        cost=policy.cost,
        rows=int(guesses.rows.is_judged.sum()),
        rows_hash=table_hash(text_hashes(guesses.rows.ids + guesses.rows.verdicts)),
    )
    return ShadowResult(log_evidence, guarantee)


def checks_needed(
    forecast: Forecast, policy: Policy, aim: Aim, trial_number: int, log_evidence: float = 0
) -> float:
    """Return about how many more spot checks a trial needs, which is infinite if it cannot pass."""
    guesses, needed = forecast.guesses, [0.0]
    accepted = guesses.accepted_by(policy) & guesses.rows.is_latest
    for promise in Promises(aim=aim).error_bounds():
        chosen, bound = accepted & guesses.under(promise), promise.max_error
        if (
            not chosen.any()
            or (error := forecast.fit_for(promise).chances_of_error(guesses)[chosen].mean())
            >= bound
        ):
            return math.inf
        gain_a_check = rel_entr([error, 1 - error], [bound, 1 - bound]).sum()
        gain_a_check *= chosen.sum() / accepted.sum()
        needed.append((_log_bar(trial_number) + 1 - log_evidence) / gain_a_check)
    return max(needed)


def _log_bar(trial_number: int) -> float:
    return math.log(trial_number * (trial_number + 1) / (1 - _CONFIDENCE))


def _log_ratios(guesses: Guesses, reviewers: Reviewers, n_classes: int) -> Floats:
    """Return [rows, scenarios]. The reviewers' error is allowed for only on spot checks."""
    rows = guesses.rows
    is_check = (rows.verdicts != "") & ~rows.was_rejected
    answers, names = rows.answers[is_check].tolist(), guesses.names[is_check].tolist()
    on_checks = log_ratios(answers, names, reviewers.on_checks, n_classes)
    as_given = np.where(rows.verdicts == guesses.names, -CERTAIN, CERTAIN)
    ratios = np.repeat(as_given[:, None], on_checks.shape[1], axis=1)
    ratios[is_check] = on_checks
    return ratios


def _log_evidence(
    guesses: Guesses, accepted: Mask, log_ratio: Floats, promise: Promise, n_unlisted: int
) -> float:
    """The bet on a row is in proportion to its weight, so a rare spot check counts in full."""
    rows, bound = guesses.rows, promise.max_error
    chosen = accepted & guesses.under(promise)
    bet_sizes = rows.weights[chosen] / rows.largest_weights[chosen]
    excess = bet_sizes * (chance_of_mistake(log_ratio[chosen], bound) - bound)
    bets = (1 - _LOWER_ERRORS) / (1 - bound)
    winnings = np.log1p(-np.outer(bets, excess)).sum(axis=1)
    unlisted_bet_size = 1 / rows.largest_weights.min()
    winnings += n_unlisted * np.log1p(-bets * unlisted_bet_size * (1 - bound))
    return float(logsumexp(winnings) - math.log(len(bets)))


def _dependence(card: Card, guesses: Guesses, accepted: Mask, wrong: Mask) -> float:
    """Return by how many times the rows say less than as many independent ones would.

    The rows of one group are taken to be all alike, and those of one day as alike as they look.
    """
    rows = guesses.rows
    table, weights = read_table(rows.table), rows.weights[accepted]
    by_group = np.bincount(row_groups(card, table)[accepted], weights)
    effect = float(by_group @ by_group / (weights @ weights))
    if card.period is None:
        return effect
    dated = days_of(card, table)
    days = numbered((rows.days if dated is None else dated)[accepted])
    correlation = max(card.period.day_correlation, day_correlation(wrong[accepted] * 1.0, days))
    return max(effect, design_effect(wrong[accepted], days, correlation)) if correlation else effect
