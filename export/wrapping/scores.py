"""Finds the scores among a source's outputs, and tells logits from probabilities."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, numpy_helper

from demur.common.errors import InputError, Option, listed, quoted
from demur.export.wrapping.source import Runnable, SourceModel, attributes, class_labels, texts

ScoreKind = Literal["logits", "probabilities"]

FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
ROUNDING = 2e-3  # of a sum of float16 probabilities

_LOGITS = Option("score_kind", "logits")
_FLOAT_TYPES = ("tensor(float", "tensor(double")
_KEEP_VALUES = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
_PICK_VALUES = {"Gather", "Slice", "ArrayFeatureExtractor"}


@dataclass(frozen=True)
class Scores:
    """Where a source has its scores.

    Attributes:
        output: the output's name.
        is_double: whether it is float64.
        labels: the classes as the graph names them, if it does.
        kind: what the last operator suggests that the scores are.
        label_output: the output that holds the source's own choice among `labels`, if any.
    """

    output: str
    is_double: bool
    labels: list[str]
    kind: ScoreKind | None
    label_output: str | None


def find_scores(source: SourceModel, reference: Runnable, wanted: str | None) -> Scores:
    graph = source.model.graph
    makers = {name: node for node in graph.node for name in node.output}
    types = reference.output_types()
    found = [name for name, kind in types.items() if kind.startswith(_FLOAT_TYPES)]
    if not found:
        raise InputError(
            f"a rejector needs a score for each class, but {source.origin} gives only "
            f"{listed(types)}. Export it with its probabilities."
        )
    if wanted is None and len(found) > 1:
        raise InputError(
            f"{source.origin} has several outputs that could be the scores: {listed(found)}. "
            "Name one with ",
            Option("scores"),
            ".",
        )
    name = found[0] if wanted is None else wanted
    if name not in found:
        raise InputError(Option("scores"), f" must be one of {listed(found)}, got {quoted(name)}.")
    last = _chain(makers, name, _KEEP_VALUES | _PICK_VALUES)[-1:]
    labels = _labels(source, _chain(makers, name, _KEEP_VALUES))
    kind = _kind_of(last[0], makers) if last else None
    chosen = [output for output in types if labels and output in ("label", "output_label")]
    return Scores(name, types[name] == "tensor(double)", labels, kind, next(iter(chosen), None))


def _chain(makers: dict[str, NodeProto], name: str, through: set[str]) -> list[NodeProto]:
    """The nodes that lead to a tensor, backwards, up to the first of another type."""
    chain: list[NodeProto] = []
    while name in makers and len(chain) < len(makers):
        chain.append(node := makers[name])
        if node.op_type not in through:
            break
        name = node.input[0]
    return chain


def _labels(source: SourceModel, chain: list[NodeProto]) -> list[str]:
    graph = source.model.graph
    for node in chain:
        if node.output[0] in source.zipped:
            return source.zipped[node.output[0]]
    for tensor in graph.initializer:
        if tensor.name == "classes":  # where skl2onnx looks up the label of the best score
            return texts(numpy_helper.to_array(tensor).ravel().tolist())
    named = [*filter(None, map(class_labels, chain))] or [
        *filter(None, map(class_labels, graph.node))
    ]
    return named[0] if len(named) == 1 else []


def _kind_of(node: NodeProto, makers: dict[str, NodeProto]) -> ScoreKind | None:
    if node.op_type in ("Softmax", "Sigmoid"):
        return "probabilities"
    if attributes(node).get("post_transform") in (b"SOFTMAX", b"SOFTMAX_ZERO", b"LOGISTIC"):
        return "probabilities"
    terms = [makers[name] for name in node.input if name in makers and node.op_type == "Add"]
    linear = {"Gemm", "MatMul", "Conv", "LogSoftmax"}
    return "logits" if any(term.op_type in linear for term in [node, *terms]) else None


def sum_to_one(values: NDArray[np.float64]) -> bool:
    return values.shape[1] > 1 and bool((abs(values.sum(axis=1) - 1) < ROUNDING).all())


def read_kind(scores: Scores, values: NDArray[np.float64], stated: ScoreKind | None) -> ScoreKind:
    """What the scores are, from their values on some rows and else from the graph."""
    in_unit_range = bool(((values > -ROUNDING) & (values < 1 + ROUNDING)).all())
    if stated == "probabilities" and not in_unit_range:
        raise InputError(
            f"probabilities are from 0 to 1, but {quoted(scores.output)} runs from "
            f"{values.min():.3g} to {values.max():.3g}. Try ",
            _LOGITS,
            ".",
        )
    if stated:
        return stated
    if not in_unit_range:
        return "logits"
    if sum_to_one(values):
        return "probabilities"
    if scores.kind is None:
        raise InputError(
            f"{quoted(scores.output)} could be logits or probabilities: its values are from 0 to 1 "
            "but do not sum to 1. Say which with ",
            *(_LOGITS, " or ", Option("score_kind", "probabilities"), "."),
        )
    return scores.kind
