"""What a source knows about each column, read from the encoders that the column reaches.

A pipeline moves columns about in many ways. Rather than follow each, a marker is put in every
column, and the source is run to see where the markers arrive.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, ValueInfoProto

from demur.export._wrap.columns import Slot
from demur.export._wrap.source import Runnable, Source, attributes, subgraphs, texts

TRUE, FALSE = ("True", "true", "TRUE", "1"), ("False", "false", "FALSE", "0")

_LISTS = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s")
_FIRST_MARKER = 10_000_000  # it and the next million are exact in float32


@dataclass(frozen=True)
class Known:
    """`values` is empty if the source lists none. A strict source has no answer for any other."""

    values: list[str] = field(default_factory=list)
    strict: bool = False

    @property
    def spellings(self) -> dict[str, str]:
        """The source's spelling of each value, by demur's: trimmed, and "" for pandas' NaN."""
        missing = {"": "nan"} if "nan" in self.values else {}
        trimmed = {value.strip(): value for value in self.values}
        return missing | trimmed | {value: value for value in self.values if value == value.strip()}


def read_known(source: Source, slots: Sequence[Slot]) -> dict[str, Known]:
    known = {
        name: Known([*FALSE, *TRUE], strict=True) if slot.port.dtype == bool else Known()
        for slot in slots
        for name in slot.columns
    }
    encoders = [node for node in source.model.graph.node if _listed_values(node)]
    if not encoders:
        return known
    markers = {name: _FIRST_MARKER + at for at, name in enumerate(known)}
    feed = {slot.port.name: _marked(slot, markers, source.batch or 1) for slot in slots}

    traced = ModelProto()
    traced.CopyFrom(source.model)
    watched = list(dict.fromkeys(node.input[0] for node in encoders))
    del traced.graph.output[:]
    traced.graph.output.extend(ValueInfoProto(name=name) for name in watched)
    arrived = dict(zip(watched, Runnable(traced, source.origin).run(watched, feed), strict=True))
    columns = {str(marker): name for name, marker in markers.items()}
    for node in encoders:
        seen = set(texts(arrived[node.input[0]].ravel().tolist()))
        for name in (columns[marker] for marker in seen & columns.keys()):
            values = list(dict.fromkeys(known[name].values + _listed_values(node)))
            known[name] = Known(values, known[name].strict or node.output[0] in source.strict)
    return known


def _listed_values(node: NodeProto) -> list[str]:
    if node.op_type not in ("OneHotEncoder", "LabelEncoder"):
        return []
    lists = attributes(node)
    return [text for name in _LISTS for text in texts(lists.get(name, []))]


def _marked(slot: Slot, markers: dict[str, int], n_rows: int) -> NDArray[Any]:
    row = np.array([markers[name] for name in slot.columns])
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
