"""Brings the spellings of spreadsheets and databases around the world to one of the calendars."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache

from demur.columns.dates.calendars import MONTHS
from demur.columns.dates.zones import OFFSETS

_LANGUAGES = "en de fr es it pt nl sv da nb fi pl cs sk hu ro tr el ru uk bg id ca"
_FILLERS = {
    "DE",
    "DEL",
    "OF",
    "AT",
    "UM",
    "OM",
    "UHR",
    "KL",
    "KLO",
    "R",
    "\u00c0",
    "\u0413",
    "\u0420",
}
_FILLERS |= {"ГОДА", "ROKU"}
_ENGLISH = {month: name for name, month in MONTHS.items() if name.isupper() and len(name) == 3}
_KEPT = {"T", "Z", "AM", "PM", "UTC", "GMT", *MONTHS}
_SERIAL_START, _EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)

_BEFORE_WORDS = [
    (r"(?<=\d)(ST|ND|RD|TH|ER)\b|(?<=\d)O(?= DE )", ""),
    (r"\b([AP])\. ?M\.", r"\1M"),
    (r"^(\d{4}) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]", r"\1-\2-\3 "),
    (r"(午前|오전|上午) ?([\d:]+)$", r"\2 AM"),
    (r"(午後|오후|下午) ?([\d:]+)$", r"\2 PM"),
    (r"^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)(?!\d)", r"\1-\2-\3 \4:\5:\6"),
    (r" \([^()]*\)$|\[[\w/]+\]$", ""),  # the name of a zone, after its offset
]
_AFTER_WORDS = [
    (r"^[, ]+|(?<=[A-Z])\.", ""),
    (r"^(\d{1,4})\. ?(\d\d?)\. ?(\d{1,4})\.?(?= |$)", r"\1.\2.\3"),  # 31. 1. 2024
    (r"^(\d\d?)(?:\. ?|)([A-Z]{3,})[. ]?(\d{4}|\d\d)\b:?", r"\1 \2 \3 "),  # 31JAN2024:14:05:00
    (r"^(\d{4})\.? ([A-Z]{3,}) (\d\d?)\b\.?", r"\3 \2 \1"),
    (r"^(\d\d? [A-Z]{3,}), ", r"\1 "),
    (r"(?<=\d)[ -](\d\d?)\.(\d\d)\.(\d\d)\b", r" \1:\2:\3"),  # a clock with points
    (r"(\d{4}) (\d\d?)\.(\d\d)$", r"\1 \2:\3"),
    (r"(:\d\d:\d\d)[,:]\d+", r"\1"),
    (r"([-+]\d\d:\d\d):\d\d$", r"\1"),
    (r" ?(?:GMT|UTC)([-+]\d)", r" \1"),
    (r" ([-+])(\d(?::\d\d)?)$", r" \g<1>0\2"),
    (r"^([A-Z]{3} \d+) (\d+:[\d:]+(?: \S+)?) (\d{4})$", r"\1 \3 \2"),  # Jan 31 14:05:00 2024
]


def tidied(text: str, zones: Mapping[str, str]) -> str:
    """Return the text without what the graph does not read and the value does not need.

    `zones` has the offsets of the ambiguous abbreviations that are settled. Others are kept.
    """
    text = " ".join(unicodedata.normalize("NFKC", text).upper().split())
    text = _replaced(_BEFORE_WORDS, text)
    words = re.findall(r"[^\W\d_]+", text)
    if not _KEPT.issuperset(words) or sum(word in MONTHS for word in words) > 1:
        text = " ".join(_in_english(text, words, {**OFFSETS, **zones}).split())
    text = _replaced(_AFTER_WORDS, text)
    text = re.sub(r"\b(0?[1-9]|1[0-2])((?::\d\d){1,2})(?:\.\d+)? ?([AP])M\b", _in_24_hours, text)
    return " ".join(text.split())


def from_number(text: str) -> str | None:
    """A spreadsheet's count of days, or a program's seconds or milliseconds since 1970, in ISO."""
    if not re.fullmatch(r"\d{5}([.,]\d+)?|\d{9,10}|\d{12,13}", text, re.ASCII):
        return None
    number = float(text.replace(",", "."))
    if number < 1e5:
        return str(_SERIAL_START + timedelta(seconds=round(number * 86_400)))
    return f"{_EPOCH + timedelta(seconds=number // (1000 if number > 1e11 else 1))}Z"


def _replaced(rules: list[tuple[str, str]], text: str) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def _in_24_hours(clock: re.Match[str]) -> str:
    return f"{int(clock[1]) % 12 + 12 * (clock[3] == 'P')}{clock[2]}"


def _in_english(text: str, words: list[str], zones: Mapping[str, str]) -> str:
    """A word that is both a weekday and a month, as MAR is, is a weekday before another month."""
    months, weekdays = _names()
    n_months = sum(word in months for word in words)

    def translated(match: re.Match[str]) -> str:
        word = match[1]
        if word in weekdays and (word not in months or (n_months > 1 and match.start() == 0)):
            return ""
        if word in months:
            return _ENGLISH[months[word]]
        return "" if word in _FILLERS else zones.get(word, match[0])

    return re.sub(r"([^\W\d_]+)(?:-FEIRA)?\.?", translated, text)


@cache
def _names() -> tuple[dict[str, int], set[str]]:
    """The months and the weekdays, in capitals. A name that languages use for two months is
    none."""
    from babel import Locale

    months, weekdays = defaultdict[str, set[int]](set), set[str]()
    for locale in map(Locale, _LANGUAGES.split()):
        for context in "format", "stand-alone":
            for width in "wide", "abbreviated":
                days = locale.days[context][width].values()
                weekdays.update(name.upper().rstrip(".").removesuffix("-FEIRA") for name in days)
                for month, name in locale.months[context][width].items():
                    word = name.upper().rstrip(".").split()[-1]
                    for spelling in word, word[:3]:
                        months[spelling].add(month)
    found = {word: min(these) for word, these in months.items() if len(these) == 1}
    return found | {"MRZ": 3, "J\u00c4N": 1, "J\u00c4NNER": 1} | MONTHS, weekdays - {"AM", "PM"}
