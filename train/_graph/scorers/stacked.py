"""The linear model's logits as further numbers for the other members."""

from demur.export.graph.stage import Stage
from demur.train._graph.scorers import linear
from demur.train._graph.scorers.base import Tensors, Writer
from demur.train._scorers.stacked import PassedOn, Stacked


def write(write_rest: Writer, stage: Stage, model: Stacked, rows: Tensors) -> str:
    logits = linear.write(stage, model.first, rows)
    logits = stage.op("Sub", logits, stage.reduce("ReduceMean", logits, keep=True))
    more = stage.op("Mul", logits, stage.constant(model.gain))
    values, missing = (
        stage.side_by_side([own, added] if own else [added])
        for own, added in ((rows.values, more), (rows.missing, stage.op("IsNaN", more)))
    )
    return write_rest(stage, model.rest, Tensors(values, missing, rows.codes))


def write_passed_on(stage: Stage, member: PassedOn, rows: Tensors) -> str:
    last = stage.columns(str(rows.values), -member.n_classes, 2**31 - 1)
    return stage.op("Div", last, stage.constant(member.gain))
