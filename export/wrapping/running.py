"""Runs a graph of the user's in batches that suit it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import EncodeError
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto

from demur.common.errors import InputError, quoted
from demur.export.wrapping.source import texts
from demur.runtime.runner import open_session

Feed = Mapping[str, NDArray[Any]]

_CELLS_A_RUN = 200_000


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
