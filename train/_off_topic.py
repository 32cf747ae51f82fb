"""Lowers a row's confidence by the chance that its text belongs to no class at all.

Calibration sees only rows that have a class. Rows without one are made here by leaving each text's
own class out: it is then about the same product as the others, and fits none of them. How near such
texts come to a class, beside how near ordinary texts come, gives the chance for a new text.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from demur.export.graph.stage import Stage
from demur.train._calibration import minimise
from demur.train._folds import folds
from demur.train._kinds.text import MIN_ROWS
from demur.train._rows import Encoded, Indices, Rows, Tensors
from demur.train._scorers.base import Embedding, Scorer, Validated
from demur.train._text_model.meaning import VECTORS, Floats

# Few classes are broad ones that cover their subject, and leaving one out imitates nothing.
_LEAST_CLASSES = 20
_LEAST_CENTRES = 10
_LEAST_INFLUENCE = 0.5

# Training cannot tell how much traffic is off topic. The fewer rows each class has, the more topics
# are likely to have none, so this many rows are assumed off topic for each class.
_OFF_TOPIC_ROWS = 0.6
_MAX_OFF_TOPIC_SHARE = 0.1

_SHRINKAGE = 0.5  # of the covariance within classes, towards the identity
_SLOPE_PENALTY = 5e-4  # keeps the slope finite where the two kinds of text do not overlap
_LEAST_CHANCE = 1e-3  # with less, rounding would lose the best guess
_N_FOLDS = 5
_MAX_TEXTS = 20_000
_TINY = 1e-30


@dataclass(frozen=True)
class Centres:
    """The classes' mean vectors, in a space where the directions that vary within a class shrink.

    Attributes:
        mean, whitening: [width] and [width, width], which take a vector into that space.
        directions: [width, centres], each of length 1.
    """

    mean: Floats
    whitening: Floats
    directions: Floats

    @classmethod
    def learn(cls, vectors: Floats, owners: Indices, n_centres: int) -> "Centres":
        """`owners` has the centre that each vector belongs to."""
        members = np.eye(n_centres, dtype=np.float32)[owners]
        centres = members.T @ vectors / members.sum(0).clip(1)[:, None]
        residuals = vectors - centres[owners]
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        variances = variances / max(variances.mean(), _TINY)
        whitening = axes / np.sqrt((1 - _SHRINKAGE) * variances + _SHRINKAGE)
        mean = vectors.mean(0)
        return cls(mean, whitening, _unit((centres - mean) @ whitening).T)

    def cosines(self, vectors: Floats) -> Floats:
        """[vectors, centres]."""
        return _unit((vectors - self.mean) @ self.whitening) @ self.directions

    def write(self, stage: Stage, vectors: str) -> str:
        centred = stage.op("Sub", vectors, stage.constant(self.mean))
        whitened = stage.op("MatMul", centred, stage.constant(self.whitening))
        length = stage.op(
            "Max", stage.reduce("ReduceL2", whitened, keep=True), stage.constant(1e-9)
        )
        products = stage.op("MatMul", whitened, stage.constant(self.directions))
        return stage.op("Div", products, length)


@dataclass(frozen=True)
class Doubting:
    """A scorer whose probabilities are spread over all classes by the chance of being off topic.

    The log odds that a text is on topic are `intercept` + `slope` times its largest cosine with a
    centre. An empty text is on topic.

    Attributes:
        at: the column's position among the text columns.
    """

    scorer: Scorer
    embedding: Embedding
    at: int
    centres: Centres
    intercept: float
    slope: float

    def scores(self, rows: Encoded) -> Tensor:
        assert rows.texts is not None
        vectors = self.embedding.vectors(rows.texts[:, [self.at]])[:, 0]
        return self.doubted(self.scorer.scores(rows), vectors, self.centres.cosines(vectors).max(1))

    def doubted(self, scores: Tensor, vectors: Floats, nearness: Floats) -> Tensor:
        """Return new logits. `nearness` is each vector's largest cosine."""
        chance = expit(self.intercept + self.slope * nearness).clip(_LEAST_CHANCE)
        on_topic = torch.from_numpy(np.where(vectors.any(1), chance, 1)).float()[:, None]
        return (on_topic * scores.softmax(1) + (1 - on_topic) / scores.shape[1] + _TINY).log()

    def write(self, stage: Stage, rows: Tensors) -> str:
        probabilities = stage.op("Softmax", self.scorer.write(stage, rows), axis=1)
        vectors, one = (
            stage.op("Gather", VECTORS, stage.integers(self.at), axis=1),
            stage.constant(1),
        )
        nearness = stage.reduce("ReduceMax", self.centres.write(stage, vectors), keep=True)
        log_odds = stage.op("Mul", nearness, stage.constant(self.slope))
        chance = stage.op("Sigmoid", stage.op("Add", log_odds, stage.constant(self.intercept)))
        chance = stage.op("Clip", chance, stage.constant(_LEAST_CHANCE), one)
        length = stage.reduce("ReduceL2", vectors, keep=True)
        on_topic = stage.op("Where", stage.op("Greater", length, stage.constant(0)), chance, one)
        n_classes = stage.cast(stage.size(probabilities, 1))
        spread = stage.op("Div", stage.op("Sub", one, on_topic), n_classes)
        kept = stage.op("Mul", on_topic, probabilities)
        return stage.op("Log", stage.op("Sum", kept, spread, stage.constant(_TINY)))


def with_doubt(validated: Validated, rows: Rows, text_influences: list[float]) -> Validated:
    """Return the model with that doubt, also in its validation scores, which must be logits.

    It is returned unchanged unless an encoder reads one text that decides among many classes.
    """
    embedding = validated.embedding
    if not embedding or rows.n_classes < _LEAST_CLASSES or max(text_influences) < _LEAST_INFLUENCE:
        return validated
    assert rows.texts is not None
    at = int(np.argmax(text_influences))
    texts, first, text_of_row = np.unique(rows.texts[:, at], return_index=True, return_inverse=True)
    vectors = embedding.vectors(texts[:, None])[:, 0]
    used = np.random.default_rng(0).permutation(np.flatnonzero(vectors.any(1)))[:_MAX_TEXTS]
    labels = rows.labels[first[used]]
    is_common = np.bincount(labels, minlength=rows.n_classes) >= MIN_ROWS
    if is_common.sum() < _LEAST_CENTRES:
        return validated

    owners = centre_of_each(labels)
    centres = Centres.learn(vectors[used], owners, owners.max() + 1)
    cosines = _cosines_out_of_fold(vectors[used], owners)
    share = min(_OFF_TOPIC_ROWS * rows.n_classes / len(used), _MAX_OFF_TOPIC_SHARE)
    intercept, slope = _fit_log_odds(cosines, owners, is_common[labels], share)
    scorer = Doubting(validated.scorer, embedding, at, centres, intercept, slope)

    nearness = centres.cosines(vectors).max(1)
    nearness[used] = cosines.max(1)
    own = text_of_row[validated.validation_rows]
    scores = scorer.doubted(torch.tensor(validated.validation_scores), vectors[own], nearness[own])
    choices = validated.choices | {"off_topic_share": round(share, 4)}
    return replace(validated, scorer=scorer, validation_scores=scores.numpy(), choices=choices)


def centre_of_each(labels: Indices) -> Indices:
    """Return a centre's number for the label of each distinct text.

    Classes of few texts share a centre, or join the largest, so that no centre shows one row.
    """
    counts = np.bincount(labels)
    is_few = counts[labels] < MIN_ROWS
    merged = np.where(is_few, -1 if is_few.sum() >= MIN_ROWS else counts.argmax(), labels)
    return np.unique(merged, return_inverse=True)[1]


def _cosines_out_of_fold(vectors: Floats, owners: Indices) -> Floats:
    cosines = np.empty((len(vectors), owners.max() + 1), np.float32)
    for fold in folds(owners, None, None, _N_FOLDS, 0):
        centres = Centres.learn(vectors[fold.train], owners[fold.train], cosines.shape[1])
        cosines[fold.valid] = centres.cosines(vectors[fold.valid])
    return cosines


def _fit_log_odds(
    cosines: Floats, owners: Indices, is_common: np.ndarray, off_topic_share: float
) -> tuple[float, float]:
    """Return the intercept and the slope of a logistic regression on the largest cosine.

    A text that lies nearest to another class is no example of being on topic, since the model's
    confidence already allows for it. Only a class with a centre of its own can be left out.
    """
    is_own = owners[:, None] == np.arange(cosines.shape[1])
    on_topic = torch.tensor(cosines.max(1)[(cosines.argmax(1) == owners) | ~is_common])
    off_topic = torch.tensor(np.where(is_own, -1, cosines).max(1)[is_common])
    softplus = torch.nn.functional.softplus

    def loss(line: Tensor) -> Tensor:
        intercept, slope = line
        on = softplus(-intercept - slope * on_topic.double()).sum() * (1 - off_topic_share)
        off = softplus(intercept + slope * off_topic.double()).mean() * off_topic_share
        return on + off * len(owners) + _SLOPE_PENALTY * slope**2

    intercept, slope = minimise(loss, [0.0, 1.0], [(-100.0, 100.0), (0.0, 100.0)]).tolist()
    return intercept, slope


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
