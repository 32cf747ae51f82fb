"""Moves values between Python, NumPy and Arrow through their buffers.

`pa.array`, `pa.scalar` and `to_numpy` each import pandas where it is installed, to learn whether
they have been given one of its objects, and that takes longer than scoring 100,000 rows. Any
Python value that is passed to an Arrow kernel goes through `pa.scalar` too. Code on the way from
a file to a scored file therefore uses these instead.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Column: TypeAlias = pa.Array | pa.ChunkedArray


def from_numpy(values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> pa.Array:
    """Numbers or booleans."""
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    valid = None if missing is None else _bits(~missing)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def from_texts(texts: Iterable[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return from_slices(b"".join(encoded), offsets).view(pa.string())


def from_slices(data: bytes, bounds: NDArray[np.int32]) -> pa.Array:
    """The pieces of `data` between the bounds, as a binary array."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


@lru_cache(64)
def scalar(value: str | float | None) -> pa.Scalar:
    """A value for a kernel's argument. None is missing text."""
    if value is None:
        return pa.nulls(1, pa.string())[0]
    return (from_texts([value]) if isinstance(value, str) else from_numpy(np.array([value])))[0]


def to_numpy(column: Column) -> NDArray[Any]:
    """Numbers or booleans, read-only. A null float is NaN, and any other null is 0 or False."""
    array = whole(column)
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    if array.null_count:
        filling = np.nan if pa.types.is_floating(array.type) else 0
        array = array.fill_null(scalar(filling).cast(array.type))
    return np.from_dlpack(array)


def whole(column: Column) -> pa.Array:
    """A column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    chunks = column.chunks or [pa.nulls(0, column.type)]
    return chunks[0] if len(chunks) == 1 else column.combine_chunks()


def joined(text: pa.Array) -> bytes:
    """The values of a string or binary array, end to end."""
    offsets = _offsets(text)
    return text.buffers()[2][offsets[0] : offsets[-1]].to_pybytes()


def first_bytes(text: pa.Array) -> NDArray[np.uint8]:
    """Of each value that is not empty."""
    offsets = _offsets(text)
    starts = offsets[:-1][offsets[1:] > offsets[:-1]]
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[starts]


def _offsets(text: pa.Array) -> NDArray[np.int32]:
    if not len(text):
        return np.zeros(1, np.int32)
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)


def _bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
