"""What the writer of a scorer is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.export.graph.stage import Stage


@dataclass(frozen=True)
class Tensors:
    """`demur.train._rows.Encoded` in the graph. A name is None if there are no such columns.

    Attributes:
        values: float32 [rows, numbers], with 0 in place of NaN.
        missing: bool, where the NaN were.
        codes: int64 [rows, codes].
        terms: as in `demur.export.graph.kinds.base.DerivedTensors`.
    """

    values: str | None
    missing: str | None
    codes: str | None
    terms: Sequence[Callable[[Stage, np.ndarray], str]] = ()


Writer = Callable[[Stage, Any, Tensors], str]
"""Adds a scorer to a stage, and returns the name of its scores."""
