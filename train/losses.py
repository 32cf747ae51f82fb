"""The losses and links of Ni et al. (2019) as pure torch functions, for any training loop.

`scores` is [..., classes], `labels` holds class indices as [...], and each loss returns one value
per row, [...]. The labels may leave out leading dimensions that the scores have. In the formulas,
g are the scores, y is the label, and sums run over the other classes y'.
"""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from demur.common.errors import InputError, check_choice

__all__ = ["apc", "apc_betas", "cross_entropy", "mpc", "mpc_betas", "ova", "probabilities"]

_LARGEST_EXPONENT = 10.0


def _exp(t: Tensor) -> Tensor:
    # Past the cap, follow the tangent. A plain clamp would stop the overflow too, but would leave
    # the worst mistakes without a gradient.
    capped = functional.hardtanh(t, -math.inf, _LARGEST_EXPONENT)
    return capped.exp() * (t - capped + 1)


# Each margin loss phi(z), written as a function of the violation t = -z.
_PHI: dict[str, Callable[[Tensor], Tensor]] = {
    "logistic": functional.softplus,
    "exponential": _exp,
    "squared": lambda t: (1 + t).square(),
    "squared-hinge": lambda t: (1 + t).relu().square(),
    "hinge": lambda t: (1 + t).relu(),
}
_PAIRWISE_PHI = ("logistic", "exponential")

_LINKS: dict[str, Callable[[Tensor], Tensor]] = {
    "softmax": lambda g: g.softmax(-1),
    "logistic": torch.sigmoid,
    "exponential": lambda g: (2 * g).sigmoid(),
    "squared": lambda g: ((g + 1) / 2).clamp(0, 1),
}


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    """-log softmax(g)_y."""
    _check_rows(scores, labels=labels)
    at_label = labels.expand(scores.shape[:-1]).unsqueeze(-1)
    return -scores.log_softmax(-1).gather(-1, at_label).squeeze(-1)


def ova(
    scores: Tensor,
    labels: Tensor,
    *,
    phi: Literal["logistic", "exponential", "squared", "squared-hinge", "hinge"] = "logistic",
) -> Tensor:
    """One versus all: phi(g_y) + sum phi(-g_y').

    phi(z) is log(1 + e^-z), e^-z, (1 - z)^2, max(0, 1 - z)^2 or max(0, 1 - z). Below z = -10 the
    exponential continues along its tangent. The hinge estimates no probabilities.
    """
    check_choice("phi", phi, tuple(_PHI))
    _check_rows(scores, labels=labels)
    signs = 2 * _other_classes(scores, labels) - 1
    return _PHI[phi](signs * scores).sum(-1)


def apc(
    scores: Tensor,
    rejector: Tensor,
    labels: Tensor,
    *,
    cost: float | Tensor,
    beta: float | Tensor,
    phi: Literal["logistic", "exponential"] = "logistic",
) -> Tensor:
    """Additive pairwise comparison: sum phi(g_y - g_y' - r) + cost phi(beta r).

    `rejector` is r, [...]: accept where r > 0. It is learned for this cost and serves no other.
    """
    check_choice("phi", phi, _PAIRWISE_PHI)
    _check_rows(scores, rejector=rejector, labels=labels)
    mistakes = _pairwise(_PHI[phi], scores, labels, rejector)
    return mistakes + cost * _PHI[phi](-beta * rejector)


def mpc(
    scores: Tensor, rejector: Tensor, labels: Tensor, *, cost: float | Tensor, beta: float | Tensor
) -> Tensor:
    """Multiplicative pairwise comparison: sum phi(g_y - g_y') phi(-r) + cost phi(beta r).

    phi is logistic; with the exponential, MPC is the same as APC. Accept where r > 0.
    """
    _check_rows(scores, rejector=rejector, labels=labels)
    phi = _PHI["logistic"]
    return _pairwise(phi, scores, labels, 0) * phi(rejector) + cost * phi(-beta * rejector)


def apc_betas(
    n_classes: int, cost: float, *, phi: Literal["logistic", "exponential"] = "logistic"
) -> dict[str, float]:
    """The paper's candidates for APC's beta: "acc", "rej" and their "mean".

    At the minimum of the risk, "acc" gives no false rejections and "rej" no false acceptances.
    They are equal only for two classes.
    """
    check_choice("phi", phi, _PAIRWISE_PHI)

    def beta(n_rivals: int) -> float:
        share = cost / n_rivals
        if phi == "exponential":
            return n_rivals - 1 + 2 * math.sqrt((1 - cost) / share)
        return n_rivals - 1 + 4 * (1 - cost) / (1 - cost + share)

    return _candidates(beta, n_classes, cost)


def mpc_betas(n_classes: int, cost: float) -> dict[str, float]:
    """The paper's candidates for MPC's beta, as in `apc_betas`."""

    def beta(n_rivals: int) -> float:
        odds = (1 - cost) * n_rivals / cost
        return (n_rivals - 1) * math.log(2) + math.log1p(odds) + odds * math.log1p(1 / odds)

    return _candidates(beta, n_classes, cost)


def probabilities(
    scores: Tensor, *, link: Literal["softmax", "logistic", "exponential", "squared"]
) -> Tensor:
    """Each class's estimated probability, [..., classes]. Accept where the largest is > 1 - cost.

    The link is "softmax" after `cross_entropy`. After `ova` it is named like phi, with "squared"
    for the squared hinge too, and a row need not sum to 1. Take the best guess from the scores,
    since clipped or saturated estimates tie.
    """
    check_choice("link", link, tuple(_LINKS))
    return _LINKS[link](scores)


def _candidates(beta: Callable[[int], float], n_classes: int, cost: float) -> dict[str, float]:
    """`beta(n)` puts the best r at 0 where one class has 1 - cost and n rivals share the rest."""
    if n_classes < 2:
        raise InputError(f"n_classes must be at least 2, got {n_classes}.")
    if not 0 < cost < 1:
        raise InputError(f"APC and MPC need a cost above 0 and below 1, got {cost}.")
    acc, rej = beta(n_classes - 1), beta(1)
    return {"acc": acc, "rej": rej, "mean": (acc + rej) / 2}


def _pairwise(
    phi: Callable[[Tensor], Tensor], scores: Tensor, labels: Tensor, shift: float | Tensor
) -> Tensor:
    """sum phi(g_y - g_y' - shift)."""
    others = _other_classes(scores, labels)
    offset = shift - (scores * (1 - others)).sum(-1)
    return (phi(scores + offset.unsqueeze(-1)) * others).sum(-1)


def _other_classes(scores: Tensor, labels: Tensor) -> Tensor:
    """0 at each row's label and 1 elsewhere, laid out in memory like the scores for speed."""
    shape = (1,) * (scores.ndim - 1 - labels.ndim) + labels.shape
    ones = torch.ones_like(scores[tuple(map(slice, shape))])
    return ones.scatter_(-1, labels.reshape(*shape, 1), 0)


def _check_rows(scores: Tensor, **per_row: Tensor) -> None:
    """Refuse a [rows, 1] column, which would silently broadcast to [rows, rows]."""
    rows = tuple(scores.shape[:-1])
    for name, tensor in per_row.items():
        shape = tuple(tensor.shape)
        pairs = zip(reversed(shape), reversed(rows), strict=False)
        if len(shape) > len(rows) or any(size not in (1, full) for size, full in pairs):
            raise InputError(f"{name} must have one value a row, shape {rows}, got {shape}.")
