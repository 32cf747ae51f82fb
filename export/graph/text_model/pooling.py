"""From the vectors of a text's tokens to one vector of length 1, as the encoder declares it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.export.graph.stage import Stage

Floats = NDArray[np.float32]

MODES = ("cls", "max", "mean", "mean_sqrt_len_tokens")
ACTIVATIONS = {
    "Identity": "Identity",
    "Tanh": "Tanh",
    "ReLU": "Relu",
    "GELU": "Gelu",
    "Sigmoid": "Sigmoid",
}
"""The operator for each class of torch.nn."""


@dataclass(frozen=True)
class Dense:
    """A linear layer whose weight is [outputs, inputs], and then one of ACTIVATIONS."""

    weight: Floats
    bias: Floats
    activation: str

    def write(self, stage: Stage, x: str) -> str:
        x = stage.op("MatMul", x, stage.constant(self.weight.T))
        x = stage.op("Add", x, stage.constant(self.bias))
        return stage.op(ACTIVATIONS[self.activation], x)


@dataclass(frozen=True)
class Normalize:
    """Scales each vector to length 1."""

    def write(self, stage: Stage, x: str) -> str:
        length = stage.reduce("ReduceL2", x, keep=True)
        return stage.op("Div", x, stage.op("Max", length, stage.constant(1e-12)))


@dataclass(frozen=True)
class Pooling:
    """Pools in each of `modes`, puts the results side by side, and applies `steps` in order.

    Attributes:
        n_skipped: so many of the first tokens, which hold the prompt, are left out.
    """

    modes: tuple[str, ...]
    n_skipped: int
    steps: tuple[Dense | Normalize, ...]

    def width(self, token_width: int) -> int:
        """Return the width of a text's vector."""
        widths = [len(step.bias) for step in self.steps if isinstance(step, Dense)]
        return widths[-1] if widths else len(self.modes) * token_width

    def write(self, stage: Stage, tokens: str) -> str:
        """From float32 [texts, tokens, token width] to [texts, width]."""
        if self.n_skipped:
            tokens = stage.columns(tokens, self.n_skipped, 2**31 - 1)
        x = stage.side_by_side([_pooled(stage, tokens, mode) for mode in self.modes])
        for step in (*self.steps, Normalize()):
            x = step.write(stage, x)
        return x


def _pooled(stage: Stage, tokens: str, mode: str) -> str:
    if mode == "cls":
        return stage.op("Gather", tokens, stage.integers(0), axis=1)
    if mode == "max":
        return stage.reduce("ReduceMax", tokens)
    count = stage.cast(stage.size(tokens, 1))
    divisor = count if mode == "mean" else stage.op("Sqrt", count)
    return stage.op("Div", stage.reduce("ReduceSum", tokens), divisor)
