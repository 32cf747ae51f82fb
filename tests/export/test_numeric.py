"""The `numeric` interface, in onnxruntime and in OpenVINO."""

import os

import numpy as np
import onnx
import pytest
import sources
from onnx import TensorProto
from runtimes import PRICES, assert_agrees, awkward_claims
from support import claims, read_csv, run_demur

import demur
from demur import InputError
from demur.export import rebuild, to_onnx, wrap
from demur.train import fit

REJECTORS = {
    "softmax": ("ce", {}),
    "prior and prices": ("ce", {"prior": {"pay": 0.6}, "cost_matrix": PRICES, "cost": 0.1}),
    "logistic": ("ova-logistic", {}),
    "exponential": ("ova-exponential", {}),
    "squared": ("ova-squared", {}),
    "hinge": ("ova-hinge", {}),
    "rejector": ("apc-logistic", {}),
}


@pytest.fixture(params=REJECTORS)
def pair(request, model_with, tmp_path):
    """One model, with the table interface and with the numeric one."""
    loss, options = REJECTORS[request.param]
    table, numeric = tmp_path / "table.onnx", tmp_path / "numeric.onnx"
    rebuild(model_with(loss), table, **options)
    rebuild(table, numeric, numeric_only=True)
    return table, numeric


@pytest.fixture
def numeric(model_path, tmp_path):
    rebuild(model_path, tmp_path / "numeric.onnx", numeric_only=True)
    return tmp_path / "numeric.onnx"


def in_openvino(path, features, cost):
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # importing it reports usage otherwise
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    return compiled({"features": np.float32(features), "cost": np.float32(cost).reshape(-1)})


def features_of(card, rows):
    """The input, prepared as docs/onnx.md says."""

    def text(cell):
        return "" if cell is None else str(cell).strip()

    def number(cell):
        return np.nan if text(cell) in card.missing_markers else np.clip(float(cell), -3e38, 3e38)

    def index(cell, known):
        return np.nan if not text(cell) else known.index(text(cell)) if text(cell) in known else -1

    return [
        [number(row[name]) for name in card.numbers]
        + [index(row[name], card.known_categories[name]) for name in card.categories]
        for row in rows
    ]


def assert_agrees_in_openvino(path, rows):
    card = demur.load(path).card
    outputs = in_openvino(path, features_of(card, rows), card.cost)
    best_guess = np.array(card.classes)[outputs["class_index"]]
    decided = {name: outputs[name] for name in ("confidence", "rejected")}
    assert_agrees(path, rows, card.cost, best_guess=best_guess, **decided)


def assert_is_plain(path):
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    graph = model.graph
    kinds = {v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info, *graph.output)}
    kinds |= {tensor.data_type for tensor in graph.initializer}
    assert kinds <= {TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL}
    assert [entry.domain for entry in model.opset_import] == [""]
    assert [value.name for value in graph.input] == ["features", "cost"]


def test_it_decides_as_the_table_model_does(pair):
    rows = awkward_claims()
    table, numeric = (demur.load(path).predict(rows) for path in pair)
    assert numeric.prediction.tolist() == table.prediction.tolist()
    assert numeric.detail.tolist() == table.detail.tolist()
    assert np.allclose(numeric.confidence, table.confidence, atol=1e-5)


def test_it_has_no_strings_no_float64_and_no_ml_operators(pair):
    assert_is_plain(pair[1])


def test_openvino_decides_as_demur_does(pair):
    assert_agrees_in_openvino(pair[1], awkward_claims())


def test_it_fails_safe_in_openvino(numeric):
    sure = [120, 30, 0, 0]
    costs = [0.5, np.nan, -0.1, 1.5, 10, 0]
    assert in_openvino(numeric, [sure] * 6, costs)["rejected"].tolist() == [False] + [True] * 5
    rebuild(numeric, numeric, unfamiliar="accept")
    outputs = in_openvino(numeric, [sure, [np.inf, 30, 0, 0], [120, -np.inf, 0, 0]], 1)
    assert outputs["rejected"].tolist() == [False, True, True]


def test_an_index_that_is_not_in_the_list_is_an_unknown_category(numeric):
    rebuild(numeric, numeric, unfamiliar="accept")
    rows = [[480, 30, index, 0] for index in (-1, 4, 0.5, 1e30, np.inf, 0, np.nan)]
    confidence = in_openvino(numeric, rows, 0.2)["confidence"]
    assert np.allclose(confidence[:5], confidence[0], atol=1e-6)
    assert abs(confidence[5] - confidence[0]) > 1e-4


def test_it_is_idempotent_and_survives_another_rejector(numeric, tmp_path):
    again = tmp_path / "again.onnx"
    rebuild(numeric, again, numeric_only=True)
    assert again.read_bytes() == numeric.read_bytes()
    assert rebuild(numeric, again, cost=0.3).card.interface == "numeric"
    assert_is_plain(again)


def test_the_commands_write_and_run_it(claims_csv, tmp_path):
    path = tmp_path / "model.onnx"
    options = ["--target", "outcome", "--preset", "paper", "--numeric-only"]
    run_demur("train", claims_csv, *options, "-o", path)
    assert_agrees_in_openvino(path, awkward_claims())
    scored = read_csv(run_demur("score", path, claims_csv).stdout)
    assert [row["prediction"] for row in scored] == [
        *demur.load(path).predict(claims_csv).prediction
    ]
    run_demur("tune", path, claims_csv, "--max-reject", 0.2, "-o", tmp_path / "tuned.onnx")
    assert_is_plain(tmp_path / "tuned.onnx")


def test_a_column_that_float32_would_collapse_is_refused(tmp_path):
    rows = [row | {"amount": 1.7e9 + row["amount"] / 10} for row in claims(100)]
    trained = fit(rows, "outcome", preset="fast")
    with pytest.raises(InputError, match="float32, which would collapse 'amount'"):
        to_onnx(trained, tmp_path / "model.onnx", numeric_only=True)
    assert not (tmp_path / "model.onnx").exists()


def test_large_whole_numbers_keep_a_centre_that_float32_lacks(tmp_path):
    rows = [row | {"amount": 16_000_000 + at % 2} for at, row in enumerate(claims(100))]
    trained = fit(rows, "outcome", preset="fast")
    table = to_onnx(trained, tmp_path / "table.onnx").predict(rows)
    numeric = to_onnx(trained, tmp_path / "numeric.onnx", numeric_only=True).predict(rows)
    assert np.allclose(numeric.confidence, table.confidence, atol=1e-5)


def test_a_wrapped_network_runs_in_openvino(wrapped_from, tmp_path):
    path = tmp_path / "model.onnx"
    run_demur("export", wrapped_from(sources.torch_network), "--numeric-only", "-o", path)
    assert_is_plain(path)
    rows = [row | {"age": row["age"] or 40} for row in claims(300, seed=7)]
    assert_agrees_in_openvino(path, rows)
    rebuild(path, path, unfamiliar="accept")
    assert in_openvino(path, [[120, 30], [120, np.nan]], 1)["rejected"].tolist() == [False, True]


def test_a_wrapped_forest_is_told_what_it_still_needs(source_from, tmp_path, caplog):
    source, names = source_from(sources.forest), {"columns": sources.NUMBERS}
    model = wrap(source.path, tmp_path / "model.onnx", numeric_only=True, **names)
    assert "uses 'TreeEnsembleClassifier'" in caplog.text
    rows = source.rows(200, 3)
    assert model.predict(rows).best_guess.tolist() == source.guess(rows).tolist()


def test_a_wrapped_float64_column_that_would_collapse_is_refused(source_from, tmp_path):
    source, path = source_from(sources.float64_regression), tmp_path / "model.onnx"
    rows = source.rows(200, 2).assign(age=lambda frame: frame.age + 1.7e9)
    with pytest.raises(InputError, match="collapse 'age'"):
        wrap(source.path, path, calibration=rows, target="outcome", numeric_only=True)


def test_a_wrapped_model_of_text_or_tensors_is_refused(wrapped_from, tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(InputError, match="'region', 'channel' as categories"):
        rebuild(wrapped_from(sources.pipeline), path, numeric_only=True)
    source = sources.passthrough(tmp_path / "source.onnx", 2)
    with pytest.raises(InputError, match="takes tensors"):
        wrap(source, path, classes=["a", "b"], interface="tensor", numeric_only=True)


def test_trees_and_codes_run_without_strings_too(tmp_path):
    rng = np.random.default_rng(0)
    is_good = rng.random(60) < 0.5
    rows = [
        {"x": x, "agent_id": agent, "icd": f"V{icd}" if icd < 3 else 400 + icd}
        | {"y": bool(is_good[agent] & (x > 0.5) | (icd > 30) | (x > 3) & (rng.random() < 0.5))}
        for x, agent, icd in zip(
            rng.lognormal(size=500), *rng.integers(40, size=(2, 500)), strict=True
        )
    ]
    trained = fit(rows + rows[:50], "y", cost=0.02)
    assert trained.card.training.choices["share_boosted"] > 0
    table = to_onnx(trained, tmp_path / "table.onnx")
    numeric = to_onnx(trained, path := tmp_path / "numeric.onnx", numeric_only=True)
    assert np.allclose(numeric.predict(rows).confidence, table.predict(rows).confidence, atol=1e-3)
    assert_is_plain(path)
    assert_agrees_in_openvino(path, rows)
