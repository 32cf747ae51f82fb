"""What training and the graph's encoder must agree on."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

UNKNOWN, MISSING, FIRST_KNOWN = 0, 1, 2
SCALED_LIMIT = 1e6


def learn_categories(column: NDArray[np.object_]) -> list[str]:
    """The categories of one column, the most frequent first."""
    counts = Counter(column)
    return sorted(counts.keys() - {""}, key=lambda text: (-counts[text], text))


def category_codes(known: list[str]) -> dict[str, int]:
    return {"": MISSING} | {text: code for code, text in enumerate(known, FIRST_KNOWN)}
