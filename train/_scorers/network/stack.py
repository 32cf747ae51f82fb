"""Networks as they are shipped: plain layers, with nothing of training left in them."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from demur.export.graph.stage import Stage
from demur.train._rows import Encoded, Tensors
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

    def write(self, stage: Stage, rows: Tensors) -> str:
        shared, terms = self.features.write(stage, rows), []
        for member in range(len(self.weights[0])):
            blocks = [shared]
            for table, j in zip(self.tables, self.features.embedded, strict=True):
                codes = stage.op("Gather", str(rows.codes), stage.integers(j), axis=1)
                blocks.append(stage.op("Gather", stage.constant(table[member].numpy()), codes))
            terms.append(self._write_member(stage, member, stage.side_by_side(blocks)))
        return terms[0] if len(terms) == 1 else stage.op("Sum", *terms)

    def _write_member(self, stage: Stage, member: int, x: str) -> str:
        """Its last layer carries its share of the mean."""
        last, share = len(self.weights) - 1, 1 / len(self.weights[0])
        for depth, layer in enumerate(zip(self.weights, self.biases, strict=True)):
            weight, bias = (p[member].numpy() * (share if depth == last else 1) for p in layer)
            x = stage.op("Gemm", x, stage.constant(weight), stage.constant(bias[0]))
            if depth < last and self.activation == "relu":
                x = stage.op("Relu", x)
            elif depth < last:
                x = stage.op("Mul", x, stage.op("Sigmoid", x))
        return x

    @property
    def work(self) -> float:
        return sum(weight.numel() for weight in self.weights)

    def last(self, n_members: int) -> "Stack":
        return self.only(slice(-n_members, None))

    def only(self, members: slice) -> "Stack":
        tables, weights, biases = (
            [tensor[members].clone() for tensor in tensors]
            for tensors in (self.tables, self.weights, self.biases)
        )
        return Stack(self.features, self.activation, tables, weights, biases)


def within_budget(members: list[Member], shares: list[float], budget: float) -> list[Member]:
    """The members, with as many networks in each stack as fit in so many multiply-adds in all.

    The networks get the part of the budget that is their share of the blend, since averaging more
    of them changes little where they count for little.
    """
    theirs = sum(share for m, share in zip(members, shares, strict=True) if isinstance(m, Stack))
    budget = budget * theirs / sum(shares) if theirs else 0
    each = sum(m.work / len(m.weights[0]) for m in members if isinstance(m, Stack))
    n_networks = int(min(max(budget / max(each, 1), 1), 1000))
    return [m.last(n_networks) if isinstance(m, Stack) else m for m in members]
