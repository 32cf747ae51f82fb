"""Finds the classes, and refuses a target that is not one for classification."""

import re
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS
from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.runtime.scored import find_scored
from demur.tables.cells import as_text
from demur.tables.dialect import NUMBER_LIKE
from demur.tables.numbers import as_numbers, read_numbers
from demur.tables.table import ADD_A_HEADER, Table, fold

MAX_CLASSES = 1000
_MIN_ROWS = 10
_RARE = 5
_PLACEHOLDER = re.compile(r"-(1|9+|100)([.,]0+)?")


def find_classes(table: Table, target: str, labels: NDArray[np.object_]) -> list[str]:
    """The classes among these labels, in order: of value if all are numbers, else of text."""
    counts = Counter(labels.tolist())
    if target in counts and _header_is_a_row(table):
        raise InputError(f"{table.origin} seems to have no header.", *ADD_A_HEADER)
    classes = sorted(counts)
    if len(classes) < 2:
        raise InputError(
            f"training needs at least two classes, but {quoted(target)} has only one class, "
            f"{quoted(classes[0])}."
        )
    values = as_numbers(pa.array(classes), table.dialect)
    finite = values[np.isfinite(values)]
    mostly_distinct = len(classes) > 20 and len(classes) > len(labels) / 2
    if len(finite) > 0.9 * len(classes) and (mostly_distinct or np.count_nonzero(finite % 1) > 50):
        raise InputError(
            f"{quoted(target)} holds {len(classes):,} distinct numbers, which looks like "
            "regression. demur classifies: put the values into bands first."
        )
    if mostly_distinct or len(classes) > MAX_CLASSES:
        raise InputError(
            f"{quoted(target)} has {len(classes):,} classes in {len(labels):,} rows. The limit is "
            f"{MAX_CLASSES:,} classes, with two rows for each on average. Is it the right column?"
        )
    if len(labels) < _MIN_ROWS:
        raise InputError(f"training needs at least {_MIN_ROWS} labelled rows, got {len(labels)}.")
    _warn_about(counts)
    return (
        [classes[i] for i in values.argsort(kind="stable")]
        if len(finite) == len(classes)
        else classes
    )


def _header_is_a_row(table: Table) -> bool:
    """Whether nearly every name is a number, or is also a cell of its own column."""
    columns = zip(table.names, table.cells[:1000].columns, strict=True)
    fits = [bool(NUMBER_LIKE.fullmatch(name)) or name in as_text(cells) for name, cells in columns]
    return sum(fits) > 0.7 * len(fits)


def _warn_about(counts: Counter[str]) -> None:
    if rare := [name for name, count in counts.items() if count < _RARE]:
        notices.warning(
            "Rare classes, with fewer than %d rows, will seldom be predicted: %s.",
            _RARE,
            listed(rare),
        )
    if markers := _missing_labels(list(counts)):
        notices.warning(
            "A class looks like a missing label: %s. If it is one, empty those cells.",
            listed(markers),
        )
    spellings = defaultdict(list)
    for name in counts:
        spellings[name.casefold().removesuffix(".0")].append(name)
    if alike := [name for names in spellings.values() if len(names) > 1 for name in names]:
        notices.warning(
            "Classes that differ only in how they are written are kept apart: %s.", listed(alike)
        )


def _missing_labels(classes: list[str]) -> list[str]:
    """Return the classes such as NA, and a -1 or -99 that is the only negative one of several."""
    negative = [name for name in classes if name.startswith("-") and NUMBER_LIKE.fullmatch(name)]
    is_placeholder = len(negative) == 1 and len(classes) > 2 and _PLACEHOLDER.fullmatch(negative[0])
    markers = {*MISSING_MARKERS, *negative} if is_placeholder else MISSING_MARKERS
    return [name for name in classes if name in markers]


def warn_if_mostly_reviewed(table: Table, weight: str | None) -> None:
    """Labels that come from reviewers are mostly of hard rows, unless weights undo that."""
    names = [name.strip() for name in table.names]
    if weight is not None and fold(weight) in map(fold, names):
        if "decision_id" in names and (read_numbers(table, table.find(weight)) == 1).all():
            notices.warning(
                "Every weight in %s is 1. If these are answers to rejections alone, they are "
                "unlike ordinary rows: log with %s to have accepted rows answered too.",
                table.origin,
                Option("spot_check"),
            )
        return
    for added in find_scored(names):
        name = next(name for name in added if name.endswith("rejected"))
        flags = [flag.casefold() for flag in as_text(table.cells.column(table.find(name))) if flag]
        if (n_rejected := flags.count("true") + flags.count("1")) > len(flags) / 2:
            notices.warning(
                "In %s, %.0f%% of the labelled rows are ones that a model rejected. They are "
                "unlike ordinary rows: label a random sample of accepted rows too.",
                table.origin,
                100 * n_rejected / len(flags),
            )
            return
    weights = next((name for name in ("demur_weight", "weight") if name in names), None)
    if "decision_id" in names and weights:
        notices.warning(
            "%s holds answers to reviews, which are mostly of rows that a model rejected and "
            "unlike ordinary rows. %s undoes that selection.",
            table.origin,
            Option("weight", weights),
        )
