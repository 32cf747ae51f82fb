"""Many networks of one shape, run as one by batched matrix products."""

import torch
from torch import Tensor, nn


class StackedLinear(nn.Module):
    """One linear layer for each member: [members, rows, d_in] to [members, rows, d_out]."""

    def __init__(self, n_members: int, d_in: int, d_out: int, generator: torch.Generator) -> None:
        super().__init__()
        bound = d_in**-0.5
        weight = torch.empty(n_members, d_in, d_out).uniform_(-bound, bound, generator=generator)
        bias = torch.empty(n_members, 1, d_out).uniform_(-bound, bound, generator=generator)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(bias)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)
