"""The steps of a stack's training, whatever its loss is."""

import copy

import torch
from torch import Tensor

from demur.train._folds import Fold
from demur.train._scorers.network.features import FeatureTable
from demur.train._scorers.network.learner import Learner, Noise
from demur.train._scorers.network.optimiser import Soap
from demur.train._scorers.network.settings import NetworkSettings

_AVERAGED_SHARE = 0.1  # about this share of the steps so far is in the averaged weights


class Descent:
    """A new stack with its optimisers.

    Attributes:
        average: the stack with its recent weights averaged, which is the one to keep.
    """

    def __init__(
        self,
        inputs: FeatureTable,
        settings: NetworkSettings,
        members: list[Fold],
        *,
        d_out: int,
        batch: int,
        n_steps: int,
        seed: int,
    ) -> None:
        device = inputs.labels.device
        self._dtype = _product_dtype(device)
        generator = torch.Generator().manual_seed(seed)
        self._learner = Learner(inputs, settings, members, d_out, generator).to(device)
        self.average = copy.deepcopy(self._learner, {id(inputs): inputs}).requires_grad_(False)
        self._optimisers = _optimisers(self._learner, settings, self._dtype)
        size = len(members) * batch * max(inputs.width, *settings.widths)
        self._noise = Noise(size, settings.dropout, seed, device, self._dtype)
        self._n_steps, self._n_done = n_steps, 0

    def scores(self, index: Tensor) -> Tensor:
        """Return [members, batch, outputs] for these row numbers, with training's noise."""
        is_reduced = self._dtype == torch.bfloat16
        with torch.autocast(index.device.type, torch.bfloat16, enabled=is_reduced):
            return self._learner(index, self._noise)

    def step(self, loss: Tensor) -> None:
        """Lower a loss of those scores. The rate rises at first, and falls in the second half."""
        self._n_done += 1
        gradients = torch.autograd.grad(loss, [each.parameter for each in self._optimisers])
        schedule = min(self._n_done / 10, 1, 2 * (1 - self._n_done / self._n_steps) + 0.05)
        for optimiser, gradient in zip(self._optimisers, gradients, strict=True):
            optimiser.step(gradient, schedule)
        pairs = zip(self.average.parameters(), self._learner.parameters(), strict=True)
        for mean, parameter in pairs:
            mean.lerp_(parameter.detach(), 1 / (1 + _AVERAGED_SHARE * self._n_done))


def _product_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on a CPU that has instructions for it. Weights and validation stay in float32."""
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return torch.bfloat16 if device.type == "cpu" and native() else torch.float32


def _optimisers(learner: Learner, settings: NetworkSettings, dtype: torch.dtype) -> list[Soap]:
    optimisers = [Soap(learner.scales, rate=settings.scale_rate, decay=settings.scale_decay)]
    for table in learner.tables:
        optimisers.append(Soap(table, rate=settings.scale_rate, decay=settings.decay))
    for layer in learner.layers:
        optimisers += [
            Soap(layer.weight, rate=settings.rate, decay=settings.decay, rotation=dtype),
            Soap(layer.bias, rate=settings.rate, decay=0),
        ]
    return optimisers
