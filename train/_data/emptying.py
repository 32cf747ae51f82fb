"""Copies of some training rows, with cells emptied.

From these the model learns to be only as sure of such a row as its other columns allow.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2_contingency

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import is_raw_text
from demur.train._rows import Indices

_COPIED_SHARE, _FEWEST_COPIES = 0.08, 500
_EMPTIED_SHARE = 0.3  # of a copy's texts, unless it loses them all
_RARELY_MISSING = 0.05
_CHANCE = 0.01


def emptied_copies(
    card: Card, inputs: Inputs, labels: Indices, seed: int
) -> tuple[Indices, Inputs]:
    """Return the rows that were copied, and their copies."""
    rng = np.random.default_rng(seed)
    n_copies = min(max(int(_COPIED_SHARE * len(inputs)), _FEWEST_COPIES), len(inputs) // 2)
    is_text = np.array([is_raw_text(card, name) for name in card.categories], bool)
    origins = rng.permutation(len(inputs))[: n_copies if is_text.any() else 0]
    emptied_texts = _some_or_all(is_text, len(origins), rng)

    columns = _rarely_missing_by_chance(inputs.numbers, labels)
    more_origins = rng.permutation(len(inputs))[: n_copies if columns else 0]
    copies = inputs.take(np.concatenate([origins, more_origins]))
    copies.categories[: len(origins)][emptied_texts] = ""
    for turn, column in enumerate(columns):
        copies.numbers[len(origins) + turn :: len(columns), column] = np.nan
    return np.concatenate([origins, more_origins]), copies


def _some_or_all(
    is_text: NDArray[np.bool_], n_rows: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Mark all the texts, dates and quantities of every other row, and at least one of the rest."""
    draws = rng.random((n_rows, len(is_text))) * is_text
    lowest = np.minimum(draws.max(1, keepdims=True, initial=0), 1 - _EMPTIED_SHARE)
    is_emptied = (draws >= lowest) & is_text
    is_emptied[::2] = is_text
    return is_emptied


def _rarely_missing_by_chance(numbers: NDArray[np.float64], labels: Indices) -> list[int]:
    """Return the columns that have too few gaps to learn from, unless a gap tells of the class."""
    columns, n_of_class = [], np.bincount(labels)
    for at, column in enumerate(numbers.T):
        n_missing = np.bincount(labels[np.isnan(column)], minlength=len(n_of_class))
        if 0 < n_missing.sum() < _RARELY_MISSING * len(labels):
            counts = np.array([n_missing, n_of_class - n_missing])[:, n_of_class > 0]
            if chi2_contingency(counts).pvalue > _CHANCE:
                columns.append(at)
    return columns
