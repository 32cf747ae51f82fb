"""Dates and times. A clock is read as written: an offset from UTC changes nothing."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS
from demur.columns.kinds.base import Cells, distinct
from demur.columns.kinds.parsed import Parsed, any_of
from demur.common.errors import quoted
from demur.tables.date_order import find_day_first, with_month_named
from demur.tables.table import Table

ISO, COMPACT, CLOCK = "%Y-%m-%d", "%Y%m%d", "%H:%M:%S"
SECONDS_A_DAY = 86_400
_EXAMPLE = datetime(2024, 1, 31, 14, 5)
YEARS = range(1800, 2200)
DAY_FIRST = [f"%d{mark}%m{mark}%{year}" for year in "Yy" for mark in "/.-"]
MONTH_FIRST = [f"%m{mark}%d{mark}%{year}" for year in "Yy" for mark in "/.-"]
# Whole dates that can be read in one way only.
_PLAIN = [ISO, "%Y/%m/%d", "%Y.%m.%d", COMPACT, "%b %d, %Y", "%b %d %Y", "%b-%d-%Y", "%Y-%b-%d"]
_PLAIN += [f"%d{mark}%b{mark}%{year}" for year in "Yy" for mark in "- /"]
_MONTHS_ONLY = ["%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%m.%Y", "%b %Y", "%b-%Y", "%b-%y"]
CALENDARS = [*_PLAIN, *DAY_FIRST, *MONTH_FIRST, *_MONTHS_ONLY, ""]
"""Every spelling of the part before the clock. The empty one is for a time of day alone."""

_NAMES = "January February March April May June July August September October November December"
FIELDS: dict[str, dict[str, int]] = {
    "Y": {str(year): year for year in YEARS},
    "y": {f"{year % 100:02}": year for year in range(1969, 2069)},
    "m": {text: month for month in range(1, 13) for text in (str(month), f"{month:02}")},
    "d": {text: day for day in range(1, 32) for text in (str(day), f"{day:02}")},
    "b": {
        case(short): month
        for month, name in enumerate(_NAMES.split(), 1)
        for short in dict.fromkeys([name, name[:3], name[:4] if month == 9 else name])
        for case in (str.title, str.lower, str.upper)
    },
}
"""For each field of a calendar, its spellings and what they stand for."""

AM, PM = "[aA][mM]", "[pP][mM]"
_SIXTY = "(?::[0-5][0-9])"
_CLOCK = (
    f"(?:(?:[01]?[0-9]|2[0-3]){_SIXTY}(?:{_SIXTY}(?:[.][0-9]{{1,9}})?)?"
    f"(?:Z| ?[-+][01][0-9](?::?[0-5][0-9])?| UTC| GMT)?"
    f"|(?:0?[1-9]|1[0-2]){_SIXTY}{{1,2}} ?(?:{AM}|{PM}))"
)
_MONTHS_OF_LENGTH = {29: [2], 30: [4, 6, 9, 11], 31: [1, 3, 5, 7, 8, 10, 12]}
_TIDYING = [
    (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? |(?<=\d)(ST|ND|RD|TH)\b|(?<=[A-Z])\.", ""),
    (r"(:\d\d(?: ?[AP]M)?)(?: [A-Z]{1,3}T\b|,\d+$|[-+]\d\d:\d\d:\d\d$)", r"\1"),  # zones, ,123
    (r"^([A-Z]{3} \d+) (\d+:[\d:]+) (\d{4})$", r"\1 \3 \2"),  # Jan 31 14:05:00 2024
    (r"^(\d\d?)([A-Z]{3})(\d{4})\b:?", r"\1 \2 \3 "),  # 31JAN2024:14:05:00
    (r"^(\d{4})[年년] ?(\d+)[月월] ?(\d+)[日일]", r"\1-\2-\3 "),
]


def tidied(text: str) -> str:
    """Without what the graph does not read and the value does not need, such as the weekday."""
    text = " ".join(text.upper().split())
    for pattern, replacement in _TIDYING:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


@cache
def pattern_of(calendar: str) -> str:
    """A date in this spelling, with or without a clock."""
    if not calendar:
        return _CLOCK

    def field(letter: str, n_days: int) -> str:
        if letter in "Yy":
            return "(?:1[89]|2[01])[0-9]{2}" if letter == "Y" else "[0-9]{2}"
        values = range(1, n_days + 1) if letter == "d" else _MONTHS_OF_LENGTH[n_days]
        padded = calendar == COMPACT or (calendar.endswith(".%y") and letter == "m")  # not 1.2.10
        texts = [text for text, value in FIELDS[letter].items() if value in values]
        return any_of([text for text in texts if len(text) > padded])

    parts = re.findall("%.|[^%]+", calendar)
    dates = (
        "".join(field(part[1], n_days) if "%" in part else any_of([part]) for part in parts)
        for n_days in _MONTHS_OF_LENGTH
    )
    return f"(?:{'|'.join(dates)})(?:{'[T ]' if calendar == ISO else ',? '}{_CLOCK})?"


def fits(text: str, calendar: str) -> bool:
    return bool(re.fullmatch(pattern_of(calendar), text))


def _fields(text: str, calendar: str) -> tuple[int, int, int, int]:
    """The year, month, day and second of the day, of a text that fits the calendar."""
    parts = re.findall("[0-9]+|[A-Za-z]+", text)
    parts = [text[:4], text[4:6], text[6:8]] if calendar == COMPACT else parts
    letters = re.findall("%(.)", calendar)
    found = {letter: FIELDS[letter][part] for letter, part in zip(letters, parts, strict=False)}
    clock = re.search(r"(\d+):(\d+)(?::(\d+))?", text)
    hour, minute, second = map(int, clock.groups("0")) if clock else (0, 0, 0)
    if clock and text[-2:].lower() in ("am", "pm"):
        hour = hour % 12 + 12 * (text[-2:].lower() == "pm")
    year, month = found.get("Y") or found.get("y", 1970), found.get("m") or found.get("b", 1)
    return year, month, found.get("d", 1), 3600 * hour + 60 * minute + second


def days_before(year: int, month: int) -> int:
    """From the start of 1970 to the start of this month."""
    return (date(year, month, 1) - date(1970, 1, 1)).days


class Date(Parsed):
    """`kind.spelling` is a calendar, followed by CLOCK if the time of day counts."""

    heading, meaning = "dates", "A date, in ISO 8601 or as the training table spelt it."

    @property
    def hint(self) -> str:
        return f"{_EXAMPLE:{self.kind.spelling}}"

    @property
    def has_clock(self) -> bool:
        return self.kind.spelling.endswith(CLOCK)

    @cached_property
    def calendars(self) -> list[str]:
        """Those that the graph reads."""
        return list(dict.fromkeys([self.kind.spelling.removesuffix(CLOCK).strip(), ISO]))

    @property
    def has_days(self) -> bool:
        return bool(self.calendars[0])

    @property
    def pattern(self) -> str:
        return f"(?:{'|'.join(map(pattern_of, self.calendars))})"

    def parts(self, cells: Cells) -> NDArray[np.float64]:
        """[4, rows]: the day since 1970, the month, its day, and the second of the day; or NaN."""
        texts, indices = distinct(cells)
        parts = np.full((len(texts), 4), np.nan)
        for at, text in enumerate(texts):
            calendar = next((each for each in self.calendars if fits(text, each)), None)
            if calendar is not None:
                year, month, day, second = _fields(text, calendar)
                parts[at] = days_before(year, month) + day - 1, month, day, second * self.has_clock
        return parts[indices].T

    def measure(self, cells: Cells) -> NDArray[np.float64]:
        """Dates always move on, so only the share of missing ones counts."""
        return np.array([np.nan if cell in MISSING_MARKERS else 0 for cell in cells], float)

    def read_values(self, values: Sequence[Any], table: Table) -> list[str]:
        texts = super().read_values(values, table)
        unread = self.unread(texts)
        shown = table.dialect.day_first.get(self.name) if table.dialect else None
        if shown is None and unread:
            shown = find_day_first(texts)
        if shown is not None and self.calendars[0] not in (DAY_FIRST if shown else MONTH_FIRST):
            if self.calendars[0] in DAY_FIRST + MONTH_FIRST:
                table.warn_once(
                    f"Dates in {quoted(self.name)} were read with the {'day' if shown else 'month'}"
                    " first, as that column shows. In training it was the other way round."
                )
            return [self.respelt(with_month_named(text, day_first=shown)) for text in texts]
        for at in unread:
            texts[at] = self.respelt(texts[at])
        return texts

    def respelt(self, text: str) -> str:
        """In a spelling that the graph reads, if the cell's meaning is beyond doubt."""
        if not 0 < len(text) < 100 or self.reads(text):
            return text
        tidy = tidied(text)
        orders = [order for order in (DAY_FIRST, MONTH_FIRST) if self.calendars[0] in order]
        either = orders[0] if orders else DAY_FIRST + MONTH_FIRST
        calendars = [*self.calendars, *_PLAIN, *either]
        readings = {_fields(tidy, calendar) for calendar in calendars if fits(tidy, calendar)}
        if len(readings) != 1:
            return text
        year, month, day, second = readings.pop()
        clock = f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"
        return f"{year}-{month:02}-{day:02} {clock}"

    def why_odd(self, cell: str) -> str:
        spellings = dict.fromkeys([self.kind.spelling, ISO if self.has_days else CLOCK])
        examples = " or ".join(f"{_EXAMPLE:{each}}" for each in spellings)
        return f"{quoted(cell)} is not a date or time written like {examples}"
