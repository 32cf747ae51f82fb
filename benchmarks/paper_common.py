"""What the two studies share: running trials by the paper's protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from demur.train._folds import holdout
from demur.train._objectives import OBJECTIVES, accepts, best_guess
from demur.train._paper.preset import Standardiser
from demur.train._paper.protocol import (
    VALIDATION_SHARE,
    Candidate,
    PaperSettings,
    choose,
    train_candidates,
)

LOSSES = {
    "CE": "ce",
    "OVA+log": "ova-logistic",
    "OVA+exp": "ova-exponential",
    "OVA+hin": "ova-hinge",
    "APC+log": "apc-logistic",
    "APC+exp": "apc-exponential",
    "MPC+log": "mpc-logistic",
}
COLOURS = dict(zip(LOSSES, ["k", "C0", "C9", "C2", "C3", "C1", "C4"], strict=True))


class Trial:
    """One random 80/20 split of the training rows, standardised on the 80."""

    def __init__(self, numbers: np.ndarray, labels: np.ndarray, seed: int) -> None:
        held = holdout(labels, None, None, VALIDATION_SHARE, seed)
        self.seed = seed
        self.features = Standardiser(numbers[~held], ())
        self.train = self.standardise(numbers[~held]), torch.tensor(labels[~held])
        self.valid = self.standardise(numbers[held]), torch.tensor(labels[held])

    def standardise(self, numbers: np.ndarray) -> Tensor:
        no_codes = torch.empty(len(numbers), 0, dtype=torch.int64)
        return self.features(torch.tensor(numbers, dtype=torch.float32), no_codes)


@dataclass(frozen=True)
class Trained:
    """The candidates of one trial after training."""

    trial: Trial
    loss: str
    networks: dict[Candidate, nn.Sequential]

    @torch.no_grad()
    def decide(
        self, inputs: Tensor, cost: float, beta: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pick a network on the validation rows. Return what it accepts and its best guesses."""
        link = OBJECTIVES[self.loss].link
        networks = [
            network
            for candidate, network in self.networks.items()
            if link != "rejector" or (candidate.cost == cost and beta in (None, candidate.beta))
        ]
        index, tau = choose(networks, link, *self.trial.valid, cost)
        scores = torch.cat([networks[index](part) for part in inputs.split(4096)]) - tau
        return accepts(link, scores, cost).numpy(), best_guess(link, scores).numpy()


def train(
    trials: Sequence[Trial],
    loss: str,
    n_classes: int,
    candidates: list[Candidate],
    settings: PaperSettings,
) -> Iterator[Trained]:
    """Candidates as many trials at a time as keep the hidden layer in the CPU's cache."""
    n_at_once = max(1, 2500 // (len(candidates) * settings.d_hidden))
    for start in range(0, len(trials), n_at_once):
        group = trials[start : start + n_at_once]
        stack = train_candidates(
            torch.stack([trial.train[0] for trial in group]),
            torch.stack([trial.train[1] for trial in group]),
            n_classes=n_classes,
            objective=OBJECTIVES[loss],
            candidates=candidates,
            seeds=[trial.seed for trial in group],
            settings=settings,
        )
        for position, trial in enumerate(group):
            members = {each: stack.member(position, i) for i, each in enumerate(candidates)}
            yield Trained(trial, loss, members)
