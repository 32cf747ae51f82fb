"""The paper's protocol: train every candidate of every trial as one stack, then pick one."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from demur.card.links import Link
from demur.train._objectives import HINGE_THRESHOLDS, Objective, risk
from demur.train._rows import Progress

WEIGHT_DECAYS = (1e-7, 1e-4, 1e-1)
VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class PaperSettings:
    """The width and epochs are the paper's. It does not state the other two."""

    d_hidden: int = 50
    n_epochs: int = 150
    batch_size: int = 128
    learning_rate: float = 1e-3


@dataclass(frozen=True)
class Candidate:
    """What sets one network of a trial apart. Only APC and MPC have a cost and a beta."""

    weight_decay: float
    cost: float = 0.0
    beta: float = 0.0


class Candidates(nn.Module):
    """A network with one hidden ReLU layer for each trial and candidate.

    A trial's candidates read the same batch, so their first layers are one wide matrix, with the
    bias as its last row. Rows lie along the fastest axis in memory, which keeps the vector units
    full however few the classes are. `StackedLinear` can do neither.
    """

    def __init__(
        self, n_candidates: int, sizes: tuple[int, int, int], generators: list[torch.Generator]
    ) -> None:
        super().__init__()
        d_in, d_hidden, d_out = sizes

        def draw(fan_in: int, *shape: int) -> nn.Parameter:
            uniform = torch.stack([torch.rand(shape, generator=each) for each in generators])
            return nn.Parameter((2 * uniform - 1) / math.sqrt(fan_in))

        self.hidden = draw(d_in, d_in + 1, n_candidates, d_hidden)
        self.weight = draw(d_hidden, n_candidates, d_out, d_hidden)
        self.bias = draw(d_hidden, n_candidates, d_out, 1)
        self._scratch: dict[int, Tensor] = {}

    @torch.no_grad()
    def set_gradients(
        self, inputs: Tensor, per_row: Callable[[Tensor], Tensor], decays: Tensor
    ) -> None:
        """Give each member the gradient of its own mean loss and L2 penalty on one batch.

        `inputs` is [trials, rows, d_in], and `per_row` takes [trials, candidates, rows, d_out].
        Only the loss goes through autograd. The two layers are differentiated here, in place,
        because allocating their large tensors anew at each step costs as much as the arithmetic.
        """
        n_trials, n_candidates, d_out, d_hidden = self.weight.shape
        n_rows = inputs.shape[1]
        if n_rows not in self._scratch:
            self._scratch[n_rows] = inputs.new_empty(2, n_trials * n_candidates, d_hidden, n_rows)
        hidden, d_by_hidden = self._scratch[n_rows]
        wide = (n_trials, -1, n_rows)
        weight = self.weight.flatten(0, 1)

        columns = functional.pad(inputs.mT, (0, 0, 0, 1), value=1.0)
        torch.bmm(self.hidden.flatten(2).mT, columns, out=hidden.view(wide)).relu_()
        outputs = torch.baddbmm(self.bias.flatten(0, 1), weight, hidden).requires_grad_()
        with torch.enable_grad():
            losses = per_row(outputs.view(n_trials, n_candidates, d_out, n_rows).mT)
            d_by_outputs = torch.autograd.grad(losses.sum() / n_rows, outputs)[0].contiguous()

        first = torch.mul(self.hidden, decays.view(-1, 1), out=self.hidden.grad)
        second = torch.mul(self.weight, decays.view(-1, 1, 1), out=self.weight.grad)
        self.hidden.grad, self.weight.grad = first, second
        self.bias.grad = self.bias * decays.view(-1, 1, 1) + d_by_outputs.sum(-1).view_as(self.bias)
        second.flatten(0, 1).baddbmm_(d_by_outputs, hidden.mT)
        torch.bmm(weight.mT, d_by_outputs, out=d_by_hidden)
        torch.ops.aten.threshold_backward(d_by_hidden, hidden, 0, grad_input=d_by_hidden)
        first.flatten(2).baddbmm_(columns, d_by_hidden.view(wide).mT)

    def member(self, trial: int, candidate: int) -> nn.Sequential:
        """A copy of one network, as ordinary layers."""
        hidden = self.hidden[trial, :, candidate]
        return nn.Sequential(
            _linear(hidden[:-1].T, hidden[-1]),
            nn.ReLU(),
            _linear(self.weight[trial, candidate], self.bias[trial, candidate, :, 0]),
        )


def candidates_for(objective: Objective, n_classes: int, costs: Sequence[float]) -> list[Candidate]:
    """Every weight decay and, for APC and MPC, every cost and distinct beta."""
    if objective.link != "rejector":
        return [Candidate(decay) for decay in WEIGHT_DECAYS]
    return [
        Candidate(decay, cost, beta)
        for cost in costs
        for beta in dict.fromkeys(objective.betas(n_classes, cost).values())
        for decay in WEIGHT_DECAYS
    ]


def train_candidates(
    inputs: Tensor,
    labels: Tensor,
    *,
    n_classes: int,
    objective: Objective,
    candidates: Sequence[Candidate],
    seeds: Sequence[int],
    settings: PaperSettings,
    progress: Progress = lambda _: None,
) -> Candidates:
    """Train with AMSGrad on inputs [trials, rows, d_in] and labels [trials, rows].

    Each trial draws its weights and batches from its own seed, whatever trials share its stack.
    """
    device = inputs.device
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    sizes = inputs.shape[2], settings.d_hidden, objective.n_outputs(n_classes)
    stack = Candidates(len(candidates), sizes, generators).to(device)
    numbers = [[each.weight_decay, each.cost, each.beta] for each in candidates]
    decays, costs, betas = torch.tensor(numbers, device=device).split(1, dim=1)
    optimizer = torch.optim.Adam(
        stack.parameters(), settings.learning_rate, amsgrad=True, fused=True
    )
    trials = torch.arange(len(seeds), device=device)[:, None]
    with _denormals_flushed():
        for epoch in range(settings.n_epochs):
            order = [torch.randperm(labels.shape[1], generator=each) for each in generators]
            for batch in torch.stack(order).to(device).split(settings.batch_size, dim=1):
                targets = labels[trials, batch][:, None]
                per_row = partial(objective.per_row, labels=targets, cost=costs, beta=betas)
                stack.set_gradients(inputs[trials, batch], per_row, decays)
                optimizer.step()
            progress((epoch + 1) / settings.n_epochs)
    return stack


@torch.no_grad()
def choose(
    networks: Sequence[nn.Sequential], link: Link, inputs: Tensor, labels: Tensor, cost: float
) -> tuple[int, float]:
    """The index of the network with the least risk on these rows, and the hinge's tau, or 0."""
    thresholds = HINGE_THRESHOLDS if link == "hinge" else (0.0,)
    risks = {}
    for index, network in enumerate(networks):
        scores = network(inputs)
        for tau in thresholds:
            risks[index, tau] = risk(link, scores - tau, labels, cost)
    return min(risks, key=lambda choice: risks[choice])


def _linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    # On the meta device, making the layer leaves the caller's random state alone.
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight = nn.Parameter(weight.detach().clone(memory_format=torch.contiguous_format))
    layer.bias = nn.Parameter(bias.detach().clone(memory_format=torch.contiguous_format))
    return layer


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Weight decay drives unused weights into the denormal range, where many CPUs crawl."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
