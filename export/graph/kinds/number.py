"""Numbers in the graph. The encoder stage scales them all at once."""

import numpy as np

from demur.columns.kinds.number import Number
from demur.export.graph.interface import number_type, raw_numbers
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.stage import Stage


def unfamiliar(raw: RawColumns) -> list[str]:
    stage, card, columns = raw.stage, raw.card, raw.of_kind(Number)
    if not columns:
        return []
    numbers = raw_numbers(stage, card)
    odd = outside(stage, numbers, columns, number_type(card))
    if card.interface == "numeric":  # in OpenVINO, NaN is greater than any number
        odd = stage.op("And", odd, stage.op("Not", stage.op("IsNaN", numbers)))
    missing_is_odd = np.array([not column.familiar.missing for column in columns])
    if missing_is_odd.any():
        missing = stage.op("IsNaN", stage.cast(numbers))
        if not missing_is_odd.all():
            missing = stage.op("And", missing, stage.constant(missing_is_odd, bool))
        odd = stage.op("Or", odd, missing)
    return [stage.any(odd)]


def outside(stage: Stage, numbers: str, columns: list[Number], kind: type[np.floating]) -> str:
    largest = np.finfo(kind).max
    low, high = np.array([column.bounds for column in columns]).T.clip(-largest, largest)
    below = stage.op("Less", numbers, stage.constant(low, kind))
    return stage.op("Or", below, stage.op("Greater", numbers, stage.constant(high, kind)))
