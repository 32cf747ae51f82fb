"""A server with a log."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from postgres import PASSWORD, postgres, store_location  # noqa: F401
from serving import in_process, serving, wait_until
from sqlalchemy import select
from support import claims

import demur
from demur import review
from demur.log.schema import decisions
from demur.log.store import Store

ROWS = [row | {"claim": f"{at:03}"} for at, row in enumerate(claims(200, seed=9))]


def logged(location):
    with Store(location) as store, store.reading() as connection:
        return connection.execute(select(decisions)).all()


def ids(response):
    return [result["decision_id"] for result in response["results"]]


@pytest.fixture
def log(tmp_path):
    return str(tmp_path / "log.db")


def test_each_answered_row_is_in_the_log_once(model_path, store_location):  # noqa: F811
    parts = [ROWS[at : at + 1] for at in range(100)] + [ROWS[100:]]
    with (
        in_process(model_path, log=store_location, id_column="claim", spot_check=1) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        results = [r for response in pool.map(server.predict, parts) for r in response["results"]]
    found = {entry.decision_id: entry for entry in logged(store_location)}
    assert len(found) == len(ROWS)
    for row, result in zip(ROWS, results, strict=True):
        entry = found[result["decision_id"]]
        assert (entry.case_id, entry.best_guess) == (row["claim"], result["best_guess"])
        assert (entry.rejected, entry.spot_check) == (result["rejected"], not result["rejected"])
        assert json.loads(entry.inputs)[0] == row["amount"]


def test_a_refused_request_logs_nothing(model_path, log):
    with in_process(model_path, log=log, id_column="claim") as server:
        response = server.http.post("/predict", json={"rows": claims(2)})
        assert (response.status_code, "'claim'" in response.text) == (400, True)
        assert server.http.post("/predict", json={"rows": ROWS, "cost": 2}).status_code == 400
        assert server.predict([])["results"] == []
    assert not logged(log)


def test_a_repeated_key_gets_the_first_response_and_adds_nothing(model_path, log):
    with in_process(model_path, log=log) as server, ThreadPoolExecutor(6) as pool:

        def ask(rows, key="a"):
            return server.http.post(
                "/predict", json={"rows": rows}, headers={"Idempotency-Key": key}
            )

        responses = list(pool.map(ask, [ROWS[:5]] * 6))
        server.http.put("/cost", json={"cost": 0.01}).raise_for_status()
        responses.append(ask(ROWS[:5]))
        assert len({response.content for response in responses}) == 1
        assert sum("idempotent-replayed" in response.headers for response in responses) == 6
        assert ask(ROWS[:4]).status_code == 422
        assert ask(ROWS[:4], key="").status_code == 400
        assert server.metrics()["demur_confidence_count",] == 5
    assert [entry.decision_id for entry in logged(log)] == ids(responses[0].json())


def test_while_the_store_is_down_nothing_is_decided_and_then_all_is_well(model_path, postgres):  # noqa: F811
    location = postgres.new_database()
    with in_process(model_path, log=location) as server:
        answered = ids(server.predict(ROWS[:2]))
        postgres.stop()
        try:
            response = server.http.post("/predict", json={"rows": ROWS[:2]})
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            assert PASSWORD not in response.text
            paths = "/readyz", "/v2/health/ready", "/livez"
            assert [server.http.get(path).status_code for path in paths] == [503, 503, 200]
            assert server.metrics()["demur_log_up",] == 0
            with in_process(model_path, is_restarted=True, log=location) as new_worker:
                assert new_worker.http.get("/readyz").status_code == 503
        finally:
            postgres.start()
        wait_until(lambda: server.http.get("/readyz").is_success)
        answered += ids(server.predict(ROWS[:2]))
    assert [entry.decision_id for entry in logged(location)] == answered


def test_answers_reach_the_monitors_figures_in_the_metrics(model_path, log):
    model = demur.load(model_path).content_hash
    with in_process(model_path, log=log, id_column="claim", spot_check=1) as server:
        results = server.predict(ROWS)["results"]
        assert server.metrics()["demur_backlog", model] == len(ROWS)
        answers = [{"id": row["claim"], "answer": row["outcome"]} for row in ROWS[1:]]
        answers.append({"decision_id": results[0]["decision_id"], "answer": ROWS[0]["outcome"]})
        for bad, phrase in [({"id": "x", "answer": "pay"}, "answer 200"), ({"answer": 1}, "`id`")]:
            response = server.http.post("/answers", json={"answers": [*answers, bad]})
            assert (response.status_code, phrase in response.text) == (400, True)
        response = server.http.post("/answers", json={"answers": answers})
        assert response.json() == {"new": len(ROWS), "corrected": 0, "unchanged": 0}
        wait_until(lambda: server.metrics()["demur_backlog", model] == 0)
        metrics = server.metrics()
    accepted = [(r, row) for r, row in zip(results, ROWS, strict=True) if not r["rejected"]]
    is_wrong = Counter(result["prediction"] != row["outcome"] for result, row in accepted)
    assert metrics["demur_accepted_error", model] == pytest.approx(is_wrong[True] / len(accepted))
    assert metrics["demur_reject_rate", model] == pytest.approx(1 - len(accepted) / len(ROWS))


@pytest.mark.parametrize(
    ("keys", "headers", "status"),
    [
        ((None, None, None), {"x-forwarded-for": "192.0.2.1"}, 403),
        ((None, None, b"review"), {}, 401),
        ((None, None, b"review"), {"authorization": "Bearer review"}, 200),
        ((b"api", None, b"review"), {"authorization": "Bearer api"}, 200),
        ((b"api", None, None), {}, 401),
    ],
)
def test_answers_need_a_key_or_a_local_caller(model_path, log, keys, headers, status):
    named = zip(("api_key", "admin_key", "review_key"), keys, strict=True)
    with in_process(model_path, log=log, **{k: v and v.decode() for k, v in named}) as server:
        response = server.http.post("/answers", json={"answers": []}, headers=headers)
    assert response.status_code == status


def test_answers_honour_an_idempotency_key_and_outcomes_outrank_them(model_path, log):
    with in_process(model_path, log=log, id_column="claim") as server:
        server.predict(ROWS[:1])

        def post(answer, headers=None, **more):
            body = {"answers": [{"id": "000", "answer": answer}], **more}
            return server.http.post("/answers", json=body, headers=headers)

        first = post("pay", {"Idempotency-Key": "k"})
        post("deny")
        assert post("pay", {"Idempotency-Key": "k"}).json() == first.json()
        assert post("inspect", {"Idempotency-Key": "k"}).status_code == 422
        assert review.trace(log, "000").decisions[0].answer == "deny"
        post("inspect", truth=True)
        post("pay", by="ana")
        assert review.trace(log, "000").decisions[0].answer == "inspect"


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://example.org", "sec-fetch-site": "cross-site"},
        {"origin": "null"},
        {"origin": "http://example.org", "host": "example.org", "sec-fetch-site": "same-origin"},
    ],
)
def test_another_sites_page_cannot_post_rows(model_path, log, headers):
    with in_process(model_path, log=log) as server:
        assert server.http.post("/predict", json={"rows": ROWS}, headers=headers).status_code == 403
    assert not logged(log)


def test_after_a_clean_stop_the_logs_own_file_holds_everything(model_path, log, tmp_path):
    with serving(model_path, "--log", log, "--workers", 2) as server:
        for row in ROWS[:10]:
            server.predict([row])
    assert len(logged(shutil.copy(log, tmp_path / "copy.db"))) == 10


def test_a_kept_column_is_required_logged_and_not_shown_to_reviewers(model_path, log):
    with serving(model_path, "--log", log, "--spot-check", 1, "--keep", "age, band") as server:
        response = server.http.post("/predict", json={"rows": ROWS[:1]})
        assert (response.status_code, "'age, band'" in response.text) == (400, True)
        (decision_id,) = ids(server.predict([ROWS[0] | {"age, band": "secret"}]))
        turn = server.http.post("/review/next", json={"reviewer": "ana"})
        assert (decision_id in turn.text, "secret" in turn.text) == (True, False)
        outcomes = [{"decision_id": name, "answer": "pay"} for name in (decision_id, "never")]
        counts = server.http.post("/answers", json={"answers": outcomes, "truth": True}).json()
        assert counts == {"new": 1, "corrected": 0, "unchanged": 0, "unknown": 1}
    assert review.trace(log, decision_id).decisions[0].inputs["age, band"] == "secret"
