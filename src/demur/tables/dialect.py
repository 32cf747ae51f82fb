"""How a table is written: what the user states, and what demur has found."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from demur.common.errors import InputError, Option, quoted

MAX_COLUMNS = 20_000
NUMBER_LIKE = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")


@dataclass(frozen=True, kw_only=True)
class CsvFormat:
    """Settles what a file leaves ambiguous. Whatever is None is detected.

    Attributes:
        delimiter: the character between cells.
        decimal: "." or ",". The other one then groups thousands.
        encoding: a Python codec name, such as "cp1252".
        names: the column names of a file that has no header row.
        sheet: the name of a workbook's sheet. The default is the first that holds cells.
        day_first: whether 02/04/2024 is in April.
    """

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    names: Sequence[str] | None = None
    sheet: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and not re.fullmatch(r"[\t !#-/:-@\[-`{-~]", self.delimiter):
            raise self._error("delimiter", "a tab, a space or one punctuation mark")
        if self.decimal not in (None, ".", ","):
            raise self._error("decimal", "'.' or ','")
        if isinstance(self.names, str):
            raise self._error("names", "a list")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise self._error("encoding", "a name such as utf-8 or cp1252") from None

    def _error(self, name: str, rule: str) -> InputError:
        return InputError(Option(name), f" must be {rule}, got {quoted(getattr(self, name))}.")


class Marks(NamedTuple):
    """The marks that a column's own numbers show. One that they do not show is empty."""

    decimal: str = ""
    thousands: str = ""


@dataclass(frozen=True)
class Dialect:
    """What a table's first rows show.

    Attributes:
        decimal: the mark that most cells have. It is doubtful if it is only the usual point, in a
            file whose delimiter speaks for the comma.
        needs_bom: the program that wrote the file may not take UTF-8 for granted.
        unit: the word for a row's place.
        marks: by name, for each column of numbers that shows any.
        day_first: by name, for each column of dates that shows its order.
        stated_day_first: the user's word on that order, for every column.
        usual_day_first: the order that the table's other columns show.
    """

    delimiter: str = ","
    decimal: str = "."
    decimal_is_stated: bool = False
    decimal_is_doubtful: bool = False
    newline: str = "\n"
    needs_bom: bool = False
    unit: str = "line"
    marks: Mapping[str, Marks] = field(default_factory=dict)
    day_first: Mapping[str, bool] = field(default_factory=dict)
    stated_day_first: bool | None = None
    usual_day_first: bool | None = None


def typed_dialect(stated: CsvFormat, unit: str = "row") -> Dialect:
    """What the user has said. Even in a table with types, text can be a number or a date."""
    return Dialect(
        decimal=stated.decimal or ".",
        decimal_is_stated=bool(stated.decimal),
        stated_day_first=stated.day_first,
        unit=unit,
    )


def check_width(n_columns: int, origin: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{origin} has {n_columns:,} columns. The limit is {MAX_COLUMNS:,}.")
