"""The part of the rejector that looks at the raw row instead of its scores."""

import numpy as np

from demur.card.columns import MISSING_MARKERS, Familiar
from demur.card.schema import Card
from demur.columns.gaps import gaps_of
from demur.columns.kinds.category import MISSING, UNKNOWN, Category
from demur.columns.kinds.number import Number
from demur.columns.kinds.parsed import Parsed
from demur.columns.kinds.quantity import Quantity
from demur.columns.patterns import any_of
from demur.export.graph.interface import codes, number_type, raw_numbers
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.kinds.date import gap_of
from demur.export.graph.kinds.quantity import value_of
from demur.export.graph.stage import NOVELTY, Stage
from demur.export.graph.strings import matches

_NO_CODE = -1


def infinite_input(stage: Stage, card: Card) -> list[str]:
    """Flags of shape [rows]: the row is never accepted if one is set."""
    if not card.numbers:
        return []
    return [stage.any(stage.op("IsInf", raw_numbers(stage, card)))]


def unfamiliar_input(stage: Stage, card: Card) -> list[str]:
    """Flags of shape [rows]: the row is unfamiliar if one is set."""
    if card.unfamiliar == "accept" or not (card.familiar or card.topic_columns):
        return []
    return [flag for guard in _GUARDS for flag in guard(RawColumns(stage, card))]


def _numbers(raw: RawColumns) -> list[str]:
    stage, card, columns = raw.stage, raw.card, raw.of_kind(Number)
    if not columns:
        return []
    numbers = raw_numbers(stage, card)
    odd = _outside(stage, numbers, columns, number_type(card))
    if number_type(card) is np.float32:  # in OpenVINO, NaN is greater than any number
        odd = stage.op("And", odd, stage.op("Not", stage.op("IsNaN", numbers)))
    missing_is_odd = np.array([not column.familiar.missing for column in columns])
    if missing_is_odd.any():
        missing = stage.op("IsNaN", stage.cast(numbers))
        if not missing_is_odd.all():
            missing = stage.op("And", missing, stage.constant(missing_is_odd, bool))
        odd = stage.op("Or", odd, missing)
    return [stage.any(odd)]


def _outside(stage: Stage, numbers: str, columns: list[Number], kind: type[np.floating]) -> str:
    largest = np.finfo(kind).max
    low, high = np.array([column.bounds for column in columns]).T.clip(-largest, largest)
    below = stage.op("Less", numbers, stage.constant(low, kind))
    return stage.op("Or", below, stage.op("Greater", numbers, stage.constant(high, kind)))


def _categories(raw: RawColumns) -> list[str]:
    stage = raw.stage
    strict = [column for column in raw.of_kind(Category) if column.familiar != Familiar()]
    if not strict:
        return []
    code = codes(stage, raw.card, [column.name for column in strict])
    odd_codes = (
        [_NO_CODE if column.familiar.new_category else UNKNOWN for column in strict],
        [_NO_CODE if column.familiar.missing else MISSING for column in strict],
    )
    return [stage.any(stage.op("Equal", code, stage.integers(odd))) for odd in odd_codes]


def _quantities(raw: RawColumns) -> list[str]:
    columns = raw.of_kind(Quantity)
    return [_outside(raw.stage, value_of(raw, c), [c.as_number], np.float64) for c in columns]


def _strays(raw: RawColumns) -> list[str]:
    """Cells that are neither readable nor missing, where training had none."""
    stage, missing = raw.stage, any_of(list(MISSING_MARKERS))
    return [
        stage.op("Not", matches(stage, raw.text(column.name), f"{column.pattern}|{missing}"))
        for column in raw.of_kind(Parsed)  # type: ignore[type-abstract]
        if not column.familiar.new_category
    ]


def _doubted(raw: RawColumns) -> list[str]:
    return [
        matches(raw.stage, raw.text(column.name), column.doubted)
        for column in raw.of_kind(Parsed)  # type: ignore[type-abstract]
        if column.doubted and column.familiar.new_category
    ]


def _gaps(raw: RawColumns) -> list[str]:
    """Dates that lie too far apart. The gap is NaN if either is missing, which sets no flag."""
    flags = []
    for gap in gaps_of(raw.card):
        days = gap_of(raw, gap.start, gap.end)
        flags.append(raw.stage.op("Less", days, raw.double(gap.low)))
        flags.append(raw.stage.op("Greater", days, raw.double(gap.high)))
    return flags


def _off_topic(raw: RawColumns) -> list[str]:
    if not raw.card.topic_columns:
        return []
    return [raw.stage.any(raw.stage.op("Greater", NOVELTY, raw.stage.constant(1)))]


_GUARDS = [_numbers, _categories, _quantities, _strays, _doubted, _gaps, _off_topic]
