"""Finds out from a file's first rows whether `1,234` and `1.234` are about 1 or about 1,000."""

import re
from collections.abc import Sequence
from itertools import zip_longest

_AFFIXES = "-+\u2212$€£¥% \u00a0"
# Numbers that show their decimal mark D, or show that G groups thousands.
_TELLING = r"(\d*D(\d\d?|\d{4,})|(0|\d{4,})D\d+)([eE][-+]?\d+)?|\d+(G\d{3})+(D\d+|G\d{3})"
_TELLS = {
    mark: re.compile(_TELLING.replace("D", f"[{mark}]").replace("G", f"[{group}]"))
    for mark, group in (".,", ",.")
}
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}%s\d{3}$"


def is_ambiguous(text: str) -> bool:
    """Whether a number's one mark could be a decimal mark or group thousands, as in 1,234."""
    return bool(re.match(AMBIGUOUS % "[.,]", text.strip(_AFFIXES)))


def find_decimal_mark(rows: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """The mark that more cells show, or None if there is reason to doubt the usual point."""
    columns = [
        [cell.strip(_AFFIXES) for cell in column if "," in cell or "." in cell]
        for column in zip_longest(*rows, fillvalue="")
    ]
    commas, points = (
        [sum(1 for cell in column if _TELLS[mark].fullmatch(cell)) for column in columns]
        for mark in ",."
    )
    if sum(commas) <= sum(points):
        # Spreadsheets write semicolons where the comma is the decimal mark.
        return None if delimiter == ";" and not any(points) else "."
    if delimiter == ",":  # here "1,2" may be a list, so it settles no other column
        unsettled = (column for column, count in zip(columns, commas, strict=True) if not count)
        if any("," in cell and is_ambiguous(cell) for column in unsettled for cell in column):
            return "."
    return ","
