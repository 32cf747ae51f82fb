"""When a text is off topic: far from every class with an encoder, or else in unknown words.

The limit is set on rows that were not trained on. It is the wider, the less the column matters.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.columns.kinds.base import distinct
from demur.export.graph.stage import NOVELTY, Stage
from demur.train._data.encoding import Encoding
from demur.train._folds import folds
from demur.train._kinds.text import MIN_ROWS
from demur.train._off_topic import centre_of_each
from demur.train._rows import Indices, Rows, Tensors
from demur.train._scorers.base import Validated
from demur.train._text_model.leaning import Ramp
from demur.train._text_model.meaning import VECTORS, Floats

# So many of training's own texts are off topic, in a column that decides alone. A larger
# share pays only where over a tenth of later texts belong to no class.
_ODD_SHARE, _ODD_SHARE_BY_WORDS = 0.02, 0.025
_FULL_INFLUENCE = 0.9
_LEAST_INFLUENCE = 0.2
_LEAST_UNKNOWN_SHARE = 0.3
_LEAST_MARGIN = 0.1  # between the typical distance and the limit
_TRANSLATION_DISCOUNT = 0.1  # in another language, a text lies about so much farther from its class
_MAX_ROWS = 20_000


@dataclass(frozen=True)
class Topic:
    """A text's novelty is 0 at the distance `typical`, and 1 at `limit`.

    Attributes:
        at: the column's position among the text columns.
        centres: [classes, width], or None where the distance is the share of unknown words.
        discount: with centres, the share of the distance that is put down to a text's language.
    """

    column: str
    at: int
    typical: float
    limit: float
    centres: Floats | None
    discount: Ramp | None


def learn_topics(
    encoding: Encoding, rows: Rows, validated: Validated, influence: dict[str, float]
) -> tuple[list[Topic], NDArray[np.bool_]]:
    """The topics of the text columns that matter, and the rows that would be off one if new."""
    topics, is_off, embedding = [], np.zeros(len(rows), bool), validated.embedding
    odd_share = _ODD_SHARE if embedding else _ODD_SHARE_BY_WORDS
    index = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MAX_ROWS])
    for at, name in enumerate(encoding.text_columns):
        assert rows.texts is not None
        is_filled = rows.texts[:, at] != ""
        if influence[name] < _LEAST_INFLUENCE or is_filled[index].sum() < 4 * MIN_ROWS:
            continue
        measured = index[is_filled[index]] if embedding else np.flatnonzero(is_filled)
        texts, words = rows.texts[measured, at], encoding.words_of(name)
        unknown_shares = words.unknown_shares(texts)
        if embedding:
            vectors = embedding.vectors(texts[:, None])[:, 0]
            distances, centres = _distances(vectors, rows.labels[measured], distinct(texts)[1])
            discount = Ramp.learn(words, unknown_shares, _TRANSLATION_DISCOUNT)
            distances *= 1 - discount.at(unknown_shares)
        else:
            distances, centres, discount = unknown_shares.astype(np.float32), None, None
        typical, far = np.quantile(distances, [0.5, 1 - odd_share]).tolist()
        far = max(far, typical + _LEAST_MARGIN, 0 if embedding else _LEAST_UNKNOWN_SHARE)
        # Just above, so that rounding cannot decide a text that lies at the limit.
        limit = typical + (far - typical) / min(influence[name] / _FULL_INFLUENCE, 1) + 1e-4
        if limit < 1:
            topics.append(Topic(name, at, typical, limit, centres, discount))
            is_off[measured] |= distances > limit
    return topics, is_off


def write_novelty(stage: Stage, topics: list[Topic], rows: Tensors) -> None:
    """Gives NOVELTY: float32 [rows, topics]. An empty text has none."""
    novelties = []
    for topic in topics:
        if topic.centres is None:
            distance = stage.upright(rows.unknown_shares[topic.column])
        else:
            vector = stage.op("Gather", VECTORS, stage.integers(topic.at), axis=1)
            cosines = stage.op("MatMul", vector, stage.constant(topic.centres.T))
            length = stage.reduce("ReduceL2", vector, keep=True)
            distance = stage.op("Sub", length, stage.reduce("ReduceMax", cosines, keep=True))
        if topic.discount:
            kept = stage.op("Sub", stage.constant(1), topic.discount.write(stage, rows))
            distance = stage.op("Mul", distance, stage.upright(kept))
        excess = stage.op("Relu", stage.op("Sub", distance, stage.constant(topic.typical)))
        novelties.append(stage.op("Div", excess, stage.constant(topic.limit - topic.typical)))
    stage.op("Identity", stage.side_by_side(novelties), output=NOVELTY)


def _distances(vectors: Floats, labels: Indices, texts: Indices) -> tuple[Floats, Floats]:
    """Each row's distance from the centres of the other folds, and the centres of all rows."""
    distances = np.zeros(len(vectors), np.float32)
    for fold in folds(labels, texts, None, 10, 0) if texts.any() else []:
        centres = _centres(vectors[fold.train], labels[fold.train], texts[fold.train])
        distances[fold.valid] = 1 - (vectors[fold.valid] @ centres.T).max(1)
    return distances, _centres(vectors, labels, texts)


def _centres(vectors: Floats, labels: Indices, texts: Indices) -> Floats:
    once = np.unique(texts, return_index=True)[1]
    vectors, owners = vectors[once], centre_of_each(labels[once])
    sums = np.array([vectors[owners == owner].sum(0) for owner in np.unique(owners)])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
