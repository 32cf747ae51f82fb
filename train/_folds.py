"""Which rows are kept from training: a stratified share, whole groups, or the latest rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.common.errors import InputError
from demur.train._rows import Indices

# With times, each fold validates on the rows between two of these shares of the table.
_TIME_CUTS = (0.55, 0.7, 0.85)


@dataclass(frozen=True)
class Fold:
    """The rows that one member trains on, and those that it is measured on."""

    train: Indices
    valid: Indices


def holdout(
    labels: Indices, groups: Indices | None, times: Indices | None, fraction: float, seed: int
) -> NDArray[np.bool_]:
    """A mask of about `fraction` of the rows. Unless time decides, every class stays outside it."""
    if times is not None:
        return times >= _first_time_after(times, 1 - fraction)
    unit, sizes, order = _units(labels, groups, seed)
    # A small group fits sooner than a large one, so those of about one size are dealt together.
    order = order[np.argsort(-np.floor(2 * np.log2(sizes[order])), kind="stable")]
    taken = np.zeros(len(sizes), dtype=bool)
    owed = 0.0
    for index, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        owed += fraction * size
        if owed >= size / 2:
            taken[index] = True
            owed -= size
    for label in np.setdiff1d(labels, labels[~taken[unit]]):
        taken[unit[np.argmax(labels == label)]] = False
    if not taken.any():
        taken[_smallest_spare_unit(labels, unit, sizes)] = True
    return taken[unit]


def folds(
    labels: Indices, groups: Indices | None, times: Indices | None, n_folds: int, seed: int
) -> list[Fold]:
    """Up to `n_folds` folds, none with an empty side. No row is validated twice."""
    if times is not None:
        starts = sorted({_first_time_after(times, share) for share in _TIME_CUTS[-n_folds:]})
        return [
            Fold(np.flatnonzero(times < start), np.flatnonzero((start <= times) & (times < stop)))
            for start, stop in zip(starts, [*starts[1:], times.max() + 1], strict=True)
        ]
    unit, sizes, order = _units(labels, groups, seed)
    n_folds = min(n_folds, len(sizes))
    fold_of_unit = np.empty(len(sizes), dtype=np.int64)
    fold_of_unit[order] = np.arange(len(sizes)) % n_folds
    fold = fold_of_unit[unit]
    return [Fold(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]


def _units(labels: Indices, groups: Indices | None, seed: int) -> tuple[Indices, Indices, Indices]:
    """The groups, or else the rows: each row's unit, their sizes, and an order to deal them in.

    The order is by class and then random, so that dealing in turn stratifies. A group counts as
    the class of one of its rows, drawn at random.
    """
    rng = np.random.default_rng(seed)
    ids = np.arange(len(labels)) if groups is None else groups
    shuffle = rng.permutation(len(labels))
    _, first, sizes = np.unique(ids[shuffle], return_index=True, return_counts=True)
    if len(sizes) < 2:
        raise InputError(f"validation needs at least 2 groups of rows, got {len(sizes)}.")
    order = np.lexsort((rng.random(len(sizes)), labels[shuffle[first]]))
    return np.unique(ids, return_inverse=True)[1], sizes, order


def _smallest_spare_unit(labels: Indices, unit: Indices, sizes: Indices) -> int:
    """The smallest unit whose classes all occur in another unit too."""
    pairs = np.unique(np.column_stack([labels, unit]), axis=0)
    needed = pairs[np.bincount(pairs[:, 0])[pairs[:, 0]] == 1, 1]
    spare = np.setdiff1d(np.arange(len(sizes)), needed)
    if not len(spare):
        raise InputError(
            "a holdout must leave every class in training, but each group holds the only rows"
            " of a class."
        )
    return int(spare[sizes[spare].argmin()])


def _first_time_after(times: Indices, share: float) -> int:
    """The time value that has nearest to `share` of the rows before it, and at least one."""
    values, counts = np.unique(times, return_counts=True)
    if len(values) < 2:
        raise InputError("validation by time needs at least 2 different times, got 1.")
    before = np.cumsum(counts)[:-1] / len(times)
    return int(values[1 + np.abs(before - share).argmin()])
