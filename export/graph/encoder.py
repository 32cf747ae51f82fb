"""The encoder stage: the card's numbers and categories as the scorers take them."""

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.kinds import column_of
from demur.columns.kinds.number import SCALED_LIMIT
from demur.export.graph.interface import NUMBERS, codes, number_type, raw_numbers
from demur.export.graph.stage import OPSET, Stage

# These names are part of the file format: they let the encoder be swapped in a stored model.
ENCODER = "encoder"
VALUES, MISSING, CODES = "demur.values", "demur.missing", "demur.codes"
CENTRE, SPREAD = "centre", "spread"

Floats = NDArray[np.floating]


def encoder_stage(card: Card, centre: Floats, spread: Floats, opset: int) -> Stage:
    """Gives NUMBERS, VALUES and MISSING if there are numbers, and CODES if there are categories."""
    stage = passing_stage(card, opset)
    if card.numbers:
        values, missing = scaled(stage, NUMBERS, centre, spread, number_type(card))
        stage.op("Identity", values, output=VALUES)
        stage.op("Identity", missing, output=MISSING)
    if names := [name for name in card.categories if not column_of(card, name).is_raw_text]:
        stage.op("Identity", codes(stage, card, names), output=CODES)
    return stage


def scaled(
    stage: Stage, numbers: str, centre: Floats, spread: Floats, kind: type[np.floating]
) -> tuple[str, str]:
    """float32 values with 0 where they are missing, and where that is."""
    centred = stage.op("Sub", numbers, stage.constant(centre, kind, CENTRE))
    remainder = centre - centre.astype(kind)
    if (abs(remainder) > 1e-6 * spread).any():  # what float32 lost of a large centre
        centred = stage.op("Sub", centred, stage.constant(remainder, kind))
    values = stage.cast(stage.op("Div", centred, stage.constant(spread, kind, SPREAD)))
    missing = stage.op("IsNaN", values)
    filled = stage.op("Where", missing, stage.constant(0), values)
    limits = stage.constant(-SCALED_LIMIT), stage.constant(SCALED_LIMIT)
    return stage.op("Clip", filled, *limits), missing


def passing_stage(card: Card, opset: int = OPSET) -> Stage:
    """The encoder of a wrapped classifier, which scales for itself. Gives NUMBERS, unchanged."""
    stage = Stage(ENCODER, opset)
    if card.numbers:
        stage.op("Identity", raw_numbers(stage, card), output=NUMBERS)
    return stage
