"""A small builder for one stage of an ONNX graph."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

# The oldest pair that has every operator we need, and so the one that most runtimes load.
OPSET = 17
ML_OPSET = 2
IR_VERSION = 8
STRING_OPSET = 20  # which can take strings apart. Only a model that does so asks for it.

ML_DOMAIN = "ai.onnx.ml"
SCORES = "scores"
NOVELTY = "demur.novelty"


class Stage:
    """Nodes and constants whose names share a prefix, by which the stage can be cut out again."""

    def __init__(self, name: str, opset: int = OPSET) -> None:
        self.prefix = f"demur.{name}/"
        self.opset = opset
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._shared: dict[str, str] = {}

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32, name: str = "") -> str:
        """Add a constant, and return its name. Text takes the dtype `object`."""
        name = self.prefix + (name or f"constant{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype=dtype), name))
        return name

    def integers(self, value: ArrayLike) -> str:
        array = np.asarray(value, np.int64)
        if array.size > 1:
            return self.constant(array, np.int64)
        key = str(array.tolist())
        if key not in self._shared:
            self._shared[key] = self.constant(array, np.int64)
        return self._shared[key]

    def op(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        name = f"{self.prefix}{kind}{len(self.nodes)}"
        output = output or name
        self.nodes.append(helper.make_node(kind, inputs, [output], name, **attributes))
        return output

    def ops(self, kind: str, n_outputs: int, *inputs: str, **attributes: Any) -> list[str]:
        first = self.op(kind, *inputs, **attributes)
        self.nodes[-1].output.extend(f"{first}.{at}" for at in range(1, n_outputs))
        return list(self.nodes[-1].output)

    def cast(self, x: str, to: int = TensorProto.FLOAT) -> str:
        return self.op("Cast", x, to=to)

    def reduce(self, kind: str, x: str, axis: int = 1, *, keep: bool = False) -> str:
        """A Reduce operator over one axis, which the opsets take in two different ways."""
        if kind == "ReduceSum" or self.opset >= 18:
            return self.op(kind, x, self.integers([axis]), keepdims=int(keep))
        return self.op(kind, x, axes=[axis], keepdims=int(keep))

    def any(self, flags: str) -> str:
        """Whether each row of a boolean matrix holds a true."""
        return self.op("Greater", self.reduce("ReduceSum", self.cast(flags)), self.constant(0))

    def columns(self, x: str, start: int, stop: int) -> str:
        bounds = self.integers([start]), self.integers([stop])
        return self.op("Slice", x, *bounds, self.integers([1]))

    def column(self, x: str, at: int) -> str:
        """[rows]. Unlike Gather, this takes the [0, 0] that StringSplit makes of no rows."""
        return self.flat(self.columns(x, at, at + 1))

    def flat(self, x: str) -> str:
        return self.op("Reshape", x, self.integers([-1]))

    def upright(self, x: str) -> str:
        """[rows] as [rows, 1]."""
        return self.op("Unsqueeze", x, self.integers([1]))

    def side_by_side(self, blocks: list[str]) -> str:
        return blocks[0] if len(blocks) == 1 else self.op("Concat", *blocks, axis=1)

    def size(self, x: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", x), self.integers(axis))

    def count_to(self, stop: str) -> str:
        return self.op("Range", self.integers(0), stop, self.integers(1))

    def places(self, flags: str) -> str:
        """Where the flags [n] are true."""
        return self.flat(self.op("NonZero", flags))

    def take(self, x: str, at: str) -> str:
        """x[at], both of one axis. onnxruntime's Gather takes several times as long over this."""
        return self.op("GatherElements", x, at)

    def take_shaped(self, x: str, at: str) -> str:
        """As `take`, in the shape of `at`."""
        return self.op("Reshape", self.take(x, self.flat(at)), self.op("Shape", at), allowzero=1)

    def kept(self, flags: str, *tensors: str) -> list[str]:
        """The entries of each where the flags [n] are true."""
        return [self.op("Compress", tensor, flags, axis=0) for tensor in tensors]

    def within(self, width: str, counts: str) -> str:
        """[n, width], which marks the first `counts` entries of each row."""
        return self.op("Less", self.count_to(width), self.upright(counts))

    def largest(self, counts: str) -> str:
        """Of int64 [n], and at least 1."""
        return self.op(
            "ReduceMax", self.op("Concat", counts, self.integers([1]), axis=0), keepdims=0
        )

    def shifted(self, x: str, first: int) -> str:
        """For each entry of int64 [n], the one before it."""
        longer = self.op("Concat", self.integers([first]), x, axis=0)
        return self.op("Slice", longer, self.integers([0]), self.integers([-1]))

    def runs(self, opens: str) -> str:
        """The run of each entry, counted from 0, where the flags [n] say which entries open one."""
        count = self.op("CumSum", self.cast(opens, TensorProto.INT64), self.integers(0))
        return self.op("Sub", count, self.integers(1))

    def sums(self, values: str, owners: str, *, like: str) -> str:
        """The sum of each owner's int64 values, in the shape of `like`."""
        zeros = self.op("Expand", self.integers(0), self.op("Shape", like))
        return self.op("ScatterElements", zeros, owners, values, reduction="add")

    def counts(self, owners: str, *, like: str) -> str:
        return self.sums(
            self.op("Expand", self.integers(1), self.op("Shape", owners)), owners, like=like
        )

    def split(self, text: str, delimiter: str, max_cuts: int) -> list[str]:
        """The pieces [n, most pieces], padded with empty ones, and how many each text has."""
        return self.ops("StringSplit", 2, text, delimiter=delimiter, maxsplit=max_cuts)

    def look_up(self, text: str, codes: Mapping[str, int], default: int = -1) -> str:
        """The code of each text, as int64."""
        return self.op(
            "LabelEncoder",
            text,
            domain=ML_DOMAIN,
            keys_strings=list(codes),
            values_int64s=list(codes.values()),
            default_int64=default,
        )

    def look_up_integers(self, keys: str, codes: Mapping[int, int], default: int = -1) -> str:
        codes = codes or {0: default}
        return self.op(
            "LabelEncoder",
            keys,
            domain=ML_DOMAIN,
            keys_int64s=list(codes),
            values_int64s=list(codes.values()),
            default_int64=default,
        )

    def append_to(self, graph: GraphProto) -> None:
        graph.node.extend(self.nodes)
        graph.initializer.extend(self.constants)


def remove_stage(graph: GraphProto, name: str) -> None:
    prefix = Stage(name).prefix
    for entries in (graph.node, graph.initializer, graph.value_info):
        for at in reversed(range(len(entries))):
            if entries[at].name.startswith(prefix):
                del entries[at]


def prune(graph: GraphProto, outputs: list[str]) -> None:
    """Remove the nodes and constants that these tensors do not need."""
    needed = set(outputs)
    for at in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[at].output):
            del graph.node[at]
        else:
            needed.update(graph.node[at].input)
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name not in needed:
            del graph.initializer[at]


def remove_unused_constants(graph: GraphProto) -> None:
    """Remove the initializers and Constant nodes that nothing reads, which runtimes warn of."""
    used = {value.name for value in (*graph.input, *graph.output)}.union(*map(reads, graph.node))
    for at in reversed(range(len(graph.node))):
        if graph.node[at].op_type == "Constant" and used.isdisjoint(graph.node[at].output):
            del graph.node[at]
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name not in used:
            del graph.initializer[at]


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    return (entry.g for entry in node.attribute if entry.HasField("g"))


def reads(node: NodeProto) -> set[str]:
    inner = (reads(inner) for graph in subgraphs(node) for inner in graph.node)
    return set(node.input).union(*inner)


def import_ml_if_used(model: ModelProto) -> None:
    """Some runtimes refuse a file that so much as names the ai.onnx.ml operators."""
    imports = model.opset_import
    at = next((at for at, entry in enumerate(imports) if entry.domain == ML_DOMAIN), None)
    version = 0 if at is None else imports.pop(at).version
    if _uses_ml(model.graph):
        imports.append(helper.make_opsetid(ML_DOMAIN, max(version, ML_OPSET)))


def _uses_ml(graph: GraphProto) -> bool:
    return any(
        node.domain == ML_DOMAIN or any(_uses_ml(entry.g) for entry in node.attribute)
        for node in graph.node
    )


def opset_of(model: ModelProto) -> int:
    return next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
