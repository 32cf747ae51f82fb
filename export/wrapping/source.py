"""The user's ONNX file: its inputs, the repairs without which it would not run, and its runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, EncodeError
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from demur.card.schema import METADATA_KEY
from demur.common.errors import InputError, quoted
from demur.common.files import FilePath
from demur.export.graph.stage import OPSET, Stage, reads
from demur.runtime.runner import open_session, read_model_file

PREFIX = "source/"  # before each of the source's names, so that none clashes with ours
Feed = Mapping[str, NDArray[Any]]

_CELLS_A_RUN = 200_000


@dataclass(frozen=True)
class Port:
    """One input of the source. Its first axis is the rows; None is a size that may vary."""

    name: str
    kind: int
    shape: tuple[int | None, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return helper.tensor_dtype_to_np_dtype(self.kind)

    @property
    def width(self) -> int | None:
        return self.shape[1] if len(self.shape) > 1 else 1


@dataclass(frozen=True)
class SourceModel:
    """A source, with what would stop it from running changed in `model`.

    Attributes:
        strict: the outputs of encoders that were set to raise on a new category. A one-hot
            encoder now gives zeros, since a demur graph must not raise.
        zipped: the labels of each ZipMap, by its output, which is now the plain matrix. A ZipMap
            of float64, as skl2onnx writes for a data frame, does not even load.
    """

    origin: str
    model: ModelProto
    ports: list[Port]
    strict: list[str]
    zipped: dict[str, list[str]]

    @property
    def batch(self) -> int | None:
        """The number of rows that each run must have, if the export froze it."""
        return max(port.shape[0] or 0 for port in self.ports) or None


def parse_onnx(path: FilePath) -> ModelProto:
    try:
        model = onnx.load_from_string(read_model_file(path))
    except DecodeError:
        model = ModelProto()
    if not model.graph.output:
        raise InputError(
            f"{path} is not an ONNX file. Convert the classifier first, with skl2onnx, "
            "onnxmltools or torch.onnx.export."
        )
    return model


def has_card(model: ModelProto) -> bool:
    return any(entry.key == METADATA_KEY for entry in model.metadata_props)


def open_source(path: FilePath) -> SourceModel:
    model = parse_onnx(path)
    if has_card(model):
        raise InputError(f"{path} has a rejector already. demur.export.rebuild changes it.")
    try:
        onnx.load_external_data_for_model(model, str(Path(path).parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(
            f"{path} keeps its weights in another file, which must lie beside it ({error})"
        ) from None

    if not any(entry.domain in ("", "ai.onnx") for entry in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", OPSET))  # XGBoost's converter names none
    constants = {tensor.name for tensor in model.graph.initializer}
    ports = [_port(value, path) for value in model.graph.input if value.name not in constants]
    if all(port.width == 1 and len(port.shape) <= 2 for port in ports):
        ports = _without_unread(model.graph, ports)
    if not ports:
        raise InputError(f"{path} is not a classifier: it has no inputs.")
    _spell_booleans(model.graph, ports)
    return SourceModel(str(path), model, ports, _relax_encoders(model.graph), _unzip(model.graph))


def _without_unread(graph: GraphProto, ports: list[Port]) -> list[Port]:
    """skl2onnx makes an input of each column, even of an ID that the pipeline drops."""
    read = {value.name for value in graph.output}.union(*map(reads, graph.node))
    for value in [value for value in graph.input if value.name not in read]:
        graph.input.remove(value)
    return [port for port in ports if port.name in read]


def _relax_encoders(graph: GraphProto) -> list[str]:
    # skl2onnx gives a LabelEncoder a default only where scikit-learn's encoder had one.
    strict = [
        node.output[0]
        for node in graph.node
        if node.op_type == "LabelEncoder"
        and not any(entry.name.startswith("default_") for entry in node.attribute)
    ]
    for node in (node for node in graph.node if node.op_type == "OneHotEncoder"):
        for entry in node.attribute:
            if entry.name == "zeros" and not entry.i:
                entry.i = 1
                strict.append(node.output[0])
    return strict


def _spell_booleans(graph: GraphProto, ports: list[Port]) -> None:
    """skl2onnx looks a boolean column up among the texts "False" and "True", which cannot load."""
    stage, booleans = Stage("booleans"), {port.name for port in ports if port.dtype == bool}
    for node in graph.node:
        if node.op_type == "LabelEncoder" and node.input[0] in booleans:
            words = (stage.constant(word, object) for word in ("True", "False"))
            node.input[0] = stage.op("Where", node.input[0], *words)
    prepend(stage, graph)


def prepend(stage: Stage, graph: GraphProto) -> None:
    for node in reversed(stage.nodes):
        graph.node.insert(0, node)
    graph.initializer.extend(stage.constants)


def _unzip(graph: GraphProto) -> dict[str, list[str]]:
    zipped = {}
    for node in (node for node in graph.node if node.op_type == "ZipMap"):
        zipped[node.output[0]] = class_labels(node)
        node.CopyFrom(helper.make_node("Identity", node.input, node.output))
    for value in (*graph.output, *graph.value_info):
        if value.type.sequence_type.elem_type.HasField("map_type"):
            value.ClearField("type")
    return zipped


def class_labels(node: NodeProto) -> list[str]:
    entries = (entry for entry in node.attribute if entry.name.startswith("classlabels_"))
    return [text for entry in entries for text in texts(entry.strings or entry.ints)]


def _port(value: ValueInfoProto, path: FilePath) -> Port:
    tensor = value.type.tensor_type
    if not tensor.shape.dim:
        raise InputError(
            f"each input of {path} must be a tensor whose first axis is the rows, "
            f"and {quoted(value.name)} is not."
        )
    shape = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    return Port(value.name, tensor.elem_type, shape)


def attributes(node: NodeProto) -> dict[str, Any]:
    return {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}


def texts(values: Sequence[bytes | float]) -> list[str]:
    """The labels or categories that an attribute lists."""
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]


def count_rows(feed: Feed) -> int:
    return len(next(iter(feed.values())))


def take_rows(feed: Feed, rows: slice | NDArray[np.integer]) -> Feed:
    return {name: np.ascontiguousarray(array[rows]) for name, array in feed.items()}


class Runnable:
    """A graph of the user's, or one made from it. Whatever goes wrong is an InputError."""

    def __init__(self, model: ModelProto, origin: str, batch: int | None = None) -> None:
        self._origin, self._batch = origin, batch
        try:
            self._session = open_session(model.SerializeToString(), origin)
        except (InputError, EncodeError) as error:
            cause = _cause(error.__context__ or error)
            kinds = {value.type.tensor_type.elem_type for value in model.graph.input}
            if TensorProto.DOUBLE in kinds:
                cause += ". Some operators lack float64: export it with float32 inputs."
            raise InputError(f"{origin} does not load in onnxruntime: {cause}") from None

    def run(self, outputs: Sequence[str], feed: Feed) -> list[Any]:
        try:
            return self._session.run(outputs, feed)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{self._origin} fails on these rows: {_cause(error)}") from None

    def output_types(self) -> dict[str, str]:
        return {output.name: output.type for output in self._session.get_outputs()}

    def scores(self, output: str, feed: Feed) -> NDArray[np.float64]:
        """[rows, scores]."""
        parts = []
        for rows in self._batches(feed):
            (part,) = self.run([output], take_rows(feed, rows))
            if part.ndim == 0 and len(rows) == 1:
                part = part[None]
            if part.shape[:1] != (len(rows),) or sum(size > 1 for size in part.shape[1:]) > 1:
                raise InputError(
                    f"a classifier gives one row of scores for each row, but {self._origin} gives "
                    f"{quoted(output)} the shape {list(part.shape)} for {len(rows)} rows."
                )
            parts.append(part.reshape(len(rows), -1))
        return np.concatenate(parts)[: count_rows(feed)].astype(np.float64)

    def labels(self, output: str, feed: Feed) -> list[str]:
        parts = [self.run([output], take_rows(feed, rows))[0] for rows in self._batches(feed)]
        return texts(np.concatenate(parts, axis=None).tolist())

    def _batches(self, feed: Feed) -> Iterator[NDArray[np.integer]]:
        n_rows = count_rows(feed)
        size = self._batch or _CELLS_A_RUN // sum(array[0].size for array in feed.values()) + 1
        for start in range(0, n_rows, size):
            stop = start + size if self._batch else min(start + size, n_rows)
            yield np.arange(start, stop).clip(max=n_rows - 1)


def _cause(error: BaseException) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split())[:400]
