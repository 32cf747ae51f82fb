"""`explain=`: the columns that moved each row."""

from dataclasses import replace

import numpy as np
import onnx
import pyarrow as pa
import pytest
from onnx import TensorProto, helper
from support import ROOT, claims, complaints

import demur
from demur import InputError, Model
from demur.columns.inputs import Inputs
from demur.export import rebuild, wrap
from demur.export.graph.stage import IR_VERSION, OPSET, Stage
from demur.runtime.explain.reasons import explain
from demur.runtime.model import runner_of
from demur.train import fit

OLD_FILES = ROOT / "tests" / "fixtures" / "format-1"
N_COLUMNS = 30
NAMES = [f"x{at}" for at in range(N_COLUMNS)]


def causes(x):
    """The exact Shapley values of the log odds 2 x3 - x11 + 3 x20 x25, for centred columns."""
    shapley = np.zeros_like(x)
    shapley[:, 3], shapley[:, 11] = 2 * x[:, 3], -x[:, 11]
    shapley[:, 20] = shapley[:, 25] = 1.5 * x[:, 20] * x[:, 25]
    return shapley


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    stage = Stage("source")
    weights = np.zeros((N_COLUMNS, 1))
    weights[[3, 11], 0] = 2, -1
    product = stage.op("Mul", stage.columns("x", 20, 21), stage.columns("x", 25, 26))
    linear = stage.op("MatMul", "x", stage.constant(weights))
    stage.op("Add", linear, stage.op("Mul", product, stage.constant(3)), output="logit")
    ends = [("x", N_COLUMNS), ("logit", 1)]
    x, logit = ([helper.make_tensor_value_info(e, TensorProto.FLOAT, ["n", n])] for e, n in ends)
    graph = helper.make_graph(stage.nodes, "known", x, logit, stage.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    path = tmp_path_factory.mktemp("known") / "source.onnx"
    onnx.save(helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets), path)
    return path


@pytest.fixture(scope="module")
def known(source):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, N_COLUMNS))
    labels = np.where(causes(x).sum(axis=1) + rng.logistic(size=len(x)) > 0, "yes", "no")
    table = pa.table([*x.T, labels], [*NAMES, "y"])
    return wrap(source, source.with_name("model.onnx"), calibration=table, target="y")


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(1).normal(size=(300, N_COLUMNS))


def test_sizes_are_the_shapley_values_of_a_known_model_with_an_interaction(known, rows):
    decisions = known.predict(rows, explain=N_COLUMNS)
    towards_yes = np.zeros_like(rows)
    for row, because in enumerate(decisions.because):
        assert [abs(c.size) for c in because] == sorted(
            (abs(c.size) for c in because), reverse=True
        )
        for c in because:
            at = NAMES.index(c.column)
            assert c.value == rows[row, at]
            assert {c.favours, c.over} == {"yes", "no"}
            assert (c.size > 0) == (c.favours == decisions.best_guess[row])
            towards_yes[row, at] = abs(c.size) * (1 if c.favours == "yes" else -1)
    exact = causes(rows)
    assert not towards_yes[exact == 0].any()
    assert abs(towards_yes - exact)[exact != 0].mean() < 0.15


def test_a_rows_reasons_depend_neither_on_its_batch_nor_on_their_number(known, rows):
    together = known.predict(rows, explain=3).because
    for row in 0, 150, 299:
        ((alone,),) = known.predict(rows[row : row + 1], explain=1).because
        assert alone == replace(
            together[row][0], size=pytest.approx(together[row][0].size, abs=1e-3)
        )


def test_explaining_runs_the_graph_a_few_times_a_row_and_never_when_off(known, rows, monkeypatch):
    known.predict(rows[:1], explain=1)
    runner, counted = runner_of(known), []
    run = runner.probabilities
    monkeypatch.setattr(runner, "probabilities", lambda x: counted.append(len(x)) or run(x))
    assert known.predict(rows).because is known.predict(rows, explain=0).because is None
    assert not counted
    known.predict(rows, explain=3)
    assert 0 < sum(counted) <= 20 * len(rows)


@pytest.mark.parametrize("prior", [None, {"yes": 0.1}])
def test_a_row_that_the_model_could_not_answer_has_no_reasons(known, rows, prior, tmp_path):
    known = rebuild(known, tmp_path / "model.onnx", prior=prior)
    numbers = rows[:3].copy()
    numbers[0, 3], numbers[1, 5] = np.nan, np.inf
    runner, inputs = runner_of(known), Inputs(numbers, np.empty((3, 0), object))
    because = explain(runner, inputs, runner.decide(inputs, 0.1), 2)
    assert list(map(len, because)) == [0, 0, 2]


def test_a_model_wrapped_without_rows_is_compared_with_zeros(source, rows, tmp_path, caplog):
    model = wrap(source, tmp_path / "m.onnx", columns=NAMES, classes=["no", "yes"])
    row = np.zeros((1, N_COLUMNS))
    row[0, [3, 11, 29]] = 1, 3, 9
    assert list(map(str, model.predict(row, explain=3).because[0])) == [
        "x11 = 3 favours no over yes (+3.00)",
        "x3 = 1 favours yes over no (-2.00)",
    ]
    assert "reasons are rough" in caplog.text


def test_the_card_holds_each_columns_values_apart_from_the_others(known):
    assert all(values == sorted(values) for values in known.card.typical.values())
    assert list(known.card.typical) == NAMES


@pytest.mark.parametrize(
    "name", ["ce", "ova-logistic-priced", "ova-squared-numeric", "wrapped-tree"]
)
def test_a_file_from_the_first_release_has_reasons(name):
    row = {"amount": 880, "age": 45, "region": "north", "channel": "1"}
    (because,) = demur.load(OLD_FILES / f"{name}.onnx").predict([row], explain=1).because
    assert (because[0].column, because[0].favours) == ("amount", "deny")


@pytest.mark.parametrize("n", [-1, 1.5, True, "3"])
def test_a_bad_number_of_reasons_is_refused(known, rows, n):
    with pytest.raises(InputError, match="explain must be a number of columns"):
        known.predict(rows, explain=n)


def test_a_model_without_probabilities_has_no_reasons():
    with pytest.raises(InputError, match="reasons need probabilities"):
        demur.load(OLD_FILES / "ova-hinge.onnx").predict(claims(1), explain=1)


def test_a_category_and_a_missing_value_are_reasons(model_path):
    rows = [{"amount": 500, "age": None, "region": "NA", "channel": ""}, *claims(3)]
    because = demur.load(model_path).predict(rows, explain=99).because[0]
    assert (because[0].column, because[0].value, because[0].favours) == ("region", "NA", "deny")
    assert any(str(c).startswith("age missing favours") for c in because)


def test_a_text_is_explained_by_its_words():
    model = Model(runner_of(fit(complaints(600), "team", preset="fast")))
    (name,) = [name for name, kind in model.card.kinds.items() if kind.name == "text"]
    row = complaints(1, seed=1)[0]
    texts = ["Please help, the PARCEL about my order (courier!)", "", "?!", "word " * 5000]
    because = model.predict([row | {name: text} for text in texts], explain=9).because
    (found,) = [c for c in because[0] if c.column == name]
    assert set(found.words[:2]) == {"PARCEL", "courier"}
    assert found.favours == "delivery"
    assert str(found).startswith(f'{name} with "{found.words[0]}", "{found.words[1]}"')
    assert name not in {c.column for c in because[1]}
    assert all(len(str(c)) < 150 for row in because for c in row)
