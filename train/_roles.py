"""Decides what each column is: a number, a category, or of no use to a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from demur._card import MISSING_MARKERS
from demur._errors import InputError, listed, notices, quoted
from demur._scored import find_scored
from demur._table.cells import Column, distinct_text, plain
from demur._table.decimal_mark import is_ambiguous
from demur._table.number_cells import as_numbers, why_unreadable
from demur._table.table import Table, find_columns

NUMBER, CATEGORY = "number", "category"

_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid)($|[\W_])|[a-z](ID|Id)$")
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas saves one
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?(%|°?[a-z]{1,3}|°[CF])")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}"
    rf"|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([T ,]+\d\d?:.*)?"
)


@dataclass(frozen=True)
class Roles:
    """Column names without their outer spaces. `left_out` says why each other one is unused."""

    numbers: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


def assign_roles(table: Table, target: str, stated: Mapping[str, Sequence[str]]) -> Roles:
    """`stated` maps NUMBER, CATEGORY or a reason for leaving out to the columns that have it."""
    at_target = table.find(target)
    names = [name.strip() for name in table.names]
    given: dict[int, str] = {}
    for role, columns in stated.items():
        for name in [columns] if isinstance(columns, str) else columns:
            at = table.find(name)
            if at == at_target or given.setdefault(at, role) != role:
                other = "the target" if at == at_target else given[at]
                raise InputError(
                    f"a column has one role, but {quoted(name)} is both {other} and {role}."
                )
    scored = {name for added in find_scored(names) for name in added}

    roles = Roles()
    for at, name in enumerate(names):
        if at == at_target:
            continue
        if not name:
            roles.left_out[f"column {at + 1}"] = "has no name"
            continue
        role = given.get(at) or ("added by demur score" if name in scored else _infer(table, at))
        if role in (NUMBER, CATEGORY):
            (roles.numbers if role == NUMBER else roles.categories).append(name)
        else:
            roles.left_out[name] = role
    find_columns(roles.numbers + roles.categories, table.names, table.origin)  # none is there twice
    if not roles.numbers and not roles.categories:
        reasons = "; ".join(f"{quoted(n)}: {why}" for n, why in list(roles.left_out.items())[:8])
        raise InputError(
            f"{table.origin} has no usable column to learn from"
            + (f" ({reasons}). --numeric and --categorical overrule that." if reasons else ".")
        )
    if inferred := [n for i, n in enumerate(names) if n in roles.left_out and i not in given]:
        notices.warning("Left out: %s. --numeric or --categorical keeps one.", listed(inferred))
    return roles


def _infer(table: Table, at: int) -> str:
    name, column = table.names[at].strip(), plain(table.cells.column(at))
    if _INDEX_NAME.fullmatch(name):
        return "a row number"
    if pa.types.is_temporal(column.type):
        return "a date"
    numbers = as_numbers(column, table.dialect)
    is_bad, good = np.isinf(numbers), numbers[np.isfinite(numbers)]
    if not is_bad.any():
        return _text_role(name, column) if _are_codes(column, good) else _number_role(name, numbers)

    row = int(is_bad.argmax())
    problem = f"{table.place(row)}, column {quoted(name)}: "
    problem += why_unreadable(column[row].as_py(), table.dialect)
    n_bad = int(is_bad.sum())
    bad_texts, _ = distinct_text(column.filter(is_bad))
    # A few levels such as 1, 2, 3 and "4+" are categories, not numbers with typing errors.
    n_distinct = len(np.unique(good))
    are_levels = n_distinct <= 20 and n_bad >= 3 * len(bad_texts)
    if all(map(is_ambiguous, bad_texts)):
        raise InputError(f"{problem}.")
    if len(good) > 2 and n_bad <= max(1, len(good) // 10) and not are_levels:
        raise InputError(
            f"{problem}, though nearly all cells of that column are. Mend it, or give the column "
            "to --categorical or --ignore."
        )
    if len(good) > n_bad or n_distinct > max(20, len(bad_texts)):
        notices.warning("%s, so the whole column is read as text.", problem)
    return _text_role(name, column)


def _are_codes(column: pa.Array, numbers: NDArray[np.float64]) -> bool:
    """Whole numbers with leading zeros, which are too many or too regular to be slips."""
    if not pa.types.is_string(column.type) or (numbers % 1).any() or (numbers < 0).any():
        return False
    n_padded = pc.match_substring_regex(column, r"^\s*0\d+\s*$").true_count
    if not n_padded:
        return False
    digits = pc.utf8_trim_whitespace(column.filter(pc.match_substring_regex(column, r"\d")))
    return n_padded > len(numbers) / 50 or len(pc.utf8_length(digits).unique()) == 1


def _number_role(name: str, numbers: NDArray[np.float64]) -> str:
    present = numbers[~np.isnan(numbers)]
    if not len(present):
        return "empty"
    if len(present) == len(numbers) and present.min() == present.max():
        return "constant"
    if len(present) < 8 or (present % 1).any():
        return NUMBER
    # Rows may have been taken out, so a count can start late and have gaps.
    is_dense = np.ptp(present) < 1.5 * len(present)
    if is_dense and 0 <= present[0] <= 5 and (np.diff(present) >= 1).all():
        return "a row number"
    if name.lower().endswith("id") or _ID_NAME.search(name):
        share = len(np.unique(present)) / len(present)
        if share > 0.5 if _ID_NAME.search(name) else share == 1 and is_dense:  # not "paid"
            return "an ID"
    return NUMBER


def _text_role(name: str, column: Column) -> str:
    texts, indices = distinct_text(column)
    if len(texts) == 1:
        return "constant"
    is_filled = ~np.isin(texts, MISSING_MARKERS)
    n_distinct, n_filled = int(is_filled.sum()), int(is_filled[indices].sum())
    sample = texts[is_filled][:1000]
    if np.mean([bool(_DATE.fullmatch(text)) for text in sample]) >= 0.9:
        return "a date"
    if n_distinct > 20 and np.mean([bool(_WITH_UNIT.fullmatch(text)) for text in sample]) >= 0.9:
        return "numbers with a unit: remove it to use them"
    if n_distinct > 8:
        n_words = np.mean([len(text.split()) for text in sample])
        if n_words >= 4 and n_distinct > 0.15 * n_filled:
            return "free text"
        if n_distinct > (0.5 if _ID_NAME.search(name) else 0.9) * n_filled:
            return "free text" if n_words > 2 else "an ID"
    return CATEGORY
