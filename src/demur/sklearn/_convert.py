"""A fitted estimator as an ONNX file that `wrap` can feed from a table."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common import data_types
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from demur.common.errors import InputError
from demur.export.graph.stage import ML_DOMAIN, OPSET
from demur.export.wrapping.trial import own_choices
from demur.sklearn._trees import MATRIX, category_levels, code_categories, library_of, route_missing

_LEAST_AGREEMENT = 0.97  # the graph has float32, and breaks ties in its own way


def convert(
    fitted: Any, rows: pd.DataFrame, target: str, chosen: NDArray[np.intp], path: Path
) -> list[str] | None:
    """Write a graph that picks the `chosen` classes for these rows.

    Returns the columns of its one matrix, or None if it has an input for each column.
    """
    estimator, problem = deepcopy(fitted), ""
    for step in _steps(estimator):
        _prepare(step)
    # The default locale, en_US, is not on every machine that may run the file.
    options = {id(s): {"locale": "C"} for s in _steps(estimator) if isinstance(s, CountVectorizer)}
    for inputs in _possible_inputs(estimator, rows):
        try:
            model = convert_sklearn(
                estimator,
                initial_types=inputs,
                options=options,
                target_opset={"": OPSET, ML_DOMAIN: 3},
            )
            route_missing(model, list(_steps(estimator))[-1])
            columns = list(rows.columns) if inputs[0][0] == MATRIX else None
            if columns and (levels := category_levels(estimator, rows)):
                code_categories(model, columns, levels)
                columns = None
            onnx.save(model, path)
            agreement = np.mean(own_choices(path, rows, target, columns) == chosen)
        except Exception as error:  # the converters' errors share no narrower base
            problem = problem or " ".join(str(error).split())[:400]
            continue
        if agreement >= _LEAST_AGREEMENT:
            return columns
        problem = f"the converted graph agrees with it on only {agreement:.0%} of the rows"
    raise InputError(f"{type(fitted).__name__} does not convert to ONNX: {problem}")


def _steps(estimator: Any) -> Iterator[Any]:
    yield estimator
    if isinstance(estimator, Pipeline | ColumnTransformer):
        parts = estimator.steps if isinstance(estimator, Pipeline) else estimator.transformers_
        for part in parts:
            yield from _steps(part[1])
    elif hasattr(estimator, "best_estimator_"):
        yield from _steps(estimator.best_estimator_)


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
    if not splits and (category_levels(estimator, rows) or all(map(is_numeric_dtype, rows.dtypes))):
        yield [(MATRIX, data_types.FloatTensorType([None, rows.shape[1]]))]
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
