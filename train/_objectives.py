"""The nine losses behind one signature, and how the outputs of each become a decision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from demur.card.links import Link
from demur.train import losses

HINGE_THRESHOLDS = (-0.95, -0.5, 0.0, 0.5, 0.95)


@dataclass(frozen=True)
class Objective:
    """A function of `demur.train.losses`, with what a trainer must know about it."""

    link: Link
    loss: Callable[..., Tensor]
    beta_candidates: Callable[[int, float], dict[str, float]] | None = None

    def n_outputs(self, n_classes: int) -> int:
        """A score for each class and then, where one is learned, the rejector r."""
        return n_classes + (self.link == "rejector")

    def per_row(
        self, outputs: Tensor, labels: Tensor, cost: float | Tensor, beta: float | Tensor
    ) -> Tensor:
        """The loss of outputs [..., rows, n_outputs], as [..., rows].

        Labels, cost and beta broadcast against the result. Only APC and MPC read the last two.
        """
        if self.link != "rejector":
            return self.loss(outputs, labels)
        sizes = [outputs.shape[-1] - 1, 1]
        if outputs.stride(-1) == 1:
            scores, rejector = outputs.split(sizes, -1)
        else:  # The same, but the gradient keeps the outputs' layout in memory, saving two copies.
            scores, rejector = (part.mT for part in outputs.mT.split(sizes, -2))
        return self.loss(scores, rejector.squeeze(-1), labels, cost=cost, beta=beta)

    def betas(self, n_classes: int, cost: float) -> dict[str, float]:
        """The candidates "acc", "rej" and "mean", or nothing where the loss has no beta."""
        return self.beta_candidates(n_classes, cost) if self.beta_candidates else {}


OBJECTIVES: dict[str, Objective] = {
    "ce": Objective("softmax", losses.cross_entropy),
    "ova-logistic": Objective("logistic", partial(losses.ova, phi="logistic")),
    "ova-exponential": Objective("exponential", partial(losses.ova, phi="exponential")),
    "ova-squared": Objective("squared", partial(losses.ova, phi="squared")),
    "ova-squared-hinge": Objective("squared", partial(losses.ova, phi="squared-hinge")),
    "ova-hinge": Objective("hinge", partial(losses.ova, phi="hinge")),
    "apc-logistic": Objective("rejector", losses.apc, losses.apc_betas),
    "apc-exponential": Objective(
        "rejector",
        partial(losses.apc, phi="exponential"),
        partial(losses.apc_betas, phi="exponential"),
    ),
    "mpc-logistic": Objective("rejector", losses.mpc, losses.mpc_betas),
}


def probabilities(link: Link, scores: Tensor) -> Tensor | None:
    """Each class's estimated probability, or None for the links that are tied to one cost."""
    if link == "hinge" or link == "rejector":
        return None
    return losses.probabilities(scores, link=link)


def accepts(link: Link, scores: Tensor, cost: float | Tensor) -> Tensor:
    """Whether each row is accepted. A tie or a NaN rejects, and a tied link ignores the cost.

    The hinge's threshold tau must already be subtracted from its scores.
    """
    estimates = probabilities(link, scores)
    if estimates is not None:
        accepted = estimates.amax(-1) > 1 - cost
    else:
        accepted = (scores.amax(-1) if link == "hinge" else scores[..., -1]) > 0
    return accepted & ~scores.isnan().any(-1)


def best_guess(link: Link, scores: Tensor) -> Tensor:
    """The index of the class with the largest score."""
    return (scores[..., :-1] if link == "rejector" else scores).argmax(-1)


def risk(link: Link, scores: Tensor, labels: Tensor, cost: float) -> float:
    """The mean 0-1-c loss."""
    wrong = (best_guess(link, scores) != labels).float()
    return wrong.where(accepts(link, scores, cost), cost).mean().item()
