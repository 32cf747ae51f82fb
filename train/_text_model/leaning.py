"""Moves a row from the blend towards the encoder alone, as far as its words are new to training.

The blend's shares are fitted on texts whose words are mostly known. In another language the other
members have nothing to go on, and the encoder's share is too small to decide without them.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from demur.export.graph.stage import Stage
from demur.train._data.encoding import Encoding
from demur.train._kinds.text import Words
from demur.train._rows import Encoded, Tensors
from demur.train._scorers.base import Scorer, Validated

_USUAL_ROWS = 0.9  # so many of training's own texts do not move at all
_ALL_UNKNOWN = 0.8  # the unknown share of eight words, none of which is known
_LEAST_WIDTH = 0.1


@dataclass(frozen=True)
class Ramp:
    """A number that grows with the share of a text's words that are not known.

    It rises from 0 at the share `start` to `height` at the share `stop`.
    """

    words: Words
    start: float
    stop: float
    height: float

    @classmethod
    def learn(cls, words: Words, shares: np.ndarray, height: float) -> "Ramp":
        """`shares` are those of the training texts."""
        start = float(np.quantile(shares, _USUAL_ROWS))
        return cls(words, start, max(_ALL_UNKNOWN, start + _LEAST_WIDTH), height)

    def at(self, shares: np.ndarray) -> np.ndarray:
        return np.interp(shares, [self.start, self.stop], [0, self.height]).astype(np.float32)

    def write(self, stage: Stage, rows: Tensors) -> str:
        excess = stage.op(
            "Sub", rows.unknown_shares[self.words.names[0]], stage.constant(self.start)
        )
        rise = stage.op("Mul", excess, stage.constant(self.height / (self.stop - self.start)))
        return stage.op("Clip", rise, stage.constant(0), stage.constant(self.height))


@dataclass(frozen=True)
class Leaning:
    """A weighted mean of two calibrated scorers. There is a ramp for each text column, in order."""

    blend: Scorer
    encoder_alone: Scorer
    ramps: list[Ramp]

    def scores(self, rows: Encoded) -> Tensor:
        assert rows.texts is not None
        weight = np.zeros(len(rows), np.float32)
        for ramp, cells in zip(self.ramps, rows.texts.T, strict=True):
            weight += ramp.at(ramp.words.unknown_shares(cells, are_new=True))
        blended, alone = self.blend.scores(rows), self.encoder_alone.scores(rows)
        return blended + torch.from_numpy(weight[:, None]) * (alone - blended)

    def write(self, stage: Stage, rows: Tensors) -> str:
        weight = stage.upright(stage.op("Sum", *(ramp.write(stage, rows) for ramp in self.ramps)))
        blended, alone = self.blend.write(stage, rows), self.encoder_alone.write(stage, rows)
        return stage.op("Add", blended, stage.op("Mul", weight, stage.op("Sub", alone, blended)))


def with_leaning(
    validated: Validated, encoding: Encoding, rows: Encoded, influence: dict[str, float]
) -> Validated:
    """Return the model with leaning, also in its validation scores, if it has an encoder.

    A column moves a row by at most its influence, so that the other columns still count.
    """
    alone = validated.encoder_alone
    if alone is None:
        return validated
    assert rows.texts is not None
    ramps, weight = [], np.zeros(len(validated.validation_rows), np.float32)
    for name, cells in zip(encoding.text_columns, rows.texts.T, strict=True):
        words = encoding.words_of(name)
        shares = words.unknown_shares(cells)
        ramps.append(Ramp.learn(words, shares, influence[name]))
        weight += ramps[-1].at(shares[validated.validation_rows])
    same_rows = np.searchsorted(alone.validation_rows, validated.validation_rows)
    change = alone.validation_scores[same_rows] - validated.validation_scores
    return replace(
        validated,
        scorer=Leaning(validated.scorer, alone.scorer, ramps),
        validation_scores=validated.validation_scores + weight[:, None] * change,
    )
