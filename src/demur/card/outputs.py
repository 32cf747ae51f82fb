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
    "novelty": "FLOAT",
    "row_cost": "FLOAT",
}
"""The ONNX type of each."""


def row_shape(card: Card, output: str) -> list[int]:
    """Most have one value a row."""
    widths = {"probabilities": [len(card.classes)], "novelty": [len(card.topic_columns)]}
    return widths.get(output, [])


def outputs_of(card: Card) -> list[str]:
    """A numeric graph has no words, and one that is tied to a cost has no probabilities."""
    absent = {"prediction": card.interface == "numeric", "probabilities": card.cost_is_fixed}
    absent |= {"rule": not card.has_rules, "novelty": not card.topic_columns}
    absent |= {"row_cost": card.stake_column is None}
    return [name for name in OUTPUT_TYPES if not absent.get(name)]
