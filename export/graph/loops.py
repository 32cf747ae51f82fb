"""Work that the graph does a part at a time, to bound its memory or to skip it altogether."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto, ValueInfoProto, helper

from demur.export.graph.stage import Stage


def concatenate_steps(
    stage: Stage,
    n_steps: str,
    write_step: Callable[..., str],
    inputs: dict[str, DTypeLike],
    result: DTypeLike,
) -> str:
    """Add a loop, and return the results of its steps end to end.

    Args:
        write_step: is given a stage, the step's number and the inputs, and returns a tensor's name.
        inputs: the type of each tensor that a step reads. They are passed in explicitly, because
            code that prunes a graph does not look inside loops.
        result: the type of a step's result. It has one axis, as the inputs have.
    """
    body = Stage(f"{stage.prefix.removeprefix('demur.')}loop{len(stage.nodes)}", stage.opset)
    step = helper.make_tensor_value_info(body.prefix + "step", TensorProto.INT64, [])
    goes_on = helper.make_tensor_value_info(body.prefix + "goes_on", TensorProto.BOOL, [])
    done = _vector(body.prefix + "done", result)
    given = [_vector(f"{body.prefix}input{at}", kind) for at, kind in enumerate(inputs.values())]

    found = write_step(body, step.name, *(each.name for each in given))
    names = [body.op("Identity", goes_on.name), body.op("Concat", done.name, found, axis=0)]
    names += [body.op("Identity", each.name) for each in given]
    carried = [goes_on, done, *given]
    outputs = [helper.make_value_info(n, x.type) for n, x in zip(names, carried, strict=True)]
    graph = helper.make_graph(body.nodes, "step", [step, *carried], outputs, body.constants)
    start = stage.constant(True, bool), stage.constant([], result)
    return stage.ops("Loop", 1 + len(inputs), n_steps, *start, *inputs, body=graph)[0]


def _vector(name: str, kind: DTypeLike) -> ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    return helper.make_tensor_value_info(name, element, [None])
