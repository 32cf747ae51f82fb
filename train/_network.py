"""The model as it is shipped: plain layers, with nothing of training left in them."""

import torch
from torch import Tensor, nn

from demur.train._features import Features
from demur.train._presets import Activation

ACTIVATIONS = {"relu": nn.functional.relu, "silu": nn.functional.silu}


class Stack(nn.Module):
    """Members of one shape on shared features, whose scores are averaged.

    Attributes:
        tables: for each of `features.embedded`, [members, codes, width]. The looked-up rows follow
            the features into the first layer.
    """

    def __init__(
        self,
        features: Features,
        activation: Activation,
        tables: list[Tensor],
        weights: list[Tensor],
        biases: list[Tensor],
    ) -> None:
        super().__init__()
        self.features = features
        self.activation = activation
        self.tables = nn.ParameterList(tables)
        self.weights = nn.ParameterList(weights)
        self.biases = nn.ParameterList(biases)
        self.requires_grad_(False)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        x = self.features(numbers, codes).expand(len(self.weights[0]), -1, -1)
        embedded = zip(self.tables, self.features.embedded, strict=True)
        x = torch.cat([x, *(table[:, codes[:, j]] for table, j in embedded)], dim=2)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, ACTIVATIONS[self.activation](x) if depth else x, weight)
        return x.mean(0)

    def multiply_adds(self) -> int:
        """What one member costs for one row."""
        return sum(weight[0].numel() for weight in self.weights)

    def last(self, n_members: int) -> "Stack":
        tables, weights, biases = (
            [tensor[-n_members:].clone() for tensor in tensors]
            for tensors in (self.tables, self.weights, self.biases)
        )
        return Stack(self.features, self.activation, tables, weights, biases)


class Ensemble(nn.Module):
    """offset + the weighted sum of the stacks' scores. The weights carry the temperature."""

    shares: Tensor
    offset: Tensor

    def __init__(self, stacks: list[Stack], shares: Tensor, offset: Tensor) -> None:
        super().__init__()
        self.stacks = nn.ModuleList(stacks)
        self.register_buffer("shares", shares)
        self.register_buffer("offset", offset)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        scores = torch.stack([stack(numbers, codes) for stack in self.stacks], dim=-1)
        return self.offset + scores @ self.shares
