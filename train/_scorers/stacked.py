"""Lets the other members see what the linear model makes of the text, as further numbers.

They can then learn what it cannot: that words mean different things beside different columns, or
that one class lies between two others.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from demur.export.graph.stage import Stage
from demur.train._folds import Fold
from demur.train._rows import Encoded, Progress, Tensors
from demur.train._scorers.base import Fitted, Scorer, Task
from demur.train._scorers.blend import relinked
from demur.train._scorers.linear import Floats, Linear, fit_linear

_MAX_CLASSES = 50


@dataclass(frozen=True)
class Stacked:
    """`rest` gets the logits of `first`, less their mean and times `gain`, after its numbers."""

    first: Linear
    gain: float
    rest: Scorer

    def scores(self, rows: Encoded) -> Tensor:
        logits = _centred(self.first.scores(rows).numpy()) * np.float32(self.gain)
        return self.rest.scores(replace(rows, numbers=np.hstack([rows.numbers, logits]), terms=()))

    def write(self, stage: Stage, rows: Tensors) -> str:
        logits = self.first.write(stage, rows)
        logits = stage.op("Sub", logits, stage.reduce("ReduceMean", logits, keep=True))
        more = stage.op("Mul", logits, stage.constant(self.gain))
        values, missing = (
            stage.side_by_side([own, added] if own else [added])
            for own, added in ((rows.values, more), (rows.missing, stage.op("IsNaN", more)))
        )
        return self.rest.write(stage, replace(rows, values=values, missing=missing, terms=()))


@dataclass(frozen=True)
class PassedOn:
    """The linear model as a member, read back from the last numbers."""

    recalls: ClassVar[bool] = False
    work: ClassVar[float] = 0
    n_classes: int
    gain: float

    def scores(self, rows: Encoded) -> Tensor:
        return torch.tensor(rows.numbers[:, -self.n_classes :]) / self.gain

    def write(self, stage: Stage, rows: Tensors) -> str:
        last = stage.columns(str(rows.values), -self.n_classes, 2**31 - 1)
        return stage.op("Div", last, stage.constant(self.gain))


@dataclass(frozen=True)
class FirstStage:
    """`task` is the one for the other members, and `fitted` is the linear model as one of them."""

    model: Linear
    gain: float
    task: Task
    fitted: Fitted

    def before(self, rest: Scorer) -> Stacked:
        return Stacked(self.model, self.gain, rest)


def fit_first_stage(task: Task, progress: Progress) -> FirstStage | None:
    """Every row needs logits from a model that did not train on it, which folds by time lack."""
    rows = task.rows
    if not rows.terms or not task.ships_folds or rows.n_classes > _MAX_CLASSES:
        return None
    folds = [Fold(f.train, np.setdiff1d(task.everything, f.train)) for f in task.folds]
    model, found = fit_linear(replace(task, folds=folds), progress)
    logits = np.empty_like(found)
    logits[np.concatenate([fold.valid for fold in folds])] = _centred(found)
    gain = 1 / max(float(logits.std(0).mean()), 0.1)
    numbers = np.hstack([rows.numbers, logits * np.float32(gain)])
    widened = replace(task, rows=replace(rows, numbers=numbers, terms=(), spellings=()))
    validated = np.concatenate([fold.valid for fold in task.folds])
    passed_on = PassedOn(rows.n_classes, gain)
    fitted = relinked(task, passed_on, logits[validated], of_last_fold=passed_on)
    return FirstStage(model, gain, widened, fitted)


def _centred(logits: Floats) -> Floats:
    return logits - logits.mean(1, keepdims=True)
