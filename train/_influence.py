"""Which columns a model leans on, and which give the target away by themselves."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from demur._losses import Link
from demur.train._objectives import probabilities
from demur.train._rows import Rows

_MAX_SHUFFLED_ROWS = 30_000
_MAX_GIVEAWAY_ROWS = 20_000
_MIN_GIVEAWAY_MISTAKES = 8
_GIVEAWAY_ERROR = 0.1


@torch.no_grad()
def influence(network: nn.Module, rows: Rows, *, link: Link, seed: int) -> NDArray[np.float64]:
    """Each column's share of how far the answers move when one column is shuffled.

    The numbers come first, then the categories. The shares sum to 1, or are 0 if nothing moves.
    """
    n_numbers = rows.numbers.shape[1]
    n_columns = n_numbers + rows.codes.shape[1]
    size = min(max(_MAX_SHUFFLED_ROWS // n_columns, 16), 1000)
    rng = np.random.default_rng(seed)
    own, other = rng.integers(len(rows.labels), size=(2, size))
    tables = [torch.tensor(table[own]) for table in (rows.numbers, rows.codes)]
    donors = [torch.tensor(table[other]) for table in (rows.numbers, rows.codes)]

    def answers(numbers: Tensor, codes: Tensor) -> Tensor:
        scores = network(numbers, codes)
        estimates = probabilities(link, scores)
        return scores.tanh() if estimates is None else estimates

    before = answers(*tables)
    moved = []
    for columns in torch.arange(n_columns).split(max(2048 // size, 1)):
        swapped = (columns[:, None, None] == torch.arange(n_columns)).tensor_split([n_numbers], 2)
        shuffled = (
            torch.where(*parts).flatten(0, 1) for parts in zip(swapped, donors, tables, strict=True)
        )
        after = answers(*shuffled).unflatten(0, (len(columns), size))
        moved.append((after - before).abs().sum((1, 2)))
    totals = torch.cat(moved).double().numpy()
    return totals / (totals.sum() or 1)


def giveaways(rows: Rows) -> list[int]:
    """The columns that alone avoid nine tenths of the mistakes of guessing the commonest class.

    Each row is guessed from other rows only, so a column of unique values is no giveaway.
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
