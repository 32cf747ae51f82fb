"""The weighted sum of members, and a member made from a model that estimates probabilities."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from demur.train._calibration import Criterion
from demur.train._rows import Encoded
from demur.train._scorers.base import Member, Task

LEAST_PROBABILITY = 1e-4
REJECTOR_GAIN = 5.0


@dataclass(frozen=True)
class Blend:
    """offset + the weighted sum of the members' scores. The shares carry the temperature."""

    kind: ClassVar[str] = "blend"
    members: list[Member]
    shares: Tensor
    offset: Tensor

    def scores(self, rows: Encoded) -> Tensor:
        return self.offset + torch.stack([m.scores(rows) for m in self.members], -1) @ self.shares


@dataclass(frozen=True)
class Relinked:
    """Turns the softmax logits of `source` into the scores that mean the same under the loss."""

    kind: ClassVar[str] = "relinked"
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
        p = logits.softmax(1).clamp(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        if link == "rejector":
            margin = p.amax(1, keepdim=True) - (1 - self.criterion.cost)
            return torch.cat([p.log(), REJECTOR_GAIN * margin], dim=1) - self.offset
        if link in ("squared", "hinge"):
            return 2 * p - 1 - self.offset
        return p.logit() / (2 if link == "exponential" else 1) - self.offset


def relinked(task: Task, source: Member, logits: object) -> tuple[Member, Tensor]:
    """What `Recipe.fit` returns, from a model of logits and its validation logits."""
    member = Relinked(source, task.criterion, task.offset)
    return member, member.of_logits(torch.as_tensor(logits, dtype=torch.float32))
