"""Dates and times. A cell is read in the one way that fits its table and the training dates.

Where two ways fit, the cell gets a doubt in brackets. Its row is then unfamiliar.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS
from demur.columns.dates.calendars import (
    CLOCK,
    DAY_FIRST,
    ISO,
    MONTH_FIRST,
    PLAIN,
    SECONDS_A_DAY,
    USUAL_CENTURY,
    YEAR_FIRST,
    YEARS,
    Moment,
    fits,
    moment_of,
    offset_of,
    pattern_of,
    zoneless_pattern_of,
)
from demur.columns.dates.tidying import from_number, tidied
from demur.columns.dates.zones import DEFAULT_READINGS, NAMES_SEVERAL_ZONES, with_one_zone
from demur.columns.kinds.base import Cells, distinct
from demur.columns.kinds.parsed import Parsed
from demur.common.errors import quoted
from demur.tables.date_order import fields_of, only, orders_shown
from demur.tables.table import Table

_EXAMPLE = datetime(2024, 1, 31, 14, 5)
_CLOCK = re.compile(r",? \d\d?:.*")
_EPOCH = datetime(1970, 1, 1)
_YEARS_BEFORE, _YEARS_AFTER = 3, 10  # how far outside training's years a reading still fits

_ORDER, _MIXED, _SWAPPED = "day or month first?", "mixed orders?", "day and month swapped?"
_YEAR, _OFFSET = "which year?", "which time zone?"
_WITH_DOUBT = r".* \([a-z ]+\?\)"
_DOUBTS = {
    _ORDER: "may have its day or its month first. State the order, or write it like 2024-01-31",
    _MIXED: "may have its day or its month first, since other cells of the column have both orders",
    _SWAPPED: "looks to have its day and month swapped: a spreadsheet has made dates of just the "
    "cells whose day is 12 or less, and left the others as text",
    _YEAR: "has a year of two digits, which the training dates do not settle. Write it with four",
    _OFFSET: "has an offset from UTC, and the training times had none. Write it as they were",
}


class _Order(NamedTuple):
    """Whether the day comes first, or else what to say of a cell that needs to know."""

    day_first: bool | None
    doubt: str = _ORDER


class Date(Parsed):
    """`kind.spelling` is a calendar, followed by CLOCK if the time of day counts."""

    heading, meaning = "dates", "A date, in ISO 8601 or as the training table spelt it."

    @property
    def doubted(self) -> str:
        if self.kind.zone_names is None:
            return _WITH_DOUBT
        return f"(?:{_WITH_DOUBT}|{NAMES_SEVERAL_ZONES})"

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
    def day_first(self) -> bool | None:
        own = self.calendars[0]
        return own in DAY_FIRST if own in DAY_FIRST + MONTH_FIRST else None

    @cached_property
    def offset(self) -> int | None:
        """The minutes ahead of UTC of the clock to which every other is brought."""
        return offset_of(self.kind.zone or "")

    @property
    def century(self) -> int:
        """The first year that two digits stand for. It leaves more room after training than
        before."""
        if self.kind.years is None:
            return USUAL_CENTURY
        first, last = self.kind.years
        room = 99 - (last - first)
        return int(
            np.clip(
                first - min(room * 2 // 3, 60) if room > 0 else last - 99, YEARS[0], YEARS[-100]
            )
        )

    def pattern_in(self, calendar: str) -> str:
        if self.kind.zone == "":
            return zoneless_pattern_of(calendar, has_clock=self.has_clock)
        return pattern_of(calendar)

    @property
    def pattern(self) -> str:
        return f"(?:{'|'.join(map(self.pattern_in, self.calendars))})"

    def moment(self, text: str) -> Moment | None:
        """As the graph reads it."""
        if not self.reads(text):
            return None
        return moment_of(
            text, next(each for each in self.calendars if fits(text, each)), self.century
        )

    def parts(self, cells: Cells) -> NDArray[np.float64]:
        """[4, rows]: the day since 1970, the month, its day, and the second of the day; or NaN."""
        texts, indices = distinct(cells)
        parts = np.full((len(texts), 4), np.nan)
        for at, text in enumerate(texts):
            if moment := self.moment(text):
                local = moment.at(self.offset)
                since = local - _EPOCH
                parts[at] = since.days, local.month, local.day, since.seconds * self.has_clock
        return parts[indices].T

    def days(self, cells: Cells) -> NDArray[np.float64]:
        """Return the days since 1970, with the time of day as their fraction, or NaN."""
        day, _, _, second = self.parts(cells)
        return day * self.has_days + second / SECONDS_A_DAY

    def example(self, typical: Sequence[Any]) -> str:
        """Return the middle date in time, so that a row of examples has ordinary gaps."""
        present = np.array([cell for cell in typical if cell is not None], object)
        return super().example(present[self.days(present).argsort(kind="stable")].tolist())

    def measure(self, cells: Cells) -> NDArray[np.float64]:
        """Dates always move on, so only the share of missing ones counts."""
        return np.array([np.nan if cell in MISSING_MARKERS else 0 for cell in cells], float)

    def read_values(self, values: Sequence[Any], table: Table) -> list[str]:
        texts = super().read_values(values, table)
        unread = self.unread(texts)
        order = self._order(texts, table) if unread or self.day_first is not None else _Order(None)
        is_usual = order.day_first == self.day_first and order.doubt == _ORDER
        to_respell = [texts[at] for at in unread] if is_usual else texts
        if is_usual and "%y" in self.calendars[0]:  # each day is checked once, whatever its clocks
            days = {text: _CLOCK.sub("", text) for text in texts}
            odd = {day for day in set(days.values()) if self.respelt(day, order) != day}
            to_respell += [text for text, day in days.items() if day in odd]
        respelt = {text: self.respelt(text, order) for text in set(to_respell)}
        if _look_swapped(texts):
            swapped = (text for text in texts if fits(text, ISO) and text[5:7] != text[8:10])
            respelt |= {text: f"{text} ({_SWAPPED})" for text in swapped}
        return [respelt.get(text, text) for text in texts] if respelt else texts

    def _order(self, texts: list[str], table: Table) -> _Order:
        """The column's own cells come first, then the user's word, other columns, and training."""
        dialect, is_short = table.dialect, "%y" in self.calendars[0]
        shown = orders_shown(text for text in texts if not (is_short and self._is_year_first(text)))
        shown |= {dialect.day_first[self.name]} if self.name in dialect.day_first else set()
        if len(shown) > 1 and dialect.stated_day_first is None:
            return _Order(None, _MIXED)
        found = [only(shown), dialect.stated_day_first, dialect.usual_day_first, self.day_first]
        day_first = next((order for order in found if order is not None), None)
        if self.day_first not in (None, day_first) and dialect.stated_day_first is None:
            table.warn_once(
                f"Dates in {quoted(self.name)} were read with the {'day' if day_first else 'month'}"
                " first, as this table shows. In training it was the other way round."
            )
        return _Order(day_first)

    def _is_year_first(self, text: str) -> bool:
        return self.calendars[0] in YEAR_FIRST and self.reads(text)

    def respelt(self, text: str, order: _Order | None = None) -> str:
        """In a spelling that the graph reads, if the cell's meaning is beyond doubt."""
        if not 0 < len(text) < 100:
            return text
        order, own = order or _Order(self.day_first), self.moment(text)
        if own and not fields_of(text) and self._is_settled(own, self.calendars[0]):
            return text
        readings, doubt = self._readings(text, order)
        if len(readings) != 1:
            return f"{text} ({doubt})" if doubt else text
        (moment,) = readings
        if moment == own:
            return text
        return str(moment) if self.reads(str(moment)) else f"{text} ({_OFFSET})"

    def tidied(self, text: str) -> str:
        """Return the text in English, with its zone as an offset if that is beyond doubt."""
        if self.kind.zone_names is None:
            return tidied(text, DEFAULT_READINGS)
        return tidied(with_one_zone(text), self.kind.zone_names)

    def _readings(self, text: str, order: _Order) -> tuple[set[Moment], str]:
        """The moments that a cell may stand for, and the doubt if that is not just one."""
        if (counted := from_number(text)) and self.has_days and not self.reads(text):
            moment = moment_of(counted, ISO)
            moment = moment._replace(offset=None) if self.offset is None else moment
            return {moment} if self._is_near_training(moment) else set(), ""
        tidy = text if self.reads(text) else self.tidied(text)

        def read_as(calendars: list[str]) -> dict[Moment, str]:
            return {moment_of(tidy, c, self.century): c for c in calendars if fits(tidy, c)}

        stated = {True: DAY_FIRST, False: MONTH_FIRST, None: []}[order.day_first]
        found = read_as(stated) or read_as([*DAY_FIRST, *MONTH_FIRST])
        if self._is_year_first(tidy) or not found:
            found = read_as(self.calendars) or read_as([*PLAIN, *YEAR_FIRST])
        if self.kind.years is None or not any("%y" in calendar for calendar in found.values()):
            return set(found), order.doubt if found else ""
        # Two digits may be the year at either end, and training's years say which.
        is_own = self.calendars[0] in found.values()
        near = set(filter(self._is_near_training, found))
        if not (near and is_own):
            near |= set(filter(self._is_near_training, read_as(YEAR_FIRST)))
        if is_own and near - set(found):
            return set(), _YEAR
        settled = {m for m in near or found if self._is_settled(m, "%y") or (is_own and not near)}
        return settled, order.doubt if len({m.local.year for m in settled}) == 1 else _YEAR

    def _is_settled(self, moment: Moment, calendar: str) -> bool:
        """Whether the century is beyond doubt."""
        if "%y" not in calendar or self.kind.years is None:
            return True
        return self._is_near_training(moment) and moment.local.year - 100 < self.kind.years[0]

    def _is_near_training(self, moment: Moment) -> bool:
        first, last = self.kind.years or (1930, 2060)
        return first - _YEARS_BEFORE <= moment.local.year <= last + _YEARS_AFTER

    def why_odd(self, cell: str) -> str:
        text, _, doubt = cell.removesuffix(")").rpartition(" (")
        if doubt in _DOUBTS:
            return f"{quoted(text)} {_DOUBTS[doubt]}"
        if self.is_doubted(cell):
            return (
                f"{quoted(cell)} names its time zone by an abbreviation that several zones share. "
                "Write its offset from UTC, such as +08:00"
            )
        spellings = dict.fromkeys([self.kind.spelling, ISO if self.has_days else CLOCK])
        examples = " or ".join(f"{_EXAMPLE:{each}}" for each in spellings)
        return f"{quoted(cell)} is not a date or time written like {examples}"


def _look_swapped(texts: list[str]) -> bool:
    """A spreadsheet that expects the other order converts only the cells that fit it, wrongly."""
    days = [text[8:10] for text in texts if text[4:5] == "-" == text[7:8]]
    if not 0 < len(days) < len(texts) or max(days) > "12":
        return False
    pairs = [pair for pair in map(fields_of, texts) if pair]
    by_chance = 0.4 ** len(days) * 0.6 ** len(pairs)
    return bool(pairs) and all(max(pair) > 12 for pair in pairs) and by_chance < 0.05
