"""The OpenAPI document: the contract's schemas, narrowed to the model in force."""

from typing import Any

from msgspec.json import schema_components

from demur.card.schema import Card
from demur.policy.tied import only_cost
from demur.serve._deciding import contract
from demur.serve._http.bodies import MAX_BODY_BYTES
from demur.serve._inference.protocol import MODEL_NAME
from demur.serve._inference.tensors import InferRequest, InferResponse
from demur.serve._reviewing.bodies import Answered, Answers
from demur.serve._state.worker import InForce

Schema = dict[str, Any]

_REF = "#/components/schemas/{}"
_BODIES = (
    *(contract.PredictRequest, contract.PredictResponse, contract.NewCost, contract.Cost),
    *(Answers, Answered, contract.Error, InferRequest, InferResponse),
)
_PLAIN_VALUE: Schema = {"type": ["string", "number", "boolean", "null"]}
_REFUSALS = {
    "400": "The request is wrong. The message says where.",
    "401": "The key is missing or wrong.",
    "403": "This caller may not do this.",
    "408": "The body arrived too slowly.",
    "413": f"The body has more than {MAX_BODY_BYTES >> 20} MiB.",
    "415": "The body is compressed.",
    "422": "The Idempotency-Key was used for another request.",
    "503": "The log is down. Send the request again later.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat of the request gets the first response, and adds nothing to the log.",
    "schema": {"type": "string", "minLength": 1},
}


def openapi(now: InForce, *, needs_key: bool) -> Schema:
    bearer = {"type": "http", "scheme": "bearer"}
    keys = {"key": "API", "admin_key": "ADMIN", "review_key": "REVIEW"}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"demur: {now.card.target}", "version": "1"},
        "security": [{"key": []}] if needs_key else [],
        "paths": _paths(now, needs_key),
        "components": {
            "schemas": _schemas(now),
            "securitySchemes": {
                name: bearer | {"description": f"DEMUR_{word}_KEY"} for name, word in keys.items()
            },
        },
    }


def _paths(now: InForce, needs_key: bool) -> Schema:
    keyless: list[Schema] = [] if needs_key else [{}]
    repeatable = {"parameters": [_IDEMPOTENCY_KEY]} if now.recorder else {}
    predict = _operation("predict", "Decide rows", "PredictResponse", "PredictRequest")
    infer = _operation("infer", "Decide tensors, as in KServe V2", "InferResponse", "InferRequest")
    put_cost = _operation("put_cost", "Change this server's default cost", "Cost", "NewCost")
    answer = _operation("post_answers", "Log the true classes of decisions", "Answered", "Answers")
    paths = {
        "/predict": {"post": predict | repeatable},
        f"/v2/models/{MODEL_NAME}/infer": {"post": infer | repeatable},
        "/answers": {
            "post": answer | repeatable | {"security": [{"key": []}, {"review_key": []}, *keyless]}
        },
        "/model": {"get": _operation("get_model", "The card of the model in force", "Card")},
        "/cost": {
            "get": _operation("get_cost", "The default cost in force", "Cost"),
            "put": put_cost | {"security": [{"admin_key": []}, *keyless]},
        },
        "/metrics": {"get": _operation("get_metrics", "Prometheus metrics")},
        "/livez": {"get": _operation("livez", "Whether it is alive") | {"security": []}},
        "/readyz": {"get": _operation("readyz", "Whether it can decide") | {"security": []}},
    }
    lacks = {"/predict": not now.card.columns, "/answers": not now.recorder}
    return {path: methods for path, methods in paths.items() if not lacks.get(path)}


def _schemas(now: InForce) -> Schema:
    card = now.card
    schemas = schema_components(_BODIES, ref_template=_REF.format("{name}"))[1]
    request, result = (schemas[name]["properties"] for name in ("PredictRequest", "Result"))
    request["rows"]["items"] = {"$ref": _REF.format("Row")}
    result["prediction"] = {"enum": [*card.classes, card.reject_label]}
    result["best_guess"] = {"enum": card.classes}
    if (cost := only_cost(card)) is not None:
        tied = {"type": "number", "const": cost}
        schemas["NewCost"]["properties"]["cost"] = tied
        request["cost"]["anyOf"] = [tied, {"type": "array", "items": tied}, {"type": "null"}]
        request["probabilities"] = {"const": False}
    of_card = Card.model_json_schema(ref_template=_REF.format("{model}"), mode="serialization")
    return {**of_card.pop("$defs"), "Card": of_card, "Row": _row(now), **schemas}


def _row(now: InForce) -> Schema:
    number = {"type": ["number", "string", "null"]}
    columns: Schema = {}
    for column in now.runner.reader.columns:
        columns[column.name] = number if column.name in now.card.numbers else _PLAIN_VALUE
        examples = {"examples": column.known[:10]} if column.known else {}
        columns[column.name] = columns[column.name] | {"description": column.meaning} | examples
    required = dict.fromkeys(columns)
    if stake := now.policy.stake_in_force:
        meaning = "The price of a mistake on this row. Needed unless the request gives a cost."
        columns[stake] = number | {"description": meaning}
    for name in now.required_columns:
        meaning = "The ID for the log." if name == now.id_column else "Kept in the log."
        columns.setdefault(name, _PLAIN_VALUE | {"description": meaning})
        required[name] = None
    return {
        "type": "object",
        "description": "Other keys are ignored, but a cost must stand beside the rows.",
        "properties": columns,
        "required": list(required),
        "additionalProperties": _PLAIN_VALUE,
    }


def _operation(name: str, summary: str, response: str = "", body: str = "") -> Schema:
    content = _json(response) if response else {"text/plain": {"schema": {"type": "string"}}}
    responses = {"200": {"description": summary, "content": content}}
    for status in _REFUSALS if body else ("400", "401", "503"):
        responses[status] = {"description": _REFUSALS[status], "content": _json("Error")}
    request = {"requestBody": {"required": True, "content": _json(body)}} if body else {}
    return {"operationId": name, "summary": summary, **request, "responses": responses}


def _json(name: str) -> Schema:
    return {"application/json": {"schema": {"$ref": _REF.format(name)}}}
