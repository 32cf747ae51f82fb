"""A stack of networks as a member of the blend."""

import zlib
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from demur.train._folds import Fold
from demur.train._rows import Progress
from demur.train._scorers.base import Member, Task
from demur.train._scorers.network.features import FeatureTable
from demur.train._scorers.network.settings import NetworkSettings
from demur.train._scorers.network.training import train_stack


@dataclass(frozen=True)
class NetworkRecipe:
    settings: NetworkSettings

    @property
    def name(self) -> str:
        return self.settings.name

    def suits(self, task: Task) -> bool:
        """A network without bins is for measurements, and adds nothing among many categories."""
        rows = task.rows
        n_categories = len(rows.n_codes) - len(rows.number_codes)
        return self.settings.n_bins > 0 or rows.numbers.shape[1] > 2 * n_categories

    def needs_trial(self, task: Task) -> bool:
        return False

    def fit(self, task: Task, progress: Progress) -> tuple[Member, Tensor]:
        rows, rng = task.rows, np.random.default_rng(task.seed)
        n_refits = task.n_refits if task.ships_folds else task.n_refits + 2
        refits = [Fold(task.everything, task.everything[:0])] * n_refits
        steering = [Fold(fold.train, rows.drawn(task.fair(fold), rng)) for fold in task.folds]
        settings = self.settings.for_rows(rows.n_given)
        inputs = FeatureTable(rows, settings, task.seed, task.device)
        seed = task.seed + zlib.crc32(self.name.encode())
        learner = train_stack(inputs, steering + refits, settings, task, seed, progress)
        scores = learner.score([fold.valid for fold in task.folds + refits]).cpu()
        stack = learner.freeze().cpu()
        return stack if task.ships_folds else stack.last(n_refits), scores
