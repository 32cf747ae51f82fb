"""Reads the target column."""

import numpy as np
from numpy.typing import NDArray

from demur.common.errors import InputError, notices, quoted
from demur.tables.cells import Vocabulary, distinct_categories, distinct_text
from demur.tables.table import Table


def read_labels(
    table: Table, target: str, vocabulary: Vocabulary | None = None
) -> tuple[NDArray[np.object_], NDArray[np.bool_]]:
    """Each row's label as text, and which rows have one. Only an empty cell is no label.

    With no vocabulary, spellings of one value, such as `1` and `1.0`, are one label.
    """
    column = table.cells.column(table.find(target))
    texts, indices = (
        distinct_text(column, vocabulary) if vocabulary else distinct_categories(column)
    )
    labels = texts[indices]
    labelled = labels != ""
    check_labelled(labelled, target, table.origin)
    return labels, labelled


def check_labelled(labelled: NDArray[np.bool_], target: str, origin: str) -> None:
    """Refuse a table without labels, and count the rows that have none."""
    if not len(labelled):
        raise InputError(f"{origin} has a header but no rows.")
    if not labelled.any():
        raise InputError(f"{origin} has no labelled rows: {quoted(target)} is empty.")
    if not labelled.all():
        n_left_out = f"{np.sum(~labelled):,}"
        notices.warning("Rows with an empty %s were left out: %s.", quoted(target), n_left_out)
