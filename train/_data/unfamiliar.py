"""Which validation rows the rejector would have found unfamiliar, had it not trained on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Familiar
from demur.card.schema import Card
from demur.columns.gaps import are_outside, learn_gap_limits
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of
from demur.columns.kinds.base import UNLIKELY, CardColumn, Cells
from demur.columns.kinds.date import Date
from demur.common.errors import Option, notices, quoted
from demur.train._folds import Fold
from demur.train._kinds.date import MAX_GAPS

_WORTH_A_WARNING = 0.02
_MATTERS = 0.1  # as a share of all columns' influence
_SELDOM = 0.02


@dataclass(frozen=True)
class Guard:
    """The limits to ship, and the rows that validation must count as rejected.

    `strict` has what changes in the limits of a column that turns out to matter.
    """

    familiar: dict[str, Familiar]
    unfamiliar_rows: NDArray[np.bool_]
    strict: dict[str, dict[str, bool]]

    def limits(self, influence: dict[str, float]) -> dict[str, Familiar]:
        return {
            name: limits.model_copy(update=self.strict[name] if influence[name] >= _MATTERS else {})
            for name, limits in self.familiar.items()
        }


def validated_guard(card: Card, inputs: Inputs, folds: list[Fold]) -> Guard:
    """Where new categories keep turning up in later rows or other groups, they are allowed."""
    familiar, strict, flagged = {}, {}, np.zeros(len(inputs), bool)
    n_validated = sum(len(fold.valid) for fold in folds)
    for column, cells in zip(columns_of(card), inputs.columns, strict=True):
        allowed: dict[str, bool] = {}
        odd = _odd_when_validated(column, cells, folds, allowed)
        if column.known and (odd & (cells != "")).sum() / n_validated > UNLIKELY:
            allowed = {"new_category": True}
            odd = _odd_when_validated(column, cells, folds, allowed)
        familiar[column.name] = column.learn_limits(cells).model_copy(update=allowed)
        new = (
            _odd_when_validated(column, cells, folds, {"new_category": False})
            if column.known
            else odd
        )
        strict[column.name] = _strict_limits(column, cells, new)
        _warn_if_many(odd.sum() / n_validated, f"the column {quoted(column.name)}")
        flagged |= odd
    for start, end, days in _gaps(card, inputs):
        odd = np.zeros(len(days), bool)
        for fold in folds:
            odd[fold.valid] = are_outside(days[fold.valid], learn_gap_limits(days[fold.train]))
        _warn_if_many(odd.sum() / n_validated, f"the gap from {quoted(start)} to {quoted(end)}")
        flagged |= odd
        if limits := learn_gap_limits(days):
            days_after = familiar[end].days_after | {start: limits}
            familiar[end] = familiar[end].model_copy(update={"days_after": days_after})
    return Guard(familiar, flagged, strict)


def _warn_if_many(share: float, where: str) -> None:
    if share > _WORTH_A_WARNING:
        notices.warning(
            "%.0f%% of validation rows are unfamiliar in %s, and count as rejected. "
            "If a column keeps drifting, leave it out with %s.",
            *(100 * share, where, Option("ignore")),
        )


def _gaps(card: Card, inputs: Inputs) -> Iterator[tuple[str, str, NDArray[np.float64]]]:
    """Yield pairs of date columns, with each row's days from the first to the second."""
    columns = zip(columns_of(card), inputs.columns, strict=True)
    dates = [(c, cells) for c, cells in columns if isinstance(c, Date) and c.has_days]
    days = {column.name: column.days(cells) for column, cells in dates if len(dates) > 1}
    for start, end in islice(combinations(days, 2), MAX_GAPS):
        yield start, end, days[end] - days[start]


def _strict_limits(column: CardColumn, cells: Cells, odd: NDArray[np.bool_]) -> dict[str, bool]:
    """A model cannot have learnt what to make of a value that training never or hardly showed
    it."""
    if column.is_raw_text:
        return {}
    is_missing = cells == "" if cells.dtype == object else np.isnan(cells)
    strict = {} if is_missing.any() else {"missing": False}
    return strict | ({"new_category": False} if column.known and odd.mean() < _SELDOM else {})


def _odd_when_validated(
    column: CardColumn, cells: Cells, folds: list[Fold], allowed: dict[str, bool]
) -> NDArray[np.bool_]:
    odd = np.zeros(len(cells), bool)
    for fold in folds:
        seen = cells[fold.train]
        limits = column.learn_limits(seen).model_copy(update=allowed)
        known = list(set(seen) - {""}) if column.known else []
        odd[fold.valid] = replace(column, familiar=limits, known=known).is_odd(cells[fold.valid])
    return odd
