"""Which validation rows the rejector would have found unfamiliar, had it not trained on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur._card import Card, Familiar
from demur._errors import notices, quoted
from demur._familiar import UNLIKELY, category_limits, number_range
from demur._inputs import Inputs
from demur.train._folds import Fold

_WORTH_A_WARNING = 0.02


@dataclass(frozen=True)
class Guard:
    """The limits to ship, and the rows that validation must count as rejected."""

    familiar: dict[str, Familiar]
    unfamiliar_rows: NDArray[np.bool_]


def validated_guard(card: Card, inputs: Inputs, folds: list[Fold]) -> Guard:
    """Where new categories keep turning up in later rows or other groups, they are allowed."""
    familiar, flagged = {}, np.zeros(len(inputs), bool)
    n_validated = sum(len(fold.valid) for fold in folds)
    for name, column in zip(card.numbers, inputs.numbers.T, strict=True):
        familiar[name], odd = number_range(column), np.zeros(len(inputs), bool)
        for fold in folds:
            odd[fold.valid] = _odd_numbers(number_range(column[fold.train]), column[fold.valid])
        _warn_if_common(name, odd.sum() / n_validated)
        flagged |= odd
    for name, column in zip(card.categories, inputs.categories.T, strict=True):
        is_new, is_missing = np.zeros((2, len(inputs)), bool)
        for fold in folds:
            limit, known = category_limits(column[fold.train]), {"", *column[fold.train]}
            if not limit.new_category:
                is_new[fold.valid] = [text not in known for text in column[fold.valid]]
            if not limit.missing:
                is_missing[fold.valid] = column[fold.valid] == ""
        familiar[name] = category_limits(column)
        if is_new.sum() / n_validated > UNLIKELY:
            familiar[name] = familiar[name].model_copy(update={"new_category": True})
            is_new[:] = False
        _warn_if_common(name, is_missing.sum() / n_validated)
        flagged |= is_new | is_missing
    return Guard(familiar, flagged)


def _odd_numbers(limit: Familiar, values: NDArray[np.float64]) -> NDArray[np.bool_]:
    odd = np.isnan(values) & (not limit.missing)
    if limit.low is not None and limit.high is not None:
        odd |= (values < limit.low) | (values > limit.high)
    return odd


def _warn_if_common(name: str, share: float) -> None:
    if share > _WORTH_A_WARNING:
        notices.warning(
            "%.0f%% of validation rows are unfamiliar in the column %s, and count as rejected. "
            "If that column keeps drifting, leave it out with --ignore.",
            100 * share,
            quoted(name),
        )
