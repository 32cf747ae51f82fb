"""What a column's other cells say about whether `1,234` and `1.234` are about 1 or about 1,000."""

import re
from collections.abc import Iterable, Sequence

from demur.tables.dialect import Marks

AFFIXES = "-+\u2212$€£¥%() \u00a0"
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}%s\d{3}$"

# D stands for the decimal mark and G for the one that groups thousands.
_SHOWS_DECIMAL = r"(\d*D(\d\d?|\d{4,})|(0|\d{4,})D\d+)([eE][-+]?\d+)?"
_SHOWS_BOTH = r"\d+(G\d\d)*(G\d{3})+(D\d+|G\d{3})"
_PATTERNS = {
    Marks(mark, group * shows_group): re.compile(
        pattern.replace("D", f"[{mark}]").replace("G", f"[{group}]")
    )
    for mark, group in (".,", ",.")
    for shows_group, pattern in enumerate((_SHOWS_DECIMAL, _SHOWS_BOTH))
}
_PRICE = re.compile(r"[-(]?[$£¥] ?[-(]?[1-9]\d{0,2},\d{3}\)?")  # nobody means $1.20 by $1,200


def is_ambiguous(text: str) -> bool:
    """Whether a number's one mark could be a decimal mark or group thousands, as in 1,234."""
    return bool(re.match(AMBIGUOUS % "[.,]", text.strip(AFFIXES)))


def find_marks(cells: Iterable[str]) -> Marks:
    """The marks that most of one column's telling cells show."""
    shown = _shown(cells)
    balance = _balance(shown)
    mark = "," if balance > 0 else "."
    return max(marks for marks in shown if marks.decimal == mark) if balance else Marks()


def find_decimal_mark(columns: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """The mark that more cells show, or None if there is reason to doubt the usual point."""
    shown = [_shown(column) for column in columns]
    if sum(map(_balance, shown)) <= 0:
        # Spreadsheets write semicolons where the comma is the decimal mark.
        return None if delimiter == ";" and not any(shown) else "."
    if delimiter == ",":  # here "1,2" may be a list, so it settles no other column
        unsettled = (column for column, marks in zip(columns, shown, strict=True) if not marks)
        if any("," in cell and is_ambiguous(cell) for column in unsettled for cell in column):
            return "."
    return ","


def _shown(cells: Iterable[str]) -> list[Marks]:
    """The marks of each cell that can be read in only one way."""
    shown = []
    for cell in cells:
        if "," in cell and _PRICE.fullmatch(cell):
            shown.append(Marks(".", ","))
        elif "," in cell or "." in cell:
            digits = cell.strip(AFFIXES)
            shown += [marks for marks, pattern in _PATTERNS.items() if pattern.fullmatch(digits)]
    return shown


def _balance(shown: list[Marks]) -> int:
    return sum(1 if marks.decimal == "," else -1 for marks in shown)
