"""Fine-tunes the encoder together with a linear head. The tokens' own vectors stay as they are."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch

from demur.train._folds import Fold
from demur.train._rows import Indices, Progress
from demur.train._scorers.base import Task
from demur.train._side_by_side import part_of
from demur.train._text_model.meaning import Floats, Meaning, fit_frozen
from demur.train._text_model.pretrained import Pretrained
from demur.train.losses import cross_entropy

_ENOUGH_VALIDATION_ROWS = 1000
_MAX_FOLDS = 4
_BATCH_ROWS = 32
_MIN_STEPS, _MAX_STEPS = 80, 3000
_N_EPOCHS, _MAX_EPOCHS = 2, 10
_RATE, _HEAD_RATE = 1.2e-4, 4e-3  # the first for a width of 384, and less for a wider encoder
_HEAD_GAIN = 8.0  # the vectors have length 1, so the head's weights must grow large


def affordable_folds(folds: list[Fold]) -> list[Fold]:
    """The last ones, as far as they are needed to calibrate the blend."""
    sizes = np.cumsum([len(fold.valid) for fold in reversed(folds)])
    return folds[-min(int(np.sum(sizes < _ENOUGH_VALIDATION_ROWS)) + 1, _MAX_FOLDS) :]


def fit_tuned(task: Task, pretrained: Pretrained, progress: Progress) -> tuple[Meaning, Floats]:
    """The last fold's member, and the logits of each fold's validation rows.

    The head starts as that of the frozen encoder, since a random one would first undo what it
    knows.
    """
    found, n_folds = [], len(task.folds)
    frozen = pretrained.embedder
    for done, fold in enumerate(task.folds):
        part = part_of(progress, done / n_folds, (done + 1) / n_folds)
        start, _ = fit_frozen(
            replace(task, folds=[fold], n_refits=0), frozen, part_of(part, 0, 0.15)
        )
        member = _tuned(task, pretrained, fold.train, start, part_of(part, 0.15, 1))
        found.append(member.scores(task.rows.at(fold.valid)).numpy())
    return member, np.vstack(found)


def _tuned(
    task: Task, pretrained: Pretrained, index: Indices, start: Meaning, progress: Progress
) -> Meaning:
    rows, device = task.rows, task.tuning_device or task.device
    assert rows.texts is not None
    network = copy.deepcopy(pretrained.network).to(device).train()
    network.embeddings.word_embeddings.requires_grad_(False)
    weights = torch.tensor(start.weights / _HEAD_GAIN, device=device, requires_grad=True)
    bias = torch.tensor(start.bias, device=device, requires_grad=True)
    rates = [_RATE * (384 / network.config.hidden_size) ** 2, _HEAD_RATE]
    groups = [{"params": network.parameters()}, {"params": [weights, bias]}]
    optimiser = torch.optim.AdamW(groups, fused=True)
    batches = _batches(rows.texts, index, np.random.default_rng(task.seed))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(task.seed)
        for step, batch in enumerate(batches):
            done = (step + 0.5) / len(batches)
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(done / 0.1, (1 - done) / 0.9)
            vectors = [pretrained.library_vectors(network, cells) for cells in rows.texts[batch].T]
            logits = _HEAD_GAIN * torch.cat(vectors, 1) @ weights + bias
            losses = cross_entropy(logits, torch.tensor(rows.labels[batch], device=device))
            optimiser.zero_grad()
            (losses * torch.tensor(rows.weights_at(batch), device=device)).mean().backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            progress(done)
    embedder = pretrained.embedder_of(network.cpu())
    return Meaning(embedder, *(x.detach().cpu().numpy() for x in (_HEAD_GAIN * weights, bias)))


def _batches(texts: np.ndarray, index: Indices, rng: np.random.Generator) -> list[Indices]:
    """Rows of about one length share a batch, so that little of it is padding."""
    lengths = np.array([sum(len(text[:600]) for text in row) for row in texts[index]])
    n_batches, batches = math.ceil(len(index) / _BATCH_ROWS), []
    for _ in range(min(max(_N_EPOCHS, math.ceil(_MIN_STEPS / n_batches)), _MAX_EPOCHS)):
        order = index[np.argsort((lengths + 1) * rng.uniform(0.8, 1.25, len(index)))]
        epoch = np.array_split(order, n_batches)
        batches += [epoch[at] for at in rng.permutation(n_batches)]
    return batches[:_MAX_STEPS]
