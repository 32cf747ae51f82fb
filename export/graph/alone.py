"""Runs a part of the graph by itself, so that training sees exactly what scoring will."""

from collections.abc import Callable

from onnx import TensorProto, helper
from onnxruntime import InferenceSession

from demur.export.graph.stage import ML_DOMAIN, ML_OPSET, STRING_OPSET, Stage
from demur.runtime.runner import open_session


def session_on_cells(write: Callable[[Stage, str], str], origin: str) -> InferenceSession:
    """Return a session whose one input is `cells`, string [n], and whose output `write` makes."""
    stage = Stage("alone", STRING_OPSET)
    output = helper.make_empty_tensor_value_info(write(stage, "cells"))
    cells = helper.make_tensor_value_info("cells", TensorProto.STRING, [None])
    graph = helper.make_graph(stage.nodes, "alone", [cells], [output], stage.constants)
    opsets = [helper.make_opsetid("", STRING_OPSET), helper.make_opsetid(ML_DOMAIN, ML_OPSET)]
    model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
    return open_session(model.SerializeToString(), origin)
