"""Which class each of a source's scores stands for."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from demur.common.errors import InputError, Option, listed, notices
from demur.tables.cells import Vocabulary, cell_text

_CLASSES = Option("classes")


def name_classes(
    stated: Sequence[str] | None,
    in_graph: list[str],
    labels: NDArray[np.object_] | None,
    guesses: NDArray[np.int64],
    n_classes: int,
) -> list[str]:
    """The classes in the order of the scores. `guesses` has the best score for each label."""
    positions = [str(at) for at in range(n_classes)]
    seen = [] if labels is None else _sorted(set(labels))
    named = [name.strip() for name in in_graph] if len(in_graph) == n_classes else []
    # Rows that have every class keep their own spelling, such as 1.0.
    spelt = seen if len(seen) == n_classes else _respelt(positions, seen)
    are_positions = set(spelt) <= set(positions)
    if stated is not None:
        classes = _checked([cell_text(name) for name in stated], named, n_classes)
    elif named and (named != positions or are_positions):
        classes = named
    elif seen and are_positions:
        classes = positions
    elif labels is not None and len(seen) == n_classes:
        return _confirmed(seen, labels, guesses)
    else:
        found = f" The calibration rows have {len(seen):,}: {listed(seen)}." if seen else ""
        raise InputError(
            f"the source scores {n_classes} classes and does not name them.{found} "
            "List them in the order of its scores with ",
            _CLASSES,
            ".",
        )
    seen = _respelt(classes, seen)
    if strangers := [label for label in seen if label not in classes]:
        raise InputError(
            f"the calibration rows have the labels {listed(strangers)}, but the classes are "
            f"{listed(classes)}. Spell them as the rows do, in that order, with ",
            _CLASSES,
            ".",
        )
    absent = [name for name in classes if seen and name not in seen]
    better = None if labels is None else _better_order(classes, labels, guesses)
    if absent and better and stated is None and classes == positions:  # labels from 1, say
        raise InputError(
            f"the source scores {n_classes} classes and only numbers them from 0, which does not "
            f"fit the calibration rows. They have {listed(seen)}. List the classes in the order "
            "of its scores with ",
            _CLASSES,
            ".",
        )
    if absent:
        notices.warning(
            "The calibration rows lack the classes %s. They should be a fair sample.",
            listed(absent),
        )
    if better:
        notices.warning(
            "The calibration rows fit the classes far better in the order %s. Check %s and %s.",
            listed(better),
            _CLASSES,
            Option("columns"),
        )
    return classes


def _checked(classes: list[str], named: list[str], n_classes: int) -> list[str]:
    if len(classes) != n_classes or len(set(classes) - {""}) != n_classes:
        raise InputError(
            _CLASSES,
            f" must list {n_classes} different classes, as many as the source scores, "
            f"got {listed(classes) or 'none'}.",
        )
    if classes != named and set(classes) == set(named):
        notices.warning(
            "The source has these classes in the order %s, which is kept.", listed(named)
        )
        return named
    return classes


def _respelt(classes: list[str], labels: Iterable[str]) -> list[str]:
    """As `evaluate` reads labels: pandas writes 1.0 for 1 in a column that has a gap."""
    vocabulary = Vocabulary(classes)
    return [vocabulary.text(label) for label in labels]


def _sorted(labels: set[str]) -> list[str]:
    """As scikit-learn's LabelEncoder orders them."""
    with suppress(ValueError):
        return sorted(sorted(labels), key=float)
    return sorted(labels)


def _confirmed(
    classes: list[str], labels: NDArray[np.object_], guesses: NDArray[np.int64]
) -> list[str]:
    if better := _better_order(classes, labels, guesses):
        raise InputError(
            "the source does not name its classes, and their sorted order does not fit the "
            f"calibration rows, which suggest {listed(better)}. List them with ",
            _CLASSES,
            ".",
        )
    notices.info("The scores are taken to be for %s, in this order.", listed(classes))
    return classes


def _better_order(
    classes: list[str], labels: NDArray[np.object_], guesses: NDArray[np.int64]
) -> list[str] | None:
    """An order under which more guesses are right, by more than chance would explain."""
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, (guesses, class_indices(classes, labels)), 1)
    rows, order = linear_sum_assignment(counts, maximize=True)
    moved = order != rows
    won, lost = counts[rows, order][moved].sum(), counts.diagonal()[moved].sum()
    is_clear = won - lost > max(3 * math.sqrt(won + lost), 0.05 * len(labels))
    return [classes[at] for at in order] if is_clear else None


def class_indices(classes: list[str], labels: NDArray[np.object_]) -> NDArray[np.int64]:
    index = {name: at for at, name in enumerate(classes)}
    return np.array([index[label] for label in _respelt(classes, labels)], np.int64)
