"""The part of the rejector that looks at the raw row instead of its scores."""

import numpy as np

from demur._card import Card, Familiar
from demur._familiar import number_limits
from demur._kinds.category import MISSING, UNKNOWN
from demur.export._graph import Stage
from demur.export._interface import codes, number_type, raw_numbers


def infinite_input(stage: Stage, card: Card) -> list[str]:
    """Flags of shape [rows]: the row is never accepted if one is set."""
    if not card.numbers:
        return []
    return [stage.any(stage.op("IsInf", raw_numbers(stage, card)))]


def unfamiliar_input(stage: Stage, card: Card) -> list[str]:
    """Flags of shape [rows]: the row is unfamiliar if one is set."""
    if card.unfamiliar == "accept" or not card.familiar:
        return []
    flags = []
    if card.numbers:
        numbers, kind = raw_numbers(stage, card), number_type(card)
        low, high, missing_is_odd = number_limits(card)
        largest = np.finfo(kind).max
        below = stage.op("Less", numbers, stage.constant(low.clip(-largest, largest), kind))
        above = stage.op("Greater", numbers, stage.constant(high.clip(-largest, largest), kind))
        odd = stage.op("Or", below, above)
        if card.interface == "numeric":  # in OpenVINO, NaN is greater than any number
            odd = stage.op("And", odd, stage.op("Not", stage.op("IsNaN", numbers)))
        if missing_is_odd.any():
            missing = stage.op("IsNaN", stage.cast(numbers))
            if not missing_is_odd.all():
                missing = stage.op("And", missing, stage.constant(missing_is_odd, bool))
            odd = stage.op("Or", odd, missing)
        flags.append(stage.any(odd))

    limits = {name: card.familiar.get(name, Familiar()) for name in card.categories}
    strict = {name: limit for name, limit in limits.items() if limit != Familiar()}
    if strict:
        code = codes(stage, card, list(strict))
        no_code = -1
        for odd_codes in (
            [no_code if limit.new_category else UNKNOWN for limit in strict.values()],
            [no_code if limit.missing else MISSING for limit in strict.values()],
        ):
            flags.append(stage.any(stage.op("Equal", code, stage.integers(odd_codes))))
    return flags
