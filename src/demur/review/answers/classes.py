"""Reads an answer as a class, allowing for how people type and how spreadsheets save."""

import re
from collections import defaultdict
from collections.abc import Sequence

from demur.common.errors import InputError, listed, quoted, suggestion
from demur.tables.cells import PLAIN_NUMBER, cell_text
from demur.tables.table import fold

NONE_OF_THESE = "none of these"


class Classes:
    """The answers that a case takes. `former` names are accepted too, but never suggested."""

    def __init__(self, names: Sequence[str], former: Sequence[str] = ()) -> None:
        self.names = dict.fromkeys(names)
        self._accepted = {*names, *former}
        self._alike, self._formerly_alike = _by_meaning(names), _by_meaning(former)

    def read(self, answer: object) -> str:
        """Return the class that an answer means. `TRUE` is `true` and `1` is `01`, if unique."""
        text = cell_text(answer)
        for spelling in (text, text.removeprefix("'")):
            if spelling in self._accepted:
                return spelling
        meaning = _meaning(text)
        alike = self._alike.get(meaning) or self._formerly_alike.get(meaning, [])
        if len(alike) == 1:
            return alike[0]
        if alike:
            raise InputError(f"the answer {quoted(text)} could be any of {listed(alike)}.")
        if fold(text) == NONE_OF_THESE:
            return NONE_OF_THESE
        hint = (
            suggestion(text, [*self.names, NONE_OF_THESE])
            or f" The classes are {listed(self.names)}."
        )
        raise InputError(f"the answer {quoted(text)} is not a class.{hint}")

    def confusable(self) -> list[str]:
        """Return the classes that a spreadsheet turns into one another in a CSV file."""
        groups = (names for key, names in self._alike.items() if isinstance(key, float))
        return [name for names in groups if len(names) > 1 for name in names]


def _by_meaning(names: Sequence[str]) -> dict[float | str, list[str]]:
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[_meaning(name)].append(name)
    return alike


def _meaning(text: str) -> float | str:
    """Return the number that a spreadsheet would read in a text, or else the folded text."""
    folded = fold(text.removeprefix("'"))
    if folded in ("true", "false"):
        return float(folded == "true")
    number = folded.removesuffix("%").rstrip().replace(",", ".")
    if len(number) < 16 and re.match(PLAIN_NUMBER, number):
        return float(number) / (100 if folded.endswith("%") else 1)
    return folded
