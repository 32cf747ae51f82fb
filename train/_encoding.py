"""Raw values to what a network takes. The encoder stage of the graph does the same."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur._card import Card
from demur._inputs import Inputs
from demur._kinds import column_of
from demur._kinds.category import UNKNOWN
from demur._kinds.number import SCALED_LIMIT


@dataclass(frozen=True)
class Scaling:
    """Applied in float64, so that a column such as 1700000000 to 1700000050 survives float32."""

    centre: NDArray[np.float64]
    spread: NDArray[np.float64]

    @classmethod
    def learn(cls, numbers: NDArray[np.float64]) -> "Scaling":
        """The median, and the interquartile range or, where that is 0, the whole range."""
        centre, spread = np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        for at, column in enumerate(numbers.T):
            present = column[~np.isnan(column)].clip(-1e300, 1e300)
            if len(present):
                low, q1, centre[at], q3, high = np.quantile(present, [0, 0.25, 0.5, 0.75, 1])
                spread[at] = (q3 - q1) or (high - low) or 1
        return cls(centre, spread)

    def apply(self, numbers: NDArray[np.float64]) -> NDArray[np.float32]:
        scaled = np.empty(numbers.shape, np.float32)
        with np.errstate(over="ignore"):
            for at in range(0, len(numbers), 4096):
                rows = slice(at, at + 4096)
                scaled[rows] = ((numbers[rows] - self.centre) / self.spread).clip(
                    -SCALED_LIMIT, SCALED_LIMIT
                )
        return scaled

    def collapses(self, numbers: NDArray[np.float64]) -> list[bool]:
        """For each column, whether rounding its raw values to float32 would blur what they say."""
        with np.errstate(over="ignore"):
            return [
                bool(
                    (
                        abs(c.astype(np.float32) - c) > 1e-3 * np.maximum(spread, abs(c - centre))
                    ).any()
                )
                for c, centre, spread in zip(numbers.T, self.centre, self.spread, strict=True)
            ]


def encode_categories(card: Card, inputs: Inputs) -> NDArray[np.int64]:
    codes = np.empty(inputs.categories.shape, np.int64)
    for at, name in enumerate(card.categories):
        lookup = column_of(card, name).lookup
        codes[:, at] = [lookup.get(text, UNKNOWN) for text in inputs.categories[:, at]]
    return codes
