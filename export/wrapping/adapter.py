"""Feeds a source's inputs from demur's. `table_feed` does in NumPy what the graph does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from demur.card.outputs import OUTPUT_TYPES
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.common.errors import notices, quoted
from demur.export.graph.encoder import NUMBERS, passing_stage
from demur.export.graph.interface import table_inputs
from demur.export.graph.stage import SCORES, Stage
from demur.export.wrapping.columns import Slot
from demur.export.wrapping.encoders import FALSE, TRUE, Known, handles_nan
from demur.export.wrapping.scores import FLOATS
from demur.export.wrapping.source import PREFIX, Feed, SourceModel


@dataclass(frozen=True)
class Adapter:
    """`refusals` are boolean matrices: the source's answer is void in a row that has a true."""

    inputs: list[ValueInfoProto]
    stages: list[Stage]
    refusals: list[str] = field(default_factory=list)


def tensor_adapter(source: SourceModel, opset: int) -> Adapter:
    stage, inputs, refusals = Stage("adapter", opset), [], []
    declared = {value.name: value for value in source.model.graph.input}
    for port in source.ports:
        name = port.name
        if name in ("cost", SCORES, *OUTPUT_TYPES) or name.startswith(("demur.", PREFIX)):
            name = f"input_{name}"
            notices.warning("The input %s is now called %s.", quoted(port.name), quoted(name))
        dims = declared[port.name].type.tensor_type.shape.dim[1:]
        shape = ["rows", *(dim.dim_param or max(dim.dim_value, 0) or None for dim in dims)]
        inputs.append(helper.make_tensor_value_info(name, port.kind, shape))
        stage.op("Identity", name, output=PREFIX + port.name)
        if port.kind in FLOATS:
            cells = stage.op("Flatten", stage.cast(name), axis=1)
            refusals.append(stage.op("IsInf", cells))
            if not handles_nan(source.model.graph.node):
                refusals.append(stage.op("IsNaN", cells))
    return Adapter(inputs, [stage], refusals)


def table_adapter(
    slots: Sequence[Slot], known: Mapping[str, Known], card: Card, opset: int
) -> Adapter:
    stage, refusals = Stage("adapter", opset), []
    for slot in slots:
        port = slot.port
        if port.kind == TensorProto.STRING:
            columns = [_respelt(stage, card, name, known[name]) for name in slot.columns]
            x = stage.op("Concat", *columns, axis=1)
        elif port.kind == TensorProto.BOOL:
            x = _select(stage, "categories", card.categories, slot.columns)
            x = stage.look_up(x, dict.fromkeys(FALSE, 0) | dict.fromkeys(TRUE, 1))
            refusals.append(stage.op("Less", x, stage.integers(0)))
        else:
            x = _select(stage, NUMBERS, card.numbers, slot.columns)
            if port.kind not in FLOATS:
                whole = stage.cast(stage.cast(x, port.kind), TensorProto.INT64)
                fits = stage.op("Equal", stage.op("CastLike", whole, x), x)
                refusals.append(stage.op("Not", fits))
                x = stage.op("Where", fits, whole, stage.integers(0))
            else:
                is_void = stage.op("IsInf", x)
                if any(refuses_nan := _refuses_nan(slot, known)):
                    # Relu and Max can turn a NaN into a number, and so into a confident guess.
                    is_nan = stage.op("IsNaN", stage.cast(x))
                    refusals.append(stage.op("And", is_nan, stage.constant(refuses_nan, bool)))
                    is_void = stage.op("Or", is_void, refusals[-1])
                # As an index, a value that rejects its row anyway would fail all the rows.
                x = stage.op("Where", is_void, stage.op("CastLike", stage.constant(0), x), x)
        x = x if len(port.shape) == 2 else stage.op("Squeeze", x, stage.integers([1]))
        stage.op("Cast", x, to=port.kind, output=PREFIX + port.name)
    return Adapter(table_inputs(card), [passing_stage(card), stage], refusals)


def _refuses_nan(slot: Slot, known: Mapping[str, Known]) -> list[bool]:
    return [not known[name].takes_nan for name in slot.columns]


def _select(stage: Stage, x: str, names: list[str], wanted: list[str]) -> str:
    if wanted == names:
        return x
    return stage.op("Gather", x, stage.integers([names.index(name) for name in wanted]), axis=1)


def _respelt(stage: Stage, card: Card, name: str, known: Known) -> str:
    text = _select(stage, "categories", card.categories, [name])
    changes = {ours: theirs for ours, theirs in known.spellings.items() if ours != theirs}
    if not changes:
        return text
    at = stage.look_up(text, {ours: at for at, ours in enumerate(changes)})
    respelt = stage.op("Gather", stage.constant(list(changes.values()), object), at)
    return stage.op("Where", stage.op("Less", at, stage.integers(0)), text, respelt)


def table_feed(
    slots: Sequence[Slot], known: Mapping[str, Known], card: Card, inputs: Inputs
) -> Feed:
    cells = dict(zip(card.numbers, inputs.numbers.T, strict=True))
    for name, column in zip(card.categories, inputs.categories.T, strict=True):
        spellings = known[name].spellings
        cells[name] = np.array([spellings.get(text, text) for text in column], object)
    feed = {}
    for slot in slots:
        x = np.column_stack([cells[name] for name in slot.columns])
        if slot.port.dtype == bool:
            x = np.isin(x, TRUE)
        elif not slot.is_categorical:
            x = np.where(np.isnan(x) & _refuses_nan(slot, known), 0, x)
        with np.errstate(over="ignore", invalid="ignore"):
            feed[slot.port.name] = (x if len(slot.port.shape) == 2 else x[:, 0]).astype(
                slot.port.dtype
            )
    return feed
