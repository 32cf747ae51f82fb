"""What counts as a familiar value of each column, and why a row is unfamiliar.

The graph makes the decision, from the limits that are learnt here and stored in the card.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from demur._card import Card, Familiar
from demur._errors import quoted
from demur._inputs import Inputs

# A missing value or a new category is unfamiliar where training puts its chance below this.
UNLIKELY = 0.002
_LARGEST = float(np.finfo(np.float64).max)


def learn_familiar(card: Card, inputs: Inputs) -> dict[str, Familiar]:
    """The limits for each of the card's columns, from clean training rows."""
    numbers = zip(card.numbers, map(number_range, inputs.numbers.T), strict=True)
    categories = zip(card.categories, map(category_limits, inputs.categories.T), strict=True)
    return dict(numbers) | dict(categories)


def number_range(column: NDArray[np.float64]) -> Familiar:
    """The training range, and as much again on either side."""
    present = column[~np.isnan(column)]
    low, high = float(present.min(initial=np.inf)), float(present.max(initial=-np.inf))
    return Familiar(
        low=max(low - (high - low), -_LARGEST) if low < high else None,
        high=min(high + (high - low), _LARGEST) if low < high else None,
        missing=len(present) < len(column) or _is_likely(0, len(column)),
    )


def category_limits(column: NDArray[np.object_]) -> Familiar:
    counts = Counter(column)
    # Good and Turing: the share of rows whose category was seen once estimates a new one's.
    n_once = sum(1 for count in counts.values() if count == 1)
    return Familiar(
        missing="" in counts or _is_likely(0, len(column)),
        new_category=_is_likely(n_once, len(column)),
    )


def _is_likely(n_seen: int, n_rows: int) -> bool:
    return (n_seen + 1) / (n_rows + 1) > UNLIKELY


def number_limits(card: Card) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """For each numeric column: the lowest and highest familiar value, and if missing is odd."""
    limits = [card.familiar.get(name, Familiar()) for name in card.numbers]
    low = np.array([-_LARGEST if limit.low is None else limit.low for limit in limits])
    high = np.array([_LARGEST if limit.high is None else limit.high for limit in limits])
    return low, high, np.array([not limit.missing for limit in limits], bool)


def explain_unfamiliar(card: Card, inputs: Inputs) -> list[str]:
    """For each of these unfamiliar rows, a column and what is odd about it."""
    details = np.full(len(inputs), "a value is at the edge of the familiar range", object)
    for at, name in reversed(list(enumerate(card.categories))):
        limit, known = card.familiar.get(name, Familiar()), set(card.known_categories[name])
        for row, text in enumerate(inputs.categories[:, at]):
            if not text and not limit.missing:
                details[row] = _never_missing(name)
            elif text and not limit.new_category and text not in known:
                details[row] = f"column {quoted(name)}: {quoted(text)} was not seen in training"

    low, high, missing_is_odd = number_limits(card)
    numbers = inputs.numbers
    odd = (numbers < low) | (numbers > high) | (np.isnan(numbers) & missing_is_odd)
    for row in np.flatnonzero(odd.any(axis=1)).tolist():
        at = int(odd[row].argmax())
        name, value = card.numbers[at], numbers[row, at]
        details[row] = (
            _never_missing(name)
            if np.isnan(value)
            else f"column {quoted(name)}: {value:.12g} is outside the familiar range, "
            f"{low[at]:.12g} to {high[at]:.12g}"
        )
    return details.tolist()


def _never_missing(name: str) -> str:
    return f"column {quoted(name)}: the value is missing, which it never was in training"
