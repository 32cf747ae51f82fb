"""Fits the user's own estimator on some rows, and wraps it with the others."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from demur.common.errors import InputError
from demur.export import wrap
from demur.policy.cost import check_share
from demur.runtime.model import Model
from demur.sklearn._convert import convert, library_of
from demur.sklearn._labelled import LabelledArrays
from demur.tables.cells import cell_text

_CHECKED_ROWS = 500


def wrap_estimator(
    estimator: Any, X: Any, rows: LabelledArrays, share: float, seed: int, options: dict[str, Any]
) -> tuple[Any, NDArray[Any], Model]:
    """The fitted estimator, its classes, and the model that holds it."""
    if not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(f"estimator must be a classifier, got {type(estimator).__name__}.")
    if len(rows.classes) < 2:
        raise InputError("fitting needs at least two classes, but y has only one class.")
    X = X if hasattr(X, "shape") else rows.frame.to_numpy()
    if isinstance(estimator, FrozenEstimator):
        fitted, classes = estimator.estimator, estimator.classes_
        fitting = calibrating = np.arange(len(rows.indices))
    else:
        fitting, calibrating = _split(rows.indices, check_share("calibration_share", share), seed)
        fitted, classes = _fitted(clone(estimator), X, rows, fitting), rows.classes
    if rows.weights is not None:
        calibrating = _drawn_by_weight(calibrating, rows.weights[calibrating])

    checked = fitting[:: len(fitting) // _CHECKED_ROWS + 1]
    chosen = np.searchsorted(fitted.classes_, fitted.predict(_safe_indexing(X, checked)))
    with TemporaryDirectory() as folder:
        source = Path(folder, f"{type(fitted).__name__}.onnx")
        columns = convert(fitted, rows.frame.iloc[checked], rows.target, chosen, source)
        model = wrap(
            source,
            Path(folder, "wrapped.onnx"),
            calibration=rows.table().iloc[calibrating],
            target=rows.target,
            columns=columns,
            classes=[cell_text(label) for label in classes],
            **options,
        )
    return fitted, classes, model


def _split(
    indices: NDArray[np.intp], share: float, seed: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """By class. scikit-learn's own split refuses a class of one row, which here is fitted on."""
    shuffled = np.random.default_rng(seed).permutation(len(indices))
    order = shuffled[np.argsort(indices[shuffled], kind="stable")]
    calibrates = np.diff(np.floor(np.arange(len(order) + 1) * share)) > 0
    calibrates &= np.diff(indices[order], prepend=-1) == 0
    if not calibrates.any():
        raise InputError(f"{len(order)} rows are too few to set {share:.0%} aside for calibration.")
    return np.sort(order[~calibrates]), np.sort(order[calibrates])


def _fitted(estimator: Any, X: Any, rows: LabelledArrays, at: NDArray[np.intp]) -> Any:
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    # XGBoost takes only 0, 1, 2, and the converters only whole numbers and text. Elsewhere the
    # labels stay, since class_weight may name them.
    keeps_labels = library_of(last) != "xgboost" and rows.classes.dtype.kind in "iOU"
    labels = rows.classes[rows.indices[at]] if keeps_labels else rows.indices[at]
    weights = {} if rows.weights is None else {prefix + "sample_weight": rows.weights[at]}
    return estimator.fit(_safe_indexing(X, at), labels, **weights)


def _drawn_by_weight(rows: NDArray[np.intp], weights: NDArray[np.float64]) -> NDArray[np.intp]:
    """As many rows again, each in proportion to its weight. Equal weights change nothing."""
    steps = (np.arange(len(rows)) + 0.5) / len(rows) * weights.sum()
    return rows[np.searchsorted(weights.cumsum(), steps)]
