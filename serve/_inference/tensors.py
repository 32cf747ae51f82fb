"""Tensors as the Open Inference Protocol sends them: in JSON, or as bytes after the JSON."""

import json
import math
from collections.abc import Mapping
from itertools import chain
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import UNSET, Meta, UnsetType
from numpy.typing import NDArray
from starlette.responses import Response

from demur.common.errors import InputError, quoted
from demur.serve._deciding.contract import BadRows, Explain, Share
from demur.serve._http.bodies import Body, read_body
from demur.serve._http.routing import JSON, Request

_HEADER_LENGTH = "inference-header-content-length"
_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BYTES": np.dtype(object),
}
_IN_JSON: dict[str, Any] = {
    "b": list[bool],
    "u": list[int],
    "i": list[int],
    "f": list[float | None],
    "O": list[str | None],
}
_Size = Annotated[int, Meta(ge=0, le=1 << 40)]
Datatype: Any = Literal[tuple(_DTYPES)]


class InputParameters(Body):
    """Other content types, such as base64, would change what the data mean."""

    binary_data_size: _Size | None = None
    content_type: Literal["np", "str", "datetime"] | UnsetType | None = UNSET


class InputTensor(Body):
    name: str
    shape: Annotated[list[_Size], Meta(max_length=32)]
    datatype: Datatype
    parameters: InputParameters | None = None
    data: list[Any] | None = None


class OutputParameters(Body):
    binary_data: bool | None = None
    content_type: Any = None


class WantedOutput(Body):
    name: str
    parameters: OutputParameters | None = None


class InferParameters(Body):
    """The last four are other servers' own, which clients add and which change no decision."""

    cost: Share | None = None
    explain: Explain = None
    bad_rows: BadRows = "stop"
    binary_data_output: bool = False
    content_type: Any = None
    headers: Any = None
    priority: Any = None
    timeout: Any = None


class InferRequest(Body):
    """One tensor for each column, or the graph's own inputs."""

    inputs: list[InputTensor]
    id: str | None = None
    model_name: str | None = None
    parameters: InferParameters | None = None
    outputs: list[WantedOutput] | None = None


class OutputTensor(Body):
    name: str
    datatype: Datatype
    shape: list[int]
    parameters: InputParameters | UnsetType = UNSET
    data: list[Any] | UnsetType = UNSET


class InferResponse(Body):
    """`parameters.model` is the content hash of the model that decided."""

    model_name: str
    model_version: str
    parameters: dict[str, str]
    outputs: list[OutputTensor]
    id: str | UnsetType = UNSET


class SentTensors:
    """A request's inputs. Each is decoded only on demand, once its shape has been checked."""

    def __init__(self, request: Request) -> None:
        body = request.body
        length = request.headers.get(_HEADER_LENGTH.encode(), b"%d" % len(body))
        if not (length.isdigit() and len(length) < 20 and (at := int(length)) <= len(body)):
            raise InputError("Inference-Header-Content-Length must be a length within the body.")
        self.request = read_body(body[:at], InferRequest, usual=InferRequest, allow_nan=True)
        self.inputs = {tensor.name: tensor for tensor in self.request.inputs}
        if len(self.inputs) < len(self.request.inputs):
            raise InputError("each input must have a name of its own.")
        self._bytes, view = {}, memoryview(body)
        for name, tensor in self.inputs.items():
            if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
                self._bytes[name] = view[at : at + size]
                at += size
        if at != len(body):
            raise InputError(
                f"the JSON and each binary_data_size add up to {at:,} bytes, "
                f"but the body has {len(body):,}."
            )

    def flat(self, name: str) -> NDArray[Any]:
        """An input's values in row-major order."""
        tensor = self.inputs[name]
        dtype, n_values = _DTYPES[tensor.datatype], math.prod(tensor.shape)
        try:
            if (name in self._bytes) == (tensor.data is not None):
                raise ValueError("it must have either data or a binary_data_size")
            if tensor.data is not None:
                values = _from_json(tensor.data, dtype)
            elif dtype.hasobject:
                values = _texts(self._bytes[name], n_values)
            else:
                values = np.frombuffer(self._bytes[name], dtype)
            if len(values) != n_values:
                raise ValueError(f"its shape has {n_values:,} values and its data {len(values):,}")
        except (ValueError, OverflowError, msgspec.ValidationError) as error:
            raise InputError(f"input {quoted(name)} is not {tensor.datatype}: {error}.") from None
        return values


def _from_json(data: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    while data and all(type(part) is list for part in data):
        data = list(chain.from_iterable(data))
    with np.errstate(over="ignore"):  # such a number becomes infinite, which is a bad cell
        return np.array(msgspec.convert(data, _IN_JSON[dtype.kind]), dtype)


def _texts(content: memoryview, n_values: int) -> NDArray[np.object_]:
    """Each is its length in four bytes, and then its UTF-8."""
    texts, at = list[str](), 0
    while at < len(content) and len(texts) < n_values:
        end = at + 4 + int.from_bytes(content[at : at + 4], "little")
        texts.append(str(content[at + 4 : end], "utf-8"))
        at = end
    if at != len(content):
        raise ValueError("the lengths of its values do not add up to its binary_data_size")
    return np.array(texts, object)


def with_outputs(
    response: InferResponse, values: Mapping[str, Any], is_binary: Mapping[str, bool]
) -> Response:
    """`response`, with the values of each of its outputs in the JSON or after it."""
    parts = []
    for output in response.outputs:
        dtype, column = _DTYPES[output.datatype], values[output.name]
        if not is_binary[output.name]:
            output.data = column if isinstance(column, list) else column.ravel().tolist()
            continue
        parts.append(_packed(column) if dtype.hasobject else np.asarray(column, dtype).tobytes())
        output.parameters = InputParameters(binary_data_size=len(parts[-1]))
    header = msgspec.json.encode(response)
    return _response(b"".join([header, *parts]), len(header), is_binary=bool(parts))


def as_response(content: bytes) -> Response:
    """The response that `with_outputs` gave with this content."""
    header, length = json.JSONDecoder().raw_decode(content.decode("latin-1"))
    is_binary = any("data" not in output for output in header["outputs"])
    return _response(content, length, is_binary=is_binary)


def _response(content: bytes, json_length: int, *, is_binary: bool) -> Response:
    if not is_binary:
        return Response(content, media_type=JSON)
    return Response(content, 200, {_HEADER_LENGTH: str(json_length)}, "application/octet-stream")


def _packed(texts: list[str]) -> bytes:
    encoded = {text: text.encode() for text in set(texts)}
    sized = {text: len(raw).to_bytes(4, "little") + raw for text, raw in encoded.items()}
    return b"".join(map(sized.__getitem__, texts))
