"""As `rows`, for a source that keeps its own inputs, such as images or tokens."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.common.errors import InputError, listed, quoted
from demur.common.files import open_input
from demur.export.wrapping.adapter import tensor_adapter
from demur.export.wrapping.columns import describe
from demur.export.wrapping.rows import PairedRows
from demur.export.wrapping.running import Feed, Runnable
from demur.export.wrapping.scores import FLOATS
from demur.export.wrapping.source import Port, SourceModel
from demur.tables.cells import cell_text
from demur.tables.sources import Data, is_path

_MADE_UP_TENSORS = 5
_LIKELY_SIZES = (8, 32, 224)  # of an axis that the source leaves open


def are_arrays(calibration: Data) -> bool:
    is_npz = is_path(calibration) and str(calibration).lower().endswith(".npz")
    return is_npz or isinstance(calibration, Mapping)


def tensor_rows(
    source: SourceModel, reference: Runnable, output: str, arrays: Data, card: Card, opset: int
) -> PairedRows:
    if arrays is None:
        theirs, labels = _made_up_tensors(source, reference, output), None
    else:
        theirs, labels = _labelled_tensors(source, _read_arrays(arrays), card.target)
    adapter = tensor_adapter(source, opset)
    ours = {value.name: x for value, x in zip(adapter.inputs, theirs.values(), strict=True)}
    return PairedRows(card, adapter, theirs, ours, labels)


def _read_arrays(arrays: Data) -> dict[str, NDArray[Any]]:
    if isinstance(arrays, Mapping):
        return {name: np.asarray(array) for name, array in arrays.items()}
    with open_input(arrays) as file, suppress(ValueError, TypeError, EOFError, BadZipFile):
        return dict(np.load(file))
    raise InputError(f"{arrays} must hold arrays of numbers or text, as numpy.savez writes them.")


def _labelled_tensors(
    source: SourceModel, arrays: dict[str, NDArray[Any]], target: str
) -> tuple[Feed, NDArray[np.object_]]:
    names, given = [port.name for port in source.ports], list(arrays)
    labels = arrays.pop(target, None)
    if len(names) == len(arrays) == 1:
        arrays = dict(zip(names, arrays.values(), strict=True))
    if labels is None or not arrays.keys() >= set(names):
        raise InputError(
            f"calibration needs the arrays {listed([*names, target])}, got {listed(given)}."
        )
    shapes = [list(array.shape) for array in (*(arrays[name] for name in names), labels)]
    if labels.ndim != 1 or not len(labels) or any(shape[:1] != shapes[-1] for shape in shapes):
        raise InputError(
            f"calibration needs rows, and one label in {quoted(target)} for each, "
            f"got the shapes {shapes}."
        )
    try:
        feed = {port.name: arrays[port.name].astype(port.dtype) for port in source.ports}
    except ValueError as error:
        raise InputError(f"the arrays do not suit {describe(source.ports)}: {error}.") from None
    return feed, np.array([cell_text(label) for label in labels], object)


def _made_up_tensors(source: SourceModel, reference: Runnable, output: str) -> Feed:
    rng, n_rows = np.random.default_rng(0), max(_MADE_UP_TENSORS, source.batch or 0)

    def draw(port: Port, size: int) -> NDArray[Any]:
        shape = [n_rows, *(n or size for n in port.shape[1:])]
        x = rng.normal(size=shape) if port.kind in FLOATS else rng.integers(2, size=shape)
        return (x.astype(str) if port.dtype == object else x).astype(port.dtype)

    for size in _LIKELY_SIZES:
        feed = {port.name: draw(port, size) for port in source.ports}
        with suppress(InputError):
            reference.run([output], {name: x[: source.batch] for name, x in feed.items()})
            return feed
    raise InputError(
        f"{source.origin} does not run on made-up values of {describe(source.ports)}, so the "
        "result cannot be checked. Give real ones with --calibration rows.npz."
    )
