"""How the values of each column fall into bins, in training and later, so that drift shows."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Profile
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of

_MAX_ROWS = 20_000
_MAX_LEVELS = 20
_TENTHS = np.arange(1, 10) / 10


def learn_profile(
    card: Card, inputs: Inputs, weights: NDArray[np.float64] | None = None
) -> dict[str, Profile]:
    """The card's `profile`, from its training rows."""
    rng, n_rows = np.random.default_rng(0), min(len(inputs), _MAX_ROWS)
    if weights is not None:
        inputs = inputs.take(rng.choice(len(inputs), _MAX_ROWS, p=weights / weights.sum()))
        n_rows = min(n_rows, round(weights.sum() ** 2 / (weights @ weights)))  # Kish's size
    elif len(inputs) > _MAX_ROWS:
        inputs = inputs.take(rng.choice(len(inputs), _MAX_ROWS, replace=False))
    profiles = {}
    for name, values in measures(card, inputs).items():
        bins = Profile(rows=n_rows, shares=[], **_bins(values))
        shares = (count_bins(bins, values) / len(values)).round(5).tolist()
        profiles[name] = bins.model_copy(update={"shares": shares})
    return profiles


def measures(card: Card, inputs: Inputs) -> dict[str, NDArray[Any]]:
    """For each column, what is put into bins: numbers, or else text."""
    pairs = zip(columns_of(card), inputs.columns, strict=True)
    return {column.name: column.measure(cells) for column, cells in pairs}


def count_bins(profile: Profile, values: NDArray[Any]) -> NDArray[np.int64]:
    """The last bin is for missing numbers, or for all other levels."""
    if values.dtype == object:
        counts = Counter(values.tolist())
        known = [counts[level] for level in profile.levels]
        return np.array([*known, len(values) - sum(known)])
    missing = len(profile.edges) + 1
    for edge in profile.edges:  # a value on an edge stays there if it has been through float32
        values = np.where(abs(values - edge) < 2e-7 * abs(edge), edge, values)
    bins = np.where(np.isfinite(values), np.searchsorted(profile.edges, values), missing)
    return np.bincount(bins, minlength=missing + 1)


def _bins(values: NDArray[Any]) -> dict[str, Any]:
    if values.dtype == object:
        common = Counter(sorted(values.tolist())).most_common(_MAX_LEVELS)
        return {"levels": [level for level, n in common if n >= max(5, len(values) / 200)]}
    present = values[np.isfinite(values)]
    if not len(present):
        return {}
    # A value that fills two tenths gets a bin of its own, so that a move to either side shows.
    edges, repeats = np.unique(np.quantile(present, _TENTHS, method="lower"), return_counts=True)
    return {"edges": np.union1d(edges, np.nextafter(edges[repeats > 1], -np.inf)).tolist()}
