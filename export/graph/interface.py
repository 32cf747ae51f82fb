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


_TYPES = {
    "features": TensorProto.FLOAT,
    "numbers": TensorProto.DOUBLE,
    "categories": TensorProto.STRING,
}


def input_columns(card: Card) -> dict[str, list[str]]:
    """Return the columns that each input holds, for the `table` and `numeric` interfaces."""
    if card.interface == "numeric":
        return {"features": card.columns}
    return {"numbers": card.numbers, "categories": card.categories}


def table_inputs(card: Card) -> list[ValueInfoProto]:
    """Return the declarations of those inputs that hold any column."""
    return [
        helper.make_tensor_value_info(name, _TYPES[name], ["rows", len(columns)])
        for name, columns in input_columns(card).items()
        if columns
    ]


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


def is_one_of(stage: Stage, card: Card, column: Category, texts: Sequence[str]) -> str:
    """Return bool [rows]: whether a categorical column holds one of these texts."""
    if card.interface == "numeric":
        by_code = np.zeros(FIRST_KNOWN + len(column.known))
        by_code[[column.lookup[text] for text in texts]] = 1
        code = stage.flat(codes(stage, card, [column.name]))
        found = stage.op("Gather", stage.integers(by_code), code)
    else:
        cells = stage.column("categories", card.categories.index(column.name))
        found = stage.look_up(cells, dict.fromkeys(texts, 1), 0)
    return stage.op("Equal", found, stage.integers(1))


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
