"""Shortlists: split conformal sets of classes, calibrated on rejected rows only.

The rejector was fixed before it saw the calibration rows, so those that it rejects are
exchangeable with the rows that it will reject at the same cost.
"""

import math

import numpy as np
from numpy.typing import NDArray

from demur.card.promises import Shortlist
from demur.card.schema import Card
from demur.common.errors import InputError

SEPARATOR = " | "


def shortlists(
    card: Card, probabilities: NDArray[np.float32] | None, rejected: NDArray[np.bool_]
) -> NDArray[np.object_] | None:
    """Return a list of classes for each row, likeliest first, and empty for an accepted row.

    Return None if the model has no shortlist.
    """
    if card.shortlist is None or probabilities is None:
        return None
    lists = np.fromiter(([] for _ in range(len(rejected))), object, len(rejected))
    doubtful = probabilities[rejected]
    sizes = shortlist_sizes(card.shortlist, doubtful)
    ranked = np.argsort(-doubtful, axis=1, kind="stable")
    for row, order, size in zip(np.flatnonzero(rejected), ranked, sizes, strict=True):
        lists[row] = [card.classes[at] for at in order[:size].tolist()]
    return lists


def shortlist_sizes(shortlist: Shortlist, probabilities: NDArray[np.float32]) -> NDArray[np.intp]:
    """Return the length of each row's list, which always holds the likeliest class."""
    return (probabilities >= np.float32(shortlist.min_probability)).sum(axis=1).clip(min=1)


def calibrate_shortlist(of_truth: NDArray[np.float32], coverage: float, cost: float) -> Shortlist:
    """Return the shortlist that holds the true class for `coverage` of rows like these.

    `of_truth` is each rejected row's probability of its true class, or -1 if the model lacks it.
    """
    n_rows = len(of_truth)
    rank = math.floor((1 - coverage) * (n_rows + 1) + 1e-9)
    if not rank:
        raise InputError(
            f"a shortlist at {100 * coverage:g}% needs at least "
            f"{math.ceil(coverage / (1 - coverage) - 1e-9):,} independent rejected rows, and cost "
            f"{cost:g} rejects {n_rows:,} of these."
        )
    least = float(np.partition(of_truth, rank - 1)[rank - 1])
    if least < 0:
        raise InputError(
            f"no shortlist reaches {100 * coverage:g}%: {np.mean(of_truth < 0):.1%} of the "
            "rejected rows have a label that the model never saw."
        )
    return Shortlist(coverage=coverage, min_probability=least, cost=cost, rows=n_rows)
