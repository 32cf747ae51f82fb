"""The `paper` preset's network as ONNX nodes."""

from functools import reduce

from demur.export.graph.stage import Stage
from demur.train._graph.scorers.base import Tensors
from demur.train._paper.preset import PaperNetwork


def write(stage: Stage, network: PaperNetwork, rows: Tensors) -> str:
    values, missing, codes = rows.values, rows.missing, rows.codes
    state = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    n_numbers = len(state["features.mean"])
    weight = state["hidden.weight"].T
    terms = [stage.constant(state["hidden.bias"])]

    if values is not None and missing is not None:
        centred = stage.op("Sub", values, stage.constant(state["features.mean"]))
        standard = stage.op("Div", centred, stage.constant(state["features.scale"]))
        standard = stage.op("Where", missing, stage.constant(0), standard)
        terms.append(stage.op("MatMul", standard, stage.constant(weight[:n_numbers])))

    if codes is not None:
        # A one-hot row times a matrix is a sum of the matrix's rows.
        common = stage.op("Less", codes, stage.integers(state["features.widths"]))
        kept = stage.op("Where", common, codes, stage.integers(0))
        ones = stage.op("Add", kept, stage.integers(state["features.offsets"]))
        picked = stage.op("Gather", stage.constant(weight[n_numbers:]), ones)
        terms.append(stage.reduce("ReduceSum", picked))

    hidden = stage.op("Relu", reduce(lambda a, b: stage.op("Add", a, b), terms))
    scores = stage.op("MatMul", hidden, stage.constant(state["output.weight"].T))
    return stage.op("Add", scores, stage.constant(state["output.bias"]))
