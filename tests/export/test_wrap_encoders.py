"""A wrapped pipeline takes the values that scikit-learn takes, and rejects those it raises on."""

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from demur.export import wrap

pytestmark = pytest.mark.filterwarnings("ignore")

LENIENT = {"handle_unknown": "use_encoded_value", "unknown_value": 9}


def rows(values, n_rows, seed):
    rng = np.random.default_rng(seed)
    which, x = rng.integers(len(values), size=n_rows), rng.normal(size=n_rows).astype("float32")
    kind = object if isinstance(values[0], str) else None
    label = x + 3 * (which == 1) - 1 + rng.logistic(size=n_rows) > 0
    return pd.DataFrame(
        {"x": x, "c": pd.Series([values[i] for i in which], dtype=kind), "y": label}
    )


def wrapped(folder, values, encoder, classifier=None):
    train = rows(values, 600, 0)
    columns = make_column_transformer((SimpleImputer(), ["x"]), (encoder, ["c"]))
    pipeline = make_pipeline(columns, classifier or LogisticRegression())
    pipeline.fit(train[["x", "c"]], train.y.astype(int))
    onnx.save(to_onnx(pipeline, train[["x", "c"]][:1]), folder / "source.onnx")
    calibration = rows(values, 300, 1).astype({"y": int})
    return pipeline, wrap(
        folder / "source.onnx", folder / "m.onnx", calibration=calibration, target="y"
    )


@pytest.mark.parametrize(
    ("encoder", "trained", "others"),
    [
        (OrdinalEncoder(), ["bus", "car", "van"], ["tram", None]),
        (OrdinalEncoder(**LENIENT), ["bus", "car", "van"], ["tram", None]),
        (OrdinalEncoder(), ["bus", None, "van"], ["tram"]),
        (OrdinalEncoder(encoded_missing_value=5), ["bus", np.nan, "van"], ["tram"]),
        (OrdinalEncoder(), [5, 7, 9], [6]),
        (OrdinalEncoder(), list(np.float32([5, 7.5, 9])), [6.0, np.nan]),
        (OrdinalEncoder(), [False, True], []),
        (OneHotEncoder(handle_unknown="ignore"), ["bus", None, "van"], ["tram"]),
        ("passthrough", [False, True], []),
    ],
)
def test_each_value_is_treated_as_the_encoder_treats_it(encoder, trained, others, tmp_path):
    pipeline, model = wrapped(tmp_path, trained, encoder)
    for value in trained + others:
        row = rows(trained, 1, 2).assign(x=0.0)[["x", "c"]]
        row["c"] = pd.Series([value], dtype=object if isinstance(trained[0], str) else None)
        decisions = model.predict(row, cost=1)
        try:
            theirs = pipeline.predict_proba(row)
        except (ValueError, TypeError):
            assert decisions.rejected[0]
            assert decisions.reason[0] == "unfamiliar" or not isinstance(trained[0], str)
        else:
            assert not decisions.rejected[0]
            assert decisions.probabilities == pytest.approx(theirs, abs=0.07)


def test_an_imputer_for_one_column_does_not_let_another_be_missing(tmp_path):
    network = MLPClassifier(8, max_iter=20, random_state=0)
    model = wrapped(tmp_path, list(np.float32([5, 7.5, 9])), StandardScaler(), network)[1]
    decisions = model.predict([{"x": None, "c": 5}, {"x": 0, "c": None}], cost=1)
    assert decisions.reason.tolist() == ["", "unfamiliar"]


def test_booleans_fill_a_matrix_of_numbers(tmp_path):
    train, path = rows([False, True], 600, 0).astype({"y": int}), tmp_path / "rows.csv"
    matrix = train[["x", "c"]].to_numpy("float32")
    source = LogisticRegression().fit(matrix, train.y)
    onnx.save(to_onnx(source, matrix[:1]), tmp_path / "source.onnx")
    train.to_csv(path, index=False)
    model = wrap(tmp_path / "source.onnx", tmp_path / "m.onnx", calibration=path, target="y")
    for table in path, train, train.to_dict("records"):
        assert (
            model.predict(table).best_guess.astype(int).tolist() == source.predict(matrix).tolist()
        )
