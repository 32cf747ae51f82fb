"""Tells a sheet's rows of totals from its cases.

A total has a formula over other rows, and no values of its own apart from a label. Any other row
is a case, whatever its formulas, because losing a case is worse than scoring a total.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any

from demur.card.columns import MISSING_MARKERS

_STRING = re.compile(r'"[^"]*"')
_CELL = re.compile(r"(?<![\w.])\$?([A-Z]{1,3})\$?(\d+)(?![\w(])")
_WHOLE_COLUMN = re.compile(r"\b[A-Z]{1,3}:\$?[A-Z]{1,3}\b(?![$(])")
_OWN_ROW_OF_TABLE = re.compile(r"\[@|\[#This Row\]")
_AGGREGATE = re.compile(
    r"\b(?:SUM|SUBTOTAL|AGGREGATE|COUNT|AVERAGE|MEDIAN|MODE|MIN|MAX|STDEV|VAR)[A-Z.]*\("
)
_OF_A_NAME = re.compile(_AGGREGATE.pattern + r"(?:\d+,)*(?:[^\W\d][\w.]*\)|[\w.]*\[)")
_FILLS_A_GAP = re.compile(r"\b(?:AVERAGE|MEDIAN|MODE)[A-Z.]*\(")
_TOTAL_WORD = re.compile(
    r"\b(?:(?:sub|sous-)?tota(?:l|le|al|ux)|sum|somm[ae]|suma|soma|summa|(?:zwischen)?summe"
    r"|(?:ins)?gesamt\w*|ergebnis|yhteensä|razem|celkem|toplam|итого|всего|overall|count"
    r"|average|avg|mean|median|moyenne|mittelwert|durchschnitt|m[eé]dia|promedio|gemiddelde"
    r"|min(?:imum)?|max(?:imum)?)s?\b|[合总總小][计計]|平均|합계|소계|평균",
    re.IGNORECASE,
)
_MAX_WORDS_IN_LABEL = 4


class Formula(Enum):
    """Where a formula's result comes from."""

    VALUE = auto()
    """Constants, another sheet or one other cell, so it counts as a typed value."""
    OWN_ROW = auto()
    """Other cells of its row."""
    OTHER_ROWS = auto()
    """Several rows, as in a total, but also in a side cell or an average that fills a gap."""
    COLUMN_ABOVE = auto()
    """The cells above it, which it sums, counts or ranks."""


def column_number(letters: str) -> int:
    """Return 0 for A, and 26 for AA."""
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


def classify_formula(formula: str, row: int, column: int) -> Formula:
    """Return what the formula in this cell reads. Rows and columns count from 0."""
    code = _STRING.sub("", formula)
    if "!" in code:
        return Formula.VALUE
    cells = {(int(number) - 1, column_number(letters)) for letters, number in _CELL.findall(code)}
    other_rows = {at for at, _ in cells} - {row}
    if _OWN_ROW_OF_TABLE.search(code):
        return Formula.OWN_ROW
    is_of_a_name = bool(not cells and _OF_A_NAME.search(code))  # SUBTOTAL(109,Claims[amount])
    is_aggregate = _AGGREGATE.search(code) and (other_rows or _WHOLE_COLUMN.search(code))
    if not (is_of_a_name or is_aggregate or len(other_rows) > 1):
        return Formula.OWN_ROW if cells and not other_rows else Formula.VALUE
    in_column = [at for at, each in cells if each == column and at != row]
    is_above = is_of_a_name or (bool(in_column) and max(in_column) < row)
    if is_above and not _FILLS_A_GAP.search(code):
        return Formula.COLUMN_ABOVE
    return Formula.OTHER_ROWS


def find_totals(
    rows: Iterable[Sequence[Any]], formulas: Mapping[int, Mapping[int, Formula]], left: int
) -> set[int]:
    """Return the positions of the rows of totals.

    Args:
        rows: the sheet's values, from its first row and from the column `left`.
        formulas: by row and column, for the rows that have a formula over other rows.
    """
    labelled, unlabelled, n_rows = set[int](), set[int](), 0
    for at, row in enumerate(rows if formulas else ()):
        n_rows += row.count("") < len(row)
        if at not in formulas:
            continue
        values = [
            cell
            for column, cell in enumerate(row, left)
            if formulas[at].get(column, Formula.VALUE) is Formula.VALUE
            and not (isinstance(cell, str) and cell.strip() in MISSING_MARKERS)
        ]
        if _are_only_a_label(values, Formula.COLUMN_ABOVE in formulas[at].values()):
            (labelled if any(map(_says_total, values)) else unlabelled).add(at)
    if len(unlabelled) > max(n_rows / 3, 1):  # so many are the table's own values
        return labelled
    return labelled | unlabelled


def _are_only_a_label(values: list[Any], sums_column: bool) -> bool:
    """A sum may have any one text for a label, or two such as `north` and `Total`."""
    if not all(isinstance(value, str) for value in values):
        return False
    n_other_texts = sum(not _says_total(value) for value in values)
    return n_other_texts == 0 or (n_other_texts == 1 and sums_column)


def _says_total(text: str) -> bool:
    return len(text.split()) <= _MAX_WORDS_IN_LABEL and bool(_TOTAL_WORD.search(text))
