"""The weighted sum of members, and the change from logits to the scores of the loss."""

from demur.export.graph.stage import Stage
from demur.train._graph.scorers.base import Tensors, Writer
from demur.train._scorers.blend import LEAST_PROBABILITY, REJECTOR_GAIN, Blend, Relinked


def write_sum(write: Writer, stage: Stage, blend: Blend, rows: Tensors) -> str:
    total = stage.constant(blend.offset.numpy())
    for member, share in zip(blend.members, blend.shares.tolist(), strict=True):
        term = stage.op("Mul", write(stage, member, rows), stage.constant(share))
        total = stage.op("Add", term, total)
    return total


def write_relinked(write: Writer, stage: Stage, member: Relinked, rows: Tensors) -> str:
    scores = write(stage, member.source, rows)
    if member.criterion.objective.link != "softmax":
        limits = stage.constant(LEAST_PROBABILITY), stage.constant(1 - LEAST_PROBABILITY)
        p = stage.op("Clip", stage.op("Softmax", scores, axis=1), *limits)
        scores = _scores_of(stage, p, member)
    return stage.op("Sub", scores, stage.constant(member.offset.numpy()))


def _scores_of(stage: Stage, p: str, member: Relinked) -> str:
    link, one = member.criterion.objective.link, stage.constant(1)
    if link == "rejector":
        threshold = stage.constant(1 - member.criterion.cost)
        margin = stage.op("Sub", stage.reduce("ReduceMax", p, keep=True), threshold)
        rejector = stage.op("Mul", margin, stage.constant(REJECTOR_GAIN))
        return stage.op("Concat", stage.op("Log", p), rejector, axis=1)
    if link in ("squared", "hinge"):
        return stage.op("Sub", stage.op("Add", p, p), one)
    log_odds = stage.op("Log", stage.op("Div", p, stage.op("Sub", one, p)))
    return stage.op("Mul", log_odds, stage.constant(0.5 if link == "exponential" else 1))
