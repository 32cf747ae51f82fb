"""From a source's own scores to calibrated ones: a temperature, and a bias for each class if the
rows show the need for one. Only a bias can change a best guess."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar
from scipy.special import chdtrc, expit, log_softmax, softmax

from demur.common.errors import notices
from demur.export.graph.stage import SCORES, Stage
from demur.export.wrapping.body import blanked
from demur.export.wrapping.scores import ScoreKind, sum_to_one

_LARGEST = 1e20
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


@dataclass(frozen=True)
class Scale:
    """How a source's scores are read.

    Attributes:
        link: logistic for one-versus-all probabilities, whose rows do not sum to 1.
        is_single: there is one score, that of the second of two classes.
        is_reversed: the lower logit wins, as in skl2onnx's export of a binary SVC.
        floor: the chance that a probability of 0 stands for.
        bias: what is added to each class's logit after the temperature, if anything.
    """

    kind: ScoreKind
    link: Literal["softmax", "logistic"]
    is_single: bool
    is_reversed: bool = False
    temperature: float = 1.0
    floor: float = 1e-12
    bias: tuple[float, ...] = ()

    @classmethod
    def of(cls, kind: ScoreKind, values: NDArray[np.float64]) -> "Scale":
        is_single = values.shape[1] == 1
        is_ova = kind == "probabilities" and not is_single and not sum_to_one(values)
        return cls(kind, "logistic" if is_ova else "softmax", is_single)

    def by_class(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """A column for each class, of which the highest wins."""
        values = -values if self.is_reversed else values
        if not self.is_single:
            return values
        return np.hstack(
            [1 - values if self.kind == "probabilities" else 0 * np.sign(values), values]
        )

    def logits(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        values = self.by_class(values)
        if self.kind == "logits":
            return values.clip(-_LARGEST, _LARGEST)
        p = values.clip(0, 1)
        against = np.log(1 - p + self.floor) if self.link == "logistic" else 0
        return np.log(p + self.floor) - against

    def probabilities(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        scores = self.logits(values) / self.temperature + (self.bias or 0)
        return expit(scores) if self.link == "logistic" else softmax(scores, axis=1)

    def guesses(self, values: NDArray[np.float64]) -> NDArray[np.int64]:
        if self.bias:
            return (self.logits(values) / self.temperature + self.bias).argmax(axis=1)
        return self.by_class(values).argmax(axis=1)


def following(scale: Scale, values: NDArray[np.float64], chosen: NDArray[np.int64]) -> Scale:
    """The reading under which the best guess is the class that the source itself has chosen."""

    def share_differing(reading: Scale) -> float:
        return float(np.mean(reading.guesses(values) != chosen))

    backwards = replace(scale, is_reversed=True)
    if scale.kind == "logits" and share_differing(backwards) < 0.01:
        scale = min(scale, backwards, key=share_differing)
    if (share := share_differing(scale)) > 0.002:
        notices.warning(
            "The source's own label is not its highest score on %.1f%% of the rows that were "
            "tried. The best guess follows the scores.",
            100 * share,
        )
    return scale


def temperature_stage(scale: Scale, raw: str, opset: int) -> Stage:
    """Computes SCORES from `raw`, which is float32 or float64."""
    stage = Stage("temperature", opset)
    zero, one = stage.constant(0), stage.constant(1)
    is_nan = stage.op("IsNaN", stage.cast(raw))
    if scale.is_reversed:
        raw = stage.op("Neg", raw)
    if scale.is_single:
        if scale.kind == "probabilities":
            other = stage.op("Sub", stage.op("CastLike", one, raw), raw)
        else:
            other = stage.op("Expand", stage.op("CastLike", zero, raw), stage.op("Shape", raw))
        raw = stage.op("Concat", other, raw, axis=1)

    x = stage.cast(raw)
    if scale.kind == "logits":
        x = stage.op("Clip", x, stage.constant(-_LARGEST), stage.constant(_LARGEST))
    else:
        p, floor = stage.op("Clip", x, zero, one), stage.constant(scale.floor, name="floor")
        x = stage.op("Log", stage.op("Add", p, floor))
        if scale.link == "logistic":
            against = stage.op("Log", stage.op("Add", stage.op("Sub", one, p), floor))
            x = stage.op("Sub", x, against)
    x = stage.op("Div", x, stage.constant(scale.temperature, name="temperature"))
    x = (
        stage.op("Add", x, stage.constant(scale.bias))
        if scale.bias
        else _keeping_lead(stage, x, raw)
    )
    stage.op("Identity", blanked(stage, x, is_nan), output=SCORES)
    return stage


def _keeping_lead(stage: Stage, x: str, raw: str) -> str:
    """Rounding can make a tie of a narrow lead, so the best score gains a few last digits."""
    one = stage.constant(1)
    is_best = stage.op("GreaterOrEqual", raw, stage.reduce("ReduceMax", raw, keep=True))
    top = stage.reduce("ReduceMax", x, keep=True)
    lead = stage.op("Mul", stage.op("Max", stage.op("Abs", top), one), stage.constant(2.4e-7))
    return stage.op("Where", is_best, stage.op("Add", top, lead), x)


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
