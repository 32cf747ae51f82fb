"""The part of the rejector that looks at the raw row instead of its scores."""

from demur.card.schema import Card
from demur.export.graph.interface import raw_numbers
from demur.export.graph.kinds import GUARDS
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.stage import Stage


def infinite_input(stage: Stage, card: Card) -> list[str]:
    """Flags of shape [rows]: the row is never accepted if one is set."""
    if not card.numbers:
        return []
    return [stage.any(stage.op("IsInf", raw_numbers(stage, card)))]


def unfamiliar_input(stage: Stage, card: Card) -> list[str]:
    """Flags of shape [rows]: the row is unfamiliar if one is set."""
    if card.unfamiliar == "accept" or not card.familiar:
        return []
    return [flag for guard in GUARDS for flag in guard(RawColumns(stage, card))]
