"""Dates and times: their parts, and the gaps between them."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import combinations, islice
from typing import ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.columns import Familiar, Kind
from demur.columns.dates.calendars import (
    CALENDARS,
    CLOCK,
    COMPACT,
    DAY_FIRST,
    ISO,
    MONTH_FIRST,
    YEAR_FIRST,
    fits,
    moment_of,
    offset_of,
    spelt_offset,
)
from demur.columns.dates.tidying import from_number, tidied
from demur.columns.dates.zones import (
    AMBIGUOUS,
    NAME_IN_CELL,
    NAMES_SEVERAL_ZONES,
    learn_readings,
    with_one_zone,
)
from demur.columns.kinds.base import Cells
from demur.columns.kinds.category import FIRST_KNOWN, MISSING
from demur.columns.kinds.date import Date
from demur.common.errors import Option, notices, quoted
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.export.graph.kinds.date import gap_of, or_missing, parts_of
from demur.tables.date_order import find_day_first, only
from demur.tables.durations import seconds_of
from demur.tables.table import Table
from demur.train._kinds.base import MOSTLY, Derived, Encoder, Evidence, Material, Role, left_out
from demur.train._kinds.levels import Levels, learn_levels

SWAPPED = dict(zip(DAY_FIRST + MONTH_FIRST, MONTH_FIRST + DAY_FIRST, strict=True))
_GIVE_ORDER = " Give ", Option("day_first", True), " or ", Option("day_first", False), "."

_MAYBE = re.compile(r"(?=.{4,80}$)(\d{8}(T?\d{6}Z?)?$|.*\d ?[-/.:年년] ?\d|.*[^\W\d_]{3}.*\d\d)")
_NEARLY = re.compile(
    r"(?=.{6,40}$)(.*\b\d\d?([-/])\d\d?\2\d\d|\W*\d\d?\W+\w+\W+(19|20)\d\d\b|(19|20)\d\d\W+\w+\W+\d\d?\b)"
)
_SMALL_NUMBER = re.compile(r"-?\d{1,3}(\.\d+)?")
_YEARS_AHEAD = 15  # a year of two digits that lies further ahead is a century earlier
_MAX_PLACEHOLDERS = 3  # such as "open" or 9999-12-31, which may fill any share of a column
_ANY_ZONE = dict.fromkeys(AMBIGUOUS, "")
_N_PERIODS = 24
MAX_GAPS = 28


def recognise(column: Evidence) -> Role | None:
    if column.stated not in (None, "date"):
        return None
    candidates = spellings(column)
    if not candidates:
        if not column.stated:
            _warn_if_nearly_dates(column)
            return None
        first = next(iter(column.counts), "")
        rule = "a date must be written like 2024-01-31, 31/01/2024 or 31 Jan 2024"
        raise column.error(f"{rule}, got {quoted(first)}.", row=column.row_of(first))
    if column.is_constant and not column.stated:
        return left_out("constant")
    if len(candidates) > 1:
        example = next(t for t in column.counts if fits(_tidied(t), candidates[0].calendars[0]))
        why = f"dates such as {quoted(example)} may have the day or the month first"
        if column.stated:
            raise column.error(why, ".", *_GIVE_ORDER)
        return left_out(why, *_GIVE_ORDER)
    (date,) = candidates
    if not column.has_strings and date.kind.spelling == COMPACT and not column.stated:
        return None
    read = dict(
        zip(column.counts, date.read_values(list(column.counts), _own_order(column)), strict=True)
    )
    if doubted := next(filter(date.is_doubted, read.values()), None):
        if column.stated:
            raise column.error(date.why_odd(doubted), ".")
        return left_out(date.why_odd(doubted), " Mend it to keep the column.")
    if stray := next((text for text, respelt in read.items() if not date.reads(respelt)), None):
        column.warn_of_stray(stray, "date")
    if odd := next((t for t in column.sample if date.respelt(t) != t), None):
        notices.info(
            "demur respells dates such as %s. A program that runs the file by itself must pass "
            "them like 2024-01-31 14:05.",
            quoted(odd),
        )
    if "%y" in date.kind.spelling and date.kind.years:
        span = " to ".join(map(str, dict.fromkeys(date.kind.years)))
        notices.info("The years of two digits in %s are read as %s.", quoted(column.name), span)
    return Role("categories", date.kind)


def _tidied(text: str) -> str:
    """Tidy a cell far enough to find its calendar, for which its zone does not matter."""
    return tidied(with_one_zone(text), _ANY_ZONE)


def _own_order(column: Evidence) -> Table:
    """The column's table, without what it or the user says of the order, which is settled by
    now."""
    return replace(
        column.table, dialect=replace(column.table.dialect, day_first={}, stated_day_first=None)
    )


def _warn_if_nearly_dates(column: Evidence) -> None:
    alike = [text for text in column.sample if _NEARLY.match(text)]
    if len(column.counts) > 10 and len(alike) > len(column.sample) / 3:
        odd = next(
            (t for t in column.sample if not any(fits(_tidied(t), c) for c in CALENDARS)), alike[0]
        )
        notices.warning(
            "The column %s looks like dates, but is not read as dates because of cells such as %s. "
            "Write them like 2024-01-31, or give the column to %s.",
            *(quoted(column.name), quoted(odd), Option("date")),
        )


def spellings(column: Evidence) -> list[Date]:
    """The way to read this column as dates. Two if day-first and month-first are both possible."""
    is_stated = column.stated == "date"
    if not is_stated and _holds_small_numbers(column):
        return []
    sample = column.sample
    maybe = [_tidied(text) for text in sample if _MAYBE.match(text) and not from_number(text)]
    # Numbers are counts of days only among dates, or if the user says so.
    if (
        is_stated
        or sum(fits(text, ISO) or bool(_NEARLY.match(text)) for text in maybe) > len(sample) / 20
    ):
        maybe += filter(None, map(from_number, sample))
    if len(maybe) <= (0 if is_stated else len(sample) / 2):
        return []
    # 1.2020 is a month only if the user says so, and 20240131 a date only among its like.
    calendars = [each for each in CALENDARS if is_stated or each != "%m.%Y"]
    # ISO is read beside any calendar, as when a spreadsheet has converted only some cells.
    others = [text for text in maybe if not fits(text, ISO)]
    telling = others if len(others) > (1 - MOSTLY) * len(maybe) else maybe
    calendar = max(calendars, key=partial(_merit, telling[:: len(telling) // 100 + 1]))
    if not calendar and any(not fits(t, "") and seconds_of(t) is not None for t in column.counts):
        return []  # lengths of time, some of them over a day
    if not any(fits(text, calendar) for text in maybe):
        return []
    candidates = [_date(column, each) for each in _orders(column, calendar)]
    strays = [text for text in sample if not any(d.reads(d.respelt(text)) for d in candidates)]
    n_strays = sum(not _is_date_in_unknown_zone(text, calendar) for text in strays)
    allowed = max(_MAX_PLACEHOLDERS * (len(sample) > 10), (1 - MOSTLY) * len(sample))
    is_date = n_strays <= allowed * (calendar not in (COMPACT, "%Y-%m"))  # 2012-13 is a season
    return candidates if is_date or is_stated else []


def _is_date_in_unknown_zone(text: str, calendar: str) -> bool:
    return fits(_tidied(text[:100]), calendar) and bool(re.fullmatch(NAMES_SEVERAL_ZONES, text))


def _holds_small_numbers(column: Evidence) -> bool:
    """Too small to be dates like 20240131. A table may have thousands of such columns."""
    if pa.types.is_floating(column.cells.type) and np.nanmin(column.numbers, initial=1e8) <= 1e7:
        return True
    return all(map(_SMALL_NUMBER.fullmatch, column.sample))


def _merit(texts: list[str], calendar: str) -> tuple[int, int]:
    """How many of these fit. Where two digits could be the year at either end, years are the
    fewer."""
    fitting = [text for text in texts if fits(text, calendar)]
    if not ("%y" in calendar and calendar in [*SWAPPED, *YEAR_FIRST]):
        return len(fitting), 0
    n_years = len({moment_of(text, calendar).local.year for text in fitting})
    return len(fitting), -n_years * (1 + (calendar in YEAR_FIRST))


def _orders(column: Evidence, calendar: str) -> list[str]:
    """A cell such as 13/01/2024 settles the order, unless others contradict it."""
    if calendar not in SWAPPED:
        return [calendar]
    orders = [calendar, SWAPPED[calendar]]
    cells = [text if fits(text, calendar) else _tidied(text[:100]) for text in column.counts]
    n_only = [sum(fits(t, each) and not fits(t, SWAPPED[each]) for t in cells) for each in orders]
    if max(n_only) > 20 * min(n_only):
        return [orders[n_only.index(max(n_only))]]
    day_first = column.day_first
    if day_first is None and not any(n_only):
        texts = (
            each[:500].to_pylist()
            for each in column.table.cells.columns
            if pa.types.is_string(each.type)
        )
        day_first = only(find_day_first(filter(None, cells)) for cells in texts)
    return [each for each in orders if day_first in (None, each in DAY_FIRST)]


def _date(column: Evidence, calendar: str) -> Date:
    has_names = any(NAME_IN_CELL.search(text) for text in column.sample)
    zone_names = learn_readings(text[:100] for text in column.counts) if has_names else {}
    texts = [from_number(t) or tidied(with_one_zone(t[:100]), zone_names) for t in column.sample]
    clocks = {match[0] for text in texts if (match := re.search(r"\d+:[\d:]+", text))}
    has_clock = not calendar or any(clock.strip("0:") for clock in clocks)
    spelling = f"{calendar} {CLOCK}".strip() if has_clock else calendar
    offsets = Counter(offset for offset in map(offset_of, texts) if offset is not None)
    has_zone = offsets and has_clock
    kind = Kind(
        name="date",
        spelling=spelling,
        zone=spelt_offset(max(sorted(offsets), key=offsets.__getitem__)) if has_zone else "",
        zone_names=zone_names,
    )
    years = _years(column, Date(column.name, kind, [], Familiar())) if calendar else None
    return Date(column.name, kind.model_copy(update={"years": years}), [], Familiar())


def _years(column: Evidence, date: Date) -> tuple[int, int] | None:
    """The first and the last. Years of two digits begin after the longest gap among them."""
    texts = list(column.counts)
    texts = texts[:: len(texts) // 5000 + 1]
    found = {moment.local.year for text in texts if (moment := date.moment(date.respelt(text)))}
    now = datetime.now().year
    if not found or "%y" not in date.calendars[0]:
        usual = [
            year for year in found if 1900 < year < now + 75
        ] or found  # others are placeholders
        return (min(usual), max(usual)) if usual else None
    short = sorted({year % 100 for year in found})
    gaps = np.diff(short, append=short[0] + 100)
    last = short[gaps.argmax()] if gaps.max() > 5 else now % 100
    latest = now + (_YEARS_AHEAD if gaps.max() < 70 else 40)
    last = latest - (latest - last) % 100
    return min(last - (last - year) % 100 for year in short), last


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
        gaps = self.end.days(columns[1]) - self.start.days(columns[0])
        return Derived([gaps.clip(self.low, self.high)])

    def write(self, raw: RawColumns) -> DerivedTensors:
        stage = raw.stage
        gap = gap_of(raw, self.start, self.end)
        for kind, bound in ("Less", raw.double(self.low)), ("Greater", raw.double(self.high)):
            gap = stage.op("Where", stage.op(kind, gap, bound), bound, gap)  # which keeps a NaN
        return DerivedTensors([gap])


def fit(material: Material) -> list[Encoder]:
    encoders: list[Encoder] = []
    dates = [(c, c.days(cells)) for c, cells in material.columns if isinstance(c, Date)]
    for column, when in dates:
        day, ends, days = np.floor(when), np.empty(0), None
        if column.has_days and not material.for_later and not np.isnan(day).all():
            ends = np.nanquantile(day, np.arange(1, _N_PERIODS) / _N_PERIODS, method="lower")
            ends = np.unique(ends[ends < np.nanmax(day)])
            days = learn_levels(day, material.labels[material.once], named=False)
        encoders.append(DateParts(column, ends, days))
    for (start, earlier), (end, later) in islice(combinations(dates, 2), MAX_GAPS):
        gaps = (later - earlier)[~np.isnan(later - earlier)]
        if start.has_days == end.has_days and len(gaps) and gaps.min() < gaps.max():
            encoders.append(DateGap(start, end, float(gaps.min()), float(gaps.max())))
    return encoders
