"""From several members' out-of-fold scores to one calibrated score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor

from demur.card.links import TIED_LINKS
from demur.train._objectives import HINGE_THRESHOLDS, Objective, risk
from demur.train._rows import Indices, Rows
from demur.train.losses import cross_entropy

# In nats over all validation rows. It keeps the temperature finite when they hold no mistake.
_PULL = 2.0
_MIN_SHARE = 0.06


@dataclass(frozen=True)
class Criterion:
    """An objective with its cost and beta settled."""

    objective: Objective
    cost: float
    beta: float

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        return self.objective.per_row(scores, labels, self.cost, self.beta)

    def validation_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        """The mean loss. Exponential estimates get log loss, which one row cannot swamp."""
        if self.objective.link == "exponential":
            signs = 2 * torch.nn.functional.one_hot(labels, scores.shape[-1]) - 1
            return torch.nn.functional.softplus(-2 * signs * scores).sum(-1).mean()
        return self.loss(scores, labels).mean()

    def risk(self, scores: Tensor, labels: Tensor) -> float:
        return risk(self.objective.link, scores, labels, self.cost)


def constant_scores(criterion: Criterion, labels: Tensor, n_classes: int) -> Tensor:
    """The best scores that ignore the row. The networks learn what to add to them."""
    counts = torch.bincount(labels, minlength=n_classes).double().clamp(min=0.5)
    n_outputs = criterion.objective.n_outputs(n_classes)

    def loss(scores: Tensor) -> Tensor:
        each = criterion.loss(scores.expand(n_classes, -1), torch.arange(n_classes))
        return each @ counts / counts.sum()

    return minimise(loss, [0.0] * n_outputs, [(-10.0, 10.0)] * n_outputs)


def checkpoint_loss(criterion: Criterion, offset: Tensor, scores: Tensor, labels: Tensor) -> float:
    """The validation loss at about the best temperature, so that overconfidence stops nothing."""
    tied = criterion.objective.link in TIED_LINKS
    scales = (1.0,) if tied else (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1)
    return min(float(criterion.validation_loss(offset + s * scores, labels)) for s in scales)


def tempered_log_loss(
    logits: NDArray[np.floating], rows: Rows, index: Indices, scales: Sequence[float] = (0.8, 1.0)
) -> float:
    """The same for the softmax logits of the rows in `index`."""
    scores, labels = torch.tensor(logits, dtype=torch.float32), torch.tensor(rows.labels[index])
    mean, weights = scores.mean(0), torch.tensor(rows.weights_at(index))
    return min(
        float(cross_entropy(mean + s * (scores - mean), labels) @ weights / weights.sum())
        for s in scales
    )


def blend(
    criterion: Criterion, offset: Tensor, scores: Tensor, labels: Tensor, floors: Tensor
) -> tuple[Tensor, float]:
    """A share for each member in `scores` [rows, outputs, members], and the loss with those.

    A member gets at least its floor, or 0 if it adds little. The sum of the shares is the inverse
    temperature. The tied losses have none, so there it is 1.
    """
    n_members = scores.shape[-1]
    tied = criterion.objective.link in TIED_LINKS
    scores = scores.double()

    def normalised(shares: Tensor) -> Tensor:
        return shares / shares.sum() if tied else shares

    def loss(shares: Tensor) -> Tensor:
        return criterion.validation_loss(offset + scores @ normalised(shares), labels)

    def pulled(shares: Tensor) -> Tensor:
        return loss(shares) + _PULL * (shares - 1 / n_members).square().sum() / len(labels)

    bounds = [(max(floor, 1e-3), 3.0) for floor in floors.tolist()]
    shares = normalised(minimise(pulled, [1 / n_members] * n_members, bounds))
    weakest = int(torch.where(floors > 0, torch.inf, shares).argmin())
    if floors[weakest] or shares[weakest] >= _MIN_SHARE * shares.sum():
        return shares, float(loss(shares.double()))
    kept = torch.arange(n_members) != weakest
    shares[weakest] = 0
    shares[kept], least = blend(criterion, offset, scores[..., kept], labels, floors[kept])
    return shares, least


def hinge_threshold(criterion: Criterion, scores: Tensor, labels: Tensor) -> float:
    """The tau of least risk."""
    return min(HINGE_THRESHOLDS, key=lambda tau: criterion.risk(scores - tau, labels))


def minimise(
    loss: Callable[[Tensor], Tensor], start: list[float], bounds: list[tuple[float, float]]
) -> Tensor:
    @torch.enable_grad()
    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        x = torch.tensor(point, requires_grad=True)
        value = loss(x)
        return value.item(), torch.autograd.grad(value, x)[0].numpy()

    best = minimize(value_and_gradient, start, jac=True, bounds=bounds, tol=1e-6)
    return torch.tensor(best.x, dtype=torch.float32)
