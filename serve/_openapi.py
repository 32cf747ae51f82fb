"""The OpenAPI document, with the columns and classes of the model in force."""

from typing import Any

from demur._card import Card
from demur.serve._request import MAX_BODY_BYTES, MAX_ROWS

Schema = dict[str, Any]

_SHARE: Schema = {"type": "number", "minimum": 0, "maximum": 1}
_PLAIN_VALUE: Schema = {"type": ["string", "number", "boolean", "null"]}
_REFUSALS = {
    "400": "The request is wrong. The message says where.",
    "401": "The key is missing or wrong.",
    "403": "This caller may not change the cost.",
    "408": "The body arrived too slowly.",
    "413": f"The body has more than {MAX_BODY_BYTES >> 20} MiB.",
    "415": "The body is compressed.",
}


def openapi(card: Card, *, needs_key: bool) -> Schema:
    cost = {"type": "number", "const": card.cost} if card.cost_is_fixed else _SHARE
    of_card = Card.model_json_schema(
        ref_template="#/components/schemas/{model}", mode="serialization"
    )
    schemas = {
        **of_card.pop("$defs"),
        "Card": of_card,
        "Row": _row(card),
        "PredictRequest": _predict_request(card, cost),
        "Result": _result(card),
        "PredictResponse": _object(
            results={"type": "array", "items": _ref("Result")},
            cost=_SHARE | {"type": ["number", "null"], "description": "Null for a list of costs."},
            model={"type": "string", "description": "The content hash of the model that decided."},
        ),
        "NewCost": _object(cost=cost),
        "Cost": _object(cost=_SHARE, source={"enum": ["put", "start", "card"]}),
        "Error": _object(error={"type": "string"}),
    }
    key: list[Schema] = [{"key": []}] if needs_key else []
    change = "Change the default cost for every worker of this server"
    paths = {
        "/predict": {
            "post": _operation("predict", "Decide rows", "PredictResponse", body="PredictRequest")
        },
        "/model": {"get": _operation("get_model", "The card of the model in force", "Card")},
        "/cost": {
            "get": _operation("get_cost", "The default cost in force", "Cost"),
            "put": _operation("put_cost", change, "Cost", body="NewCost")
            | {"security": [{"admin_key": []}] + ([] if needs_key else [{}])},
        },
        "/metrics": {"get": _operation("get_metrics", "Prometheus metrics")},
        "/livez": {"get": _operation("livez", "Whether it is alive") | {"security": []}},
        "/readyz": {"get": _operation("readyz", "Whether it can decide") | {"security": []}},
    }
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"demur: {card.target}", "version": "1"},
        "security": key,
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "key": bearer | {"description": "DEMUR_API_KEY"},
                "admin_key": bearer | {"description": "DEMUR_ADMIN_KEY"},
            },
        },
    }


def _row(card: Card) -> Schema:
    number = {
        "type": ["number", "string", "null"],
        "description": "A number, or text that reads as one. Null is missing.",
    }
    columns: Schema = dict.fromkeys(card.numbers, number)
    for name in card.categories:
        columns[name] = _PLAIN_VALUE | {"examples": card.known_categories[name][:10]}
    return _object(**columns) | {
        "additionalProperties": _PLAIN_VALUE,
        "description": "Other keys are ignored, but a cost must stand beside the rows.",
    }


def _predict_request(card: Card, cost: Schema) -> Schema:
    each = {"type": "array", "items": cost, "maxItems": MAX_ROWS, "description": "One a row."}
    return _object(
        rows={"type": "array", "items": _ref("Row"), "maxItems": MAX_ROWS},
        cost={
            "anyOf": [cost, each, {"type": "null"}],
            "description": "The price of a rejection over the price of a mistake.",
        },
        probabilities={"const": False} if card.cost_is_fixed else {"type": "boolean"},
    ) | {"required": ["rows"]}


def _result(card: Card) -> Schema:
    result = _object(
        prediction={"enum": [*card.classes, card.reject_label]},
        rejected={"type": "boolean"},
        best_guess={"enum": card.classes},
        confidence=_SHARE,
        reason={"enum": ["", "uncertain", "unfamiliar"]},
        detail={"type": "string"},
        cost=_SHARE,
    )
    result["properties"]["probabilities"] = _object(**dict.fromkeys(card.classes, _SHARE))
    return result


def _operation(name: str, summary: str, answer: str | None = None, *, body: str = "") -> Schema:
    content = _json(answer) if answer else {"text/plain": {"schema": {"type": "string"}}}
    responses = {"200": {"description": summary, "content": content}}
    for status in _REFUSALS if body else ("400", "401"):
        responses[status] = {"description": _REFUSALS[status], "content": _json("Error")}
    request = {"requestBody": {"required": True, "content": _json(body)}} if body else {}
    return {"operationId": name, "summary": summary, **request, "responses": responses}


def _object(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _json(name: str) -> Schema:
    return {"application/json": {"schema": _ref(name)}}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
