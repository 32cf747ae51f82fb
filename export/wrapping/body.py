"""The part of a source that computes its scores, made fit to stand inside a demur file.

It is joined to the adapter, freed of a fixed number of rows, and checked against the source.
"""

from contextlib import suppress

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    checker,
    helper,
    numpy_helper,
    shape_inference,
)
from onnx.compose import add_prefix_graph
from onnx.inliner import inline_local_functions
from onnx.version_converter import ConvertError, convert_version

from demur.common.errors import InputError, Option
from demur.export.graph.stage import (
    IR_VERSION,
    ML_DOMAIN,
    OPSET,
    Stage,
    import_ml_if_used,
    opset_of,
    reads,
)
from demur.export.wrapping.adapter import Adapter
from demur.export.wrapping.scores import Scores
from demur.export.wrapping.source import PREFIX, Feed, Runnable, SourceModel, attributes, take_rows

RAW = "demur.raw_scores"
ANSWERED = "demur.answered_scores"

_TOLERANCE = 2e-3  # float16 sums differ by this much from one batch size to another


def extract_body(source: SourceModel, scores: Scores) -> ModelProto:
    """A model from the source's inputs, prefixed, to RAW: [rows, scores], NaN if it has none."""
    model = inline_local_functions(source.model) if source.model.functions else source.model
    graph = model.graph
    declared = next(value for value in graph.output if value.name == scores.output).type.tensor_type
    kind = TensorProto.DOUBLE if scores.is_double else declared.elem_type or TensorProto.FLOAT
    nodes, used = _needed(graph, scores.output)
    names = {port.name for port in source.ports}
    pruned = helper.make_graph(
        nodes,
        "demur",
        [value for value in graph.input if value.name in names],
        [helper.make_tensor_value_info(scores.output, kind, None)],
        [tensor for tensor in graph.initializer if tensor.name in used],
        sparse_initializer=[t for t in graph.sparse_initializer if t.values.name in used],
    )
    versions = {"" if e.domain == "ai.onnx" else e.domain: e.version for e in model.opset_import}
    body = helper.make_model(
        pruned,
        ir_version=max(model.ir_version, IR_VERSION),
        opset_imports=[helper.make_opsetid(*entry) for entry in versions.items()],
        producer_name="demur",
    )
    body = _upgraded(body, source.origin)
    _strip_notes(body.graph)
    add_prefix_graph(body.graph, PREFIX, inplace=True)
    is_scalar = declared.HasField("shape") and not declared.shape.dim
    _add_raw(body, [PREFIX + name for name in source.strict if name in used], is_scalar=is_scalar)
    return body


def _needed(graph: GraphProto, tensor: str) -> tuple[list[NodeProto], set[str]]:
    """The nodes that one tensor depends on, and every name that they read."""
    nodes, used = [], {tensor}
    for node in reversed(graph.node):
        if used.intersection(node.output) - {""}:
            nodes.append(node)
            used |= reads(node)
    return nodes[::-1], used


def _upgraded(model: ModelProto, origin: str) -> ModelProto:
    if opset_of(model) >= OPSET:
        return model
    try:
        return convert_version(model, OPSET)
    except (ConvertError, RuntimeError) as error:
        raise InputError(
            f"{origin} has opset {opset_of(model)} and cannot be upgraded to {OPSET}. Export it "
            f"again with opset {OPSET} or later. ({str(error).strip()[-200:]})"
        ) from None


def _strip_notes(message: Message) -> None:
    """Exporters write stack traces, with local paths, into these fields at every depth."""
    for field in message.DESCRIPTOR.fields:
        if field.name in ("doc_string", "metadata_props", "value_info"):
            message.ClearField(field.name)
        elif field.message_type:
            value = getattr(message, field.name)
            if not isinstance(value, Message):
                for part in value:
                    _strip_notes(part)
            elif message.HasField(field.name):
                _strip_notes(value)


def _add_raw(body: ModelProto, strict: list[str], *, is_scalar: bool) -> None:
    """Doubles stay doubles, since float32 could turn a narrow lead into a tie."""
    stage = Stage("body", opset_of(body))
    output = body.graph.output.pop()
    scores, kind = output.name, output.type.tensor_type.elem_type
    if kind != TensorProto.DOUBLE:
        scores, kind = stage.cast(scores), TensorProto.FLOAT
    if is_scalar:  # the single logit of a single row, squeezed
        scores = stage.op("Reshape", scores, stage.integers([-1]))
    scores = stage.op("Flatten", scores, axis=1)
    for encoder in (node for node in body.graph.node if set(node.output) & set(strict)):
        scores = blanked(stage, scores, stage.op("Flatten", _is_new(stage, encoder), axis=1))
    stage.op("Identity", scores, output=RAW)
    stage.append_to(body.graph)
    body.graph.output.append(helper.make_tensor_value_info(RAW, kind, ["rows", None]))


def _is_new(stage: Stage, encoder: NodeProto) -> str:
    """For each value that an encoder is given, whether it lacks that value."""
    if encoder.op_type == "OneHotEncoder":
        return stage.op(
            "Equal", stage.reduce("ReduceSum", encoder.output[0], -1), stage.constant(0)
        )
    ((name, keys),) = (entry for entry in attributes(encoder).items() if "keys_" in entry[0])
    listed = {name: keys, "values_int64s": [0] * (keys.dims[0] if "tensor" in name else len(keys))}
    is_new = stage.op("LabelEncoder", encoder.input[0], domain=ML_DOMAIN, default_int64=1, **listed)
    return stage.cast(is_new, TensorProto.BOOL)


def blanked(stage: Stage, scores: str, flags: str) -> str:
    """The scores with NaN, which the rejector never accepts, in each row that has a flag set."""
    flagged = stage.op("Unsqueeze", stage.any(flags), stage.integers([1]))
    return stage.op("Where", flagged, stage.op("CastLike", stage.constant(np.nan), scores), scores)


def checked_scorer(
    source: SourceModel,
    body: ModelProto,
    adapter: Adapter,
    feed: Feed,
    expected: NDArray[np.float64],
) -> tuple[ModelProto, NDArray[np.float64]]:
    """A graph from the adapter's inputs to ANSWERED, and its values: NaN in a refused row."""

    def attempt(body: ModelProto) -> tuple[ModelProto, NDArray[np.float64]]:
        model = _joined(adapter, body)
        return model, _checked_values(model, source.origin, feed, expected)

    if source.batch is None:
        return attempt(body)
    with suppress(InputError):
        return attempt(_with_free_reshapes(body, source.batch))
    return attempt(_in_batches(body, source.batch))


def _joined(adapter: Adapter, body: ModelProto) -> ModelProto:
    model = ModelProto()
    model.CopyFrom(body)
    graph, refusal = model.graph, Stage("refusal", opset_of(body))
    del graph.node[:], graph.input[:]
    graph.input.extend(adapter.inputs)
    for stage in adapter.stages:
        stage.append_to(graph)
    graph.node.extend(body.graph.node)
    scores = RAW
    if adapter.refusals:
        scores = blanked(refusal, RAW, refusal.op("Concat", *adapter.refusals, axis=1))
    refusal.op("Identity", scores, output=ANSWERED)
    refusal.append_to(graph)
    kind = graph.output.pop().type.tensor_type.elem_type
    graph.output.append(helper.make_tensor_value_info(ANSWERED, kind, ["rows", None]))
    import_ml_if_used(model)
    return model


def _checked_values(
    model: ModelProto, origin: str, feed: Feed, expected: NDArray[np.float64]
) -> NDArray[np.float64]:
    try:
        checker.check_model(model, full_check=True)
    except (checker.ValidationError, shape_inference.InferenceError) as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{origin} does not pass ONNX's checks: {cause}") from None
    runnable = Runnable(model, origin)
    for n_rows in (1, 3, None):  # a frozen number of rows shows only at another
        values = runnable.scores(ANSWERED, take_rows(feed, slice(n_rows)))
        answered = ~np.isnan(values).any(axis=1)
        got, wanted = values[answered], expected[: len(values)][answered]
        size = abs(np.nan_to_num(wanted, posinf=0, neginf=0)).max(axis=1, keepdims=True, initial=1)
        if got.shape != wanted.shape or not np.isclose(got, wanted, 0, _TOLERANCE * size).all():
            raise InputError(
                f"{origin} gives other scores once it is wrapped, so no file was written. A row's "
                "scores must not depend on chance or on other rows: export it in evaluation mode."
            )
    if not answered.any():
        raise InputError(
            f"{origin} has no answer for any of the rows: each gives NaN, or has a missing value "
            "or a category that it cannot take. Check ",
            *(Option("calibration"), " and ", Option("columns"), "."),
        )
    return values


def _with_free_reshapes(body: ModelProto, batch: int) -> ModelProto:
    """A guess at the body for any number of rows, which the caller must check."""
    free = ModelProto()
    free.CopyFrom(body)
    graph, stage = free.graph, Stage("batch")
    constants = {tensor.name: tensor for tensor in graph.initializer} | {
        node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
    }
    for node in graph.node:
        tensor = constants.get(node.input[1]) if node.op_type == "Reshape" else None
        shape = numpy_helper.to_array(tensor).tolist() if tensor and tensor.dims else []
        if shape[:1] == [batch]:
            node.input[1] = stage.integers([0 if -1 in shape else -1, *shape[1:]])
            del node.attribute[:]  # allowzero, under which 0 would not mean "as it is"
    stage.append_to(graph)
    used = _needed(graph, RAW)[1]
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name not in used:
            del graph.initializer[at]
    return free


def _in_batches(body: ModelProto, batch: int) -> ModelProto:
    """The body for any number of rows: a loop over batches, the last filled with its last row."""
    looped = ModelProto()
    looped.CopyFrom(body)
    graph, stage = looped.graph, Stage("batch", opset_of(body))
    step = add_prefix_graph(graph, stage.prefix)
    step.output[0].type.tensor_type.shape.dim[0].dim_value = batch

    zero, one, size = stage.integers(0), stage.integers(1), stage.integers(batch)
    n_rows = stage.op("Shape", graph.input[0].name, end=1)
    last = stage.op("Max", stage.op("Sub", stage.op("Squeeze", n_rows), one), zero)
    n_filled = stage.op("Mul", stage.op("Add", stage.op("Div", last, size), one), size)
    rows = stage.op("Min", stage.op("Range", zero, n_filled, one), last)
    rows = stage.op("Reshape", rows, stage.integers([-1, batch]))
    batches = [stage.op("Gather", _with_a_spare_row(stage, value), rows) for value in graph.input]
    scores = stage.op("Scan", *batches, body=step, num_scan_inputs=len(batches))
    scores = stage.op("Flatten", scores, axis=2)
    stage.op("Slice", scores, stage.integers([0]), n_rows, output=RAW)
    del graph.node[:], graph.initializer[:], graph.sparse_initializer[:]
    stage.append_to(graph)
    return looped


def _with_a_spare_row(stage: Stage, value: ValueInfoProto) -> str:
    """Scan needs one batch even of no rows. Pad takes no text."""
    tensor = value.type.tensor_type
    if tensor.elem_type == TensorProto.STRING:
        return value.name
    rank = len(tensor.shape.dim)
    return stage.op("Pad", value.name, stage.integers(np.arange(2 * rank) == rank))
