"""Which columns a model leans on, and which give the target away by themselves."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from demur.card.links import Link
from demur.train._data.encoding import Sources
from demur.train._objectives import probabilities
from demur.train._rows import Encoded, Indices, Rows
from demur.train._scorers.base import Scorer

_MAX_SHUFFLED_ROWS = 10_000
_MAX_GIVEAWAY_ROWS = 20_000
_MIN_GIVEAWAY_MISTAKES = 8
_GIVEAWAY_ERROR = 0.1


@torch.no_grad()
def influence(
    scorer: Scorer, rows: Rows, sources: Sources, n_columns: int, *, link: Link, seed: int
) -> NDArray[np.float64]:
    """Each column's share of how far the answers move when one column is shuffled.

    The shares sum to 1, or are 0 if nothing moves.
    """
    size = min(max(_MAX_SHUFFLED_ROWS // n_columns, 16), 500)
    own, other = np.random.default_rng(seed).integers(len(rows), size=(2, size))

    def answers(columns: Indices) -> Tensor:
        """[columns, rows, outputs], with the features of one column taken from other rows."""

        def donors(pairs: Indices) -> Indices:
            is_swapped = (columns[:, None, None] == pairs).any(2)[:, None]
            return np.where(is_swapped, other[:, None], own[:, None]).reshape(
                len(columns) * size, -1
            )

        texts, cells = zip(rows.terms, donors(sources.terms).T, strict=True), rows.texts
        shuffled = Encoded(
            np.take_along_axis(rows.numbers, donors(sources.numbers), 0),
            np.take_along_axis(rows.codes, donors(sources.codes), 0),
            terms=tuple(counts[index] for counts, index in texts),
            texts=None if cells is None else np.take_along_axis(cells, donors(sources.texts), 0),
        )
        scores = scorer.scores(shuffled).unflatten(0, (len(columns), size))
        estimates = probabilities(link, scores)
        return scores.tanh() if estimates is None else estimates

    before = answers(np.array([-1]))
    chunks = np.array_split(np.arange(n_columns), n_columns * size // 2048 + 1)
    totals = torch.cat([(answers(c) - before).abs().sum((1, 2)) for c in chunks]).double().numpy()
    return totals / (totals.sum() or 1)


def giveaways(rows: Rows) -> list[int]:
    """The features that alone avoid nine tenths of the mistakes of guessing the commonest class.

    The numbers come first, then the codes. Each row is guessed from other rows only, so a
    column of unique values is no giveaway.
    """
    sample = np.random.default_rng(0).permutation(len(rows.labels))[:_MAX_GIVEAWAY_ROWS]
    labels = rows.labels[sample]
    commonest = np.bincount(labels).argmax()
    baseline = np.sum(labels != commonest)
    if baseline < _MIN_GIVEAWAY_MISTAKES:
        return []
    half = np.arange(len(labels)) % 2 == 0
    found = []
    for j, column in enumerate([*rows.numbers.T, *rows.codes.T]):
        cells = column[sample] if j >= rows.numbers.shape[1] else _cells(column[sample], rows)
        cells = np.unique(cells, return_inverse=True)[1]
        mistakes = 0
        for train in (half, ~half):
            votes = np.zeros((cells.max() + 1, rows.n_classes), dtype=np.float32)
            votes[:, commonest] = 0.5
            np.add.at(votes, (cells[train], labels[train]), 1)
            mistakes += np.sum(votes.argmax(1)[cells[~train]] != labels[~train])
        if mistakes <= _GIVEAWAY_ERROR * baseline:
            found.append(j)
    return found


def _cells(column: NDArray[np.float32], rows: Rows) -> NDArray[np.int64]:
    """A bin for each number, and one for the missing. Few distinct values get a bin each."""
    present = np.sort(column[~np.isnan(column)])
    n_bins = max(min(len(present) // 12, 1000), 2 * rows.n_classes)
    edges = np.unique(present)
    if len(edges) > n_bins:
        edges = present[np.arange(n_bins) * len(present) // n_bins]
    return np.where(np.isnan(column), -1, np.searchsorted(edges, column, side="right"))
