"""The linear model: rows of its weights, looked up and added."""

import numpy as np
from onnx import TensorProto

from demur.export.graph.stage import Stage
from demur.train._graph.scorers.base import Tensors
from demur.train._scorers.linear import Linear


def write(stage: Stage, model: Linear, rows: Tensors) -> str:
    cells = [rows.codes] if rows.codes else []
    if rows.values and rows.missing:
        values = stage.op("Unsqueeze", rows.values, stage.integers([2]))
        is_above = stage.cast(stage.op("Greater", values, stage.constant(model.edges)))
        missing_bin = stage.constant(model.edges.shape[1] + 1)
        bins = stage.op("Where", rows.missing, missing_bin, stage.reduce("ReduceSum", is_above, 2))
        cells.append(stage.cast(bins, TensorProto.INT64))
    ends = np.cumsum([model.starts[-1], *map(len, model.rarities)])
    of_cells, *of_terms = np.split(model.weights, ends[:-1])
    at = stage.op("Add", stage.side_by_side(cells), stage.integers(model.starts[:-1]))
    total = stage.reduce("ReduceSum", stage.op("Gather", stage.constant(of_cells), at))

    n_classes = len(model.bias)
    for add_up, weights, rarity in zip(rows.terms, of_terms, model.rarities, strict=True):
        sums = add_up(stage, np.column_stack([weights * rarity[:, None], rarity**2]))
        squares = stage.op("Add", stage.columns(sums, n_classes, n_classes + 1), stage.constant(1))
        term = stage.op("Div", stage.columns(sums, 0, n_classes), stage.op("Sqrt", squares))
        total = stage.op("Add", total, term)
    return stage.op("Add", total, stage.constant(model.bias))
