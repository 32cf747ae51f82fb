"""Other libraries' classifiers on the claims table, exported at each converter's defaults."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper, numpy_helper
from support import claims

CLASSES = ["deny", "inspect", "pay"]
NUMBERS = ["amount", "age"]


@dataclass(frozen=True)
class Source:
    """`rows(n, seed)` is a table that suits it, and `guess` the library's own prediction."""

    path: Path
    rows: Callable[[int, int], pd.DataFrame]
    guess: Callable[[pd.DataFrame], np.ndarray]


def mixed(n_rows, seed):
    return pd.DataFrame(claims(n_rows, seed)).rename(columns={"amount": "amount (EUR)"})


def gappy(n_rows, seed):
    return pd.DataFrame(claims(n_rows, seed))[[*NUMBERS, "outcome"]]


def numeric(n_rows, seed):
    return gappy(n_rows, seed).fillna(40)


def binary(n_rows, seed):
    return numeric(n_rows, seed).replace({"outcome": {"inspect": "deny"}})


def matrix(frame):
    return frame[NUMBERS].to_numpy(np.float32)


def _from_sklearn(path, estimator, rows, dtype=np.float32, **options):
    from skl2onnx import to_onnx

    frame = rows(500, 1)
    estimator.fit(matrix(frame).astype(dtype), frame.outcome.to_numpy(object))
    onnx.save(to_onnx(estimator, matrix(frame)[:1].astype(dtype), **options), path)
    return Source(path, rows, lambda frame: estimator.predict(matrix(frame).astype(dtype)))


def forest(path, rows=numeric, **options):
    from sklearn.ensemble import RandomForestClassifier

    return _from_sklearn(path, RandomForestClassifier(16, random_state=0), rows, **options)


def binary_forest(path):
    return forest(path, binary)


def forest_without_zipmap(path):
    return forest(path, options={"zipmap": False})


def tree(path):
    from sklearn.tree import DecisionTreeClassifier

    return _from_sklearn(path, DecisionTreeClassifier(random_state=0), numeric)


def linear_svm(path):
    from sklearn.svm import LinearSVC

    return _from_sklearn(path, LinearSVC(), numeric)


def binary_svm(path):
    """Its export gives the class that it chooses the lower score."""
    from sklearn.svm import SVC

    return _from_sklearn(path, SVC(), binary)


def float64_regression(path):
    from sklearn.linear_model import LogisticRegression

    return _from_sklearn(path, LogisticRegression(max_iter=500), numeric, np.float64)


def pipeline(path, rows=mixed, categories=("region", "channel"), dtype="float32"):
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame = rows(500, 1)
    x = frame.drop(columns="outcome").astype({"amount (EUR)": dtype, "age": dtype})
    steps = [SimpleImputer()] if x.age.hasnans else []
    columns = make_column_transformer(
        (make_pipeline(*steps, StandardScaler()), ["amount (EUR)", "age"]),
        (OneHotEncoder(), list(categories)),
    )
    model = make_pipeline(columns, LogisticRegression()).fit(x, frame.outcome.to_numpy(object))
    onnx.save(to_onnx(model, x[:1]), path)
    return Source(path, rows, lambda frame: model.predict(frame[x.columns]))


def odd_pipeline(path):
    """float64, and categories that are whole numbers, text with outer spaces or pandas' NaN."""

    def rows(n_rows, seed):
        frame = mixed(n_rows, seed).fillna({"age": 40})
        frame["region"] = " " + frame.region
        frame["channel"] = frame.channel.replace("", np.nan)
        return frame.assign(band=(frame["amount (EUR)"] // 300).astype("int64") * 10 + 5)

    return pipeline(path, rows, ("region", "channel", "band"), "float64")


def lightgbm(path, rows=gappy):
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    frame = rows(500, 1)
    model = LGBMClassifier(n_estimators=40, learning_rate=0.3, n_jobs=1, verbose=-1)
    model.fit(matrix(frame), frame.outcome.to_numpy(object))
    onnx.save(convert_lightgbm(model, initial_types=[("input", FloatTensorType([None, 2]))]), path)
    return Source(path, rows, lambda frame: model.predict(matrix(frame)))


def binary_lightgbm(path):
    return lightgbm(path, binary)


def xgboost(path, rows=gappy):
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier

    frame = rows(500, 1)
    classes, labels = np.unique(frame.outcome.to_numpy(object), return_inverse=True)
    model = XGBClassifier(n_estimators=20, n_jobs=1).fit(matrix(frame), labels)
    onnx.save(convert_xgboost(model, initial_types=[("input", FloatTensorType([None, 2]))]), path)
    return Source(path, rows, lambda frame: classes[model.predict(matrix(frame))])


def binary_xgboost(path):
    return xgboost(path, binary)


def torch_network(path, rows=numeric):
    """One example row freezes the batch size, and the weights go into a file beside the graph."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    frame = rows(500, 1)
    classes, labels = np.unique(frame.outcome.to_numpy(object), return_inverse=True)
    x, y, single = torch.tensor(matrix(frame)), torch.tensor(labels), len(classes) == 2
    last = nn.Linear(200, 1 if single else len(classes))
    network = nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 200), nn.ReLU(), last)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        logits = nn.functional.pad(network(x), (int(single), 0))
        nn.functional.cross_entropy(logits, y).backward()
        optimiser.step()
    torch.onnx.export(network.eval(), (x[:1],), path, verbose=False)

    def guess(frame):
        logits = nn.functional.pad(network(torch.tensor(matrix(frame))), (int(single), 0))
        return classes[logits.argmax(1).numpy()]

    return Source(path, rows, guess)


def torch_single_logit(path):
    return torch_network(path, binary)


def export(maker, folder):
    with warnings.catch_warnings(action="ignore"):
        return maker(folder / "source.onnx")


def handmade(path, nodes, inputs, outputs, constants=None, opset=17):
    """`nodes` are (operator, inputs, output[, attributes]); the others map names to shapes."""

    def values(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    graph = helper.make_graph(
        [helper.make_node(op, ins, [out], **dict(*more)) for op, ins, out, *more in nodes],
        "handmade",
        values(inputs),
        values(outputs),
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)
    return path


def embedding(path):
    """It looks its one column up among 0, 1 and 2, and fails on any other value."""
    nodes = [("Cast", ["x"], "at", {"to": TensorProto.INT64}), ("Gather", ["logits", "at"], "y")]
    logits = {"logits": 5 * np.eye(3, dtype=np.float32)}
    return handmade(path, nodes, {"x": [None]}, {"y": [None, 3]}, logits)


def passthrough(path, width, operator="Identity", opset=17):
    """A classifier whose scores are its input, or one operator on it."""
    shape = [None, width]
    return handmade(path, [(operator, ["x"], "y")], {"x": shape}, {"y": shape}, opset=opset)
