"""Tells copies of one row, as a join or oversampling leaves them, from rows that repeat by nature.

Copies are one observation: they must stay in one fold, and count once in a guarantee. In a table
of a few categories, equal rows are separate observations.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.columns.inputs import Inputs
from demur.columns.kinds.base import distinct

Indices = NDArray[np.int64]

_MAX_COARSE_VALUES = 12
_MAX_JOINT_VALUES = 64
_CHANCE = 0.01
_MIN_ROWS_FOR_A_FACTOR = 10


def repeat_groups(inputs: Inputs, labels: NDArray[Any]) -> Indices | None:
    """A number for each row, which only copies share. None if there are none."""
    from scipy.special import gammainc  # slow to import

    columns = [_numbered(column) for column in (*inputs.columns, labels)]
    pattern = _joined(columns, len(labels))
    _, first, counts = np.unique(pattern, return_index=True, return_counts=True)
    if len(counts) == len(labels):
        return None

    # Equal rows are copies if chance, with independent columns, would seldom give so many. Columns
    # of few values often depend on each other, so where they can be they are counted as one.
    coarse = [column for column in columns if column.max() < _MAX_COARSE_VALUES]
    if (joint := _joined(coarse, len(labels))).max() < _MAX_JOINT_VALUES:
        columns = [joint, *(column for column in columns if column.max() >= _MAX_COARSE_VALUES)]
    log_shares = sum(np.log(np.bincount(c)[c[first]] / len(labels)) for c in columns)
    expected = len(labels) * np.exp(log_shares)
    is_copied = (counts > 1) & (gammainc(np.maximum(counts - 1, 1), expected) < _CHANCE)
    is_copied &= len(counts) > _MAX_COARSE_VALUES

    # If every count is a multiple of one number, the whole table is there that many times.
    is_irregular = len(np.unique(counts)) > 2 or (inputs.numbers[first] % 1 > 0).any()
    has_factor = is_irregular and len(counts) >= _MIN_ROWS_FOR_A_FACTOR
    size = np.where(is_copied, counts, np.gcd.reduce(counts) if has_factor else 1)
    if (size == 1).all():
        return None
    rank = np.empty(len(labels), np.int64)
    rank[pattern.argsort(kind="stable")] = np.arange(len(labels))
    start = (counts.cumsum() - counts)[pattern]
    return _numbered(rank - (rank - start) % size[pattern])


def _numbered(column: NDArray[Any]) -> Indices:
    if column.dtype == object:
        return distinct(column)[1]
    return np.unique(column, return_inverse=True)[1]


def _joined(columns: list[Indices], n_rows: int) -> Indices:
    """A number for each combination of values."""
    joint = np.zeros(n_rows, np.int64)
    for column in columns:
        if joint.max(initial=0) == n_rows - 1:
            break
        joint = _numbered(joint * (column.max() + 1) + column)
    return joint
