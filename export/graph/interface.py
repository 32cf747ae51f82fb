"""The graph's inputs, and how a stage reads raw numbers and category codes from them."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from demur.card.schema import Card
from demur.columns.kinds import columns_of
from demur.columns.kinds.category import FIRST_KNOWN, MISSING, UNKNOWN, Category
from demur.export.graph.stage import Stage

NUMBERS = "demur.numbers"
"""The encoder stage's name for the raw numbers, whatever the interface."""


def table_inputs(card: Card) -> list[ValueInfoProto]:
    """The inputs that hold the rows, for the `table` and `numeric` interfaces."""
    n_numbers, n_categories = len(card.numbers), len(card.categories)
    inputs = (
        [("features", TensorProto.FLOAT, n_numbers + n_categories)]
        if card.interface == "numeric"
        else [
            ("numbers", TensorProto.DOUBLE, n_numbers),
            ("categories", TensorProto.STRING, n_categories),
        ]
    )
    return [helper.make_tensor_value_info(name, kind, ["rows", n]) for name, kind, n in inputs if n]


def number_type(card: Card) -> type[np.floating]:
    return np.float32 if card.interface == "numeric" else np.float64


def raw_numbers(stage: Stage, card: Card) -> str:
    """[rows, numeric columns], of `number_type`."""
    if card.interface == "numeric":
        return stage.columns("features", 0, len(card.numbers))
    return "numbers"


def codes(stage: Stage, card: Card, names: Sequence[str]) -> str:
    """int64 [rows, len(names)]: the codes of these categorical columns."""
    if card.interface == "numeric":
        return _codes_from_indices(stage, card, names)
    lookups = {c.name: c.lookup for c in columns_of(card) if isinstance(c, Category)}
    columns = []
    for name in names:
        at, lookup = card.categories.index(name), lookups[name]
        columns.append(stage.look_up(stage.columns("categories", at, at + 1), lookup, UNKNOWN))
    return stage.op("Concat", *columns, axis=1)


def _codes_from_indices(stage: Stage, card: Card, names: Sequence[str]) -> str:
    positions = [len(card.numbers) + card.categories.index(name) for name in names]
    index = stage.op("Gather", "features", stage.integers(positions), axis=1)
    last = stage.constant([len(card.known_categories[name]) - 1 for name in names])
    in_range = stage.op(
        "And",
        stage.op("GreaterOrEqual", index, stage.constant(0)),
        stage.op("LessOrEqual", index, last),
    )
    is_known = stage.op("And", in_range, stage.op("Equal", index, stage.op("Floor", index)))
    known = stage.op("Add", index, stage.constant(FIRST_KNOWN))
    code = stage.op("Where", is_known, known, stage.constant(UNKNOWN))
    code = stage.op("Where", stage.op("IsNaN", index), stage.constant(MISSING), code)
    return stage.cast(code, TensorProto.INT64)
