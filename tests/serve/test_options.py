"""Money, reasons, shortlists, bad rows and odd columns on POST /predict."""

import json
from dataclasses import asdict

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from serving import in_process
from support import claims, complaints

import demur
from demur.export import rebuild, wrap
from demur.runtime.runner import GraphError, Runner

ROWS = [{k: v for k, v in row.items() if k != "outcome"} for row in claims(40, seed=8)]


@pytest.fixture(scope="module")
def plain(model_path):
    with in_process(model_path) as server:
        yield server


def column(response, name):
    return [result.get(name) for result in response["results"]]


def refusal(server, **body):
    response = server.http.post("/predict", json=body)
    assert response.status_code == 400
    return response.json()["error"]


def test_usual_rows_and_any_others_are_read_alike(plain):
    respelt = [{name.upper(): cell for name, cell in row.items()} for row in ROWS]
    assert plain.predict(ROWS) == plain.predict(respelt)


def test_a_key_that_some_rows_lack_is_a_missing_value(plain):
    lacking = {name: cell for name, cell in ROWS[1].items() if name != "age"}
    assert plain.predict([ROWS[0], lacking]) == plain.predict([ROWS[0], lacking | {"age": None}])


def test_two_prices_set_the_default_cost(model_path):
    with in_process(model_path, review_price=3, mistake_price=40) as server:
        assert server.predict(ROWS) == server.predict(ROWS, cost=0.075)
        assert server.http.get("/cost").json() == {"cost": 0.075, "source": "start"}


@pytest.mark.parametrize("stake", ["amount", "value", "cost"])
def test_each_rows_cost_comes_from_its_stake_until_a_cost_is_named(model_path, stake):
    rows = [{stake: 50 * at} | row for at, row in enumerate(ROWS)]
    with in_process(model_path, review_price=120, stake_column=stake) as server:
        response = server.predict(rows)
        costs = [120 / max(120, row[stake]) for row in rows]
        assert column(response, "cost") == pytest.approx(costs)
        assert response == server.predict(ROWS, cost=costs)
        assert server.http.get("/cost").json()["stake_column"] == stake
        server.http.put("/cost", json={"cost": 0.3}).raise_for_status()
        assert set(column(server.predict(ROWS), "cost")) == {0.3}


def test_a_cards_stake_must_be_there_and_be_an_amount(with_card):
    rows = [ROWS[0] | {"value": "$200"}, ROWS[1] | {"value": None}]
    with in_process(with_card(review_price=20.0, stake_column="value")) as server:
        assert "missing the column 'value'" in refusal(server, rows=ROWS)
        assert "row 1, column 'value'" in refusal(server, rows=rows)
        response = server.predict(rows, bad_rows="reject")
    assert column(response, "cost") == [0.1, None]
    assert column(response, "reason")[1] == "unreadable"


@pytest.mark.parametrize("bad", [{"age": "old"}, {"age": 10**400}, {"region": ["north"]}])
def test_a_bad_row_can_be_rejected_while_the_rest_are_decided(plain, bad):
    before = plain.metrics()["demur_rejections_total", "unreadable"]
    first, second = plain.predict([ROWS[0], ROWS[1] | bad], cost=1, bad_rows="reject")["results"]
    assert first == pytest.approx(plain.predict(ROWS[:1], cost=1)["results"][0])
    assert (second["prediction"], second["rejected"]) == ("reject", True)
    assert (second["reason"], second["confidence"]) == ("unreadable", 0)
    assert f"column {next(iter(bad))!r}" in second["detail"]
    assert plain.metrics()["demur_rejections_total", "unreadable"] == before + 1


def test_an_ambiguous_number_gets_advice_that_a_caller_can_follow(plain):
    rows = [ROWS[0] | {"age": "1,307"}]
    assert "a JSON number in place" in refusal(plain, rows=rows)
    assert "a JSON number in place" in column(plain.predict(rows, bad_rows="reject"), "detail")[0]


def test_unknown_categories_show_in_the_response_and_the_metrics(plain):
    before = plain.metrics()["demur_unknown_categories_total", "region"]
    response = plain.predict([ROWS[0], ROWS[1] | {"region": "moon", "channel": "fax"}])
    assert column(response, "unknown_categories") == [None, ["region", "channel"]]
    assert plain.metrics()["demur_unknown_categories_total", "region"] == before + 1


def test_reasons_are_those_of_python(plain, model_path):
    because = demur.load(model_path).predict(ROWS, explain=2).because
    expected = json.loads(json.dumps([list(map(asdict, reasons)) for reasons in because]))
    assert column(plain.predict(ROWS, explain=2), "because") == expected
    assert all(expected)
    assert not any(column(plain.predict(ROWS), "because"))


def test_a_tuned_model_gives_its_shortlists_and_its_guarantee(model_path, tmp_path):
    tuned = tmp_path / "tuned.onnx"
    tuning = demur.tune(model_path, claims(1500, seed=3), max_error=0.07, shortlist=0.9)
    rebuild(model_path, tuned, tuning=tuning)
    with in_process(tuned) as server:
        shortlists = column(server.predict(ROWS), "shortlist")
        assert server.http.get("/model").json()["guarantee"]["max_error"] == 0.07
    assert shortlists == demur.load(tuned).predict(ROWS).shortlist.tolist()
    assert any(shortlists)


def test_text_dates_and_quantities_are_posted_raw_and_must_be_there(text_model):
    model, rows = demur.load(text_model), complaints(20, seed=4)
    with in_process(text_model) as server:
        expected = model.predict(rows).confidence
        assert column(server.predict(rows), "confidence") == pytest.approx(expected)
        for absent in model.card.kinds:
            bare = [{name: cell for name, cell in row.items() if name != absent} for row in rows]
            assert f"missing the column {absent!r}" in refusal(server, rows=bare)
        row = server.http.get("/docs.json").json()["components"]["schemas"]["Row"]
    assert len(model.card.kinds) >= 3
    assert list(row["properties"]) == row["required"]


def test_the_limit_on_rows_follows_what_comes_out(tmp_path):
    weights = numpy_helper.from_array(np.linspace(-1, 1, 1000, dtype=np.float32)[None], "w")
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["logits"])],
        "wide",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 1])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", 1000])],
        [weights],
    )
    source, path = tmp_path / "source.onnx", tmp_path / "model.onnx"
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), source
    )
    wrap(source, path, calibration=[{"x": at - 500, "y": at} for at in range(1000)], target="y")
    rows = [{"x": 1}] * 1001
    with in_process(path) as server:
        assert "at most 1,000 rows, got 1,001" in refusal(server, rows=rows, probabilities=True)
        assert len(server.predict(rows)["results"]) == 1001
        assert (
            len(server.predict(rows[:3], probabilities=True)["results"][2]["probabilities"]) == 1000
        )


def test_a_failure_that_is_not_the_callers_is_a_500(plain, monkeypatch):
    def fail(*_):
        raise GraphError("out of memory")

    monkeypatch.setattr(Runner, "decide", fail)
    assert plain.http.post("/predict", json={"rows": ROWS[:1]}).status_code == 500
