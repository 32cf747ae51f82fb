"""Estimates each column's Shapley value for a row's lead, in a fixed number of runs of the graph.

A Shapley value averages what a column adds as the others go from typical to the row's own. Partial
dependence gives the first end, and trying typical values in the row gives the other. Their mean is
exact where columns are independent and interact at most in pairs.
"""

import numpy as np
from numpy.typing import NDArray

from demur.runtime.explain.dependence import Dependence
from demur.runtime.explain.odds import TopTwo

_RUNS_A_ROW = 20  # spent on the columns that may matter most. The others keep their average effect


def column_effects(top_two: TopTwo, curves: list[Dependence]) -> NDArray[np.float64]:
    """[rows, columns], in log odds."""
    values = top_two.inputs.columns
    expected = [curve.expected(x, top_two) for curve, x in zip(curves, values, strict=True)]
    average, spread, is_known = (np.column_stack(part) for part in zip(*expected, strict=True))
    differs = [x[:, None] != p.points[p.probes] for p, x in zip(curves, values, strict=True)]
    n_runs = np.column_stack([flags.sum(axis=1) for flags in differs])
    is_tried = _within_budget(abs(average) + spread, n_runs)

    trials = [np.nonzero(flags & is_tried[:, [column]]) for column, flags in enumerate(differs)]
    in_row = _effects_in_row(top_two, curves, trials)
    return np.where(is_tried, np.where(is_known, (average + in_row) / 2, in_row), average)


def _within_budget(promise: NDArray[np.float64], n_runs: NDArray[np.intp]) -> NDArray[np.bool_]:
    order = np.argsort(-promise, axis=1, kind="stable")
    spent = np.empty_like(n_runs)
    np.put_along_axis(spent, order, np.take_along_axis(n_runs, order, 1).cumsum(axis=1), 1)
    return (spent <= _RUNS_A_ROW) | np.isinf(promise)


def _effects_in_row(
    top_two: TopTwo, curves: list[Dependence], trials: list[tuple[NDArray[np.intp], ...]]
) -> NDArray[np.float64]:
    """`trials` holds, for each column, rows and the probe to put in each."""
    all_rows = np.concatenate([rows for rows, _ in trials])
    stops = np.cumsum([len(rows) for rows, _ in trials])
    spans = [slice(stop - len(rows), stop) for stop, (rows, _) in zip(stops, trials, strict=True)]
    changed = top_two.inputs.take(all_rows)
    for cells, span, curve, (_, probes) in zip(changed.columns, spans, curves, trials, strict=True):
        cells[span] = curve.points[curve.probes[probes]]
    lost = top_two.lead_lost(all_rows, changed)

    effects = np.empty((len(top_two.lead), len(curves)))
    for column, (curve, (rows, probes)) in enumerate(zip(curves, trials, strict=True)):
        from_probes = np.bincount(rows, curve.weights[probes] * lost[spans[column]], len(effects))
        # A few probes are not quite typical, and the curve knows by how much.
        probes_own = curve.weights @ curve.on_lead(curve.probes[:, None], top_two)
        effects[:, column] = from_probes + probes_own
    return effects
