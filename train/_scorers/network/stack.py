"""Networks as they are shipped: plain layers, with nothing of training left in them."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from demur.train._rows import Encoded
from demur.train._scorers.base import Member
from demur.train._scorers.network.features import Features
from demur.train._scorers.network.settings import Activation

ACTIVATIONS = {"relu": nn.functional.relu, "silu": nn.functional.silu}


class Stack(nn.Module):
    """Members of one shape on shared features, whose scores are averaged.

    Attributes:
        tables: for each of `features.embedded`, [members, codes, width]. The looked-up rows follow
            the features into the first layer.
    """

    kind: ClassVar[str] = "network"
    recalls: ClassVar[bool] = False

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

    def scores(self, rows: Encoded) -> Tensor:
        return self(torch.tensor(rows.numbers), torch.tensor(rows.codes))

    @property
    def work(self) -> float:
        return sum(weight.numel() for weight in self.weights)

    def last(self, n_members: int) -> "Stack":
        tables, weights, biases = (
            [tensor[-n_members:].clone() for tensor in tensors]
            for tensors in (self.tables, self.weights, self.biases)
        )
        return Stack(self.features, self.activation, tables, weights, biases)


def within_budget(members: list[Member], budget: float) -> list[Member]:
    """The members, with as many networks in each stack as fit in so many multiply-adds in all."""
    each = sum(m.work / len(m.weights[0]) for m in members if isinstance(m, Stack))
    n_networks = int(min(max(budget / max(each, 1), 1), 1000))
    return [m.last(n_networks) if isinstance(m, Stack) else m for m in members]
