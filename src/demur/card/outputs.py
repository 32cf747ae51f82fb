"""The outputs of a model's graph, in their order in the file."""

from demur.card.interfaces import has_strings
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
    """Return the shape of one row's part of an output. Most have one value a row."""
    widths = {"probabilities": [len(card.classes)], "novelty": [len(card.topic_columns)]}
    return widths.get(output, [])


def outputs_of(card: Card) -> list[str]:
    """Return the names of the outputs that a new graph with this card has."""
    is_present = {
        "prediction": has_strings(card),
        "probabilities": card.has_probabilities,
        "rule": card.has_rules,
        "novelty": bool(card.topic_columns),
        "row_cost": _has_later_rejector(card),
    }
    return [name for name in OUTPUT_TYPES if is_present.get(name, True)]


def _has_later_rejector(card: Card) -> bool:
    """Whether the rejector does something that demur 0.2 would leave out in rebuilding it.

    That release refuses to rebuild a graph with an output that it does not know. A later `format`
    would stop it too, but also every program that only runs the graph.
    """
    return (
        card.stake_column is not None
        or any(rule.takes_other_spellings for rule in card.always_review)
        or any(limits.days_after for limits in card.familiar.values())
    )
