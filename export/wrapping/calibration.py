"""Fits a temperature to labelled rows, and a bias for each class if they show the need for one."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import chdtrc, expit, log_softmax

from demur.export.wrapping.temperature import Scale

# A forest's probability of 0 means "no tree voted for it". How small a chance that stands for is
# fitted with the temperature, since one such mistake would otherwise settle the temperature alone.
_FLOORS = (1e-12, 1e-8, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
_LOG_TEMPERATURES = (-6, 10)
# In nats over all rows. They keep the temperature above 0 when the rows hold no mistake, and the
# bias finite for a class that the rows lack.
_PULL, _BIAS_PULL = 1.0, 0.05
_IMPOSSIBLE = 1e10  # the loss of a label whose logit is minus infinity, which no fit can mend
_SIGNIFICANCE = 0.001
_LEAST_BIAS = 0.1  # on very many rows, a bias can be significant and of no use


def fit_scale(scale: Scale, values: NDArray[np.float64], labels: NDArray[np.int64]) -> Scale:
    """The scale of least log loss.

    A source that was trained with class weights, or on resampled rows, needs the biases. They
    change best guesses, so they are kept only if a likelihood-ratio test asks for them.
    """
    n_classes = max(values.shape[1], 2)
    is_label = labels[:, None] == np.arange(n_classes)
    has_zeros = scale.kind == "probabilities" and (scale.by_class(values) < 1e-7).any()
    floored = [replace(scale, floor=floor) for floor in (_FLOORS if has_zeros else _FLOORS[:1])]
    loss, scale = min((_tempered(s, values, is_label) for s in floored), key=lambda fit: fit[0])
    biased_loss, biased = _biased(scale, values, is_label)
    n_free = n_classes - (scale.link == "softmax")
    is_significant = chdtrc(n_free, 2 * max(loss - biased_loss, 0)) < _SIGNIFICANCE
    return biased if is_significant and max(map(abs, biased.bias)) > _LEAST_BIAS else scale


def _tempered(
    scale: Scale, values: NDArray[np.float64], is_label: NDArray[np.bool_]
) -> tuple[float, Scale]:
    logits = scale.logits(values)

    def loss(log_temperature: float) -> float:
        each = _losses(scale, logits / np.exp(log_temperature), is_label)[0]
        return each.sum() + _PULL * log_temperature**2

    best = minimize_scalar(loss, bounds=_LOG_TEMPERATURES, method="bounded")
    return best.fun, replace(scale, temperature=float(np.exp(best.x)))


def _biased(
    scale: Scale, values: NDArray[np.float64], is_label: NDArray[np.bool_]
) -> tuple[float, Scale]:
    logits = scale.logits(values)

    def loss_and_gradient(x: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_temperature, bias = x[0], x[1:]
        tempered = logits / np.exp(log_temperature)
        each, slope = _losses(scale, tempered + bias, is_label)
        loss = each.sum() + _PULL * log_temperature**2 + _BIAS_PULL * bias @ bias
        of_temperature = 2 * _PULL * log_temperature - (slope * tempered).sum()
        return loss, np.append(of_temperature, slope.sum(axis=0) + 2 * _BIAS_PULL * bias)

    start = np.append(np.log(scale.temperature), np.zeros(logits.shape[1]))
    bounds = [_LOG_TEMPERATURES, *[(None, None)] * logits.shape[1]]
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, method="L-BFGS-B")
    log_temperature, *bias = best.x.tolist()
    return best.fun, replace(scale, temperature=float(np.exp(log_temperature)), bias=tuple(bias))


def _losses(
    scale: Scale, scores: NDArray[np.float64], is_label: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each row's log loss, and its slope in each score."""
    if scale.link == "logistic":
        each = np.logaddexp(0, np.where(is_label, -scores, scores)).sum(axis=1)
        return each, expit(scores) - is_label
    logs = log_softmax(scores, axis=1)
    counts = -logs[is_label] < _IMPOSSIBLE
    return -logs[is_label] * counts, (np.exp(logs) - is_label) * counts[:, None]
