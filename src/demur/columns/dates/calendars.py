"""The spellings of a date that the graph can read, as strftime writes them."""

import re
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple

from demur.columns.patterns import any_of

ISO, COMPACT, CLOCK = "%Y-%m-%d", "%Y%m%d", "%H:%M:%S"
SECONDS_A_DAY = 86_400
YEARS = range(1800, 2200)
USUAL_CENTURY = 1969  # the first of the hundred years that two digits stand for

DAY_FIRST = [f"%d{mark}%m{mark}%{year}" for year in "Yy" for mark in "/.-"]
MONTH_FIRST = [f"%m{mark}%d{mark}%{year}" for year in "Yy" for mark in "/.-"]
YEAR_FIRST = [f"%y{mark}%m{mark}%d" for mark in "/.-"]
# Whole dates whose day and month cannot be confused.
PLAIN = [ISO, "%Y/%m/%d", "%Y.%m.%d", COMPACT, "%b %d, %Y", "%b %d %Y", "%b-%d-%Y", "%Y-%b-%d"]
PLAIN += [f"%d{mark}%b{mark}%{year}" for year in "Yy" for mark in "- /"]
_MONTHS_ONLY = ["%Y-%m", "%Y/%m", "%m/%Y", "%m-%Y", "%m.%Y", "%b %Y", "%b-%Y", "%b-%y"]
CALENDARS = [*PLAIN, *DAY_FIRST, *MONTH_FIRST, *YEAR_FIRST, *_MONTHS_ONLY, ""]
"""Every spelling of the part before the clock. The empty one is for a time of day alone."""

_NAMES = "January February March April May June July August September October November December"
MONTHS = {
    case(short): month
    for month, name in enumerate(_NAMES.split(), 1)
    for short in dict.fromkeys([name, name[:3], name[:4] if month == 9 else name])
    for case in (str.title, str.lower, str.upper)
}

AM, PM = "[aA][mM]", "[pP][mM]"
ZONE = "(?:Z| ?[-+][01][0-9](?::?[0-5][0-9])?| UTC| GMT)"
_SIXTY = "(?::[0-5][0-9])"
_CLOCK_24 = f"(?:[01]?[0-9]|2[0-3]){_SIXTY}(?:{_SIXTY}(?:[.][0-9]{{1,9}})?)?"
_CLOCK_12 = f"(?:0?[1-9]|1[0-2]){_SIXTY}{{1,2}} ?(?:{AM}|{PM})"
_MIDNIGHT = "0?0:00(?::00(?:[.]0{1,9})?)?"
_MONTHS_OF_LENGTH = {28: [2], 30: [4, 6, 9, 11], 31: [1, 3, 5, 7, 8, 10, 12]}
_FOURTH = "(?:0[48]|[2468][048]|[13579][26])"
_YEAR = {"Y": "(?:1[89]|2[01])[0-9]{2}", "y": "[0-9]{2}"}
_LEAP_YEAR = {"Y": f"(?:(?:1[89]|2[01]){_FOURTH}|2000)", "y": f"(?:{_FOURTH}|00)"}


class Moment(NamedTuple):
    """A clock's reading, and its minutes ahead of UTC if the cell says."""

    local: datetime
    offset: int | None

    def __str__(self) -> str:
        zone = "" if self.offset is None else spelt_offset(self.offset)
        return f"{self.local:%Y-%m-%d %H:%M:%S}{zone}"

    def at(self, offset: int | None) -> datetime:
        """What a clock with this offset reads at the same instant."""
        if offset is None or self.offset is None:
            return self.local
        return self.local + timedelta(minutes=offset - self.offset)


def spelt_offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def offset_of(text: str) -> int | None:
    """In minutes ahead of UTC, of a text that ends in a clock with a zone, or is only a zone."""
    found = re.search(rf"(?:^|:\d\d(?:\.\d+)?)({ZONE})$", text)
    if not found:
        return None
    digits = re.sub(r"\D", "", found[1]).ljust(4, "0")
    return (60 * int(digits[:2]) + int(digits[2:])) * (-1 if "-" in found[1] else 1)


@cache
def spellings_of(letter: str, century: int = USUAL_CENTURY) -> dict[str, int]:
    """Those of one field of a calendar, and what they stand for."""
    if letter in "md":
        values = range(1, 13 if letter == "m" else 32)
        return {text: value for value in values for text in (str(value), f"{value:02}")}
    if letter == "y":
        return {f"{year % 100:02}": year for year in range(century, century + 100)}
    return MONTHS if letter == "b" else {str(year): year for year in YEARS}


@cache
def pattern_of(calendar: str, zoned: str = _CLOCK_24) -> str:
    """A date in this spelling, with or without a clock. The clocks `zoned` may have a zone."""
    clocks = [_CLOCK_24, _CLOCK_12, zoned + ZONE] if zoned else [_CLOCK_24, _CLOCK_12]
    clock = f"(?:{'|'.join(clocks)})"
    if not calendar:
        return clock

    def dates(years: dict[str, str], months: list[int], days: range) -> str:
        def field(letter: str) -> str:
            if letter in years:
                return years[letter]
            # 1.2.10 is a version, and 24-1-5 is rather a code than a date with its year first.
            padded = calendar in (COMPACT, *YEAR_FIRST) or (
                calendar.endswith(".%y") and letter == "m"
            )
            values = days if letter == "d" else months
            return any_of(
                [t for t, v in spellings_of(letter).items() if v in values and len(t) > padded]
            )

        parts = re.findall("%.|[^%]+", calendar)
        return "".join(field(part[1]) if "%" in part else any_of([part]) for part in parts)

    usual = [dates(_YEAR, months, range(1, n + 1)) for n, months in _MONTHS_OF_LENGTH.items()]
    either = "|".join([*usual, dates(_LEAP_YEAR, [2], range(29, 30))])
    return f"(?:{either})(?:{'[T ]' if calendar == ISO else ',? '}{clock})?"


def zoneless_pattern_of(calendar: str, *, has_clock: bool) -> str:
    """A day is the same in every zone, and is often written as its midnight with one."""
    return pattern_of(calendar, "" if has_clock else _MIDNIGHT)


def fits(text: str, calendar: str) -> bool:
    return bool(re.fullmatch(pattern_of(calendar), text))


def moment_of(text: str, calendar: str, century: int = USUAL_CENTURY) -> Moment:
    """Of a text that fits the calendar."""
    parts = re.findall("[0-9]+|[A-Za-z]+", text)
    parts = [text[:4], text[4:6], text[6:8]] if calendar == COMPACT else parts
    letters = re.findall("%(.)", calendar)
    found = {k: spellings_of(k, century)[part] for k, part in zip(letters, parts, strict=False)}
    clock = re.search(r"(\d+):(\d+)(?::(\d+))?", text)
    hour, minute, second = map(int, clock.groups("0")) if clock else (0, 0, 0)
    if clock and text[-2:].lower() in ("am", "pm"):
        hour = hour % 12 + 12 * (text[-2:].lower() == "pm")
    year, month = found.get("Y") or found.get("y", 1970), found.get("m") or found.get("b", 1)
    local = datetime(year, month, 1, hour, minute, second) + timedelta(found.get("d", 1) - 1)
    return Moment(local, offset_of(text) if clock else None)


def days_before(year: int, month: int) -> int:
    """From the start of 1970 to the start of this month."""
    return (date(year, month, 1) - date(1970, 1, 1)).days
