"""Numbers with one unit, or with an accountant's sign."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from demur.card.columns import Familiar, Kind
from demur.columns.kinds.base import Cells
from demur.columns.kinds.quantity import Quantity
from demur.common.errors import Option, listed, quoted
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.export.graph.kinds.quantity import value_of
from demur.train._kinds import category
from demur.train._kinds.base import (
    MOSTLY,
    Derived,
    Encoder,
    Evidence,
    Material,
    Role,
    left_out,
    warn,
)
from demur.train._kinds.levels import Levels, learn_levels

_CURRENCY = (
    r"[A-Z]{0,2}\$|[€£¥₹₩₽₺]|Rs\.?|"
    "USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
)
_UNIT = r"[%‰]|sq\.? (?:ft|m)\.?|°?[^\W\d_]{1,12}(?:/[^\W\d_]{1,6})?[²³]?\.?|°"
_SHAPE = re.compile(
    rf"[-+\u2212(]?(?:(?P<before>{_CURRENCY})\s?)?[-+\u2212(]?(?P<digits>[.,]?\d(?:[\d.,'\s]*\d)?)"
    rf"(?:\s?(?P<after>{_CURRENCY}|{_UNIT}))?(?P<sign>[-)])?"
)
_WITH_POINT = re.compile(r"(US)?\$|[£¥₹₩]|Rs\.?")  # where a comma groups thousands
_ENDING = re.compile(r"\d+([A-Z]|st|nd|rd|th)?")  # a seat, a flat or a floor
_MAX_LEVELS = 20


def recognise(column: Evidence) -> Role | None:
    is_text = pa.types.is_string(column.cells.type)
    if column.stated not in (None, "numeric") or not is_text or not _looks_like_one(column.sample):
        return None
    shapes = {text: _SHAPE.fullmatch(text) for text in column.counts}
    units = Counter[str]()
    for text, shape in shapes.items():
        if shape and shape["digits"].strip("0.,"):
            units[_unit(shape)] += column.counts[text]
    spellings = sorted({_unit(shape) for shape in shapes.values() if shape} - {""})
    is_money = all(re.fullmatch(_CURRENCY, unit) for unit in spellings)
    if not is_money and (units[""] > units.total() / 2 or _are_padded(column)):
        return None  # mostly digits: codes, or typing errors

    if len(set(map(_stem, spellings))) > 1 or (not is_money and units[""] > units.total() / 10):
        if not column.stated and all(map(_ENDING.fullmatch, column.sample)):
            return None
        seen = listed([unit or "none" for unit in units], 4)
        return _unusable(column, f"numbers in mixed units, {seen}: convert them to one")
    if not column.has_strings and not np.isinf(column.numbers).any():
        return None
    stems = {_stem(unit) for unit in spellings if unit.islower() and len(_stem(unit)) > 2}
    spellings = sorted({*spellings, *stems, *(stem + "s" for stem in stems)})
    return _with_decimal_mark(column, "|".join(spellings))


def _unit(shape: re.Match[str]) -> str:
    return shape["before"] or shape["after"] or ""


def _stem(unit: str) -> str:
    """Return a unit without its capitals and plural. Short ones, as m, M and ms, stay apart."""
    return unit if len(unit) < 2 else re.sub(r"(?<=..)s$", "", unit.casefold().rstrip("."))


def _looks_like_one(sample: list[str]) -> bool:
    shapes = [shape for shape in map(_SHAPE.fullmatch, sample) if shape]
    return len(shapes) >= MOSTLY * len(sample) and any(_unit(s) or s["sign"] for s in shapes)


def _are_padded(column: Evidence) -> bool:
    return sum(bool(re.match(r"0\d", text)) for text in column.sample) > len(column.sample) / 50


def _unusable(column: Evidence, why: str, *advice: str | Option) -> Role | None:
    """Cells that recur still make categories."""
    if column.stated:
        raise column.error(f"it holds {why}.", *advice)
    if len(column.counts) > _MAX_LEVELS:
        if category.recognise(column).input is None:
            return left_out(why, *advice)
        warn(f"{quoted(column.name)} is read as categories, since it holds {why}.", *advice)
    return Role("categories")


def _with_decimal_mark(column: Evidence, spelling: str) -> Role | None:
    """The column's own cells settle the mark. Where both marks read them all, as with 1,200, the
    user's word does; or the currency; or a file that agrees with the cells."""
    dialect = column.table.dialect
    stated = dialect.decimal if dialect and dialect.decimal_is_stated else None
    strays = {}
    for mark in stated or ".,":
        kind = Kind(name="quantity", spelling=spelling, decimal=mark)
        reader = Quantity(column.name, kind, [], Familiar())
        strays[mark] = [t for t in column.counts if not reader.reads(t.replace("'", " "))]
    mark = min(strays, key=lambda mark: len(strays[mark]))
    if strays[mark] and len(column.counts) <= _MAX_LEVELS and not column.stated:
        return None
    if len(strays[mark]) > len(column.counts) / 2:
        return _unusable(column, f"cells such as {quoted(strays[mark][0])}: write plain numbers")
    if not stated and strays["."] == strays[","]:
        marks = {found for text in column.counts for found in re.findall(r"\d([.,])\d", text)}
        is_usual = not dialect or (dialect.decimal == "." and not dialect.decimal_is_doubtful)
        if not _WITH_POINT.fullmatch(spelling) and ("," in marks or (marks and not is_usual)):
            advice = " Name the decimal mark with ", Option("decimal"), "."
            return _unusable(column, "ambiguous numbers such as 1,234", *advice)
        if "." in marks and re.match(_CURRENCY, spelling):
            doubt = f"In {quoted(column.name)}, each '.' could group thousands."
            warn(doubt, " It was read as a decimal mark; ", Option("decimal"), " settles it.")
    if strays[mark]:
        column.warn_of_stray(strays[mark][0], "number")
    if column.is_constant and not column.stated:
        return left_out("constant")
    return Role("categories", Kind(name="quantity", spelling=spelling, decimal=mark))


@dataclass(frozen=True)
class Amount:
    """A cell's value, and its code too if there are `levels`."""

    column: Quantity
    levels: Levels | None

    @property
    def names(self) -> list[str]:
        return [self.column.name]

    @property
    def n_codes(self) -> list[int]:
        return [self.levels.n_codes] if self.levels else []

    def encode(self, *columns: Cells) -> Derived:
        values = self.column.measure(columns[0])
        return Derived([values], [self.levels.encode(values)] if self.levels else [])

    def write(self, raw: RawColumns) -> DerivedTensors:
        value = value_of(raw, self.column)
        return DerivedTensors([value], [self.levels.write(raw, value)] if self.levels else [])


def fit(material: Material) -> list[Encoder]:
    labels = material.labels[material.once]
    return [
        Amount(column, learn_levels(column.measure(cells), labels, named=False))
        for column, cells in material.columns
        if isinstance(column, Quantity)
    ]
