"""Fits the user's own estimator on some rows, and wraps it with the others."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object

from demur.columns.near_copies import joined_groups, near_copy_groups
from demur.columns.recurring import identifying_keys
from demur.common.errors import InputError
from demur.export import wrap
from demur.policy.cost import check_share
from demur.runtime.model import Model
from demur.sklearn._convert import convert, library_of
from demur.sklearn._labelled import LabelledArrays
from demur.sklearn._trials import trials_of
from demur.tables.cells import cell_text

_MIN_MEAN_WORDS = 4  # a column of shorter strings is taken to hold categories


def wrap_estimator(
    estimator: Any, X: Any, rows: LabelledArrays, share: float, seed: int, options: dict[str, Any]
) -> tuple[Any, NDArray[Any], Model]:
    """The fitted estimator, its classes, and the model that holds it."""
    if not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
        raise InputError(f"estimator must be a classifier, got {type(estimator).__name__}.")
    if len(rows.classes) < 2:
        raise InputError("fitting needs at least two classes, but y has only one class.")
    X = X if hasattr(X, "shape") else rows.frame.to_numpy()
    _refuse_nested_cells(X)
    if isinstance(estimator, FrozenEstimator):
        fitted, classes = estimator.estimator, estimator.classes_
        fitting = calibrating = np.arange(len(rows.indices))
    else:
        fitting, calibrating = _split(rows, check_share("calibration_share", share), seed)
        fitted, classes = _fitted(clone(estimator), X, rows, fitting), rows.classes
    if rows.weights is not None:
        calibrating = _drawn_by_weight(calibrating, rows.weights[calibrating])

    trials = trials_of(fitted, rows.frame.iloc[fitting], takes_frame=hasattr(X, "columns"))
    with TemporaryDirectory() as folder:
        source = Path(folder, f"{type(fitted).__name__}.onnx")
        columns = convert(fitted, trials, rows.target, source)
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


def _refuse_nested_cells(X: Any) -> None:
    """Raise scikit-learn's error for a dict or a list in an array, wherever the split puts it."""
    if isinstance(X, np.ndarray) and X.dtype == object:
        for cell in X.flat:
            if isinstance(cell, dict | list):
                raise TypeError(
                    "each cell of the X argument must be a string or a number, "
                    f"got {type(cell).__name__}."
                )


def _split(
    rows: LabelledArrays, share: float, seed: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """By class, and in whole groups. scikit-learn's own splits refuse a class of one row."""
    groups = joined_groups(rows.groups, _near_copies(rows))
    units = np.arange(len(rows.indices)) if groups is None else groups
    shuffled = np.random.default_rng(seed).permutation(len(units))
    firsts = shuffled[np.sort(np.unique(units[shuffled], return_index=True)[1])]
    order = firsts[np.argsort(rows.indices[firsts], kind="stable")]
    is_taken = np.diff(np.floor(np.arange(len(order) + 1) * share)) > 0
    # Each class keeps a group to be fitted on.
    kept = units[shuffled[np.unique(rows.indices[shuffled], return_index=True)[1]]]
    calibrates = np.isin(units, np.setdiff1d(units[order[is_taken]], kept))
    if not calibrates.any():
        counted = f"{len(order)} {'rows' if groups is None else 'groups'}"
        raise InputError(f"{counted} are too few to set {share:.0%} aside for calibration.")
    return np.flatnonzero(~calibrates), np.flatnonzero(calibrates)


def _near_copies(rows: LabelledArrays) -> NDArray[np.int64] | None:
    """Return a number for each row, shared by the rows with the same long text."""
    columns = {}
    for name, cells in rows.frame.select_dtypes(exclude="number").items():
        texts = np.array([cell if isinstance(cell, str) else "" for cell in cells], object)
        n_words = sum(len(text.split()) for text in texts)
        if n_words >= _MIN_MEAN_WORDS * np.count_nonzero(texts != ""):
            columns[name] = texts
    return near_copy_groups(identifying_keys(columns, rows.indices)[0].T, None)


def _fitted(estimator: Any, X: Any, rows: LabelledArrays, at: NDArray[np.intp]) -> Any:
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    # XGBoost takes only 0, 1, 2, and the converters only whole numbers and text. Elsewhere the
    # labels stay, since class_weight may name them.
    keeps_labels = library_of(last) != "xgboost" and rows.classes.dtype.kind in "iOU"
    labels = rows.classes[rows.indices[at]] if keeps_labels else rows.indices[at]
    given = {"sample_weight": rows.weights, "groups": rows.groups}
    metadata = {name: values[at] for name, values in given.items() if values is not None}
    if get_config()["enable_metadata_routing"] and _states_requests(estimator, last, metadata):
        asked = get_routing_for_object(estimator).consumes("fit", metadata)
        return estimator.fit(_safe_indexing(X, at), labels, **{n: metadata[n] for n in asked})
    weights = {} if rows.weights is None else {prefix + "sample_weight": rows.weights[at]}
    with config_context(enable_metadata_routing=False):
        return estimator.fit(_safe_indexing(X, at), labels, **weights)


def _states_requests(estimator: Any, last: Any, metadata: dict[str, Any]) -> bool:
    """Whether it asks for some of the metadata, or its last step has declined the weights."""
    requests = getattr(getattr(get_routing_for_object(last), "fit", None), "requests", {})
    asked = get_routing_for_object(estimator).consumes("fit", metadata)
    return bool(asked) or requests.get("sample_weight") is False


def _drawn_by_weight(rows: NDArray[np.intp], weights: NDArray[np.float64]) -> NDArray[np.intp]:
    """As many rows again, each in proportion to its weight. Equal weights change nothing."""
    steps = (np.arange(len(rows)) + 0.5) / len(rows) * weights.sum()
    return rows[np.searchsorted(weights.cumsum(), steps)]
