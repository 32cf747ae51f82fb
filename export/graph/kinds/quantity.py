"""Numbers with a unit or a sign, parsed in the graph."""

import numpy as np
from onnx import TensorProto

from demur.columns.kinds.quantity import MAX_GROUPS, MINUS_SIGNS, SPACES, Quantity
from demur.columns.patterns import any_of
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.strings import joined, matches, pieces, without


def value_of(raw: RawColumns, column: Quantity) -> str:
    """A cast of anything but a number would fail the whole batch, so other cells become 0 first."""
    stage, cell = raw.stage, raw.text(column.name)
    is_read = matches(stage, cell, column.pattern)
    text = stage.op("Where", is_read, cell, stage.constant("0", object))
    is_negative = matches(stage, text, f".*{any_of(list(MINUS_SIGNS))}.*")
    for part in (*column.units, *MINUS_SIGNS, *")+"):
        text = without(stage, text, part)
    for mark in column.group_mark + SPACES:
        text = without(stage, text, mark, MAX_GROUPS + 1)
    whole, fraction = pieces(stage, text, column.kind.decimal, 2, last=False)
    zero, point = stage.constant("0", object), stage.constant(".", object)
    size = stage.cast(joined(stage, zero, whole, point, fraction, zero), TensorProto.DOUBLE)
    sign = stage.op("Where", is_negative, raw.double(-1), raw.double(1))
    return stage.op("Where", is_read, stage.op("Mul", size, sign), raw.double(np.nan))
