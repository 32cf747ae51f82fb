"""A member that reads what the texts mean: a logistic regression on an encoder's vectors."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import torch
from onnxruntime import InferenceSession
from torch import Tensor

from demur.export.graph.alone import session_on_cells
from demur.export.graph.stage import Stage
from demur.export.graph.text_model.pooling import Floats
from demur.export.graph.text_model.transformer import Transformer, write_vectors
from demur.train._calibration import tempered_log_loss
from demur.train._rows import Encoded, Indices, Progress, Rows, Tensors
from demur.train._scorers.base import Task
from demur.train._side_by_side import part_of, side_by_side
from demur.train.losses import cross_entropy

VECTORS = "demur.vectors"
"""float32 [rows, texts, width]."""

_TEXTS_A_RUN = 512
_PENALTIES = (0.02, 0.15, 1.0)  # on the squared weights, beside the sum of the losses
_MAX_SCORES = 8_000_000  # rows times classes, for one fit
_TEMPERATURES = tuple(np.geomspace(0.5, 8, 21))


@dataclass(frozen=True)
class Embedder:
    """Runs the very graph that will be shipped, and each distinct text only once."""

    transformer: Transformer
    _known: dict[str, Floats] = field(default_factory=dict)

    def vectors(self, texts: np.ndarray, progress: Progress = lambda _: None) -> Floats:
        """From [rows, texts] to [rows, texts, width]."""
        new = sorted(set(texts.flat) - self._known.keys(), key=lambda text: (len(text), text))
        ends = np.cumsum([len(text[:600]) + 10 for text in new])
        for at in range(0, len(new), _TEXTS_A_RUN):
            some = new[at : at + _TEXTS_A_RUN]
            (found,) = self._session.run(None, {"cells": np.array(some, object)})
            self._known.update(zip(some, found, strict=True))
            progress(ends[at + len(some) - 1] / ends[-1])
        return np.array([self._known[text] for text in texts.flat]).reshape(*texts.shape, -1)

    @cached_property
    def _session(self) -> InferenceSession:
        return session_on_cells(partial(write_vectors, model=self.transformer), "the text model")


@dataclass(frozen=True)
class Meaning:
    """Its work counts as none: the user has asked for it, and is told what it gained."""

    recalls: ClassVar[bool] = False
    work: ClassVar[float] = 0

    embedder: Embedder
    weights: Floats
    bias: Floats

    def scores(self, rows: Encoded) -> Tensor:
        assert rows.texts is not None
        vectors = self.embedder.vectors(rows.texts).reshape(len(rows), -1)
        return torch.from_numpy(vectors @ self.weights + self.bias)

    def write(self, stage: Stage, rows: Tensors) -> str:
        """The encoder itself is written only once, however many scorers have this member."""
        if not any(VECTORS in node.output for node in stage.nodes):
            transformer = self.embedder.transformer
            vectors = write_vectors(stage, stage.flat(str(rows.texts)), transformer)
            shape = stage.integers([-1, len(self.weights) // transformer.width, transformer.width])
            stage.op("Reshape", vectors, shape, output=VECTORS)
        logits = stage.op("MatMul", stage.op("Flatten", VECTORS), stage.constant(self.weights))
        return stage.op("Add", logits, stage.constant(self.bias))


def fit_frozen(task: Task, embedder: Embedder, progress: Progress) -> tuple[Meaning, Floats]:
    """The member to ship, and the validation rows' logits. The last fold picks the penalty."""
    rows = task.rows
    assert rows.texts is not None
    vectors = embedder.vectors(rows.texts, part_of(progress, 0, 0.9)).reshape(len(rows), -1)
    mean = vectors.mean(0)
    x, last = torch.from_numpy(vectors - mean), task.folds[-1]

    def logits(head: Tensor, index: Indices) -> Floats:
        return (x[index] @ head[:-1] + head[-1]).numpy()

    least, chosen, heads = np.inf, _PENALTIES[0], {}
    for penalty in _PENALTIES:
        heads[penalty] = head = _fitted(x, rows, last.train, penalty)
        loss = tempered_log_loss(logits(head, last.valid), rows, last.valid, _TEMPERATURES)
        if loss > 0.99 * least:
            break
        least, chosen = loss, penalty
    indices = [fold.train for fold in task.folds[:-1]]
    if task.n_refits:
        indices.append(task.everything)
    jobs = [partial(_fitted, x, rows, index, chosen) for index in indices]
    others = side_by_side(jobs, part_of(progress, 0.9, 1)) if jobs else []
    shipped = others.pop() if task.n_refits else heads[chosen]
    pairs = zip([*others, heads[chosen]], task.folds, strict=True)
    found = [logits(head, fold.valid) for head, fold in pairs]
    *weights, bias = shipped.numpy()
    return Meaning(embedder, np.array(weights), bias - mean @ weights), np.vstack(found)


def _fitted(
    x: Tensor, rows: Rows, index: Indices, penalty: float, _progress: Progress | None = None
) -> Tensor:
    """[inputs + 1, classes], the last row being the bias."""
    index = np.random.default_rng(0).permutation(index)[: _MAX_SCORES // rows.n_classes]
    x, labels = x[index], torch.from_numpy(rows.labels[index])
    weights = torch.from_numpy(rows.weights_at(index))
    head = torch.zeros(x.shape[1] + 1, rows.n_classes)
    optimiser = torch.optim.LBFGS(
        [head.requires_grad_()], max_iter=40, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = cross_entropy(x @ head[:-1] + head[-1], labels) @ weights
        mean = (total + penalty / 2 * head.square().sum()) / len(index)
        mean.backward()
        return mean

    optimiser.step(loss)
    return head.detach()
