"""A stack of networks as ONNX nodes. It mirrors `Features.forward` and `Stack.forward`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from demur.export.graph.stage import Stage
from demur.train._graph.scorers.base import Tensors
from demur.train._scorers.network.features import SOFT_LIMIT, Features
from demur.train._scorers.network.stack import Stack

# Up to this many columns, a product with a 0/1 matrix repeats columns faster than Gather does.
_MAX_SELECTION_ROWS = 64


def write(stage: Stage, stack: Stack, rows: Tensors) -> str:
    blocks = []
    if rows.values and rows.missing:
        blocks.append(_soft_clip(stage, rows.values))
        blocks += _number_blocks(stage, stack.features, rows.values, rows.missing)
    if rows.codes and len(stack.features.indicator_codes):
        blocks += _indicator_blocks(stage, stack.features, rows.codes)
    shared, n_members = stage.side_by_side(blocks), len(stack.weights[0])
    terms = []
    for member in range(n_members):
        embeddings = _embeddings(stage, stack, member, rows.codes) if rows.codes else []
        x = stage.side_by_side([shared, *embeddings])
        terms.append(_member(stage, stack, member, x, 1 / n_members))
    return terms[0] if n_members == 1 else stage.op("Sum", *terms)


def _soft_clip(stage: Stage, values: str) -> str:
    square = stage.op("Mul", stage.op("Mul", values, values), stage.constant(SOFT_LIMIT**-2))
    return stage.op("Div", values, stage.op("Sqrt", stage.op("Add", square, stage.constant(1))))


def _number_blocks(stage: Stage, features: Features, values: str, missing: str) -> list[str]:
    blocks = []
    if len(features.flagged):
        blocks.append(_select(stage, stage.cast(missing), features.flagged))
    if len(features.ramp_columns):
        x = _select(stage, values, features.ramp_columns)
        x = stage.op("Sub", x, stage.constant(_array(features.ramp_starts)))
        x = stage.op("Mul", x, stage.constant(_array(features.ramp_slopes)))
        blocks.append(stage.op("Clip", x, stage.constant(0), stage.constant(1)))
    return blocks


def _indicator_blocks(stage: Stage, features: Features, codes: str) -> list[str]:
    x = _select(stage, stage.cast(codes), features.indicator_columns)
    return [stage.cast(stage.op("Equal", x, stage.constant(_array(features.indicator_codes))))]


def _embeddings(stage: Stage, stack: Stack, member: int, codes: str) -> list[str]:
    return [
        stage.op(
            "Gather",
            stage.constant(_array(table[member])),
            stage.op("Gather", codes, stage.integers(j), axis=1),
        )
        for table, j in zip(stack.tables, stack.features.embedded, strict=True)
    ]


def _member(stage: Stage, stack: Stack, member: int, x: str, share: float) -> str:
    last = len(stack.weights) - 1
    for depth, layer in enumerate(zip(stack.weights, stack.biases, strict=True)):
        weight, bias = (_array(part[member]) * (share if depth == last else 1) for part in layer)
        x = stage.op("Gemm", x, stage.constant(weight), stage.constant(bias[0]))
        if depth < last and stack.activation == "relu":
            x = stage.op("Relu", x)
        elif depth < last:
            x = stage.op("Mul", x, stage.op("Sigmoid", x))
    return x


def _select(stage: Stage, x: str, columns: Tensor) -> str:
    """x[:, columns], where a column may come many times."""
    distinct, positions = np.unique(_array(columns), return_inverse=True)
    if len(distinct) > _MAX_SELECTION_ROWS or len(distinct) == len(columns):
        return stage.op("Gather", x, stage.integers(_array(columns)), axis=1)
    x = stage.op("Gather", x, stage.integers(distinct), axis=1)
    return stage.op("Gemm", x, stage.constant(np.eye(len(distinct))[:, positions]))


def _array(tensor: Tensor) -> NDArray[Any]:
    return tensor.detach().numpy()
