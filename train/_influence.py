"""Which columns a model leans on."""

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
