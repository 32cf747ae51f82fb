"""A stack of networks as a member of the blend, and its training loop."""

import copy
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from demur.train._calibration import checkpoint_loss
from demur.train._folds import Fold
from demur.train._rows import Indices, Progress, Rows
from demur.train._scorers.base import Fitted, Task
from demur.train._scorers.network.descent import Descent
from demur.train._scorers.network.features import FeatureTable
from demur.train._scorers.network.learner import Learner
from demur.train._scorers.network.settings import NetworkSettings

_MAX_BATCH = 512
_N_CHECKS = 20
_PATIENCE = 4
_MAX_CHECKED_ROWS = 4000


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

    def fit(self, task: Task, progress: Progress) -> Fitted:
        rows, rng = task.rows, np.random.default_rng(task.seed)
        n_refits = task.n_refits if task.ships_folds else task.n_refits + 2
        refits = [Fold(task.everything, task.everything[:0])] * n_refits
        steering = [Fold(fold.train, rows.drawn(task.fair(fold), rng)) for fold in task.folds]
        settings = self.settings.for_rows(rows.n_given)
        inputs = FeatureTable(rows, settings, task.seed, task.device)
        seed = task.seed + zlib.crc32(self.name.encode())
        learner = train_stack(inputs, steering + refits, settings, task, seed, progress)
        scores = learner.score([fold.valid for fold in task.folds + refits]).cpu()
        stack, n_folds = learner.freeze().cpu(), len(task.folds)
        shipped = stack if task.ships_folds else stack.last(n_refits)
        return Fitted(shipped, scores, stack.only(slice(n_folds - 1, n_folds)))


def train_stack(
    inputs: FeatureTable,
    members: list[Fold],
    settings: NetworkSettings,
    task: Task,
    seed: int,
    progress: Progress,
) -> Learner:
    """Train a member on each fold, and return their averaged weights at the best step for all."""
    device = inputs.labels.device
    criterion, offset = task.criterion, task.offset.to(device)
    rng = np.random.default_rng(seed)

    n_rows = max(len(member.train) for member in members)
    batch = min(_MAX_BATCH, max(32, n_rows // 6))
    n_steps = min(max(settings.n_epochs * n_rows // batch, settings.min_steps), settings.max_steps)
    streams = [_batches(task.rows, member.train, batch, rng) for member in members]
    descent = Descent(
        inputs, settings, members, d_out=len(offset), batch=batch, n_steps=n_steps, seed=seed
    )
    average = descent.average
    checked = [rng.permutation(member.valid)[:_MAX_CHECKED_ROWS] for member in members]
    checked_labels = inputs.labels[np.concatenate(checked)]

    best, least, n_worse = copy.deepcopy(average.state_dict()), math.inf, 0
    for step in range(1, n_steps + 1):
        index = torch.as_tensor(np.stack([next(stream) for stream in streams]), device=device)
        scores = offset + descent.scores(index)
        descent.step(criterion.loss(scores, inputs.labels[index]).mean(1).sum())

        if step % (n_steps // _N_CHECKS) and step < n_steps:
            continue
        progress(step / n_steps)
        value = checkpoint_loss(criterion, offset, average.score(checked), checked_labels)
        n_worse += 1
        if value < least:
            best, least, n_worse = copy.deepcopy(average.state_dict()), value, 0
        if n_worse == _PATIENCE:
            break
    average.load_state_dict(best)
    return average


def _batches(rows: Rows, index: Indices, size: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Endless batches of one size, from one shuffle of the rows after another."""
    queue = index[:0]
    while True:
        while len(queue) < size:
            queue = np.concatenate([queue, rng.permutation(rows.drawn(index, rng))])
        yield queue[:size]
        queue = queue[size:]
