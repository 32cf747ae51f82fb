"""How sure a model should be, by the verdicts on its latest rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from demur.card.promises import LEAST_DOUBT, Recalibration
from demur.export.graph.saving import with_card
from demur.renewal.evidence import Floats, Judged, Sample
from demur.runtime.runner import Runner
from demur.tables.sources import read_table

# How far the slope, the intercept and the weight of novelty are expected to be from 1, 0 and 0.
_SPREADS = np.array([0.25, 0.5, 1.5])


def as_trained(model: Runner) -> Runner:
    """Without any recalibration, so that a new one takes its place and does not pile on it."""
    if model.card.recalibration is None:
        return model
    return with_card(model, model.card.model_copy(update={"recalibration": None}))


@dataclass(frozen=True)
class Guesses:
    """What a model as trained says of some rows. `is_free` is false where it must reject them."""

    index: NDArray[np.int64]
    names: NDArray[np.object_]
    confidence: Floats
    novelty: Floats
    is_free: NDArray[np.bool_]
    stakes: Floats

    @classmethod
    def of(cls, model: Runner, rows: Sample) -> "Guesses":
        inputs = model.reader.from_table(read_table(rows.table), keep_unreadable=True)
        decided = model.decide(inputs, 1.0)
        return cls(
            decided.class_index,
            np.array(model.card.classes, object)[decided.class_index],
            decided.confidence.astype(float),
            np.zeros(len(inputs)) if decided.novelty is None else decided.novelty.max(1),
            decided.has_reason("", "uncertain") & (decided.confidence > 0),
            rows.stakes,
        )

    @property
    def terms(self) -> Floats:
        log_odds = logit(self.confidence.clip(LEAST_DOUBT, 1 - LEAST_DOUBT))
        return np.column_stack([log_odds, np.ones(len(log_odds)), -self.novelty])

    def recalibrated(self, fitted: Recalibration | None) -> Floats:
        """The confidence that the graph would give, and 0 where the row must be rejected."""
        if fitted is None:
            return self.confidence * self.is_free
        return expit(self.terms @ [fitted.slope, fitted.intercept, fitted.off_topic]) * self.is_free


def chances_of_dissent(
    n_voices: NDArray[np.int64], slip: float, n_classes: int
) -> tuple[Floats, Floats]:
    """How often a verdict differs from a right guess and from a wrong one, if reviewers slip so."""
    if_wrong = np.power(1 - slip / (n_classes - 1), n_voices, dtype=float)
    return np.where(n_voices, slip**n_voices, 0.0), if_wrong


def fit_recalibration(guesses: Guesses, rows: Judged, slip: float, n_classes: int) -> Recalibration:
    """A logistic regression of being right, held towards changing nothing.

    Rows were picked for review by their confidence, which the regression sees. So it stays fair
    with the roots of the weights, under which a few spot checks do not swamp it.
    """
    terms, dissent = guesses.terms, guesses.names != rows.answers
    weights = np.sqrt(rows.weights) * rows.recency * guesses.is_free
    weights *= weights.sum() / max(
        weights @ weights, 1e-9
    )  # to count as the evidence that they are
    if_right, if_wrong = chances_of_dissent(rows.n_voices, slip, n_classes)
    if_right, if_wrong = (np.where(dissent, p, 1 - p) for p in (if_right, if_wrong))
    unchanged = np.array([1.0, 0, 0])

    def loss(point: Floats) -> tuple[float, Floats]:
        right, pull = expit(terms @ point), (point - unchanged) / _SPREADS
        likelihood = right * if_right + (1 - right) * if_wrong + 1e-9
        slopes = weights * (if_right - if_wrong) * right * (1 - right) / likelihood
        return pull @ pull / 2 - weights @ np.log(likelihood), pull / _SPREADS - slopes @ terms

    best = minimize(loss, unchanged, jac=True, bounds=[(0.05, 3), (-10, 10), (0, 10)])
    slope, intercept, off_topic = best.x.round(3).tolist()
    return Recalibration(slope=slope, intercept=intercept, off_topic=off_topic)
