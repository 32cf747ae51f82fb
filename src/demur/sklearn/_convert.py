"""A fitted estimator as an ONNX file that `wrap` can feed from a table."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import ModelProto, TensorProto, helper
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common import data_types
from skl2onnx.common._registration import get_converter
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from demur.common.errors import InputError
from demur.export.graph.stage import ML_DOMAIN, OPSET, Stage, import_ml_if_used
from demur.export.wrapping.rows import chooser
from demur.export.wrapping.source import prepend
from demur.sklearn._trials import Trial, first_failure
from demur.tables.cells import cell_text

_MATRIX = "demur_matrix"

_TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)
_FITTED_PARTS = {
    "best_estimator_",
    "calibrated_classifiers_",
    "estimators_",
    "final_estimator_",
    "transformer_list",
    "transformers_",
}


def convert(fitted: Any, trials: list[Trial], target: str, path: Path) -> list[str] | None:
    """Write a graph that chooses as the estimator does in each trial. The first has real rows.

    Returns the columns of its one matrix, or None if it has an input for each column.
    """
    estimator, rows, problem = deepcopy(fitted), trials[0].rows, ""
    steps = list(_steps(estimator))
    for step in steps:
        _prepare(step)
    # The default locale, en_US, is not on every machine that may run the file.
    options = {id(step): {"locale": "C"} for step in steps if isinstance(step, CountVectorizer)}
    converters = {type(s): _convert_trees for s in steps if isinstance(s, _TREES + _FORESTS)}
    for inputs in _possible_inputs(estimator, rows):
        try:
            model = convert_sklearn(
                estimator,
                initial_types=inputs,
                options=options,
                custom_conversion_functions=converters,
                target_opset={"": OPSET, ML_DOMAIN: 3},
            )
            columns = list(rows.columns) if inputs[0][0] == _MATRIX else None
            if columns and (levels := _category_levels(estimator, rows)):
                _code_categories(model, columns, levels)
                columns = None
            onnx.save(model, path)
            failure = first_failure(trials, chooser(path, rows, target, columns))
        except Exception as error:  # the converters' errors share no narrower base
            problem = problem or " ".join(str(error).split())[:400]
            continue
        if failure is None:
            return columns
        problem = failure
    raise InputError(f"{type(fitted).__name__} does not convert to ONNX: {problem}")


def _steps(holder: Any) -> Iterator[Any]:
    """The estimators in this one, however they are nested, and itself."""
    if isinstance(holder, list | tuple):
        for part in holder:
            yield from _steps(part)
    elif hasattr(holder, "fit") or hasattr(holder, "predict_proba"):
        yield holder
        # Beside the fitted parts stand the unfitted ones that they were cloned from.
        fitted = [part for name, part in vars(holder).items() if name in _FITTED_PARTS]
        yield from _steps(fitted or [vars(holder).get(name) for name in ("steps", "estimator")])


def _prepare(step: Any) -> None:
    if isinstance(step, SimpleImputer) and step.statistics_.dtype == object:
        if pd.isna(step.missing_values):
            step.missing_values = ""  # as a missing category reaches the graph
    elif library_of(step) == "lightgbm":
        from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm

        _register(step, convert_lightgbm)
    elif library_of(step) == "xgboost":
        from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost

        step.get_booster().feature_names = None  # its converter knows only f0, f1 and so on
        _register(step, convert_xgboost)


def _register(step: Any, converter: Any) -> None:
    update_registered_converter(
        type(step),
        type(step).__name__,
        calculate_linear_classifier_output_shapes,
        converter,
        options={"nocl": [True, False], "zipmap": [True, False, "columns"]},
    )


def _possible_inputs(estimator: Any, rows: pd.DataFrame) -> Iterator[list[tuple[str, Any]]]:
    """Scalers want floats, even for whole numbers, and some encoders want the column's own type."""
    splits = any(isinstance(step, ColumnTransformer) for step in _steps(estimator))
    if not splits and (
        _category_levels(estimator, rows) or all(map(is_numeric_dtype, rows.dtypes))
    ):
        yield [(_MATRIX, data_types.FloatTensorType([None, rows.shape[1]]))]
    for all_floats in True, False:
        yield [(name, _input_type(rows[name].dtype, all_floats)([None, 1])) for name in rows]


def _input_type(dtype: Any, all_floats: bool) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    if not is_numeric_dtype(dtype):
        return data_types.StringTensorType
    if not all_floats and is_bool_dtype(dtype):
        return data_types.BooleanTensorType
    if not all_floats and is_integer_dtype(dtype):
        return data_types.Int64TensorType
    return data_types.FloatTensorType


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def _convert_trees(scope: Any, operator: Any, container: Any) -> None:
    """scikit-learn's trees learn which way a missing value goes, and skl2onnx leaves that out."""
    n_before = len(container.nodes)
    get_converter(operator.type)(scope, operator, container)
    trees = getattr(operator.raw_operator, "estimators_", [operator.raw_operator])
    goes_left = [tree.tree_.missing_go_to_left.tolist() for tree in trees]
    for node in container.nodes[n_before:]:
        if node.op_type.startswith("TreeEnsemble"):
            lists = {entry.name: entry.ints for entry in node.attribute}
            places = zip(lists["nodes_treeids"], lists["nodes_nodeids"], strict=True)
            lists["nodes_missing_value_tracks_true"][:] = [goes_left[t][at] for t, at in places]


def _category_levels(estimator: Any, rows: pd.DataFrame) -> dict[str, list[Any]]:
    """The categories that LightGBM or XGBoost itself reads as codes, by column."""
    names = list(rows.select_dtypes("category"))
    if library_of(estimator) == "lightgbm" and names:
        return dict(zip(names, estimator.booster_.pandas_categorical, strict=True))
    if library_of(estimator) == "xgboost":
        return {name: list(rows[name].cat.categories) for name in names}
    return {}


def _code_categories(model: ModelProto, columns: list[str], levels: dict[str, list[Any]]) -> None:
    """Fill the matrix from an input for each column. A new category is missing, as in LightGBM."""
    stage, graph = Stage("codes"), model.graph
    del graph.input[:]
    parts = []
    for at, name in enumerate(columns):
        kind = TensorProto.STRING if name in levels else TensorProto.FLOAT
        graph.input.append(helper.make_tensor_value_info(name.strip(), kind, [None, 1]))
        parts.append(name.strip())
        if name in levels:
            parts[at] = stage.op(
                "LabelEncoder",
                parts[at],
                domain=ML_DOMAIN,
                keys_strings=[cell_text(level) for level in levels[name]],
                values_floats=[float(code) for code in range(len(levels[name]))],
                default_float=np.nan,
            )
    stage.op("Concat", *parts, axis=1, output=_MATRIX)
    prepend(stage, graph)
    import_ml_if_used(model)
