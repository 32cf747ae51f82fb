"""Codes: columns that could be numbers or categories, and are read as both."""

import re
from dataclasses import dataclass

import numpy as np

from demur.card.columns import Kind
from demur.columns.kinds.base import Cells
from demur.columns.kinds.number import Number
from demur.columns.kinds.quantity import Quantity
from demur.common.errors import Option
from demur.export.graph.interface import NUMBERS
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.tables.cells import distinct_text
from demur.tables.numbers import is_ambiguous, why_unreadable
from demur.train._kinds import category
from demur.train._kinds.base import ID_NAME, Derived, Encoder, Evidence, Material, Role, warn
from demur.train._kinds.levels import Levels, learn_levels
from demur.train._kinds.quantity import Amount

_CODE_NAME = re.compile(r"(^|[\W_])(?i:code|cd|zip|zipcode|postcode|sku)($|[\W_])|[a-z]Code$")
_MEASURE_NAME = re.compile(
    "(?i)amount|price|sales|revenue|profit|cost|cogs|discount|total|units|quantity|balance|income|"
    "distance|length|height|weight|elevation|duration"
)
_MOST_FRACTIONS = 0.02
# An O or an I before digits is more likely a mistyped digit.
_LETTERS_FIRST = re.compile(r"(?![OI]\d)[A-Z]{1,4}[-.]?\d[-\w.]*")
_LETTERS_AMONG = re.compile(r"[-A-Z\d.]*[A-HJ-NP-Z][-A-Z\d.]*|\d+(-\d+)+|\d+[xX]+")


def recognise(column: Evidence) -> Role | None:
    """Takes a column of numbers and other cells, unless those look like typing errors."""
    if column.stated:
        return None
    is_bad, good = np.isinf(column.numbers), column.numbers[np.isfinite(column.numbers)]
    if not is_bad.any():
        return _as_code(column)
    row, n_bad = int(is_bad.argmax()), int(is_bad.sum())
    why = why_unreadable(column.cells[row].as_py(), column.table.dialect)
    bad_texts, _ = distinct_text(column.cells.filter(is_bad))
    if all(map(is_ambiguous, bad_texts)):
        raise column.error(*why, ".", row=row)

    # A few levels such as 1, 2, 3 and "4+" are categories, not numbers with typing errors.
    n_distinct = len(np.unique(good))
    are_levels = n_distinct <= 20 and n_bad >= 3 * len(bad_texts)
    shapes = [_LETTERS_FIRST, _LETTERS_AMONG] if n_bad >= 3 else [_LETTERS_FIRST]
    is_code = [any(shape.fullmatch(text) for shape in shapes) for text in bad_texts]
    are_codes = np.mean(is_code) >= 0.8 and n_distinct < 0.9 * len(good)
    if len(good) > 2 and n_bad <= max(1, len(good) // 10) and not (are_levels or are_codes):
        mend = ", though nearly all cells of that column are. Mend it, or give the column to "
        options = Option("categorical"), " or ", Option("ignore")
        raise column.error(*why, mend, *options, ".", row=row)
    if len(good) <= n_bad and n_distinct <= max(20, len(bad_texts)):
        return None
    read_as = ", so the column is read as codes: both numbers and categories."
    warn(f"{column.place(row)}: ", *why, read_as)
    return _as_code(column)


def _as_code(column: Evidence) -> Role:
    role = category.recognise(column)
    if role.input is None or not column.has_strings or len(column.counts) < 3:
        return role
    decimal = column.table.dialect.decimal if column.table.dialect else "."
    return Role("categories", Kind(name="code", decimal=decimal))


@dataclass(frozen=True)
class NumberCode:
    """The category of a code that travels as a number."""

    names: list[str]
    levels: Levels

    @property
    def n_codes(self) -> list[int]:
        return [self.levels.n_codes]

    def encode(self, *columns: Cells) -> Derived:
        return Derived(codes=[self.levels.encode(columns[0])])

    def write(self, raw: RawColumns) -> DerivedTensors:
        number = raw.stage.column(NUMBERS, raw.card.numbers.index(self.names[0]))
        return DerivedTensors(codes=[self.levels.write(raw, number)])


def _is_measured(name: str, numbers: Cells) -> bool:
    """Amounts that recur, such as prices, can tell the class as codes do, and are none."""
    return bool(_MEASURE_NAME.search(name) or np.mean(numbers % 1 > 0) > _MOST_FRACTIONS)


def fit(material: Material) -> list[Encoder]:
    encoders: list[Encoder] = []
    for column, cells in material.columns:
        if isinstance(column, Number):
            named = bool(ID_NAME.search(column.name) or _CODE_NAME.search(column.name))
            if not named and _is_measured(column.name, cells):
                continue
            if levels := learn_levels(cells, material.labels[material.once], named=named):
                encoders.append(NumberCode([column.name], levels))
        elif column.kind.name == "code":
            encoders.append(Amount(Quantity(column.name, column.kind, [], column.familiar), None))
    return encoders
