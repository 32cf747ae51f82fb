"""POST /predict: rows as JSON objects, and a result for each."""

from msgspec.json import encode

from demur.columns.inputs import Inputs
from demur.common.errors import InputError
from demur.serve._checking import CheckedRows, check_rows, unknown_categories
from demur.serve._contract import PredictResponse, Result
from demur.serve._deciding import FIELDS, DecidedRows
from demur.serve._pipeline import Wording
from demur.serve._route import Request, Response
from demur.serve._worker import InForce


class JsonRows:
    def read(self, request: Request, now: InForce) -> tuple[CheckedRows, Wording]:
        if now.card.interface == "tensor":
            raise InputError("this model takes tensors. Send them to /v2/models/demur/infer.")
        asked, read = now.rows.read(request.body)
        rows = check_rows(
            now,
            read.inputs,
            read.kept,
            cost=asked.cost,
            probabilities=asked.probabilities,
            explain=asked.explain,
            bad_rows=asked.bad_rows,
        )
        return rows, _word

    def repeated(self, content: bytes) -> Response:
        return Response(content)


def _word(decided: DecidedRows) -> Response:
    rows, fields = decided.rows, decided.fields
    results = list(map(Result, *(fields[name] for name in FIELDS)))
    for name in fields.keys() - FIELDS:
        for result, value in zip(results, fields[name], strict=True):
            setattr(result, name, value)
    if rows.probabilities:
        for result, estimates in zip(results, decided.probabilities, strict=True):
            result.probabilities = dict(zip(rows.now.card.classes, estimates.tolist(), strict=True))
    for row, columns in unknown_categories(rows.now.card, rows.inputs).items():
        results[row].unknown_categories = columns

    cost = rows.cost if isinstance(rows.cost, float) else None
    response = PredictResponse(results, cost, rows.now.runner.content_hash)
    if isinstance(rows.inputs, Inputs) and rows.inputs.absent:
        response.absent_columns = sorted(rows.inputs.absent)
    return Response(encode(response))
