"""What a source knows about each column, read from the encoders that the column reaches.

A pipeline moves columns about in many ways. Rather than follow each, a marker is put in every
column, and the source is run to see where the markers arrive.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, ValueInfoProto

from demur.export.graph.stage import subgraphs
from demur.export.wrapping.columns import Slot
from demur.export.wrapping.scores import FLOATS
from demur.export.wrapping.source import Runnable, SourceModel, attributes, texts

TRUE, FALSE = ("True", "true", "TRUE", "1"), ("False", "false", "FALSE", "0")

_LISTS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s", "keys_floats")
_READ_WORDS = ("Tokenizer", "StringSplit")
_BLIND_TO_NAN = ("MatMul", "Gemm", "LinearClassifier", "SVMClassifier")
_FIRST_MARKER = 10_000_000  # it and the next million are exact in float32


@dataclass(frozen=True)
class Known:
    """`values` is empty if the source lists none. A strict source has no answer for any other."""

    values: list[str] = field(default_factory=list)
    strict: bool = False
    takes_nan: bool = False
    is_text: bool = False

    @property
    def spellings(self) -> dict[str, str]:
        """The source's spelling of each value, by demur's: trimmed, and "" for a missing one."""
        # scikit-learn lists a missing category last, and skl2onnx writes it as Python prints it.
        word = "None" if self.values[-1:] == ["None"] else "nan"
        missing = {"": word} if word in self.values else {}
        trimmed = {value.strip(): value for value in self.values}
        return missing | trimmed | {value: value for value in self.values if value == value.strip()}


def read_known(source: SourceModel, slots: Sequence[Slot]) -> dict[str, Known]:
    taking_nan = _taking_nan(source, slots)
    known = {
        name: Known([*FALSE, *TRUE], strict=True)
        if slot.port.dtype == bool
        else Known(takes_nan=name in taking_nan)
        for slot in slots
        for name in slot.columns
    }
    nodes = source.model.graph.node
    encoders = [node for node in nodes if _listed_values(node) or node.op_type in _READ_WORDS]
    if not encoders:
        return known
    markers = {name: _FIRST_MARKER + at for at, name in enumerate(known)}
    columns = {str(marker): name for name, marker in markers.items()}
    arrivals = _tracer(source, slots, encoders)(markers)
    for node, arrived in zip(encoders, arrivals, strict=True):
        seen = {text.removesuffix(".0") for text in texts(arrived.ravel().tolist())}
        for name in (columns[marker] for marker in seen & columns.keys()):
            known[name] = replace(
                known[name],
                values=list(dict.fromkeys(known[name].values + _listed_values(node))),
                strict=known[name].strict or node.output[0] in source.strict,
                is_text=known[name].is_text or node.op_type in _READ_WORDS,
            )
    return {
        name: Known(is_text=True) if column.is_text else column for name, column in known.items()
    }


def _taking_nan(source: SourceModel, slots: Sequence[Slot]) -> set[str]:
    """The columns in which a NaN has a meaning: a pipeline may impute some and not others."""
    nodes = source.model.graph.node
    names = {name for slot in slots if slot.port.kind in FLOATS for name in slot.columns}
    blind = [node for node in nodes if _is_blind_to_nan(node, source.model.producer_name)]
    if not handles_nan(nodes):
        return set()
    if not blind:
        return names
    trace = _tracer(source, slots, blind)
    zeros = {name: 0 for slot in slots for name in slot.columns}
    return {
        name for name in names if not any(np.isnan(x).any() for x in trace(zeros | {name: np.nan}))
    }


def _is_blind_to_nan(node: NodeProto, producer: str) -> bool:
    """skl2onnx sends a missing value to the right at every split, whatever the trees learnt."""
    if node.op_type.startswith("TreeEnsemble") and producer == "skl2onnx":
        return not any(attributes(node).get("nodes_missing_value_tracks_true", []))
    return node.op_type in _BLIND_TO_NAN


def _tracer(
    source: SourceModel, slots: Sequence[Slot], nodes: Sequence[NodeProto]
) -> Callable[[Mapping[str, float]], list[NDArray[Any]]]:
    """A function from a value for each column to what then arrives at each of these nodes."""
    traced = ModelProto()
    traced.CopyFrom(source.model)
    watched = [node.input[0] for node in nodes]
    del traced.graph.output[:]
    traced.graph.output.extend(ValueInfoProto(name=name) for name in dict.fromkeys(watched))
    runnable, n_rows = Runnable(traced, source.origin), source.batch or 1
    return lambda row: runnable.run(watched, {s.port.name: _filled(s, row, n_rows) for s in slots})


def _listed_values(node: NodeProto) -> list[str]:
    if node.op_type not in ("OneHotEncoder", "LabelEncoder"):
        return []
    lists = attributes(node)
    return [text for name in _LISTS for text in texts(lists.get(name, []))]


def _filled(slot: Slot, values: Mapping[str, float], n_rows: int) -> NDArray[Any]:
    row = np.array([values[name] for name in slot.columns])
    with np.errstate(over="ignore"):
        row = (row.astype(str) if slot.port.dtype == object else row).astype(slot.port.dtype)
    return np.tile(row, (n_rows, 1) if len(slot.port.shape) == 2 else n_rows)


def handles_nan(nodes: Sequence[NodeProto]) -> bool:
    """Whether a graph has any operator by which it could give a missing number a meaning."""
    return any(
        node.op_type.startswith(("TreeEnsemble", "Imputer", "IsNaN"))
        or (node.op_type == "Equal" and node.input[0] == node.input[1])
        or any(handles_nan(graph.node) for graph in subgraphs(node))
        for node in nodes
    )
