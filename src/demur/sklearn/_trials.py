"""The rows on which a converted estimator must choose as the estimator itself does.

Converters go wrong on missing and new values, and such rows are too few to show in a total. So
each column's are made up, and judged by themselves.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from demur.common.errors import quoted

_LEAST_AGREEMENT = 0.97  # the graph has float32, and breaks ties in its own way
_CLEAR_LEAD = 0.02
_N_ROWS, _N_CHANGED_ROWS, _MAX_CHANGED_COLUMNS = 500, 100, 60
_NEW_CATEGORY = "a category that is new"


@dataclass(frozen=True)
class Trial:
    """`chosen` has the index of the estimator's class for each row, or -1 for a near tie."""

    name: str
    rows: pd.DataFrame
    chosen: NDArray[np.intp]


def trials_of(fitted: Any, frame: pd.DataFrame, *, takes_frame: bool) -> list[Trial]:
    def trial(name: str, rows: pd.DataFrame) -> Trial:
        return Trial(name, rows, _choices(fitted, rows if takes_frame else rows.to_numpy()))

    trials = [trial("the rows", _some(frame, _N_ROWS))]
    if len(incomplete := frame[frame.isna().any(axis=1)]):
        trials.append(trial("the rows with a missing value", _some(incomplete, _N_ROWS)))
    for name, rows in _changed(_some(frame, _N_CHANGED_ROWS)):
        # An estimator that refuses such rows, in whatever way, has no choice to compare.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            trials.append(trial(name, rows))
    return trials


def _some(frame: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    return frame.iloc[:: len(frame) // n_rows + 1]


def _changed(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for name in rows.columns[:: rows.shape[1] // _MAX_CHANGED_COLUMNS + 1]:
        column = rows[name]
        if is_bool_dtype(column):
            continue
        emptied = column.mask(np.ones(len(rows), bool))
        yield f"the rows in which {quoted(name)} is missing", rows.assign(**{name: emptied})
        # A column of codes has none for a new value, which the graph takes for missing.
        if not is_numeric_dtype(column) and not isinstance(column.dtype, pd.CategoricalDtype):
            new = pd.Series(_NEW_CATEGORY, rows.index)
            yield f"the rows with a new value in {quoted(name)}", rows.assign(**{name: new})


def _choices(fitted: Any, X: Any) -> NDArray[np.intp]:
    chosen = np.searchsorted(fitted.classes_, fitted.predict(X))
    if not hasattr(fitted, "predict_proba"):
        return chosen
    second, first = np.sort(fitted.predict_proba(X), axis=1)[:, -2:].T
    return np.where(first - second > _CLEAR_LEAD, chosen, -1)


def first_failure(
    trials: list[Trial], choose: Callable[[pd.DataFrame], NDArray[np.int64]]
) -> str | None:
    """`choose` gives the graph's choices, with -1 for a row that is always rejected."""
    for trial in trials:
        ours = choose(trial.rows)
        agrees = (ours == trial.chosen)[(ours >= 0) & (trial.chosen >= 0)]
        if len(agrees) and agrees.mean() < _LEAST_AGREEMENT:
            return f"the converted graph agrees with it on only {agrees.mean():.0%} of {trial.name}"
    return None
