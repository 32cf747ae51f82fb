"""The paper's network, fitted to a table."""

from functools import partial, reduce

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from demur.export.graph.stage import Stage
from demur.train._folds import holdout
from demur.train._objectives import OBJECTIVES
from demur.train._paper.protocol import (
    VALIDATION_SHARE,
    WEIGHT_DECAYS,
    Candidate,
    PaperSettings,
    candidates_for,
    choose,
    train_candidates,
)
from demur.train._rows import Encoded, Progress, Rows, Tensors
from demur.train._scorers.base import Validated

# A column's rarer categories share the code of an unknown one, which bounds the input's width.
MAX_CODES = 100


class Standardiser(nn.Module):
    """Standardised numbers, 0 where missing, followed by one-hot categories."""

    mean: Tensor
    scale: Tensor
    widths: Tensor
    offsets: Tensor

    def __init__(self, numbers: NDArray[np.float32], n_codes: tuple[int, ...]) -> None:
        super().__init__()
        present = torch.tensor(numbers, dtype=torch.float64)
        mean = present.nanmean(0).nan_to_num()
        spread = (present - mean).square().nanmean(0).sqrt()
        widths = torch.tensor(n_codes, dtype=torch.int64).clamp(max=MAX_CODES)
        self.register_buffer("mean", mean.float())
        self.register_buffer("scale", spread.where(spread > 1e-12, 1.0).float())
        self.register_buffer("widths", widths)
        self.register_buffer("offsets", widths.cumsum(0) - widths)
        self.n_indicators = int(widths.sum())

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        standard = ((numbers - self.mean) / self.scale).masked_fill(numbers.isnan(), 0)
        ones = codes.where(codes < self.widths, 0) + self.offsets
        indicators = numbers.new_zeros(len(numbers), self.n_indicators).scatter_(1, ones, 1)
        return torch.cat([standard, indicators], dim=1)


class PaperNetwork(nn.Module):
    """The features, one hidden ReLU layer, and the scores."""

    def __init__(self, features: Standardiser, hidden: nn.Linear, output: nn.Linear) -> None:
        super().__init__()
        self.features = features
        self.hidden = hidden
        self.output = output

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return self.output(self.hidden(self.features(numbers, codes)).relu())

    @torch.no_grad()
    def scores(self, rows: Encoded) -> Tensor:
        return self(torch.tensor(rows.numbers), torch.tensor(rows.codes))

    def write(self, stage: Stage, rows: Tensors) -> str:
        values, missing, codes = rows.values, rows.missing, rows.codes
        state = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        n_numbers = len(state["features.mean"])
        weight = state["hidden.weight"].T
        terms = [stage.constant(state["hidden.bias"])]

        if values is not None and missing is not None:
            centred = stage.op("Sub", values, stage.constant(state["features.mean"]))
            standard = stage.op("Div", centred, stage.constant(state["features.scale"]))
            standard = stage.op("Where", missing, stage.constant(0), standard)
            terms.append(stage.op("MatMul", standard, stage.constant(weight[:n_numbers])))

        if codes is not None:
            # A one-hot row times a matrix is a sum of the matrix's rows.
            common = stage.op("Less", codes, stage.integers(state["features.widths"]))
            kept = stage.op("Where", common, codes, stage.integers(0))
            ones = stage.op("Add", kept, stage.integers(state["features.offsets"]))
            picked = stage.op("Gather", stage.constant(weight[n_numbers:]), ones)
            terms.append(stage.reduce("ReduceSum", picked))

        hidden = stage.op("Relu", reduce(partial(stage.op, "Add"), terms))
        scores = stage.op("MatMul", hidden, stage.constant(state["output.weight"].T))
        return stage.op("Add", scores, stage.constant(state["output.bias"]))


def fit_paper(
    rows: Rows,
    *,
    loss: str,
    cost: float,
    beta: float | str | None,
    seed: int,
    device: torch.device,
    progress: Progress,
) -> Validated:
    """Train every candidate on 80% of the rows, and keep the one with least risk on the rest.

    `beta` is a number, "acc", "rej" or "mean"; None tries those three.
    """
    objective, rows = OBJECTIVES[loss], rows.given()
    candidates = _candidates(loss, rows.n_classes, cost, beta)
    held = holdout(rows.labels, rows.groups, rows.times, VALIDATION_SHARE, seed)
    features = Standardiser(rows.numbers[~held], rows.n_codes)

    def part(mask: NDArray[np.bool_]) -> tuple[Tensor, Tensor]:
        inputs = features(torch.tensor(rows.numbers[mask]), torch.tensor(rows.codes[mask]))
        return inputs, torch.tensor(rows.labels[mask])

    inputs, labels = part(~held)
    stack = train_candidates(
        inputs[None].to(device),
        labels[None].to(device),
        n_classes=rows.n_classes,
        objective=objective,
        candidates=candidates,
        seeds=[seed],
        settings=PaperSettings(),
        progress=progress,
    ).cpu()

    inputs, labels = part(held)
    members = [stack.member(0, index) for index in range(len(candidates))]
    index, tau = choose(members, objective.link, inputs, labels, cost)
    best = members[index].requires_grad_(False)
    hidden, output = (layer for layer in best if isinstance(layer, nn.Linear))
    output.bias.sub_(tau)

    choices: dict[str, float | str] = {"weight_decay": candidates[index].weight_decay}
    if objective.link == "rejector":
        choices["beta"] = candidates[index].beta
    if objective.link == "hinge":
        choices["tau"] = tau
    network = PaperNetwork(features, hidden, output).eval()
    return Validated(network, np.flatnonzero(held), best(inputs).numpy(), choices)


def _candidates(
    loss: str, n_classes: int, cost: float, beta: float | str | None
) -> list[Candidate]:
    if beta is None:
        return candidates_for(OBJECTIVES[loss], n_classes, [cost])
    value = OBJECTIVES[loss].betas(n_classes, cost)[beta] if isinstance(beta, str) else beta
    return [Candidate(decay, cost, value) for decay in WEIGHT_DECAYS]
