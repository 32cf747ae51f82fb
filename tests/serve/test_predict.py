"""What POST /predict answers, and what the metrics make of it."""

import asyncio
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import bentoml
import pytest
from sources import embedding
from support import claims, read_csv, run_demur, write_csv

import demur
from demur.export import wrap
from demur.serve._deciding.pipeline import Pipeline
from demur.serve._deciding.predict import JsonRows
from demur.serve._http.routing import Request
from demur.serve._settings import Settings
from demur.serve._state.metrics import Metrics
from demur.serve._state.shared import SharedState
from demur.serve._state.watcher import Watcher
from demur.serve._state.worker import Worker

ROWS = claims(120, seed=5)
ROWS += [ROWS[0] | {"amount": 1e7}, ROWS[1] | {"amount": "250.5", "age": "NA", "channel": None}]
WORDS = ("prediction", "rejected", "best_guess", "reason", "detail", "cost")


def assert_same(results, decisions):
    for name in WORDS:
        assert [result[name] for result in results] == getattr(decisions, name).tolist()
    confidences = [result["confidence"] for result in results]
    assert confidences == pytest.approx(decisions.confidence.tolist(), abs=1e-6)


@pytest.mark.parametrize("cost", [None, 0, 0.05, 0.2, 0.45, 1])
def test_http_decides_as_python_does(server, model_path, cost):
    model = demur.load(model_path)
    answer = server.predict(ROWS, cost=cost)
    assert_same(answer["results"], model.predict(ROWS, cost))
    assert answer["cost"] == (0.2 if cost is None else cost)
    assert answer["model"] == model.content_hash


def test_http_decides_as_the_score_command_does(server, model_path, tmp_path):
    table = write_csv(tmp_path / "rows.csv", ROWS)
    scored = read_csv(run_demur("score", model_path, table, "--cost", 0.3).stdout)
    results = server.predict(read_csv(table), cost=0.3)["results"]
    for name in ("prediction", "best_guess", "reason", "detail"):
        assert [result[name] for result in results] == [row[name] for row in scored]
    assert {result["reason"] for result in results} == {"", "uncertain", "unfamiliar"}


def test_each_row_may_have_its_own_cost(server, model_path):
    costs = [index / len(ROWS) for index in range(len(ROWS))]
    answer = server.predict(ROWS, cost=costs)
    assert_same(answer["results"], demur.load(model_path).predict(ROWS, costs))
    assert answer["cost"] is None


def test_probabilities_are_added_by_class_only_on_request(server, model_path):
    model = demur.load(model_path)
    expected = dict(zip(model.card.classes, model.predict(ROWS[:1]).probabilities[0], strict=True))
    (result,) = server.predict(ROWS[:1], probabilities=True)["results"]
    assert result["probabilities"] == pytest.approx(expected)
    assert "probabilities" not in server.predict(ROWS[:1])["results"][0]


def test_no_rows_give_no_results(server):
    assert server.predict([])["results"] == []


def test_requests_that_arrive_together_each_get_their_own_answer(server, model_path):
    model = demur.load(model_path)

    def check(index):
        rows, cost = ROWS[index : index + index % 4], index / 200
        assert server.http.post("/predict", json={"rows": [{}]}).status_code == 400
        results = server.predict(rows, cost=cost, probabilities=index % 2 == 1)["results"]
        assert_same(results, model.predict(rows, cost))
        assert all(("probabilities" in result) == (index % 2 == 1) for result in results)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(check, range(len(ROWS))))


def test_a_body_needs_no_content_type(server):
    form = {"content-type": "application/x-www-form-urlencoded"}  # what `curl -d` sends
    response = server.http.post("/predict", content='{"rows": [], "cost": 0.3}', headers=form)
    assert response.json()["cost"] == 0.3


def test_bentoml_client_works(server):
    with bentoml.SyncHTTPClient(server.url) as client:
        assert client.predict(rows=ROWS[:5], cost=0.3) == server.predict(ROWS[:5], cost=0.3)
        assert client.predict(ROWS[:5]) == server.predict(ROWS[:5])


def test_the_card_and_its_cost_are_served(server, model_path):
    assert demur.Card(**server.http.get("/model").json()) == demur.load(model_path).card
    assert server.http.get("/cost").json() == {"cost": 0.2, "source": "card"}


def test_metrics_count_the_rows_of_every_worker(server, model_path):
    before = Counter(server.metrics())
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda row: server.predict([row])["results"][0], ROWS))
    expected = Counter(
        ("demur_rejections_total", result["reason"])
        if result["rejected"]
        else ("demur_decisions_total", result["prediction"])
        for result in results
    )
    expected["demur_requests_total", "/predict", "200"] = len(ROWS)
    expected["demur_request_seconds_count", "/predict"] = len(ROWS)
    expected["demur_confidence_bucket", "0.9"] = sum(r["confidence"] <= 0.9 for r in results)
    for _ in range(6):
        after = server.metrics()
        assert {key: after[key] - before[key] for key in expected} == expected
    assert after["demur_cost",] == 0.2
    assert after["demur_model_info", demur.load(model_path).content_hash] == 1


def test_strange_requests_add_no_series(server):
    def series_after(word):
        server.http.get(f"/{word}")
        server.predict([ROWS[0] | {"region": word}])
        server.metrics()
        return server.metrics().keys()

    assert series_after("one") == series_after("another")


def test_a_row_that_fails_the_model_fails_no_other_request(tmp_path):
    source, path = embedding(tmp_path / "source.onnx"), tmp_path / "model.onnx"
    wrap(source, path, calibration=[{"x": at, "label": at} for at in range(3)], target="label")
    state, settings = SharedState.create(), Settings(cost=1)
    Watcher(path, settings, state)
    pipeline = Pipeline(Worker(state, Metrics(state), settings))

    async def ask_together():
        bodies = [json.dumps({"rows": [{"x": x}]}).encode() for x in (2, 9)]
        asked = [pipeline.respond(JsonRows(), Request(body, {})) for body in bodies]
        return await asyncio.gather(*asked, return_exceptions=True)

    good, bad = asyncio.run(ask_together())
    assert json.loads(good.body)["results"][0]["prediction"] == "2"
    assert isinstance(bad, demur.InputError)
