"""How sure a model should be, by the verdicts on its latest rows."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from demur.card.promises import Recalibration
from demur.card.schema import Card
from demur.renewal.guesses import Guesses
from demur.review.account.cases import Mask
from demur.review.account.contents import LogContents
from demur.review.account.likelihood import (
    CERTAIN,
    Floats,
    ReviewerErrors,
    errors_around,
    log_ratios,
)

# How far the slope, the intercept and the weight of novelty are expected to move.
_SPREADS = np.array([0.25, 0.5, 1.5])
_BOUNDS = [(0.05, 3), (-10, 10), (0, 10)]
_MIN_COMPARED = 50  # answers, before the reviewers' measured error is trusted
_MAX_REVIEWER_ERROR = 0.4
_SIGMAS = 2


@dataclass(frozen=True)
class Reviewers:
    """How far answers can be trusted. `measured_error` is None until enough were compared."""

    on_checks: ReviewerErrors
    on_rejections: ReviewerErrors
    measured_error: float | None

    @classmethod
    def of(cls, contents: LogContents, card: Card) -> "Reviewers":
        verdicts, measured = contents.verdicts, None
        n_compared = sum(verdicts.reviewers[name].compared for name in verdicts.trusted_reviewers)
        if verdicts.team_error is not None and n_compared >= _MIN_COMPARED:
            measured = min(round(verdicts.team_error, 2), _MAX_REVIEWER_ERROR)
        assumed = min(card.reviewer_error, _MAX_REVIEWER_ERROR) if measured is None else measured
        return cls(contents.errors, errors_around(verdicts, assumed), measured)

    def log_ratios(self, guesses: Guesses, n_classes: int) -> Floats:
        """Return how much each row's answers say against its guess. No answer counts as wrong."""
        rows = guesses.rows
        ratios = np.full(len(rows), CERTAIN)
        for is_rejection, errors in (False, self.on_checks), (True, self.on_rejections):
            chosen = (rows.verdicts != "") & (rows.was_rejected == is_rejection)
            answers, names = rows.answers[chosen].tolist(), guesses.names[chosen].tolist()
            ratios[chosen] = log_ratios(answers, names, errors, n_classes)[:, 0]
        return ratios


@dataclass(frozen=True)
class Fit:
    """A logistic regression of being right on the terms of the confidence, with its uncertainty."""

    point: Floats
    covariance: Floats

    @property
    def recalibration(self) -> Recalibration:
        slope, intercept, off_topic = self.point.round(3).tolist()
        return Recalibration(slope=slope, intercept=intercept, off_topic=off_topic)

    def chances_of_error(self, guesses: Guesses) -> Floats:
        """Return each guess's chance of being wrong."""
        return 1 - expit(guesses.terms @ self.point)

    def at_best(self, guesses: Guesses, chosen: Mask) -> "Fit":
        """Return the plausible fit under which the chosen rows are least often wrong."""
        chances = self.chances_of_error(guesses)[chosen]
        direction = (chances * (1 - chances)) @ guesses.terms[chosen]
        spread = float(np.sqrt(direction @ self.covariance @ direction))
        step = self.covariance @ direction / max(spread, 1e-12)
        return Fit(self.point + _SIGMAS * step, self.covariance)


def fit_confidence(
    guesses: Guesses, log_ratio: Floats, weights: Floats, start: Recalibration
) -> Fit:
    """Fit the rows with a weight, and stay near `start` where they say little."""
    used = (weights > 0) & guesses.may_be_accepted
    terms, if_wrong, weights = guesses.terms[used], expit(log_ratio[used]), weights[used]
    weights = weights * weights.sum() / max(weights @ weights, 1e-9)  # the effective sample size
    centre = np.array([start.slope, start.intercept, start.off_topic])

    def likelihoods_and_slopes(point: Floats) -> tuple[Floats, Floats]:
        right = expit(terms @ point)
        likelihoods = right * (1 - if_wrong) + (1 - right) * if_wrong + 1e-9
        return likelihoods, (1 - 2 * if_wrong) * right * (1 - right) / likelihoods

    def loss(point: Floats) -> tuple[float, Floats]:
        (likelihoods, slopes), pull = likelihoods_and_slopes(point), (point - centre) / _SPREADS
        value = pull @ pull / 2 - weights @ np.log(likelihoods)
        return value, pull / _SPREADS - (weights * slopes) @ terms

    point = minimize(loss, centre, jac=True, bounds=_BOUNDS).x
    _, slopes = likelihoods_and_slopes(point)
    information = terms.T @ (terms * (weights * slopes**2)[:, None]) + np.diag(_SPREADS**-2)
    return Fit(point, np.linalg.inv(information))


def fitting_weights(guesses: Guesses, half_life: float) -> Floats:
    """Return each row's weight in a fit, which halves after `half_life` later verdicts.

    Rows were picked for review by their confidence, which the regression sees. So it stays fair
    if accepted rows weigh only the root of what they stand for, and a few checks do not swamp it.
    """
    rows = guesses.rows
    weights = np.where(
        rows.was_rejected, rows.weights, rows.weights / np.sqrt(rows.largest_weights)
    )
    n_later = rows.is_judged[::-1].cumsum()[::-1]
    return weights * 0.5 ** (n_later / half_life)
