"""The weighted sum of members, and a member made from a model that estimates probabilities."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from demur.export.graph.stage import Stage
from demur.train._calibration import Criterion
from demur.train._rows import Encoded, Tensors
from demur.train._scorers.base import Fitted, Member, Task

_LEAST_PROBABILITY = 1e-4
_REJECTOR_GAIN = 5.0


@dataclass(frozen=True)
class Blend:
    """offset + the weighted sum of the members' scores. The shares carry the temperature."""

    members: list[Member]
    shares: Tensor
    offset: Tensor

    def scores(self, rows: Encoded) -> Tensor:
        return self.offset + torch.stack([m.scores(rows) for m in self.members], -1) @ self.shares

    def write(self, stage: Stage, rows: Tensors) -> str:
        total = stage.constant(self.offset.numpy())
        for member, share in zip(self.members, self.shares.tolist(), strict=True):
            term = stage.op("Mul", member.write(stage, rows), stage.constant(share))
            total = stage.op("Add", term, total)
        return total


@dataclass(frozen=True)
class Relinked:
    """Turns the softmax logits of `source` into the scores that mean the same under the loss."""

    source: Member
    criterion: Criterion
    offset: Tensor

    @property
    def work(self) -> float:
        return self.source.work

    @property
    def recalls(self) -> bool:
        return self.source.recalls

    def scores(self, rows: Encoded) -> Tensor:
        return self.of_logits(self.source.scores(rows))

    def of_logits(self, logits: Tensor) -> Tensor:
        link = self.criterion.objective.link
        if link == "softmax":
            return logits - self.offset
        p = logits.softmax(1).clamp(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        if link == "rejector":
            margin = p.amax(1, keepdim=True) - (1 - self.criterion.cost)
            return torch.cat([p.log(), _REJECTOR_GAIN * margin], dim=1) - self.offset
        if link in ("squared", "hinge"):
            return 2 * p - 1 - self.offset
        return p.logit() / (2 if link == "exponential" else 1) - self.offset

    def write(self, stage: Stage, rows: Tensors) -> str:
        scores = self.source.write(stage, rows)
        if self.criterion.objective.link != "softmax":
            limits = stage.constant(_LEAST_PROBABILITY), stage.constant(1 - _LEAST_PROBABILITY)
            p = stage.op("Clip", stage.op("Softmax", scores, axis=1), *limits)
            scores = self._write_link(stage, p)
        return stage.op("Sub", scores, stage.constant(self.offset.numpy()))

    def _write_link(self, stage: Stage, p: str) -> str:
        link, one = self.criterion.objective.link, stage.constant(1)
        if link == "rejector":
            threshold = stage.constant(1 - self.criterion.cost)
            margin = stage.op("Sub", stage.reduce("ReduceMax", p, keep=True), threshold)
            rejector = stage.op("Mul", margin, stage.constant(_REJECTOR_GAIN))
            return stage.op("Concat", stage.op("Log", p), rejector, axis=1)
        if link in ("squared", "hinge"):
            return stage.op("Sub", stage.op("Add", p, p), one)
        log_odds = stage.op("Log", stage.op("Div", p, stage.op("Sub", one, p)))
        return stage.op("Mul", log_odds, stage.constant(0.5 if link == "exponential" else 1))


def relinked(
    task: Task, source: Member, logits: object, of_last_fold: Member | None = None
) -> Fitted:
    """What `Recipe.fit` returns, from a model of logits and its validation logits."""
    member = Relinked(source, task.criterion, task.offset)
    scores = member.of_logits(torch.as_tensor(logits, dtype=torch.float32))
    if of_last_fold is None:
        return Fitted(member, scores)
    return Fitted(member, scores, replace(member, source=of_last_fold))
