"""The part of a source that computes its scores, made fit to stand inside a demur file."""

import numpy as np
from google.protobuf.message import Message
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper
from onnx.compose import add_prefix_graph
from onnx.inliner import inline_local_functions
from onnx.version_converter import ConvertError, convert_version

from demur.common.errors import InputError
from demur.export.graph.stage import IR_VERSION, ML_DOMAIN, OPSET, Stage, opset_of
from demur.export.wrapping.scores import Scores
from demur.export.wrapping.source import SourceModel, attributes, reads

PREFIX = "source/"  # before each of the source's names, so that none clashes with ours
RAW = "demur.raw_scores"


def extract_body(source: SourceModel, scores: Scores) -> ModelProto:
    """A model from the source's inputs, prefixed, to RAW: [rows, scores], NaN if it has none."""
    model = inline_local_functions(source.model) if source.model.functions else source.model
    graph = model.graph
    declared = next(value for value in graph.output if value.name == scores.output).type.tensor_type
    kind = TensorProto.DOUBLE if scores.is_double else declared.elem_type or TensorProto.FLOAT
    nodes, used = needed(graph, scores.output)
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


def needed(graph: GraphProto, tensor: str) -> tuple[list[NodeProto], set[str]]:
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
