"""The trained ensemble as ONNX nodes. It mirrors `Features.forward` and `Stack.forward`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from demur.export._graph import Stage
from demur.train._features import SOFT_LIMIT, Features
from demur.train._network import Ensemble, Stack

# Up to this many columns, a product with a 0/1 matrix repeats columns faster than Gather does.
_MAX_SELECTION_ROWS = 64


def add_scorer(
    stage: Stage, network: Ensemble, values: str | None, missing: str | None, codes: str | None
) -> str:
    """Add the network to a stage, and return the name of its scores.

    Args:
        values: float32 [rows, numeric columns], with 0 in place of NaN.
        missing: bool, where the NaN were.
        codes: int64 [rows, categorical columns].
    """
    terms = []
    smooth = _soft_clip(stage, values) if values else None
    for stack, share in zip(network.stacks, network.shares.tolist(), strict=True):
        assert isinstance(stack, Stack)
        blocks = [smooth] if smooth else []
        if values and missing:
            blocks += _number_blocks(stage, stack.features, values, missing)
        if codes:
            blocks += _indicator_blocks(stage, stack.features, codes)
        n_members = len(stack.weights[0])
        shared = _join(stage, blocks)
        for member in range(n_members):
            embeddings = _embeddings(stage, stack, member, codes) if codes else []
            x = _join(stage, [shared, *embeddings])
            terms.append(_member(stage, stack, member, x, share / n_members))
    total = terms[0] if len(terms) == 1 else stage.op("Sum", *terms)
    return stage.op("Add", total, stage.constant(_array(network.offset)))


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


def _join(stage: Stage, blocks: list[str]) -> str:
    return blocks[0] if len(blocks) == 1 else stage.op("Concat", *blocks, axis=1)


def _array(tensor: Tensor) -> NDArray[Any]:
    return tensor.detach().numpy()
