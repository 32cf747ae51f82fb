"""The bare graph, in plain onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch
from onnx import TensorProto, helper
from support import claims

import demur
from demur.card.links import LINKS
from demur.export import to_onnx
from demur.export.graph.rejector import set_rejector
from demur.train import fit
from demur.train._objectives import accepts, probabilities

ROW = {"amount": 120, "age": 25, "region": "north", "channel": "1"}
SWITCHABLE_LINKS = ["softmax", "logistic", "exponential", "squared"]


def run(session, feed, cost):
    names = [output.name for output in session.get_outputs()]
    outputs = session.run(names, feed | {"cost": np.array(cost, np.float32).reshape(-1)})
    return dict(zip(names, outputs, strict=True))


def run_bare(path, rows, cost):
    session = ort.InferenceSession(path)
    card = json.loads(session.get_modelmeta().custom_metadata_map["demur"])

    def matrix(names, kind):
        return np.array([[row[n] for n in names] for row in rows], kind).reshape(-1, len(names))

    feed = {
        "numbers": matrix(card["numbers"], float),
        "categories": matrix(card["categories"], object),
    }
    return run(session, feed, cost)


def run_rejector(scores, cost, /, **card):
    """The rejector alone, on given scores."""
    scores = np.array(scores, np.float32)
    source = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["rows", scores.shape[1]])
    model = helper.make_model(
        helper.make_graph([], "rejector", [source], []),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17)],
    )
    card = {"link": "softmax", "cost": 0.2} | card
    classes = list("abcd")[: scores.shape[1] - (card["link"] == "rejector")]
    tied = card["link"] not in SWITCHABLE_LINKS
    set_rejector(
        model,
        demur.Card(target="y", classes=classes, reject_label="reject", cost_is_fixed=tied, **card),
    )
    return run(ort.InferenceSession(model.SerializeToString()), {"scores": scores}, cost)


@pytest.mark.parametrize("loss", LINKS)
def test_every_loss_gives_a_valid_file_that_learnt_and_decides_like_demur(model_with, loss):
    path, rows = model_with(loss), claims(400, seed=5)
    onnx.checker.check_model(path, full_check=True)
    model, bare = demur.load(path), run_bare(path, rows, 0.2)
    assert bare["prediction"].tolist() == model.predict(rows).prediction.tolist()
    assert ("probabilities" in bare) != model.card.cost_is_fixed
    assert demur.evaluate(model, rows, cost=0.2).costs[0].risk < 0.18
    assert len(run_bare(path, [], 0.2)["prediction"]) == 0


def test_the_file_holds_no_local_path(model_path, claims_csv):
    assert claims_csv.parent.name.encode() not in model_path.read_bytes()
    assert b".py" not in model_path.read_bytes()


def test_an_export_that_disagrees_with_torch_writes_nothing(claims_csv, tmp_path):
    trained = fit(claims_csv, "outcome", preset="fast")
    trained._scorer.members[0].register_forward_hook(lambda _, __, scores: scores * 1.1)
    with pytest.raises(RuntimeError, match="disagree"):
        to_onnx(trained, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cost", [-0.01, 1.01, 10, np.nan, np.inf])
def test_a_cost_outside_0_to_1_rejects(model_path, cost):
    assert run_bare(model_path, [ROW, ROW], [0.5, cost])["rejected"].tolist() == [False, True]


@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_an_infinite_input_has_confidence_0_even_if_unfamiliar_rows_are_accepted(
    model_path, tmp_path, value
):
    demur.export.rebuild(model_path, tmp_path / "m.onnx", unfamiliar="accept")
    outputs = run_bare(tmp_path / "m.onnx", [ROW | {"amount": 1e300}, ROW | {"amount": value}], 1)
    assert outputs["rejected"].tolist() == [False, True]
    assert outputs["confidence"][1] == 0


def test_a_tie_with_the_threshold_rejects():
    assert run_rejector([[1, 1], [1, 1]], [0.5, 0.5001])["rejected"].tolist() == [True, False]


@pytest.mark.parametrize("link", [*SWITCHABLE_LINKS, "hinge", "rejector"])
def test_a_nan_score_has_confidence_0(link):
    outputs = run_rejector([[9, np.nan, 9], [np.nan, 9, 9], [9, 9, np.nan]], 0.2, link=link)
    assert outputs["confidence"].tolist() == [0, 0, 0]
    assert outputs["prediction"].tolist() == ["reject"] * 3


@pytest.mark.parametrize("link", ["hinge", "rejector"])
@pytest.mark.parametrize("cost", [0.05, 0.1, 0.3, 0.7])
def test_a_tied_model_follows_its_own_rejector_and_only_at_its_cost(link, cost):
    scores = [[-5, -6, margin] for margin in (-9, -1e-20, 0, 1e-20, 9)]
    accepted = accepts(link, torch.tensor(scores), cost).tolist()
    assert accepted == [False, False, False, True, True]
    assert (~run_rejector(scores, cost, link=link, cost=cost)["rejected"]).tolist() == accepted
    assert run_rejector(scores, cost + 0.2, link=link, cost=cost)["rejected"].all()


def test_saturated_estimates_leave_the_best_guess_to_the_scores():
    for card in {}, {"cost_matrix": (1 - np.eye(3)).tolist()}:
        assert run_rejector([[2, 5, 3]], 0.1, link="squared", **card)["class_index"] == [1]


@pytest.mark.parametrize("link", SWITCHABLE_LINKS)
def test_a_matrix_of_ones_changes_no_decision(link):
    scores = np.random.default_rng(0).normal(size=(2000, 4)) * np.geomspace(0.1, 100, 2000)[:, None]
    plain = run_rejector(scores, 0.2, link=link)
    priced = run_rejector(scores, 0.2, link=link, cost_matrix=(7 - 7 * np.eye(4)).tolist())
    for name in "class_index", "confidence", "rejected":
        np.testing.assert_array_equal(priced[name], plain[name])


@pytest.mark.parametrize("link", SWITCHABLE_LINKS)
def test_a_prior_and_a_matrix_follow_their_formulas(link):
    rng = np.random.default_rng(1)
    scores, prices = rng.uniform(-0.9, 0.9, (200, 3)), rng.uniform(1, 9, (3, 3)) * (1 - np.eye(3))
    old, new = np.array([0.2, 0.3, 0.5]), np.array([0.6, 0.3, 0.1])
    card = {
        "class_prior": old.tolist(),
        "adjusted_prior": new.tolist(),
        "cost_matrix": prices.tolist(),
    }
    outputs = run_rejector(scores, 0.2, link=link, **card)

    before = probabilities(link, torch.tensor(scores)).numpy()
    p = before * new / old
    p = (p * (before.sum(1) / p.sum(1))[:, None]).clip(max=1)
    expected_cost = (1 - p) * (p @ prices / prices.max()) / (p.sum(1, keepdims=True) - p)
    np.testing.assert_allclose(outputs["probabilities"], p, atol=1e-5)
    np.testing.assert_allclose(outputs["confidence"], 1 - expected_cost.min(1), atol=1e-5)
    unique = np.diff(np.sort(expected_cost))[:, 0] > 1e-5
    np.testing.assert_array_equal(outputs["class_index"][unique], expected_cost.argmin(1)[unique])
