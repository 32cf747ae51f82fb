"""Reads a model's inputs from tensors: one for each column, or the graph's own."""

import math
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.records import cells_by_row
from demur.common.errors import InputError, listed, quoted
from demur.policy.succession import has_cost_column
from demur.runtime.runner import Runner
from demur.serve._deciding.checking import TensorInputs
from demur.serve._http.bodies import check_row_count
from demur.serve._inference.tensors import InferParameters, SentTensors
from demur.serve._state.worker import InForce

_ONNX_NAMES = {"float16": "FP16", "float": "FP32", "double": "FP64", "string": "BYTES"}


def graph_inputs(runner: Runner) -> list[dict[str, Any]]:
    """As the protocol's metadata has them, with -1 for a size that may vary."""
    described = []
    for node in runner.graph_inputs:
        element = node.type.removeprefix("tensor(").removesuffix(")")
        shape = [size if isinstance(size, int) else -1 for size in node.shape]
        datatype = _ONNX_NAMES.get(element, element.upper())
        described.append({"name": node.name, "datatype": datatype, "shape": shape})
    return described


def read_inputs(
    tensors: SentTensors, options: InferParameters, now: InForce
) -> tuple[Inputs | TensorInputs, dict[str, list[Any]], Any]:
    """The inputs, the cells of the columns that the cost or the log needs, and the cost."""
    card, given = now.card, tensors.inputs
    columns = card.numbers + card.categories
    own = now.runner.input_names
    is_by_column = card.interface != "tensor" and (
        given.keys().isdisjoint(own) or given.keys() >= set(columns)
    )
    cost_is_cell = (is_by_column and "cost" in columns) or "cost" in now.kept_columns
    n_rows = _n_rows(tensors)
    keep_unreadable = options.bad_rows == "reject"

    inputs: Inputs | TensorInputs
    if is_by_column:
        inputs = _from_columns(tensors, n_rows, now.runner, keep_unreadable)
    elif card.interface == "tensor":
        inputs = _as_given(tensors, now.runner)
    else:
        inputs = _from_graph_inputs(tensors, n_rows, now.runner, keep_unreadable)

    (names,), _ = cells_by_row([{name: name for name in given}], now.kept_columns)
    kept = {
        column: list(_column(tensors, name, n_rows))
        for column, name in zip(now.kept_columns, names, strict=True)
        if name is not None
    }
    if not is_by_column and isinstance(inputs, Inputs):  # a stake may be one of the inputs
        at = {name: columns.index(name) for name in now.kept_columns if name in columns}
        kept = {name: inputs.columns[i].tolist() for name, i in at.items()} | kept

    if "cost" not in given or cost_is_cell or (options.cost is not None and has_cost_column(card)):
        if options.cost is None:
            _refuse_misspelt_cost(given.keys() - {*columns, *own, *names}, card)
        return inputs, kept, options.cost
    if options.cost is not None:
        raise InputError("give the cost as a parameter or as a tensor, not both.")
    return inputs, kept, _costs(tensors)


def _n_rows(tensors: SentTensors) -> int:
    shapes = {name: tensor.shape for name, tensor in tensors.inputs.items() if name != "cost"}
    shapes = shapes or {name: tensor.shape for name, tensor in tensors.inputs.items()}
    sizes = {shape[0] if shape else 1 for shape in shapes.values()}
    if len(sizes) != 1:
        raise InputError(
            "there must be inputs, and the first size of each must be the number of rows, "
            f"got {sorted(sizes)[:8]}."
        )
    check_row_count(n_rows := sizes.pop())
    return n_rows


def _from_columns(
    tensors: SentTensors, n_rows: int, runner: Runner, keep_unreadable: bool
) -> Inputs:
    card, names = runner.card, list(tensors.inputs)
    positions = runner.reader.positions(names, "the request")
    columns = [_column(tensors, names[at], n_rows) for at in positions]
    of_numbers, categories = columns[: len(card.numbers)], columns[len(card.numbers) :]
    are_numbers = all(column.dtype.kind in "fiu" for column in of_numbers)
    numbers = np.array(of_numbers, float if are_numbers else object)
    return runner.reader.from_cells(
        numbers.reshape(len(of_numbers), n_rows).T,
        list(map(list, categories)),
        keep_unreadable=keep_unreadable,
    )


def _from_graph_inputs(
    tensors: SentTensors, n_rows: int, runner: Runner, keep_unreadable: bool
) -> Inputs:
    card = runner.card
    n_numbers, n_categories = len(card.numbers), len(card.categories)
    if card.interface == "numeric":
        features = _matrix(tensors, "features", n_rows, n_numbers + n_categories)
        if features.dtype.hasobject:
            raise InputError("input 'features' must hold numbers, got BYTES.")
        numbers = features[:, :n_numbers]
        categories = [
            [_category(card.known_categories[name], index) for index in column.tolist()]
            for name, column in zip(card.categories, features[:, n_numbers:].T, strict=True)
        ]
    else:
        numbers = _matrix(tensors, "numbers", n_rows, n_numbers)
        categories = list(map(list, _matrix(tensors, "categories", n_rows, n_categories).T))
    return runner.reader.from_cells(numbers, categories, keep_unreadable=keep_unreadable)


def _category(known: list[str], index: float) -> str:
    """A numeric-only graph takes a category's position, or NaN where it is missing."""
    if math.isnan(index):
        return ""
    return known[int(index)] if 0 <= index < len(known) else f"position {index:g}"


def _as_given(tensors: SentTensors, runner: Runner) -> TensorInputs:
    arrays = {}
    for wanted in graph_inputs(runner):
        name, tensor = wanted["name"], tensors.inputs.get(wanted["name"])
        if tensor is None or tensor.datatype != wanted["datatype"] or not tensor.shape:
            raise InputError(
                f"this model needs the input {quoted(name)}, as {wanted['datatype']} of shape "
                f"{wanted['shape']}. The request has {listed(tensors.inputs)}."
            )
        arrays[name] = tensors.flat(name).reshape(tensor.shape)
    return arrays


def _column(tensors: SentTensors, name: str, n_rows: int) -> NDArray[Any]:
    if (shape := tensors.inputs[name].shape) not in ([n_rows], [n_rows, 1]):
        raise InputError(f"input {quoted(name)} must have the shape [{n_rows}], got {shape}.")
    return tensors.flat(name)


def _matrix(tensors: SentTensors, name: str, n_rows: int, n_columns: int) -> NDArray[Any]:
    if not n_columns:
        return np.empty((n_rows, 0))
    shape = tensors.inputs[name].shape if name in tensors.inputs else None
    if shape != [n_rows, n_columns]:
        raise InputError(
            f"input {quoted(name)} must have the shape {[n_rows, n_columns]}, "
            f"got {shape or 'no such input'}."
        )
    return tensors.flat(name).reshape(shape)


def _costs(tensors: SentTensors) -> Any:
    check_row_count(math.prod(tensors.inputs["cost"].shape))
    values = tensors.flat("cost")
    if values.dtype.kind == "f":  # 0.2 in float32 stands for 0.2
        values = values.astype(str).astype(float)
    return values.tolist()[0] if len(values) == 1 else values.tolist()


def _refuse_misspelt_cost(spare: set[str], card: Card) -> None:
    """Spare tensors are passed over, as a file's spare columns are. A cost must not be."""
    for name in spare.difference(card.training.left_out if card.training else ()):
        if name[:1] in "cC" and get_close_matches(name[:20].lower(), ["cost"], cutoff=0.75):
            raise InputError(f"the model has no input {quoted(name)}. Did you mean 'cost'?")
