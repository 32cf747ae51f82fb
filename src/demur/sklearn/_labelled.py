"""scikit-learn's X, y, sample_weight and groups as the one table that demur learns from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from demur.common.errors import InputError, listed
from demur.tables.cells import cell_text
from demur.tables.table import fold


@dataclass(frozen=True)
class LabelledArrays:
    """`classes` are in the labels' own type, and `indices` has each row's place among them."""

    frame: pd.DataFrame
    label_name: str
    classes: NDArray[Any]
    indices: NDArray[np.intp]
    weights: NDArray[np.float64] | None
    groups: NDArray[np.intp] | None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, y: ArrayLike, weights: ArrayLike | None, groups: ArrayLike | None
    ) -> "LabelledArrays":
        labels = column_or_1d(y, warn=True)
        check_consistent_length(frame, labels, groups)
        if pd.isna(labels).any():
            raise InputError("y has a missing label (NaN or None). Leave such rows out.")
        check_classification_targets(labels)
        classes, indices = np.unique(labels, return_inverse=True)
        if len({cell_text(label) for label in classes} - {""}) < len(classes):
            raise InputError(
                f"a label must not be empty, or differ only in outer spaces, got {listed(classes)}."
            )
        name = getattr(y, "name", None)
        name = name.strip() if isinstance(name, str) else ""
        checked = _checked_weights(weights, len(labels))
        return cls(frame, name or "label", classes, indices, checked, _numbered(groups))

    @property
    def target(self) -> str:
        return self.unused_name(self.label_name)

    def unused_name(self, name: str) -> str:
        taken = set(map(fold, self.frame.columns))
        while fold(name) in taken:
            name += "_"
        return name

    def table(self) -> pd.DataFrame:
        texts = np.array([cell_text(label) for label in self.classes], object)
        return self.frame.assign(**{self.target: texts[self.indices]})


def _numbered(groups: ArrayLike | None) -> NDArray[np.intp] | None:
    """A row whose group is missing is a group of its own."""
    if groups is None:
        return None
    numbers = pd.factorize(column_or_1d(np.asarray(groups, object)))[0]
    return np.where(numbers < 0, len(numbers) + np.arange(len(numbers)), numbers)


def _checked_weights(given: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    if given is None:
        return None
    weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight must have the shape [{n_rows}], got {list(weights.shape)}."
        )
    if weights.min() < 0 or not weights.any():
        raise InputError("each sample weight must be at least zero, and not all of them zero.")
    return weights
