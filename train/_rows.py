"""What the fitting code is given and what it gives back. It never sees a table or a name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import nn

Progress = Callable[[float], None]
"""Called now and then with the share of the work that is done."""


@dataclass(frozen=True)
class Rows:
    """Encoded training rows.

    Attributes:
        numbers: [rows, numeric columns], less the median and over the spread, within +-1e6.
            NaN is missing.
        codes: [rows, categorical columns]. 0 is an unknown category, 1 is missing, and the known
            categories follow from 2, the most frequent first.
        n_codes: for each categorical column, its largest possible code plus one.
        labels: [rows], class indices.
        groups: [rows]. Rows that share a value must stay in one fold.
        times: [rows], ranks in time. Validation rows must be later than training rows.
    """

    numbers: NDArray[np.float32]
    codes: NDArray[np.int64]
    n_codes: tuple[int, ...]
    labels: NDArray[np.int64]
    n_classes: int
    groups: NDArray[np.int64] | None = None
    times: NDArray[np.int64] | None = None


@dataclass(frozen=True)
class Scorer:
    """A fitted network, and what it says of rows that it did not train on.

    Attributes:
        network: on the CPU, in eval mode. `network(numbers, codes)` gives scores with every
            calibration folded in, so that the loss's link applies to them as they are.
        validation_rows: indices of the rows that have validation scores.
        validation_scores: their calibrated scores, from members that did not train on them.
        choices: what validation chose, such as beta, for the card.
    """

    network: nn.Module
    validation_rows: NDArray[np.int64]
    validation_scores: NDArray[np.float32]
    choices: dict[str, float | str]
