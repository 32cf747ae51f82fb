"""Two ways to let a body take any number of rows, where its export froze that number."""

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, numpy_helper
from onnx.compose import add_prefix_graph

from demur.export.graph.stage import Stage, opset_of
from demur.export.wrapping.body import RAW, needed


def with_free_reshapes(body: ModelProto, batch: int) -> ModelProto:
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
    used = needed(graph, RAW)[1]
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name not in used:
            del graph.initializer[at]
    return free


def in_batches(body: ModelProto, batch: int) -> ModelProto:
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
