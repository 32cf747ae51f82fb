"""From scores to a best guess and a confidence, under the card's link, prior and cost matrix."""

from dataclasses import dataclass

import numpy as np

from demur.card.promises import LEAST_DOUBT, Recalibration
from demur.card.schema import Card
from demur.export.graph.stage import NOVELTY, Stage

_TINY = 1e-30


@dataclass(frozen=True)
class GuessTensors:
    """The names of the tensors that hold the best guess. The confidence is from 0 to 1."""

    class_index: str
    confidence: str
    probabilities: str | None


def add_best_guess(stage: Stage, card: Card, scores: str) -> GuessTensors:
    """`scores` holds no NaN and no infinity."""
    if not card.has_probabilities:
        return _tied(stage, card, scores)
    probabilities = merit = _link(stage, card, scores)
    if card.score_classes:
        membership = np.equal.outer(card.score_classes, card.classes)
        summed = stage.op("MatMul", probabilities, stage.constant(membership))
        probabilities = merit = _unit(stage, summed)
        scores = _best_of_each_class(stage, card, scores)
    if card.adjusted_prior and card.class_prior and card.adjusted_prior != card.class_prior:
        ratio = np.array(card.adjusted_prior) / np.array(card.class_prior)
        probabilities = merit = _reweighted(stage, probabilities, ratio)
    if card.cost_matrix:
        merit = _one_minus_expected_cost(stage, probabilities, np.array(card.cost_matrix))
    best = stage.reduce("ReduceMax", merit, keep=True)
    if merit != probabilities or card.adjusted_prior or card.score_classes:
        # Clipped and saturated estimates tie, and then the scores decide.
        is_best = stage.op("GreaterOrEqual", merit, best)
        scores = stage.op("Where", is_best, scores, stage.constant(np.finfo(np.float32).min))
    confidence = _unit(stage, stage.op("Squeeze", best, stage.integers([1])))
    if card.recalibration:
        confidence = _recalibrated(stage, card.recalibration, confidence)
    return GuessTensors(stage.op("ArgMax", scores, axis=1, keepdims=0), confidence, probabilities)


def _best_of_each_class(stage: Stage, card: Card, scores: str) -> str:
    """Return [rows, classes]: the highest of the scores that were merged into each class."""
    members = [np.flatnonzero(np.equal(card.score_classes, name)) for name in card.classes]
    width = max(map(len, members))
    positions = stage.integers([np.resize(each, width) for each in members])
    return stage.reduce("ReduceMax", stage.op("Gather", scores, positions, axis=1), axis=2)


def _recalibrated(stage: Stage, fitted: Recalibration, confidence: str) -> str:
    p = stage.op("Clip", confidence, stage.constant(LEAST_DOUBT), stage.constant(1 - LEAST_DOUBT))
    log_odds = stage.op("Log", stage.op("Div", p, stage.op("Sub", stage.constant(1), p)))
    log_odds = stage.op("Mul", log_odds, stage.constant(fitted.slope))
    if fitted.off_topic:
        penalty = stage.op(
            "Mul", stage.reduce("ReduceMax", NOVELTY), stage.constant(fitted.off_topic)
        )
        log_odds = stage.op("Sub", log_odds, penalty)
    log_odds = stage.op("Add", log_odds, stage.constant(fitted.intercept))
    return _unit(stage, stage.op("Sigmoid", log_odds))


def _unit(stage: Stage, x: str) -> str:
    return stage.op("Clip", x, stage.constant(0), stage.constant(1))


def _link(stage: Stage, card: Card, scores: str) -> str:
    if card.link == "softmax":
        return stage.op("Softmax", scores, axis=1)
    if card.link == "squared":
        half = stage.constant(0.5)
        return _unit(stage, stage.op("Add", stage.op("Mul", scores, half), half))
    if card.link == "exponential":
        scores = stage.op("Mul", scores, stage.constant(2))
    return _unit(stage, stage.op("Sigmoid", scores))


def _reweighted(stage: Stage, probabilities: str, ratio: np.ndarray) -> str:
    """Times new prior over old, then back to the row's former sum, which need not be 1."""
    weighted = stage.op("Mul", probabilities, stage.constant(ratio))
    before = stage.reduce("ReduceSum", probabilities, keep=True)
    after = stage.op("Max", stage.reduce("ReduceSum", weighted, keep=True), stage.constant(_TINY))
    return _unit(stage, stage.op("Mul", stage.op("Div", weighted, after), before))


def _one_minus_expected_cost(stage: Stage, probabilities: str, prices: np.ndarray) -> str:
    """Guessing k costs (1 - p_k) times the mean price of its mistakes, weighted by the others' p.

    It is written as p_k + (1 - p_k) times the mean saving, so that equal prices give exactly p_k.
    """
    others = 1 - np.eye(len(prices))
    saving = others * (1 - prices / prices.max())
    weights = stage.op("Add", probabilities, stage.constant(_TINY))  # equal where all are 0
    mean_saving = stage.op(
        "Div",
        stage.op("MatMul", weights, stage.constant(saving)),
        stage.op("MatMul", weights, stage.constant(others)),
    )
    doubt = stage.op("Sub", stage.constant(1), probabilities)
    return stage.op("Add", probabilities, stage.op("Mul", doubt, mean_saving))


def _tied(stage: Stage, card: Card, scores: str) -> GuessTensors:
    """The confidence rises with the margin, and passes 1 - cost exactly where that passes 0."""
    n_classes = len(card.score_classes or card.classes)
    class_scores = stage.columns(scores, 0, n_classes)
    if card.score_classes:
        class_scores = _best_of_each_class(stage, card, class_scores)
    margins = scores if card.link == "hinge" else stage.columns(scores, n_classes, n_classes + 1)
    margin = stage.reduce("ReduceMax", margins)
    threshold = np.float32(1) - np.float32(card.cost)
    squashed, at_threshold = stage.op("Tanh", margin), stage.constant(threshold)
    rise = stage.op("Add", at_threshold, stage.op("Mul", squashed, stage.constant(card.cost)))
    fall = stage.op("Add", at_threshold, stage.op("Mul", squashed, at_threshold))
    confidence = stage.op(
        "Where",
        stage.op("Greater", margin, stage.constant(0)),
        stage.op("Max", rise, stage.constant(np.nextafter(threshold, np.float32(2)))),
        stage.op("Min", fall, at_threshold),
    )
    class_index = stage.op("ArgMax", class_scores, axis=1, keepdims=0)
    return GuessTensors(class_index, _unit(stage, confidence), None)
