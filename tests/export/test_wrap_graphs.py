"""Small graphs, each awkward in one way."""

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import TensorProto, helper
from scipy.special import expit, softmax
from sources import embedding, handmade, passthrough
from support import ROOT

from demur import InputError, score
from demur.export import rebuild, wrap
from demur.export.graph.stage import opset_of

ABC = {"columns": ["a", "b", "c"], "classes": ["x", "y", "z"]}
WEIGHTS = np.float32([[2, 0, 1], [0, 3, 1], [1, 0, -2]])


def table(values, labels=None):
    frame = pd.DataFrame(values, columns=list("abc")[: np.shape(values)[1]])
    return frame if labels is None else frame.assign(label=labels)


def draws(probabilities, rng):
    return (probabilities.cumsum(axis=1) < rng.random((len(probabilities), 1))).sum(axis=1)


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source.onnx"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def logits():
    return np.random.default_rng(0).normal(size=(4000, 3)) * 4


@pytest.mark.parametrize("operator", ["Identity", "Softmax", "LogSoftmax"])
def test_a_known_temperature_is_recovered(operator, logits, source, output):
    truth = softmax(logits / 2.5, axis=1)
    rows = table(logits, draws(truth, np.random.default_rng(1)))
    model = wrap(passthrough(source, 3, operator), output, calibration=rows, target="label")
    assert abs(model.predict(rows).probabilities - truth).mean() < 0.01


@pytest.mark.parametrize("operator", ["Identity", "Sigmoid"])
def test_a_single_score_is_that_of_the_second_class(operator, logits, source, output):
    truth = expit(logits[:, :1] / 2)
    labels = np.where(np.random.default_rng(1).random(truth.shape) < truth, "yes", "no")[:, 0]
    rows = table(logits[:, :1], labels)
    model = wrap(passthrough(source, 1, operator), output, calibration=rows, target="label")
    assert model.card.classes == ["no", "yes"]
    assert abs(model.predict(rows).probabilities[:, 1:] - truth).max() < 0.03


@pytest.mark.parametrize("operator", ["Identity", "Softmax"])
def test_the_shift_of_class_weights_is_undone(operator, logits, source, output, tmp_path, caplog):
    truth = softmax(logits / 2 + [3, 0, -1], axis=1)
    rows = table(logits, draws(truth, np.random.default_rng(1)))
    model = wrap(passthrough(source, 3, operator), output, calibration=rows, target="label")
    assert abs(model.predict(rows).probabilities - truth).mean() < 0.01
    assert model.card.class_prior == pytest.approx(truth.mean(axis=0), abs=0.01)
    assert "A bias for each class" in caplog.text
    assert "`columns`" not in caplog.text
    adapted = rebuild(model, tmp_path / "adapted.onnx", adapt_to=rows).card
    assert (adapted.adjusted_prior or adapted.class_prior) == pytest.approx(
        model.card.class_prior, abs=0.005
    )


def test_prices_are_stored_and_the_file_has_no_parent(source, output):
    card = wrap(passthrough(source, 3), output, review_price=5, mistake_price=20, **ABC).card
    assert (card.cost, card.review_price, card.parent) == (0.25, 5, None)


def test_a_branch_of_the_source_still_reads_the_graph_around_it(logits, source, output):
    def branch(operator):
        result = helper.make_tensor_value_info(operator, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(operator, ["x"], [operator])], "b", [], [result])

    branches = {"then_branch": branch("Neg"), "else_branch": branch("Identity")}
    nodes = [("If", ["flip"], "flipped", branches), ("Add", ["flipped", "bias"], "y")]
    constants = {"flip": True, "bias": np.zeros((4, 3), np.float32)}
    handmade(source, nodes, {"x": [4, 3]}, {"y": [4, 3]}, constants)
    decisions = wrap(source, output, **ABC).predict(table(logits[:9]))
    assert np.allclose(decisions.probabilities, softmax(-logits[:9], axis=1), atol=1e-5)


def test_a_value_or_a_shape_that_the_source_refuses_is_the_callers_fault(source, output):
    names = {"classes": ABC["classes"]}
    rows = pd.DataFrame({"x": [0, 1, 2], "label": list("xyz")})
    model = wrap(embedding(source), output, calibration=rows, target="label", **names)
    with pytest.raises(InputError, match="cannot run on this input"):
        model.predict([{"x": 3}])
    handmade(
        source,
        [("MatMul", ["x", "w"], "y")],
        {"x": [None, None]},
        {"y": [None, 3]},
        {"w": np.eye(8, 3, dtype=np.float32)},
    )
    model = wrap(source, output, interface="tensor", **names)
    for array in np.zeros((2, 5), np.float32), np.zeros((2, 8), complex), np.full((2, 8), "a"):
        with pytest.raises(InputError, match="cannot run on this input"):
            model.predict(array)


def test_one_versus_all_probabilities_are_not_made_to_sum_to_1(source, output):
    model = wrap(passthrough(source, 3, "Sigmoid"), output, **ABC)
    decisions = model.predict(table([[-3.0, -9, -9]]))
    assert decisions.confidence[0] == pytest.approx(expit(-3), rel=1e-4)


def test_a_lead_of_one_last_digit_survives_the_temperature(source, output):
    rng = np.random.default_rng(0)
    low = rng.uniform(0.34, 0.5, 2000).astype(np.float32)
    values = np.column_stack([low, np.nextafter(low, np.float32(1)), 1 - 2 * low]).astype(float)
    rows = table(values, rng.integers(3, size=len(low)))
    model = wrap(passthrough(source, 3), output, calibration=rows, target="label")
    assert set(model.predict(rows).best_guess) == {"1"}


@pytest.mark.parametrize("opset", [9, 12, *range(17, 24)])
def test_the_rejector_is_valid_at_each_opset(opset, logits, source, output):
    rows = table(logits[:300], logits[:300].argmax(axis=1))
    prices = [{"actual": a, "predicted": p, "price": 1 + a} for a, p in np.argwhere(1 - np.eye(3))]
    options = {"cost": 0.1, "cost_matrix": prices, "prior": {"0": 0.6}}
    passthrough(source, 3, "Softmax", opset)
    model = wrap(source, output, calibration=rows, target="label", **options)
    assert opset_of(onnx.load(output)) == max(opset, 17)
    decisions = model.predict(table([[0.0, 9, 0], [0, 0, 0]]))
    assert decisions.prediction.tolist() == ["1", "reject"]


@pytest.mark.parametrize("interface", ["table", "tensor"])
@pytest.mark.parametrize("name", ["cost", "numbers", "scores", "confidence"])
def test_a_source_may_use_the_rejectors_names(name, interface, logits, source, output):
    nodes = [
        ("MatMul", [name, "rejected"], "class_index"),
        ("Softmax", ["class_index"], "probabilities"),
    ]
    handmade(source, nodes, {name: [None, 3]}, {"probabilities": [None, 3]}, {"rejected": WEIGHTS})
    columns = ABC["columns"] if interface == "table" else None
    model = wrap(source, output, columns=columns, classes=ABC["classes"], interface=interface)
    decisions = model.predict(table(logits) if columns else logits.astype(np.float32))
    assert np.allclose(decisions.probabilities, softmax(logits @ WEIGHTS, axis=1), atol=1e-5)


@pytest.mark.parametrize("n_rows", [0, 1, 4, 5, 1030])
def test_a_batch_size_that_is_built_into_the_weights_is_looped_over(n_rows, logits, source, output):
    bias = np.tile(np.float32([1, 0, -1]), (4, 1))
    handmade(source, [("Add", ["x", "bias"], "y")], {"x": [4, 3]}, {"y": [4, 3]}, {"bias": bias})
    decisions = wrap(source, output, **ABC).predict(table(logits[:n_rows]))
    assert decisions.probabilities.shape == (n_rows, 3)
    assert np.allclose(decisions.probabilities, softmax(logits[:n_rows] + bias[0], 1), atol=1e-5)


def test_a_source_whose_rows_affect_each_other_fails_the_check(source, output):
    nodes = [("ReduceMean", ["x"], "mean", {"axes": [0]}), ("Sub", ["x", "mean"], "y")]
    handmade(source, nodes, {"x": [None, 3]}, {"y": [None, 3]})
    with pytest.raises(InputError, match="other scores once it is wrapped"):
        wrap(source, output, **ABC)
    assert not output.exists()


def test_a_nan_score_rejects_its_row_and_minus_infinity_is_a_probability_of_0(source, output):
    model = wrap(passthrough(source, 3, "Log"), output, **ABC)
    decisions = model.predict(table([[1.0, -1, 1], [0, 5, 0]]), cost=1)
    assert decisions.confidence.tolist() == [0, 1]
    assert decisions.prediction.tolist() == ["reject", "y"]


def test_a_missing_or_unreadable_index_rejects_its_row_alone(source, output, tmp_path):
    rows = pd.DataFrame({"x": [0, 1, 2, None], "label": [0, 1, 2, 0]})
    model = wrap(embedding(source), output, calibration=rows, target="label")
    assert model.predict(rows, cost=1).rejected.tolist() == [False, False, False, True]
    (tmp_path / "rows.csv").write_text("x\n1\none\n")
    score(output, tmp_path / "rows.csv", output=tmp_path / "out.csv", cost=1, bad_rows="reject")
    assert pd.read_csv(tmp_path / "out.csv").rejected.tolist() == [False, True]


def test_of_two_outputs_the_option_names_one(source, output):
    nodes = [("Identity", ["x"], "up"), ("Neg", ["x"], "down")]
    handmade(source, nodes, {"x": [None, 3]}, {"up": [None, 3], "down": [None, 3]})
    with pytest.raises(InputError, match=r"'up', 'down'.*`scores`"):
        wrap(source, output, **ABC)
    model = wrap(source, output, scores="down", **ABC)
    assert model.predict(table([[5.0, 0, -5]])).best_guess[0] == "z"


def test_scores_that_could_be_of_either_kind_need_the_option(source, output):
    passthrough(source, 3, "HardSigmoid")
    with pytest.raises(InputError, match="`score_kind="):
        wrap(source, output, **ABC)
    for kind, confidence in (("probabilities", 1), ("logits", softmax([1, 0, 0])[0])):
        model = wrap(source, output, score_kind=kind, **ABC)
        assert model.predict(table([[9.0, -9, -9]])).confidence[0] == pytest.approx(confidence)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`columns`.*`interface='tensor'`"),
        ({"columns": list("abc")}, "scores 3 classes.*`classes`"),
        (ABC | {"columns": ["a", "b"]}, "`columns` names 2 columns"),
        (ABC | {"columns": list("aab")}, "each column once"),
        (ABC | {"columns": "a,b,c"}, "must be a list"),
        (ABC | {"classes": ["x", "y"]}, "3 different classes"),
        (ABC | {"score_kind": "probabilities"}, "`score_kind='logits'`"),
        (ABC | {"score_kind": "odds"}, "`score_kind` must be one of"),
        (ABC | {"scores": "z"}, "`scores` must be one of 'y'"),
        (ABC | {"cost": 10}, "between 0 and 1"),
        (ABC | {"prior": {"x": 0.5}}, "with calibration rows"),
        ({"calibration": table(np.eye(3), list("xyz"))}, "need `target`"),
        ({"calibration": table(np.eye(2), list("xy")), "target": "label"}, "2 columns.*`columns`"),
        ({"calibration": table(np.eye(3), list("xyy")), "target": "label"}, "have 2.*`classes`"),
        (ABC | {"calibration": table(np.eye(3), list("xyw")), "target": "label"}, "labels 'w'"),
        ({"calibration": {"x": np.eye(3), "y": [1]}, "target": "y"}, "one label in 'y' for each"),
    ],
)
def test_a_mistake_names_the_option_that_settles_it(options, message, source, output):
    with pytest.raises(InputError, match=message):
        wrap(passthrough(source, 3), output, **options)
    assert not output.exists()


def test_what_is_no_foreign_classifier_is_refused(source, output, claims_csv):
    with pytest.raises(InputError, match="not an ONNX file"):
        wrap(claims_csv, output, **ABC)
    with pytest.raises(InputError, match="has a rejector already"):
        wrap(ROOT / "tests" / "fixtures" / "format-1" / "ce.onnx", output, **ABC)
    with pytest.raises(InputError, match="does not load in onnxruntime"):
        wrap(passthrough(source, 3, "NoSuchOperator"), output, **ABC)
    with pytest.raises(InputError, match="is the same file"):
        wrap(passthrough(source, 3), source, **ABC)
