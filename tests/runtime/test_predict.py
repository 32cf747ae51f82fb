"""`demur.load` and `Model.predict`."""

import json
import pickle

import numpy as np
import onnx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import claims, write_csv

import demur
from demur import InputError
from demur.export.graph.saving import graph_of, sealed
from demur.runtime.model import runner_of

ROW = {"amount": 300, "age": 40, "region": "north", "channel": "1"}


@pytest.fixture(scope="module")
def model(model_path):
    return demur.load(model_path)


def test_every_kind_of_table_gives_the_same_decisions(model, tmp_path):
    rows = claims(50, seed=1)
    expected = model.predict(rows)
    frame = pd.DataFrame(rows)
    frame.to_parquet(tmp_path / "rows.parquet")
    for table in (
        write_csv(tmp_path / "rows.csv", rows),
        str(tmp_path / "rows.parquet"),
        frame,
        frame.astype({"region": "category", "age": "Int64"})[frame.columns[::-1]],
        frame.rename(columns=lambda name: f" {name.upper()}"),
        pl.DataFrame(rows),
        pl.DataFrame(rows).with_columns(pl.col("region").cast(pl.Categorical)),
        pa.Table.from_pylist(rows),
    ):
        np.testing.assert_array_equal(model.predict(table).confidence, expected.confidence)


def test_a_row_gets_the_same_decision_in_any_batch(model):
    rows = claims(2100, seed=2)
    whole = model.predict(rows)
    for size in 1, 2, 1000:
        part = model.predict(rows[-size:])
        assert part.prediction.tolist() == whole.prediction[-size:].tolist()
        np.testing.assert_allclose(part.confidence, whole.confidence[-size:], atol=1e-6)
    assert len(model.predict([])) == 0


def test_raising_the_cost_never_rejects_more(model):
    rows = pa.Table.from_pylist(claims(300, seed=3))
    rejected = np.array([model.predict(rows, cost).rejected for cost in np.linspace(0, 1, 41)])
    assert (rejected[1:] <= rejected[:-1]).all()
    assert rejected[0].all()
    assert not rejected[-1].any()


def test_each_row_can_have_its_own_cost(model):
    assert model.predict([ROW, ROW], cost=[0, 1]).rejected.tolist() == [True, False]


@pytest.mark.parametrize("cost", [-0.1, 5, float("nan"), True, "0.1", [0.1, 0.2], [7]])
def test_a_bad_cost_is_refused(model, cost):
    with pytest.raises(InputError, match="cost must be"):
        model.predict([ROW], cost)


def test_a_tied_model_refuses_another_cost_and_names_the_losses_that_can_switch(model_with):
    tied = demur.load(model_with("apc-logistic"))
    assert tied.predict([ROW], 0.2).probabilities is None
    with pytest.raises(InputError, match=r"ties it to cost 0\.2.*ce, ova-logistic"):
        tied.predict([ROW], 0.3)


@pytest.mark.parametrize("as_table", [list, pd.DataFrame])
def test_a_category_given_as_a_number_is_that_category(model, as_table):
    def confidence(channel):
        return model.predict(as_table([ROW | {"channel": channel}])).confidence[0]

    assert confidence(1) == confidence(1.0) == confidence("1") != confidence("01")


def test_an_accent_matches_however_it_is_stored(model):
    first, second = model.predict([ROW | {"region": r} for r in ("île", "i\u0302le")]).confidence
    assert first == second > 0


def test_an_unseen_category_is_unknown_and_counted(model, caplog):
    decisions = model.predict([ROW | {"region": "west"}], cost=1)
    assert decisions.reason.tolist() == ["unfamiliar"]
    assert decisions.detail.tolist() == ["column 'region': 'west' was not seen in training"]
    assert "1 in 'region'" in caplog.text


def test_an_unfamiliar_row_is_rejected_at_any_cost_with_its_column(model):
    rows = [
        ROW | {"amount": 3e5},
        ROW | {"amount": None},
        ROW | {"age": 1e300},
        ROW | {"age": None},
    ]
    decisions = model.predict(rows, cost=1)
    assert decisions.reason.tolist() == ["unfamiliar"] * 3 + [""]
    assert "'amount': 300000 is outside" in decisions.detail[0]
    assert "'amount': the value is missing" in decisions.detail[1]
    assert np.isfinite(decisions.probabilities).all()


@pytest.mark.parametrize("as_table", [list, pd.DataFrame])
@pytest.mark.parametrize("cell", ["abc", "inf", "1e999", float("inf"), [1]])
def test_a_cell_that_is_no_finite_number_is_refused(model, as_table, cell):
    with pytest.raises(InputError, match=r"row \d, column 'age'"):
        model.predict(as_table([ROW, ROW | {"age": cell}]))


def test_a_missing_column_is_refused(model):
    with pytest.raises(InputError, match="missing the column 'age'"):
        model.predict([{name: value for name, value in ROW.items() if name != "age"}])


def test_an_array_has_the_cards_columns_in_order(model):
    rows = claims(20, seed=4)
    frame = pd.DataFrame(rows)[model.card.numbers + model.card.categories]
    expected = model.predict(rows).confidence
    for array in frame.to_numpy(), frame.to_records(index=False):
        np.testing.assert_array_equal(model.predict(array).confidence, expected)
    assert model.predict(np.array([[300.0, 40, 7, 1]])).detail[0].startswith("column 'region': '7'")
    with pytest.raises(InputError, match=r"\[rows, 4\], with the columns 'amount', 'age'"):
        model.predict(np.zeros(4))


def test_decisions_become_a_frame_with_the_index_of_the_one_decided(model):
    frame = pd.DataFrame(claims(5, seed=5), index=[9, 3, 3, 7, 1])
    decisions = model.predict(frame, explain=2)
    result = decisions.to_pandas()
    assert result.index.equals(frame.index)
    assert result["prediction"].tolist() == decisions.prediction.tolist()
    assert result["because_2"].iloc[4] == str(decisions.because[4][1])
    at = model.card.classes.index("pay")
    assert result["probability_pay"].tolist() == decisions.probabilities[:, at].tolist()
    assert model.predict([], explain=2).to_arrow().schema == decisions.to_arrow().schema


def test_a_notebook_shows_users_text_as_text(model):
    shown = model.predict([ROW | {"region": "<script>"}])._repr_html_()
    assert "&lt;script&gt;" in shown
    assert "<script>" not in shown
    assert "amount, age, region, channel" in model._repr_html_()


def test_a_model_pickles(model):
    copy = pickle.loads(pickle.dumps(model))
    assert copy.content_hash == model.content_hash
    assert copy.predict([ROW]).confidence == model.predict([ROW]).confidence


@pytest.mark.parametrize("as_table", [list, pd.DataFrame])
def test_a_stake_column_gives_each_row_its_cost_unless_a_cost_is_given(model, as_table):
    rows = as_table([ROW | {"worth": worth} for worth in (5, 100, 1e9)])
    prices = {"review_price": 10, "stake_column": "worth"}
    decisions = model.predict(rows, **prices)
    assert decisions.cost.tolist() == [1, 0.1, 1e-8]
    assert decisions.rejected[[0, 2]].tolist() == [False, True]
    assert model.predict(rows, 0.3, **prices).cost.tolist() == [0.3] * 3


def test_a_failure_of_onnxruntime_is_not_blamed_on_the_caller(model_path, tmp_path):
    graph = graph_of(runner_of(model_path))
    last = next(node for node in graph.graph.node if node.output[0] == "confidence")
    last.output[0] = "unshaped"
    graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array([7]), "seven"))
    graph.graph.node.append(onnx.helper.make_node("Reshape", ["unshaped", "seven"], ["confidence"]))
    (tmp_path / "m.onnx").write_bytes(sealed(graph))
    with pytest.raises(RuntimeError, match="onnxruntime failed"):
        demur.load(tmp_path / "m.onnx").predict([ROW])


def saved_with_card(model_path, path, change):
    graph = onnx.load(model_path)
    card = change(json.loads(graph.metadata_props[0].value))
    onnx.helper.set_model_props(graph, {"demur": json.dumps(card)} if card else {})
    path.write_bytes(sealed(graph))
    return path


def test_a_card_may_have_keys_from_the_future(model, model_path, tmp_path):
    path = saved_with_card(model_path, tmp_path / "m.onnx", lambda card: card | {"later": 1})
    assert demur.load(path).predict([ROW]).confidence == model.predict([ROW]).confidence


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda card: {"format": 4}, "Upgrade demur"),
        (lambda card: None, "not a demur model: it has no card"),
        (lambda card: card | {"cost": 7}, "damaged card: cost"),
    ],
)
def test_a_file_with_the_wrong_card_is_refused(model_path, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        demur.load(saved_with_card(model_path, tmp_path / "m.onnx", change))


def test_a_file_that_keeps_tensors_outside_itself_is_refused(model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = graph_of(runner_of(model_path))
    onnx.save(graph, "m.onnx", save_as_external_data=True, location="weights")
    assert (tmp_path / "weights").stat().st_size
    with pytest.raises(InputError, match="self-contained"):
        demur.load("m.onnx")
