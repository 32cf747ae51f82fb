"""What every scorer can do."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from demur.export.graph.stage import Stage
from demur.train._calibration import Criterion
from demur.train._folds import Fold
from demur.train._rows import Encoded, Indices, Progress, Rows, Tensors

_MIN_TRIAL_ROWS = 1000


class Scorer(Protocol):
    """Fitted, and on the CPU."""

    def scores(self, rows: Encoded) -> Tensor:
        """[rows, outputs]."""

    def write(self, stage: Stage, rows: Tensors) -> str:
        """Add the nodes that compute those scores, and return the name of the result."""


class Member(Scorer, Protocol):
    """A scorer whose scores the blend adds to the best constant ones."""

    @property
    def work(self) -> float:
        """What scoring a row takes, counted in the multiply-adds of a network."""

    @property
    def recalls(self) -> bool:
        """Whether it is sure of the class of a row that it trained on."""


class Embedding(Protocol):
    def vectors(self, texts: np.ndarray) -> NDArray[np.float32]:
        """From [rows, texts] to [rows, texts, width]."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a recipe is to fit.

    Attributes:
        folds: those with validation rows. No row is in two of them as one.
        n_refits: how many more times it may fit on every row. With 0 it is only on trial.
        offset: the best constant scores.
        tuning_device: where an encoder is fine-tuned, if not on `device`.
        least_work: what scoring a row takes whichever members stay, in multiply-adds.
    """

    rows: Rows
    folds: list[Fold]
    n_refits: int
    criterion: Criterion
    offset: Tensor
    seed: int
    device: torch.device
    tuning_device: torch.device | None = None
    least_work: float = 0

    @property
    def everything(self) -> Indices:
        return np.arange(len(self.rows))

    def fair(self, fold: Fold) -> Indices:
        """The fold's validation rows, without those of a class that it never trains on.

        Such rows count in what is reported, but they would only teach calibration to trust nothing.
        """
        labels = self.rows.labels
        known = np.isin(labels[fold.valid], labels[fold.train], kind="table")
        return fold.valid[known] if known.any() else fold.valid

    @property
    def can_hold_trials(self) -> bool:
        """Whether the last fold is large enough to judge a slow recipe or a student by itself."""
        return len(self.folds[-1].valid) >= _MIN_TRIAL_ROWS

    @property
    def ships_folds(self) -> bool:
        """A fold by time lacks the latest rows, so what is fitted on it is never shipped."""
        return self.rows.times is None


@dataclass(frozen=True)
class Fitted:
    """What a recipe gives.

    Attributes:
        member: the one to ship.
        scores: those of each fold's validation rows, end to end.
        of_last_fold: the member that scored the last of those folds, if a student can imitate it.
    """

    member: Member
    scores: Tensor
    of_last_fold: Member | None = None


class Recipe(Protocol):
    @property
    def name(self) -> str: ...

    def suits(self, task: Task) -> bool: ...

    def needs_trial(self, task: Task) -> bool:
        """Whether it takes so long here that it must first prove useful on one fold."""

    def fit(self, task: Task, progress: Progress) -> Fitted: ...


@dataclass(frozen=True)
class Validated:
    """A scorer, and what it says of rows that it did not train on.

    Attributes:
        scorer: has every calibration folded in, so that the loss's link applies to its scores.
        validation_rows: indices of the rows that have validation scores.
        validation_scores: their calibrated scores, from members that did not train on them.
        choices: what validation chose, such as beta, for the card.
        embedding: that of the text model, if the blend has one.
        encoder_alone: that text model as a scorer by itself, with its own calibration.
    """

    scorer: Scorer
    validation_rows: Indices
    validation_scores: NDArray[np.float32]
    choices: dict[str, float | str] = field(default_factory=dict)
    embedding: Embedding | None = None
    encoder_alone: "Validated | None" = None
