"""Lengths of time, which are numbers of seconds."""

import re
from datetime import timedelta

_NUMBER = r"\d{1,9}(?:\.\d+)?"
_WITH_CLOCK = re.compile(
    rf"(?:(?P<days>-?\d{{1,6}}) days?,? \+?|(?P<minus>-))?"
    rf"(?P<hours>\d{{1,6}}):(?P<minutes>[0-5]\d)(?::(?P<seconds>{_NUMBER}))?"
)
_WHOLE_DAYS = re.compile(r"(?P<days>-?\d{1,6}) days?")
_ISO = re.compile(
    rf"(?P<minus>-)?P(?=.*\d)(?:(?P<days>{_NUMBER})D)?"
    rf"(?:T(?:(?P<hours>{_NUMBER})H)?(?:(?P<minutes>{_NUMBER})M)?(?:(?P<seconds>{_NUMBER})S)?)?"
)
_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def seconds_of(text: str) -> float | None:
    """As spreadsheets, Python, pandas, PostgreSQL and ISO 8601 write one."""
    text = text.strip()
    found = _WITH_CLOCK.fullmatch(text) or _ISO.fullmatch(text) or _WHOLE_DAYS.fullmatch(text)
    if not found:
        return None
    parts = found.groupdict()
    total = sum(float(parts.get(name) or 0) * size for name, size in _SECONDS.items())
    return -total if parts.get("minus") else total


def are_durations(texts: list[str]) -> bool:
    """Whether most of these filled cells are. Whole days alone are a quantity."""
    return 2 * sum(bool(_WITH_CLOCK.fullmatch(t) or _ISO.fullmatch(t)) for t in texts) > len(texts)


def duration_text(duration: timedelta) -> str:
    """Always with its days, so that it is never taken for a time of day."""
    return f"{duration.days} days {timedelta(0, duration.seconds, duration.microseconds)}"
