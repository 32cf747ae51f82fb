"""Finds out whether a table's dates matter to how it must be validated.

Future rows come from days that training never saw. Quick boosted trees are validated three ways: on
random rows, on whole days, and on the latest days. Where the second or the third is clearly worse
than the one before, random folds would flatter the model.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from demur.assess.days import day_correlation
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of
from demur.columns.kinds.base import distinct
from demur.columns.kinds.date import Date
from demur.train._rows import Indices

Floats = NDArray[np.float64]

_MIN_ROWS, _MAX_ROWS = 200, 8000
_MIN_DAYS = 10
_MAX_SPAN = 25 * 365  # a longer one is of birthdays or the like, and not of when rows arrive
_N_CLASSES = 3  # the commonest. The others count as one
_N_FOLDS = 3
_LATEST_SHARE = 0.3
_SIGMAS = 3
_LEAST_LOSS = 0.05  # as a share of the log loss
_LEAST_CORRELATION = 0.02


@dataclass(frozen=True)
class Dating:
    """`days` numbers each row's day in order of time. Rows without a date share the first
    number."""

    column: str
    days: Indices
    matters: Literal["days", "time"] | None = None
    day_correlation: float = 0


def find_dating(card: Card, inputs: Inputs, labels: Indices, once: Indices) -> Dating | None:
    """Of the column that dates the rows, which is the latest. `once` leaves out copies of a row."""
    dates = {
        column.name: column.parts(cells)[0]
        for column, cells in zip(columns_of(card), inputs.columns, strict=True)
        if isinstance(column, Date) and column.has_days
    }
    usable = {name: days for name, days in dates.items() if np.isnan(days).mean() < 0.1}
    if not usable or len(once) < _MIN_ROWS:
        return None
    name = max(usable, key=lambda name: np.nanmedian(usable[name]))
    values, days = np.unique(np.nan_to_num(usable[name], nan=-1e6), return_inverse=True)
    if len(values) < _MIN_DAYS or np.ptp(np.nanquantile(usable[name], [0.05, 0.95])) > _MAX_SPAN:
        return None
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(once)[:_MAX_ROWS])
    x = _features(card, inputs.take(rows), [each[rows] for each in dates.values()])
    rank = (-np.bincount(labels)).argsort(kind="stable").argsort()
    y, day = rank[labels[rows]].clip(max=_N_CLASSES), days[rows]

    by_row = _validated(x, y, rng.integers(_N_FOLDS, size=len(rows)))
    by_day = _validated(x, y, (rng.permutation(len(values)) % _N_FOLDS)[day])
    is_late = day > np.quantile(day, 1 - _LATEST_SHARE, method="lower")
    correlation = day_correlation((y == 0) - by_day[:, 0], day)
    correlation = round(correlation, 4) if correlation >= _LEAST_CORRELATION else 0
    if is_late.any():
        # Trees that know the date take the last day's luck for the future, which is no drift.
        late = [_estimates(each, y, is_late) for each in (x, x[:, : -len(dates)])]
        if all(_is_clearly_worse(p, by_day[is_late], y[is_late], day[is_late]) for p in late):
            return Dating(name, days, "time", correlation)
    is_by_day = correlation or _is_clearly_worse(by_day, by_row, y, day)
    return Dating(name, days, "days" if is_by_day else None, correlation)


def _features(card: Card, inputs: Inputs, dates: list[Floats]) -> Floats:
    """Each column as a number, and of the dates their weekday, their gaps and lastly their day."""
    columns = zip(columns_of(card), inputs.columns, strict=True)
    measured = [column.measure(cells) for column, cells in columns if not isinstance(column, Date)]
    numbers = [distinct(cells)[1] if cells.dtype == object else cells for cells in measured]
    gaps = [later - earlier for earlier, later in combinations(dates[:6], 2)]
    return np.column_stack([*numbers, *(days % 7 for days in dates), *gaps, *dates])


def _validated(x: Floats, y: Indices, fold: Indices) -> Floats:
    estimates = np.empty((len(y), y.max() + 1))
    for at in np.unique(fold):
        estimates[fold == at] = _estimates(x, y, fold == at)
    return estimates


def _estimates(x: Floats, y: Indices, is_held: NDArray[np.bool_]) -> Floats:
    """The class probabilities of the held rows, from trees that were fitted on the others."""
    import lightgbm

    settings = {
        "objective": "multiclass",
        "num_class": max(y.max() + 1, 2),
        "learning_rate": 0.2,
        "num_leaves": 16,
        "lambda_l2": 5.0,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbose": -1,
    }
    is_trained = ~is_held if not is_held.all() else is_held
    booster = lightgbm.train(settings, lightgbm.Dataset(x[is_trained], y[is_trained]), 30)
    return np.asarray(booster.predict(x[is_held], num_threads=1))[:, : y.max() + 1]


def _is_clearly_worse(these: Floats, those: Floats, y: Indices, day: Indices) -> bool:
    """In log loss, with each day as one observation."""
    own, other = (-np.log(p[np.arange(len(y)), y] + 1e-3) for p in (these, those))
    excess = own - other
    noise = np.linalg.norm(np.bincount(day, excess - excess.mean())) / len(y)
    return bool(excess.mean() > max(_SIGMAS * noise, _LEAST_LOSS * other.mean()))
