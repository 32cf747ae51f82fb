"""From a source's own scores to calibrated ones, with every best guess as it was."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax

from demur._errors import notices
from demur.export._graph import SCORES, Stage
from demur.export._wrap.body import blanked
from demur.export._wrap.scores import ScoreKind, sum_to_one

# A forest's probability of 0 means "no tree voted for it". How small a chance that stands for is
# fitted with the temperature, since one such mistake would otherwise settle the temperature alone.
_FLOORS = (1e-12, 1e-8, 1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)
_PULL = 1.0  # in nats over all rows: it keeps the temperature above 0 when they hold no mistake
_LARGEST = 1e20


@dataclass(frozen=True)
class Scale:
    """How a source's scores are read.

    Attributes:
        link: logistic for one-versus-all probabilities, whose rows do not sum to 1.
        is_single: there is one score, that of the second of two classes.
        is_reversed: the lower logit wins, as in skl2onnx's export of a binary SVC.
    """

    kind: ScoreKind
    link: Literal["softmax", "logistic"]
    is_single: bool
    is_reversed: bool = False
    temperature: float = 1.0
    floor: float = _FLOORS[0]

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
        scores = self.logits(values) / self.temperature
        return expit(scores) if self.link == "logistic" else softmax(scores, axis=1)


def following(scale: Scale, values: NDArray[np.float64], chosen: NDArray[np.int64]) -> Scale:
    """The reading under which the best guess is the class that the source itself has chosen."""

    def share_differing(reading: Scale) -> float:
        return float(np.mean(reading.by_class(values).argmax(axis=1) != chosen))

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


def fit_scale(scale: Scale, values: NDArray[np.float64], labels: NDArray[np.int64]) -> Scale:
    """The temperature of least log loss."""
    is_label = labels[:, None] == np.arange(max(values.shape[1], 2))

    def fitted(floor: float) -> tuple[float, Scale]:
        logits = replace(scale, floor=floor).logits(values)

        def loss(log_temperature: float) -> float:
            scores = logits / np.exp(log_temperature)
            if scale.link == "logistic":
                each = np.logaddexp(0, np.where(is_label, -scores, scores))
            else:
                each = -log_softmax(scores, axis=1)[is_label]
            return float(each[each < _LARGEST**0.5].sum() + _PULL * log_temperature**2)

        best = minimize_scalar(loss, bounds=(-6, 10), method="bounded")
        return best.fun, replace(scale, temperature=float(np.exp(best.x)), floor=floor)

    has_zeros = scale.kind == "probabilities" and (scale.by_class(values) < 1e-7).any()
    return min(map(fitted, _FLOORS if has_zeros else _FLOORS[:1]), key=lambda fit: fit[0])[1]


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
    is_best = stage.op("GreaterOrEqual", raw, stage.reduce("ReduceMax", raw, keep=True))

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

    # Rounding can make a tie of a narrow lead, so the best score is raised by a few last digits.
    top = stage.reduce("ReduceMax", x, keep=True)
    lead = stage.op("Mul", stage.op("Max", stage.op("Abs", top), one), stage.constant(2.4e-7))
    x = stage.op("Where", is_best, stage.op("Add", top, lead), x)
    stage.op("Identity", blanked(stage, x, is_nan), output=SCORES)
    return stage
