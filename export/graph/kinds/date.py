"""Dates and times, parsed in the graph: cut at their separators, with each field looked up."""

import re
from datetime import datetime

import numpy as np
from onnx import TensorProto

from demur.columns.dates.calendars import (
    AM,
    COMPACT,
    ISO,
    PM,
    SECONDS_A_DAY,
    YEARS,
    ZONE,
    days_before,
    spellings_of,
)
from demur.columns.kinds.date import Date
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.stage import Stage
from demur.export.graph.strings import before, cut, joined, matches, pieces

_SIXTY = {
    digits + ending: value
    for value in range(60)
    for digits in (str(value), f"{value:02}")
    for ending in ("", "Z", *(a + m for a in "aApP" for m in "mM"))
}


_OFFSETS = {
    f"{hours:02}{spelt}": 60 * hours + minutes
    for hours in range(20)
    for minutes in range(60)
    for spelt in (f":{minutes:02}", f"{minutes:02}")
} | {f"{hours:02}": 60 * hours for hours in range(20)}


def or_missing(raw: RawColumns, is_read: str, x: str) -> str:
    return raw.stage.op("Where", is_read, raw.stage.cast(x, TensorProto.DOUBLE), raw.double(np.nan))


def gap_of(raw: RawColumns, start: Date, end: Date) -> str:
    """float64 [rows]: the days from one date to the other, or NaN if either is missing."""
    return raw.stage.op("Sub", _days_of(raw, end), _days_of(raw, start))


def _days_of(raw: RawColumns, column: Date) -> str:
    stage = raw.stage
    is_read, day, _, _, second = parts_of(raw, column)
    days = stage.op("Mul", or_missing(raw, is_read, day), raw.double(column.has_days))
    clock = stage.op("Div", stage.cast(second, TensorProto.DOUBLE), raw.double(SECONDS_A_DAY))
    return stage.op("Add", days, clock)


def parts_of(raw: RawColumns, column: Date) -> list[str]:
    """Whether each cell is a date, and then int64 parts as `Date.parts` has them."""
    if column.name not in raw.shared:
        stage, cell = raw.stage, raw.text(column.name)
        found, *others = (_read(stage, cell, each, column) for each in column.calendars)
        for other in others:
            pairs = zip(found[1:], other[1:], strict=True)
            either = stage.op("Or", found[0], other[0])
            found = [either, *(stage.op("Where", found[0], *pair) for pair in pairs)]
        is_read, year, month, day, second = found
        months = stage.op("Add", stage.op("Mul", year, stage.integers(12)), month)
        months = stage.op("Sub", months, stage.integers(12 * YEARS[0] + 1))
        starts = stage.integers([days_before(y, m) - 1 for y in YEARS for m in range(1, 13)])
        days = stage.op("Add", stage.op("Gather", starts, months), day)
        if column.offset is not None:
            days, second = _carried(stage, days, second)
            month, day = _month_and_day(stage, days, starts, months)
            second = stage.op("Mul", second, stage.integers(column.has_clock))
        raw.shared[column.name] = [is_read, days, month, day, second]
    return raw.shared[column.name]


def _carried(stage: Stage, days: str, second: str) -> tuple[str, str]:
    """With the second brought back into its day."""
    within = stage.op("Mod", second, stage.integers(SECONDS_A_DAY))
    carry = stage.op("Div", stage.op("Sub", second, within), stage.integers(SECONDS_A_DAY))
    return stage.op("Add", days, carry), within


def _month_and_day(stage: Stage, days: str, starts: str, near: str) -> tuple[str, str]:
    """Of days that lie in the month numbered `near`, or in the one before or after it."""
    last = stage.integers(12 * len(YEARS) - 1)
    month = stage.op("Max", stage.op("Sub", near, stage.integers(1)), stage.integers(0))
    for _ in range(2):
        later = stage.op("Min", stage.op("Add", month, stage.integers(1)), last)
        month = stage.op(
            "Where", stage.op("Greater", days, stage.op("Gather", starts, later)), later, month
        )
    of_year = stage.op("Add", stage.op("Mod", month, stage.integers(12)), stage.integers(1))
    return of_year, stage.op("Sub", days, stage.op("Gather", starts, month))


def _read(stage: Stage, cell: str, calendar: str, column: Date) -> list[str]:
    """Whether each cell fits the calendar, and its year, month, day and second of the day."""
    fits = matches(stage, cell, column.pattern_in(calendar))
    stand_in = stage.constant(f"{datetime(2000, 1, 1):{calendar}}", object)
    text = rest = stage.op("Where", fits, cell, stand_in)
    fields = {"Y": stage.integers(1970), "m": stage.integers(1), "d": stage.integers(1)}
    if calendar == COMPACT:
        whole = stage.cast(before(stage, text, ", "), TensorProto.INT64)
        for letter, unit, limit in ("Y", 10_000, 10_000), ("m", 100, 100), ("d", 1, 100):
            shifted = stage.op("Div", whole, stage.integers(unit))
            fields[letter] = stage.op("Mod", shifted, stage.integers(limit))
        rest = cut(stage, text, " ")[1]
    elif calendar:
        rest = joined(stage, text, stage.constant(" ", object))
        for letter, separator in re.findall("%(.)([^%]*)", calendar):
            if calendar == ISO and not separator:  # either T or a space comes before the clock
                rest = _first_replaced(stage, rest, "T")
            split, _ = stage.split(rest, separator or " ", 1)
            field, rest = stage.column(split, 0), stage.column(split, 1)
            spellings = {
                t + end: v
                for t, v in spellings_of(letter, column.century).items()
                for end in ("", ",")
            }
            fields[{"y": "Y", "b": "m"}.get(letter, letter)] = stage.look_up(field, spellings, 1)
    needs_clock = column.has_clock or column.offset is not None
    second = _second(stage, rest, text) if needs_clock else stage.integers(0)
    if column.offset is not None:
        second = stage.op("Add", second, _seconds_behind(stage, rest, text, column.offset))
    parts = [fields["Y"], fields["m"], fields["d"], second]
    return [fits, *(stage.op("Expand", part, stage.op("Shape", fits)) for part in parts)]


def _seconds_behind(stage: Stage, clock: str, text: str, offset: int) -> str:
    """How far each clock is behind one with this offset. One without a zone is not."""
    ahead, behind = (
        stage.look_up(before(stage, pieces(stage, clock, sign, 2, last=False)[1], " "), _OFFSETS, 0)
        for sign in "+-"
    )
    minutes = stage.op("Add", stage.op("Sub", behind, ahead), stage.integers(offset))
    has_zone = matches(stage, text, f".*:[0-9.]+{ZONE}")
    return stage.op(
        "Where", has_zone, stage.op("Mul", minutes, stage.integers(60)), stage.integers(0)
    )


def _first_replaced(stage: Stage, text: str, mark: str) -> str:
    head, tail = cut(stage, text, mark)
    return joined(stage, head, stage.constant(" ", object), tail)


def _second(stage: Stage, clock: str, text: str) -> str:
    """`clock` starts with the time of day, if there is one."""
    parts = pieces(stage, before(stage, clock, " +-."), ":", 3, last=False)
    hour, minute, second = (stage.look_up(part, _SIXTY, 0) for part in parts)
    twelve = stage.op("Mod", hour, stage.integers(12))
    for half, pattern in enumerate([AM, PM]):
        in_half = stage.op("Add", twelve, stage.integers(12 * half))
        hour = stage.op("Where", matches(stage, text, f".*{pattern}"), in_half, hour)
    minutes = stage.op("Add", stage.op("Mul", hour, stage.integers(60)), minute)
    return stage.op("Add", stage.op("Mul", minutes, stage.integers(60)), second)
