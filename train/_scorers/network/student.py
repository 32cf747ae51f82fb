"""Teaches one network to give another scorer's probabilities, on variations of the training rows.

A forest knows its own training rows by heart, so those alone would show nothing of how it judges a
new row. A variation is a row with some cells taken from a similar row.
"""

import numpy as np
import torch
from torch import Tensor

from demur.train._folds import Fold
from demur.train._rows import Encoded, Indices, Progress, Rows
from demur.train._scorers.base import Scorer, Task
from demur.train._scorers.blend import Blend
from demur.train._scorers.network.descent import Descent
from demur.train._scorers.network.features import FeatureTable
from demur.train._scorers.network.settings import NetworkSettings
from demur.train._scorers.trees import TreeInputs

_N_VARIATIONS = 480_000
_MAX_CELLS = 2**25  # a wide table gets fewer variations, to bound their memory
_N_NEIGHBOURS = 10
_BORROWED_SHARE = 0.4  # of a variation's cells
_FARTHEST = 4  # in standard deviations, so that one wild cell does not choose the neighbours
_BATCH = 1024
_SCORED_AT_ONCE, _COMPARED_AT_ONCE = 2048, 512  # rows


def teach(
    teacher: Scorer, task: Task, index: Indices, settings: NetworkSettings, progress: Progress
) -> Blend:
    """Return a blend of one network, whose probabilities are near the teacher's.

    Args:
        index: the rows that the teacher was trained on. No others are used.
    """
    rng = np.random.default_rng(task.seed)
    varied = _variations(task.rows, index, rng)
    targets = _probabilities(teacher, varied)
    rows = Rows(
        varied.numbers,
        varied.codes,
        task.rows.n_codes,
        targets.argmax(1).numpy(),
        task.rows.n_classes,
        number_codes=task.rows.number_codes,
    )
    inputs = FeatureTable(rows, settings, task.seed, task.device)
    targets, offset = targets.to(task.device), task.offset.to(task.device)

    everything, n_steps = np.arange(len(rows)), settings.max_steps
    descent = Descent(
        inputs,
        settings,
        [Fold(everything, everything[:0])],
        d_out=len(offset),
        batch=_BATCH,
        n_steps=n_steps,
        seed=task.seed,
    )
    for done in range(n_steps):
        progress(done / n_steps)
        batch = torch.as_tensor(rng.integers(len(rows), size=_BATCH), device=task.device)
        scores = offset + descent.scores(batch[None])[0]
        descent.step(torch.nn.functional.cross_entropy(scores, targets[batch]))
    return Blend([descent.average.freeze().cpu()], torch.ones(1), task.offset)


def _variations(rows: Rows, index: Indices, rng: np.random.Generator) -> Encoded:
    """Draw rows by their weights, and give each some cells of one of its nearest neighbours."""
    weights = rows.weights_at(index).astype(float)
    n_columns = rows.numbers.shape[1] + rows.codes.shape[1]
    n_variations = min(_N_VARIATIONS, _MAX_CELLS // n_columns)
    drawn = rng.choice(len(index), n_variations, p=weights / weights.sum())
    nearest = _neighbours(rows, index)
    neighbours = nearest[drawn, rng.integers(nearest.shape[1], size=len(drawn))]

    def mixed(cells: np.ndarray) -> np.ndarray:
        own, borrowed = cells[index[drawn]], cells[index[neighbours]]
        return np.where(rng.random(own.shape, np.float32) < _BORROWED_SHARE, borrowed, own)

    return Encoded(mixed(rows.numbers), mixed(rows.codes))


def _neighbours(rows: Rows, index: Indices) -> Indices:
    """Return [rows, neighbours] of positions in `index`. A row is one of its own neighbours."""
    points = torch.tensor(TreeInputs.learn(rows, index)[1])
    points = (points - points.mean(0)) / (points.std(0) + 1e-6)
    points = points.clamp(-_FARTHEST, _FARTHEST)
    distances = (torch.cdist(chunk, points) for chunk in points.split(_COMPARED_AT_ONCE))
    nearest = [each.topk(_N_NEIGHBOURS + 1, largest=False).indices for each in distances]
    return torch.cat(nearest).numpy()


@torch.no_grad()
def _probabilities(teacher: Scorer, rows: Encoded) -> Tensor:
    chunks = np.array_split(np.arange(len(rows)), len(rows) // _SCORED_AT_ONCE + 1)
    return torch.cat([teacher.scores(rows.at(chunk)) for chunk in chunks]).softmax(1)
