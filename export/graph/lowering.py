"""Takes strings, float64 and the ai.onnx.ml operators out of a trained model's later stages."""

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from demur.card.schema import Card
from demur.columns.kinds import is_raw_text
from demur.export.graph.encoder import CODES
from demur.export.graph.stage import Stage, opset_of, prune
from demur.runtime.runner import open_session


def fold_strings(model: ModelProto, card: Card) -> Stage:
    """Remove what is computed from `categories` alone, and return tables to put in its place.

    The model has lost its encoder and its rejector. A raw text counts as missing, and anything
    else is a function of one category's code.
    """
    graph, stage = model.graph, Stage("tables", opset_of(model))
    kept = [name for name in card.categories if not is_raw_text(card, name)]
    constants = {tensor.name: tensor for tensor in graph.initializer}
    needs: dict[str, set[str]] = {name: set() for name in constants}
    folded: list[NodeProto] = []
    others: list[NodeProto] = []
    for node in graph.node:
        if "categories" in node.input:  # a slice of one column
            at = numpy_helper.to_array(constants[node.input[1]]).item()
            columns = {card.categories[at]}
        elif all(name in needs for name in node.input):
            columns = set().union(*(needs[name] for name in node.input))
        else:
            columns = {*card.categories, ""}
        is_foldable = "" not in columns and len(columns & set(kept)) <= 1
        needs |= dict.fromkeys(node.output, columns) if is_foldable else {}
        (folded if is_foldable and columns else others).append(node)
    read = {name for node in others for name in node.input}
    wanted = [name for node in folded for name in node.output if name in read]
    if not wanted:
        return stage

    # Row n of the probe has the code n in each category.
    known = [
        ["\u2400 unknown", "", *card.known_categories[n]] if n in kept else []
        for n in card.categories
    ]
    height = max(2, *map(len, known))
    probe = np.array([texts + [""] * (height - len(texts)) for texts in known], object).T
    n_rows = stage.op("Shape", "features", end=1)
    for name, table in zip(wanted, _run(model, wanted, probe), strict=True):
        column = next(iter(needs[name] & set(kept)), None)
        code = stage.op("Expand", stage.integers(0), n_rows)
        code = code if column is None else stage.column(CODES, kept.index(column))
        table = table[: 1 if column is None else len(known[card.categories.index(column)])]
        stage.op("Gather", stage.constant(table, table.dtype), code, output=name)
    _set_nodes(graph, others)
    return stage


def _run(model: ModelProto, outputs: list[str], categories: np.ndarray) -> list[np.ndarray]:
    part = ModelProto()
    part.CopyFrom(model)
    del part.graph.output[:], part.graph.input[:]
    part.graph.input.append(helper.make_tensor_value_info("categories", TensorProto.STRING, None))
    part.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    prune(part.graph, outputs)
    return open_session(part.SerializeToString(), "the model").run(None, {"categories": categories})


def narrow_floats(graph: GraphProto) -> None:
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.DOUBLE:
            narrow = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(narrow, tensor.name))


def unroll_trees(model: ModelProto) -> None:
    """Walk all trees at once with Gather, level by level. It is several times slower."""
    nodes = []
    for at, node in enumerate(model.graph.node):
        if node.op_type != "TreeEnsembleRegressor":
            nodes.append(node)
            continue
        stage = Stage(f"trees{at}", opset_of(model))
        _walk(stage, node)
        nodes += stage.nodes
        model.graph.initializer.extend(stage.constants)
    _set_nodes(model.graph, nodes)


def _walk(stage: Stage, node: NodeProto) -> None:
    trees = {entry.name: np.array(helper.get_attribute_value(entry)) for entry in node.attribute}
    roots = np.flatnonzero(trees["nodes_nodeids"] == 0)
    is_leaf, own = trees["nodes_modes"] == b"LEAF", np.arange(len(trees["nodes_modes"]))
    left, right = (
        np.where(is_leaf, own, roots[trees["nodes_treeids"]] + trees[f"nodes_{side}nodeids"])
        for side in ("true", "false")
    )
    values = np.zeros((len(own), trees["n_targets"]), np.float32)
    leaves = roots[trees["target_treeids"]] + trees["target_nodeids"]
    np.add.at(values, (leaves, trees["target_ids"]), trees["target_weights"])

    x = node.input[0]
    features, *sides = map(stage.integers, (trees["nodes_featureids"], left, right))
    thresholds = stage.constant(trees["nodes_values"])
    shape = stage.op("Concat", stage.op("Shape", x, end=1), stage.integers([len(roots)]), axis=0)
    at, level = stage.op("Expand", stage.integers(roots), shape), roots
    while len(level := level[~is_leaf[level]]):
        value = stage.op("GatherElements", x, stage.op("Gather", features, at), axis=1)
        goes_left = stage.op("LessOrEqual", value, stage.op("Gather", thresholds, at))
        at = stage.op("Where", goes_left, *(stage.op("Gather", side, at) for side in sides))
        level = np.concatenate([left[level], right[level]])
    total = stage.reduce("ReduceSum", stage.op("Gather", stage.constant(values), at))
    stage.op("Identity", total, output=node.output[0])


def _set_nodes(graph: GraphProto, nodes: list[NodeProto]) -> None:
    del graph.node[:]
    graph.node.extend(nodes)
