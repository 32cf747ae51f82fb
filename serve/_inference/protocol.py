"""Which tensors go in, and which come out."""

from functools import partial
from typing import Any

from msgspec import UNSET
from msgspec.json import encode
from starlette.responses import Response

from demur.card.schema import Card
from demur.common.errors import InputError, listed, quoted, suggestion
from demur.serve._deciding.checking import CheckedRows, check_rows, unknown_categories
from demur.serve._deciding.pipeline import Wording
from demur.serve._deciding.running import DecidedRows
from demur.serve._http.routing import Request
from demur.serve._inference.inputs import graph_inputs, read_inputs
from demur.serve._inference.tensors import (
    InferParameters,
    InferRequest,
    InferResponse,
    OutputTensor,
    SentTensors,
    as_response,
    with_outputs,
)
from demur.serve._state.worker import InForce

MODEL_NAME, MODEL_VERSION = "demur", "1"

_DATATYPES = {
    "prediction": "BYTES",
    "rejected": "BOOL",
    "best_guess": "BYTES",
    "confidence": "FP32",
    "reason": "BYTES",
    "detail": "BYTES",
    "cost": "FP64",
    "class_index": "INT64",
    "probabilities": "FP32",
    "guaranteed": "BOOL",
    "decision_id": "BYTES",
    # A row's value in these is a list, which is sent as JSON text.
    "unknown_categories": "BYTES",
    "shortlist": "BYTES",
    "because": "BYTES",
}


def model_metadata(now: InForce) -> dict[str, Any]:
    outputs = [
        {"name": name, "datatype": _DATATYPES[name], "shape": _shape(name, -1, now.card)}
        for name in _outputs(now, explain=False)
    ]
    return {
        "name": MODEL_NAME,
        "versions": [MODEL_VERSION],
        "platform": "onnx_onnxv1",
        "inputs": _inputs(now),
        "outputs": outputs,
    }


def _inputs(now: InForce) -> list[dict[str, Any]]:
    card = now.card
    columns = dict.fromkeys(card.numbers, "FP64") | dict.fromkeys(card.categories, "BYTES")
    for name in filter(None, [*now.required_columns, now.policy.stake_in_force]):
        columns.setdefault(name, "FP64" if name == now.policy.stake_in_force else "BYTES")
    inputs = [{"name": name, "datatype": kind, "shape": [-1]} for name, kind in columns.items()]
    return inputs if card.columns else [*graph_inputs(now.runner), *inputs]


def _outputs(now: InForce, *, explain: bool) -> list[str]:
    card = now.card
    has = {
        "probabilities": card.has_probabilities,
        "guaranteed": card.guarantee,
        "decision_id": now.recorder,
        "unknown_categories": card.categories,
        "shortlist": card.shortlist,
        "because": explain,
    }
    return [name for name in _DATATYPES if has.get(name, True)]


def _shape(output: str, n_rows: int, card: Card) -> list[int]:
    return [n_rows, len(card.classes)] if output == "probabilities" else [n_rows]


class InferenceProtocol:
    def read(self, request: Request, now: InForce) -> tuple[CheckedRows, Wording]:
        tensors = SentTensors(request)
        options = tensors.request.parameters or InferParameters()
        is_binary = _wanted(tensors.request, options, _outputs(now, explain=bool(options.explain)))
        inputs, kept, cost = read_inputs(tensors, options, now)
        rows = check_rows(
            now,
            inputs,
            kept,
            cost=cost,
            probabilities="probabilities" in is_binary,
            explain=options.explain,
            bad_rows=options.bad_rows,
        )
        return rows, partial(_word, tensors.request.id, is_binary)

    def repeated(self, content: bytes) -> Response:
        return as_response(content)


def _wanted(request: InferRequest, options: InferParameters, names: list[str]) -> dict[str, bool]:
    """The outputs to send, and whether each goes as bytes."""
    wanted = {}
    for output in request.outputs or ():
        if output.name not in names:
            raise InputError(
                f"the outputs are {listed(names, len(names))}, got {quoted(output.name)}."
                + suggestion(output.name[:100], names)
            )
        own = output.parameters.binary_data if output.parameters else None
        wanted[output.name] = options.binary_data_output if own is None else own
    return wanted or dict.fromkeys(names, options.binary_data_output)


def _word(request_id: str | None, is_binary: dict[str, bool], decided: DecidedRows) -> Response:
    now, n_rows = decided.rows.now, decided.rows.n_rows
    response = InferResponse(
        MODEL_NAME,
        MODEL_VERSION,
        {"model": now.runner.content_hash},
        [
            OutputTensor(name, _DATATYPES[name], _shape(name, n_rows, now.card))
            for name in is_binary
        ],
        UNSET if request_id is None else request_id,
    )
    return with_outputs(response, {name: _values(name, decided) for name in is_binary}, is_binary)


def _values(output: str, decided: DecidedRows) -> Any:
    if output == "probabilities":
        return decided.probabilities
    if output == "class_index":
        index = {name: at for at, name in enumerate(decided.rows.now.card.classes)}
        return [index[name] for name in decided.fields["best_guess"]]
    if output == "unknown_categories":
        found = unknown_categories(decided.rows.now.card, decided.rows.inputs)
        return [encode(found.get(row, [])).decode() for row in range(decided.rows.n_rows)]
    if output in ("shortlist", "because"):
        return [encode(value).decode() for value in decided.fields[output]]
    return decided.fields[output]
