"""A stack as it is trained."""

from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from demur.train._folds import Fold
from demur.train._scorers.network.features import FeatureTable
from demur.train._scorers.network.settings import NetworkSettings
from demur.train._scorers.network.stack import ACTIVATIONS, Stack

_D_EMBEDDING = 4
_CHUNK = 4096


class Learner(nn.Module):
    """A stack in training, in which each member sees rows of its own."""

    def __init__(
        self,
        inputs: FeatureTable,
        settings: NetworkSettings,
        members: list[Fold],
        d_out: int,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.settings = settings
        n_members = len(members)
        self.scales = nn.Parameter(torch.ones(n_members, inputs.n_columns, 1))
        self.screen: Tensor | float = 1.0
        if (floor := settings.n_unscreened / inputs.n_columns) < 1:
            relevance = torch.stack([inputs.relevance(member.train) for member in members])
            self.screen = floor + (1 - floor) * relevance.unsqueeze(2)
        self.tables = nn.ParameterList(
            torch.zeros(n_members, len(counts), _D_EMBEDDING) for counts in inputs.counts
        )
        d_in = inputs.width + _D_EMBEDDING * len(self.tables)
        widths = [d_in, *settings.widths, d_out]
        self.layers = [StackedLinear(n_members, a, b, generator) for a, b in pairwise(widths)]
        self._registered = nn.ModuleList(self.layers)
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def first_weight(self) -> Tensor:
        """The first layer's weights, with each column's learned scale applied."""
        scales = (self.scales * self.screen).index_select(1, self.inputs.sources)
        padding = (0, 0, 0, _D_EMBEDDING * len(self.tables))
        return self.layers[0].weight * nn.functional.pad(scales, padding, value=1.0)

    def forward(self, index: Tensor, noise: "Noise | None" = None) -> Tensor:
        """Scores [members, rows, outputs] for the row numbers in `index` [members, rows]."""
        x = self.inputs[index]
        if noise and self.settings.noise:
            x.add_(noise.normal(x.shape), alpha=self.settings.noise)
        if self.tables:
            x = torch.cat([x, *self._embeddings(index, noise)], dim=2)
        x = torch.baddbmm(self.layers[0].bias, x, self.first_weight())
        for layer in self.layers[1:]:
            x = ACTIVATIONS[self.settings.activation](x)
            if noise and self.settings.dropout:
                x = x * noise.mask(x.shape)
            x = layer(x)
        return x

    def _embeddings(self, index: Tensor, noise: "Noise | None") -> list[Tensor]:
        found = []
        columns = zip(self.tables, self.inputs.features.embedded, self.inputs.counts, strict=True)
        for table, j, counts in columns:
            codes = self.inputs.codes[index, j]
            if noise:
                # A rare category often poses as an unknown one, or it would just name its rows.
                n = counts[codes]
                codes = codes * (torch.special.ndtr(noise.normal(codes.shape)) < n / (n + 10))
            found.append(table.gather(1, codes.unsqueeze(2).expand(-1, -1, _D_EMBEDDING)))
        return found

    @torch.no_grad()
    def score(self, indices: list[NDArray[np.int64]]) -> Tensor:
        """Each member's scores for its own list of rows, joined end to end."""
        index = nn.utils.rnn.pad_sequence([torch.tensor(i) for i in indices], batch_first=True)
        chunks = index.to(self.scales.device).split(_CHUNK // len(indices), dim=1)
        scores = torch.cat([self(chunk) for chunk in chunks], dim=1)
        return torch.cat([s[: len(i)] for s, i in zip(scores, indices, strict=True)])

    @torch.no_grad()
    def freeze(self) -> Stack:
        """The members with the centring, scaling and whitening folded into the first layer."""
        inputs = self.inputs
        first, n = self.first_weight(), len(inputs.mean)
        plain, whitened, embedded = first.tensor_split([n, inputs.width], dim=1)
        plain[:, : inputs.features.n_numbers] += inputs.whitening @ whitened
        plain = plain * inputs.gain[:, None]
        weights = [torch.cat([plain, embedded], dim=1)]
        biases = [self.layers[0].bias - inputs.mean[None] @ plain]
        for layer in self.layers[1:]:
            weights.append(layer.weight)
            biases.append(layer.bias)
        return Stack(inputs.features, self.settings.activation, list(self.tables), weights, biases)


class Noise:
    """Noise and dropout masks, as random slices of a buffer. Drawing them anew would be slow."""

    def __init__(
        self, size: int, dropout: float, seed: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        self._rng = np.random.default_rng(seed)
        normal = self._rng.standard_normal(size + 2**16, dtype=np.float32)
        self._normal = torch.as_tensor(normal, device=device)
        kept = torch.special.ndtr(self._normal.flip(0)) >= dropout
        self._mask = (kept / (1 - dropout)).to(dtype)

    def normal(self, shape: torch.Size) -> Tensor:
        return self._window(self._normal, shape)

    def mask(self, shape: torch.Size) -> Tensor:
        return self._window(self._mask, shape)

    def _window(self, pool: Tensor, shape: torch.Size) -> Tensor:
        start = int(self._rng.integers(len(pool) - shape.numel()))
        return pool[start : start + shape.numel()].view(shape)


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
