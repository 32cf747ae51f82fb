"""What the converters leave out of trees: where missing values go, and categories' codes."""

from typing import Any

import numpy as np
import pandas as pd
from onnx import ModelProto, TensorProto, helper
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from demur.export.graph.stage import ML_DOMAIN, Stage, import_ml_if_used
from demur.export.wrapping.source import prepend
from demur.tables.cells import cell_text

MATRIX = "demur_matrix"

_FORESTS = (RandomForestClassifier, ExtraTreesClassifier)


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def route_missing(model: ModelProto, last: Any) -> None:
    """scikit-learn's trees learn which way a missing value goes, and skl2onnx leaves that out."""
    trees = last.estimators_ if isinstance(last, _FORESTS) else [last]
    if not isinstance(trees[0], DecisionTreeClassifier):
        return
    for node in (node for node in model.graph.node if node.op_type == "TreeEnsembleClassifier"):
        lists = {entry.name: entry.ints for entry in node.attribute}
        goes_left = [tree.tree_.missing_go_to_left.tolist() for tree in trees]
        places = zip(lists["nodes_treeids"], lists["nodes_nodeids"], strict=True)
        lists["nodes_missing_value_tracks_true"][:] = [goes_left[tree][at] for tree, at in places]


def category_levels(estimator: Any, rows: pd.DataFrame) -> dict[str, list[Any]]:
    """The categories that LightGBM or XGBoost itself reads as codes, by column."""
    names = list(rows.select_dtypes("category"))
    if library_of(estimator) == "lightgbm" and names:
        return dict(zip(names, estimator.booster_.pandas_categorical, strict=True))
    if library_of(estimator) == "xgboost":
        return {name: list(rows[name].cat.categories) for name in names}
    return {}


def code_categories(model: ModelProto, columns: list[str], levels: dict[str, list[Any]]) -> None:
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
    stage.op("Concat", *parts, axis=1, output=MATRIX)
    prepend(stage, graph)
    import_ml_if_used(model)
