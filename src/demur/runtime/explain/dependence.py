"""Partial dependence: each column's average effect on every class, measured on made-up rows."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.runtime.explain.odds import TopTwo, log_probabilities
from demur.runtime.explain.typical import N_TYPICAL, seen_range, spaced, typical_values
from demur.runtime.runner import Runner

_N_PROBES, _N_ROWS = 4, 16
_TAIL_STEPS = np.array([1 / 64, 1 / 16, 1 / 4, 1])
_MAX_LEVELS = 32
_MAX_CELLS = 20_000_000  # in all the made-up rows


@dataclass(frozen=True)
class Dependence:
    """What one column does to the log probabilities, against its typical values.

    Attributes:
        points: the values that were tried. Numbers rise, and end in NaN.
        is_ordered: whether a value between two points has an effect between theirs.
        mean, spread: [points + 1, classes], over typical rows. The last row stands for any value
            that was not tried: no effect, give or take the column's largest.
        probes: the few points that stand in for a row's own value, with their `weights`.
    """

    points: NDArray
    is_ordered: bool
    mean: NDArray[np.float32]
    spread: NDArray[np.float32]
    probes: NDArray[np.intp]
    weights: NDArray[np.float64]

    def expected(self, values: NDArray, top_two: TopTwo) -> tuple[NDArray, NDArray, NDArray]:
        """Each value's average effect on its row's lead, how far it varies, and if it is known."""
        position = _positions(self.points, values, self.is_ordered)
        below, above = np.floor(position).astype(np.intp), np.ceil(position).astype(np.intp)
        low, high = self.on_lead(below, top_two), self.on_lead(above, top_two)
        spread = self.spread[above, top_two.best] + self.spread[above, top_two.second]
        return low + (position - below) * (high - low), spread, below < len(self.points)

    def on_lead(self, at: NDArray[np.intp], top_two: TopTwo) -> NDArray[np.float32]:
        return self.mean[at, top_two.best] - self.mean[at, top_two.second]


def _positions(points: NDArray, values: NDArray, is_ordered: bool) -> NDArray[np.float64]:
    """Each value's place among the points, which is one past them if it has none."""
    if points.dtype == object:
        index = {text: at for at, text in enumerate(points)}
        return np.array([index.get(text, len(points)) for text in values], float)
    n_numbers = len(points) - 1
    position = np.full(len(values), np.nan)
    if n_numbers:
        position = np.interp(values, points[:-1], np.arange(n_numbers))
    is_placed = ~np.isnan(position) if is_ordered else np.isin(values, points)
    return np.where(np.isnan(values), n_numbers, np.where(is_placed, position, len(points)))


def measure_dependence(runner: Runner) -> list[Dependence]:
    """One for each of the numbers, and then the categories."""
    card, rng = runner.card, np.random.default_rng(0)
    names, typical = card.numbers + card.categories, typical_values(card)
    n_rows = min(max(_MAX_CELLS // (N_TYPICAL * len(names) ** 2), 2), _N_ROWS)
    rows = Inputs(
        np.empty((n_rows, len(card.numbers))),
        np.empty((n_rows, len(card.categories)), object),
    )
    for cells, values in zip(rows.columns, typical, strict=True):
        cells[:] = rng.permutation(spaced(values, n_rows))
    return [_curve(runner, rows, at, names[at], values) for at, values in enumerate(typical)]


def _curve(runner: Runner, rows: Inputs, column: int, name: str, typical: NDArray) -> Dependence:
    card = runner.card
    is_number = column < len(card.numbers)
    points = (_number_points if is_number else _category_points)(card, name, typical)
    changed = rows.take(np.tile(np.arange(len(rows)), len(points)))
    changed.columns[column][:] = np.repeat(points, len(rows))
    logs = log_probabilities(runner, runner.probabilities(changed))
    logs = (logs - logs.mean(axis=1, keepdims=True)).reshape(len(points), len(rows), -1)
    at_typical = _positions(points, typical, is_ordered=False).astype(np.intp)
    effects = logs - logs[at_typical].mean(axis=0)

    # Nothing is known of a text, or of a number that has no range: it is tried in every row.
    is_blind = len(points) <= 1 + is_number
    untried = np.full(effects.shape[2], np.inf) if is_blind else abs(effects).mean(1).max(0)
    probes = Counter(spaced(at_typical, _N_PROBES).tolist())
    return Dependence(
        points=points,
        is_ordered=runner.reader.columns[column].is_ordered and not is_blind,
        mean=np.vstack([effects.mean(axis=1), np.zeros_like(effects[0, 0])]),
        spread=np.vstack([effects.std(axis=1), untried]),
        probes=np.array(list(probes)),
        weights=np.array(list(probes.values())) / _N_PROBES,
    )


def _category_points(card: Card, name: str, typical: NDArray) -> NDArray[np.object_]:
    points = dict.fromkeys([*typical, *card.known_categories[name][:_MAX_LEVELS]])
    return np.array(list(points), object)


def _number_points(card: Card, name: str, typical: NDArray) -> NDArray[np.float64]:
    """The typical values, and steps from them out to the ends of the training range."""
    points = typical[~np.isnan(typical)]
    if ends := seen_range(card, name):
        low, high = ends
        if not len(points):
            return np.append(np.linspace(low, high, N_TYPICAL), np.nan)
        first, last = points.min(), points.max()
        more = np.append(first + (low - first) * _TAIL_STEPS, last + (high - last) * _TAIL_STEPS)
        if np.allclose([*points, *ends], np.round([*points, *ends]), 0, 1e-6):
            few = high - low < _MAX_LEVELS
            more = np.arange(round(low), round(high) + 1) if few else more.round()
        points = np.append(points, more)
    return np.append(np.unique(points), np.nan)
