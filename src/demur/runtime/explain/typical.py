"""The typical values of each column, with which a row's own are compared."""

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import column_of, columns_of
from demur.columns.kinds.number import Number
from demur.common.errors import notices

N_TYPICAL = 32

Typical = list[float | str | None]


def learn_typical(card: Card, inputs: Inputs) -> dict[str, Typical]:
    """Evenly spaced values of each column in its own order, so that no row can be put together.

    None is a missing value. A text is compared with no text.
    """
    columns = zip(columns_of(card), inputs.columns, strict=True)
    return {column.name: spaced(column.typical(cells)).tolist() for column, cells in columns}


def spaced(ordered: NDArray, n: int = N_TYPICAL) -> NDArray:
    """The middle one of each of `n` equal parts."""
    return ordered[(2 * np.arange(n) + 1) * len(ordered) // (2 * n)]


def typical_values(card: Card) -> list[NDArray]:
    """`N_TYPICAL` values for each of `Inputs.columns`, as it holds them."""
    names = card.numbers + card.categories
    if not all(card.typical.get(name) or name in card.rule_columns for name in names):
        notices.warning(
            "This model does not record its columns' typical values, so its reasons are rough. "
            "Train it again, or wrap it again with calibration rows."
        )
    values = [spaced(np.array(card.typical.get(n) or _guessed(card, n), object)) for n in names]
    return [column.astype(float) for column in values[: len(card.numbers)]] + [
        np.array([text or "" for text in column], object) for column in values[len(card.numbers) :]
    ]


def _guessed(card: Card, name: str) -> Typical:
    if name in card.categories:
        known = card.known_categories[name]  # a trained model has the commonest first
        return [text for at, text in enumerate(known[:4]) for _ in range(8 >> at)] or [None]
    if card.loss:  # the network reads a missing number as the training median
        return [None]
    low, high = seen_range(card, name) or (0, 0)
    middle = (low + high) / 2
    return [round(middle) if high - low >= 1 and _is_whole(low) and _is_whole(high) else middle]


def _is_whole(value: float) -> bool:
    return abs(value - round(value)) < 1e-6


def seen_range(card: Card, name: str) -> tuple[float, float] | None:
    column = column_of(card, name)
    return column.seen_range if isinstance(column, Number) else None
