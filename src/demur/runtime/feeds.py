"""Turns rows into the inputs of a graph, for each interface that takes a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of
from demur.columns.kinds.category import Category
from demur.policy.rules import matching_categories

Feed = Callable[[Inputs], dict[str, NDArray[Any]]]

_LARGEST = np.finfo(np.float32).max


def feed_for(card: Card, input_names: list[str]) -> Feed:
    """Return the function that gives the graph's inputs by name, apart from `cost`."""
    if card.interface == "numeric":
        return _NumericFeed(card)
    return lambda rows: {name: np.ascontiguousarray(getattr(rows, name)) for name in input_names}


class _NumericFeed:
    def __init__(self, card: Card) -> None:
        self._rules = [rule for rule in card.always_review if rule.takes_other_spellings]
        self._columns = [column for column in columns_of(card) if isinstance(column, Category)]
        self._known: dict[str, dict[str, float]] = {
            column.name: {text: at for at, text in enumerate(column.known)} | {"": np.nan}
            for column in self._columns
        }

    def __call__(self, rows: Inputs) -> dict[str, NDArray[Any]]:
        clipped = rows.numbers.clip(-_LARGEST, _LARGEST)
        numbers = np.where(np.isinf(rows.numbers), rows.numbers, clipped)
        positions = map(self._positions, self._columns, rows.categories.T)
        return {"features": np.column_stack([numbers, *positions]).astype(np.float32)}

    def _positions(self, column: Category, cells: NDArray[np.object_]) -> list[float]:
        """The graph sees no spelling, so a new one that meets a rule gets that rule's position."""
        known, respelt = self._known[column.name], dict[str, float]()
        for rule in self._rules:
            if rule.column == column.name:
                texts = matching_categories(rule, column, list(set(cells) - known.keys()))
                respelt |= dict.fromkeys(texts, known[str(rule.value)])
        return [known.get(text, respelt.get(text, -1)) for text in cells]
