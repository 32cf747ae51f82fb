"""The category of a number, found by binary search, which needs no strings."""

from typing import TYPE_CHECKING

import numpy as np

from demur.columns.kinds.category import MISSING, UNKNOWN
from demur.export.graph.interface import NUMBERS
from demur.export.graph.kinds.base import DerivedTensors, RawColumns

if TYPE_CHECKING:
    from demur.train._kinds.code import NumberCode
    from demur.train._kinds.levels import Levels


def write(raw: RawColumns, encoder: "NumberCode") -> DerivedTensors:
    number = raw.stage.column(NUMBERS, raw.card.numbers.index(encoder.names[0]))
    return DerivedTensors(codes=[level_of(raw, number, encoder.levels)])


def level_of(raw: RawColumns, number: str, levels: "Levels") -> str:
    stage, n_steps = raw.stage, len(levels.values).bit_length()
    padding = (0, 2**n_steps - len(levels.values))
    values = raw.double(np.pad(levels.values, padding, "edge"))
    codes = stage.integers(np.pad(levels.codes, padding, "edge"))
    at = stage.integers([0])
    for step in reversed(range(n_steps)):
        further = stage.op("Add", at, stage.integers(2**step))
        is_past = stage.op("Greater", stage.op("Gather", values, further), number)
        at = stage.op("Where", is_past, at, further)
    is_level = stage.op("Equal", stage.op("Gather", values, at), number)
    code = stage.op("Where", is_level, stage.op("Gather", codes, at), stage.integers(UNKNOWN))
    return stage.op("Where", stage.op("IsNaN", stage.cast(number)), stage.integers(MISSING), code)
