"""The encoder stage: raw columns to what the network takes."""

import numpy as np
from numpy.typing import NDArray

from demur._card import Card
from demur._kinds.number import SCALED_LIMIT
from demur.export._graph import Stage
from demur.export._interface import codes, number_type, raw_numbers

# These names are part of the file format: they let the encoder be swapped in a stored model.
ENCODER = "encoder"
VALUES, MISSING, CODES = "demur.values", "demur.missing", "demur.codes"
NUMBERS = "demur.numbers"
CENTRE, SPREAD = "centre", "spread"


def encoder_stage(card: Card, centre: NDArray[np.floating], spread: NDArray[np.floating]) -> Stage:
    """Gives VALUES (0 where missing) and MISSING if there are numbers, and CODES if categories."""
    stage = Stage(ENCODER)
    if card.numbers:
        kind = number_type(card)
        centred = stage.op("Sub", raw_numbers(stage, card), stage.constant(centre, kind, CENTRE))
        remainder = centre - centre.astype(kind)
        if (abs(remainder) > 1e-6 * spread).any():  # what float32 lost of a large centre
            centred = stage.op("Sub", centred, stage.constant(remainder, kind))
        scaled = stage.cast(stage.op("Div", centred, stage.constant(spread, kind, SPREAD)))
        stage.op("IsNaN", scaled, output=MISSING)
        filled = stage.op("Where", MISSING, stage.constant(0), scaled)
        limits = stage.constant(-SCALED_LIMIT), stage.constant(SCALED_LIMIT)
        stage.op("Clip", filled, *limits, output=VALUES)
    if card.categories:
        stage.op("Identity", codes(stage, card, card.categories), output=CODES)
    return stage


def passing_stage(card: Card) -> Stage:
    """The encoder of a wrapped classifier, which scales for itself. Gives NUMBERS, unchanged."""
    stage = Stage(ENCODER)
    if card.numbers:
        stage.op("Identity", raw_numbers(stage, card), output=NUMBERS)
    return stage
