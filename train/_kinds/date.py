"""Dates and times: their parts, and the gaps between them."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import combinations, islice
from typing import ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.columns import Familiar, Kind
from demur.columns.kinds.base import Cells
from demur.columns.kinds.category import FIRST_KNOWN, MISSING
from demur.columns.kinds.date import (
    CALENDARS,
    CLOCK,
    COMPACT,
    DAY_FIRST,
    ISO,
    MONTH_FIRST,
    SECONDS_A_DAY,
    Date,
    fits,
    tidied,
)
from demur.common.errors import Option, notices, quoted
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.export.graph.kinds.date import moment_of, or_missing, parts_of
from demur.train._kinds.base import MOSTLY, Derived, Encoder, Evidence, Material, Role, left_out
from demur.train._kinds.levels import Levels, learn_levels

SWAPPED = dict(zip(DAY_FIRST + MONTH_FIRST, MONTH_FIRST + DAY_FIRST, strict=True))
_GIVE_ORDER = " Give ", Option("day_first", True), " or ", Option("day_first", False), "."

_MAYBE = re.compile(r"(?=.{4,50}$)(\d{8}$|.*\d[-/.:年년] ?\d|.*[A-Za-z]{3}.*\d\d)")
_MAX_PLACEHOLDERS = 3  # such as "open" or 9999-12-31, which may fill any share of a column
_N_PERIODS = 24
_MAX_GAPS = 28


def recognise(column: Evidence) -> Role | None:
    if column.stated not in (None, "date"):
        return None
    candidates = spellings(column)
    if not candidates:
        if not column.stated:
            return None
        first = next(iter(column.counts), "")
        rule = "a date must be written like 2024-01-31, 31/01/2024 or 31 Jan 2024"
        raise column.error(f"{rule}, got {quoted(first)}.", row=column.row_of(first))
    if column.is_constant and not column.stated:
        return left_out("constant")
    if len(candidates) > 1:
        example = next(t for t in column.counts if fits(tidied(t), candidates[0].calendars[0]))
        why = f"dates such as {quoted(example)} may have the day or the month first"
        if column.stated:
            raise column.error(why, ".", *_GIVE_ORDER)
        return left_out(why, *_GIVE_ORDER)
    (date,) = candidates
    if not column.has_strings and date.kind.spelling == COMPACT and not column.stated:
        return None
    if stray := next((t for t in column.counts if not date.reads(date.respelt(t))), None):
        column.warn_of_stray(stray, "date")
    if odd := next((t for t in column.sample if date.respelt(t) != t), None):
        notices.info(
            "demur respells dates such as %s. A program that runs the file by itself must pass "
            "them like 2024-01-31 14:05.",
            quoted(odd),
        )
    if "%y" in date.kind.spelling:
        days = date.parts(np.array([date.respelt(text) for text in column.sample], object))[0]
        if (days > datetime.now().timestamp() / SECONDS_A_DAY + 2 * 365).any():
            notices.warning(
                "Some dates in %s lie years ahead, since a year of two digits is taken to come "
                "last and to be from 1969 to 2068. If that is wrong, write it with four.",
                quoted(column.name),
            )
    return Role("categories", date.kind)


def spellings(column: Evidence) -> list[Date]:
    """The way to read this column as dates. Two if day-first and month-first are both possible."""
    is_stated = column.stated == "date"
    if pa.types.is_floating(column.cells.type) and not np.nanmin(column.numbers, initial=1e8) > 1e7:
        return []
    sample = column.sample
    maybe = [tidied(text) for text in sample if _MAYBE.match(text)]
    if len(maybe) <= (0 if is_stated else len(sample) / 2):
        return []
    # 1.2020 is a month only if the user says so, and 20240131 a date only among its like.
    calendars = [each for each in CALENDARS if is_stated or each != "%m.%Y"]
    # ISO is read beside any calendar, as when a spreadsheet has converted only some cells.
    others = [text for text in maybe if not fits(text, ISO)]
    telling = others if len(others) > (1 - MOSTLY) * len(maybe) else maybe
    calendar = max(calendars, key=lambda each: sum(fits(text, each) for text in telling[:100]))
    if not any(fits(text, calendar) for text in maybe):
        return []
    candidates = [_date(column, each) for each in _orders(column, calendar)]
    n_strays = sum(not any(d.reads(d.respelt(text)) for d in candidates) for text in sample)
    allowed = max(_MAX_PLACEHOLDERS * (len(sample) > 10), (1 - MOSTLY) * len(sample))
    is_date = n_strays <= allowed * (calendar not in (COMPACT, "%Y-%m"))  # 2012-13 is a season
    return candidates if is_date or is_stated else []


def _orders(column: Evidence, calendar: str) -> list[str]:
    """A cell such as 13/01/2024 settles the order, unless others contradict it."""
    if calendar not in SWAPPED:
        return [calendar]
    orders = [calendar, SWAPPED[calendar]]
    texts = [text if fits(text, calendar) else tidied(text[:100]) for text in column.counts]
    n_only = [sum(fits(t, each) and not fits(t, SWAPPED[each]) for t in texts) for each in orders]
    if max(n_only) > 20 * min(n_only):
        return [orders[n_only.index(max(n_only))]]
    return [each for each in orders if column.day_first in (None, each in DAY_FIRST)]


def _date(column: Evidence, calendar: str) -> Date:
    clocks = {match[0] for text in column.sample if (match := re.search(r"\d+:[\d:]+", text))}
    has_clock = not calendar or any(clock.strip("0:") for clock in clocks)
    spelling = f"{calendar} {CLOCK}".strip() if has_clock else calendar
    return Date(column.name, Kind(name="date", spelling=spelling), [], Familiar())


def moments(column: Date, cells: Cells) -> NDArray[np.float64]:
    """In days since 1970."""
    day, _, _, second = column.parts(cells)
    return day * column.has_days + second / SECONDS_A_DAY


@dataclass(frozen=True)
class DateParts:
    """Numbers for the time of day, the day of the month and the period. Codes for the month, the
    day of the week and the day itself.

    A period is one of a few stretches of training time, which end at `period_ends`. Any later date
    is in the last one, and its day is unknown, so no trend is ever extended.
    """

    column: Date
    period_ends: NDArray[np.float64]
    levels: Levels | None

    @property
    def names(self) -> list[str]:
        return [self.column.name]

    @property
    def n_codes(self) -> list[int]:
        cycles = [FIRST_KNOWN + 12, FIRST_KNOWN + 7] if self.column.has_days else []
        return cycles + ([self.levels.n_codes] if self.levels else [])

    def encode(self, *columns: Cells) -> Derived:
        day, month, day_of_month, second = self.column.parts(columns[0])
        derived = Derived([second] if self.column.has_clock else [])
        if self.column.has_days:
            derived.numbers.append(day_of_month)
            for place in (month - 1, day % 7):
                derived.codes.append(np.nan_to_num(place + FIRST_KNOWN, nan=MISSING).astype(int))
        if len(self.period_ends):
            derived.numbers.append(np.searchsorted(self.period_ends, day) + 0 * day)
        if self.levels:
            derived.codes.append(self.levels.encode(day))
        return derived

    def write(self, raw: RawColumns) -> DerivedTensors:
        stage, column = raw.stage, self.column
        is_read, day, month, day_of_month, second = parts_of(raw, column)
        number = partial(or_missing, raw, is_read)
        derived = DerivedTensors([number(second)] if column.has_clock else [])
        if column.has_days:
            derived.numbers.append(number(day_of_month))
            weekday = stage.op("Mod", day, stage.integers(7))
            for place, first in (month, 1), (weekday, 0):
                code = stage.op("Add", place, stage.integers(FIRST_KNOWN - first))
                derived.codes.append(stage.op("Where", is_read, code, stage.integers(MISSING)))
        if len(self.period_ends):
            is_later = stage.op("Greater", stage.upright(day), stage.integers(self.period_ends))
            derived.numbers.append(number(stage.reduce("ReduceSum", stage.cast(is_later))))
        if self.levels:
            derived.codes.append(self.levels.write(raw, number(day)))
        return derived


@dataclass(frozen=True)
class DateGap:
    """The days from one date to another, within the range that training saw."""

    levels: ClassVar[None] = None
    start: Date
    end: Date
    low: float
    high: float

    @property
    def names(self) -> list[str]:
        return [self.start.name, self.end.name]

    @property
    def n_codes(self) -> list[int]:
        return []

    def encode(self, *columns: Cells) -> Derived:
        gaps = moments(self.end, columns[1]) - moments(self.start, columns[0])
        return Derived([gaps.clip(self.low, self.high)])

    def write(self, raw: RawColumns) -> DerivedTensors:
        stage = raw.stage
        gap = stage.op("Sub", moment_of(raw, self.end), moment_of(raw, self.start))
        for kind, bound in ("Less", raw.double(self.low)), ("Greater", raw.double(self.high)):
            gap = stage.op("Where", stage.op(kind, gap, bound), bound, gap)  # which keeps a NaN
        return DerivedTensors([gap])


def fit(material: Material) -> list[Encoder]:
    encoders: list[Encoder] = []
    dates = [(c, moments(c, cells)) for c, cells in material.columns if isinstance(c, Date)]
    for column, when in dates:
        day, ends, days = np.floor(when), np.empty(0), None
        if column.has_days and not material.for_later and not np.isnan(day).all():
            ends = np.nanquantile(day, np.arange(1, _N_PERIODS) / _N_PERIODS, method="lower")
            ends = np.unique(ends[ends < np.nanmax(day)])
            days = learn_levels(day, material.labels[material.once], named=False)
        encoders.append(DateParts(column, ends, days))
    for (start, earlier), (end, later) in islice(combinations(dates, 2), _MAX_GAPS):
        gaps = (later - earlier)[~np.isnan(later - earlier)]
        if start.has_days == end.has_days and len(gaps) and gaps.min() < gaps.max():
            encoders.append(DateGap(start, end, float(gaps.min()), float(gaps.max())))
    return encoders
