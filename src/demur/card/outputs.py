"""The outputs of a model's graph, in their order in the file."""

from demur.card.schema import Card

OUTPUT_TYPES = {
    "prediction": "STRING",
    "rejected": "BOOL",
    "class_index": "INT64",
    "confidence": "FLOAT",
    "unfamiliar": "BOOL",
    "probabilities": "FLOAT",
    "rule": "INT64",
}
"""Each has one value a row, of this ONNX type. `probabilities` has one for each class."""


def outputs_of(card: Card) -> list[str]:
    """A numeric graph has no words, and one that is tied to a cost has no probabilities."""
    absent = {"prediction": card.interface == "numeric", "probabilities": card.cost_is_fixed}
    absent["rule"] = not card.has_rules
    return [name for name in OUTPUT_TYPES if not absent.get(name)]
