"""Bad requests, limits, and the OpenAPI document that describes good ones."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import serving

from demur.serve._http.bodies import MAX_BODY_BYTES, MAX_ROWS

ROW = {"amount": 300, "age": 40, "region": "north", "channel": "1"}


def body(second_row=ROW, **options):
    return json.dumps({"rows": [ROW, second_row], **options})


BAD_BODIES = [
    (body(cots=0.3), "got 'cots'. Did you mean 'cost'?"),
    (body(cost=True), "cost must be a number"),
    (body(cost="0.2"), "cost must be a number"),
    (body(cost=float("nan")), "cost must be a number between 0 and 1, got NaN"),
    (body(cost=10), "cost must be between 0 and 1, got 10"),
    (body(cost=10**400), "cost must be between 0 and 1"),
    (body(cost=[0.1]), "one for each of 2 rows, got 1"),
    (body(cost=[0.1, None]), "row 1: cost must be a number"),
    (body(cost=[0.1, float("inf")]), "row 1: cost must be a number"),
    (body(ROW | {"cost": 0.4}), "row 1, column 'cost'", "beside the rows"),
    (body(probabilities=1), "probabilities must be true or false, got 1"),
    ('{"rows": [{"amount": 1, "age": 2, "channel": ""}]}', "row 0", "'region'"),
    (body(bad_rows="skip"), 'bad_rows must be "stop" or "reject", got "skip"'),
    (body(explain=-1), "explain must be a whole number, got -1"),
    (body(explain=True), "explain must be a whole number, got true"),
    (body(ROW | {"age": "old"}), "row 1, column 'age': 'old' is not a finite number"),
    (body(ROW | {"age": True}), "row 1, column 'age'"),
    (body(ROW | {"age": 10**400}), "row 1, column 'age'"),
    (body(ROW | {"age": float("nan")}), "row 1, column 'age'", "A missing value is null"),
    (body(ROW | {"age": [40]}), "row 1, column 'age'", "nested [40]"),
    (body(ROW | {"region": {}}), "row 1, column 'region'", "nested {}"),
    (body(ROW | {"unused": [1]}, cost=[0.1, 0.2]), "row 1, column 'unused'", "nested"),
    (body([1, 2]), "row 1 must map column names to values, got [1,2]"),
    (body(ROW | {"region": "\ud800"}), "not valid JSON"),
    ('{"rows": {}}', "rows must be a list"),
    ("{}", "must have the key 'rows'"),
    ("[]", "must be an object"),
    ('{"rows": [', "not valid JSON", "line 1 column 10"),
    ("", "not valid JSON"),
    (b"\xff\xfe", "not valid JSON"),
    ("[" * 5000 + "]" * 5000, "nested too deeply"),
]


@pytest.mark.parametrize("case", BAD_BODIES, ids=[case[1] for case in BAD_BODIES])
def test_a_bad_body_is_refused_with_its_place(server, case):
    content, *phrases = case
    response = server.http.post("/predict", content=content)
    assert response.status_code == 400
    assert all(phrase in response.json()["error"] for phrase in phrases), response.text


@pytest.mark.parametrize("content", ['{"cost": null}', '{"cost": [0.1]}', '{"cost": NaN}', "{}"])
def test_a_bad_new_cost_changes_nothing(server, content):
    assert server.http.put("/cost", content=content).status_code == 400
    assert server.http.get("/cost").json()["source"] == "card"


@pytest.mark.parametrize(
    ("method", "path", "status", "phrase"),
    [
        ("POST", "/predict?cost=0.3", 400, "no query parameters, got 'cost'"),
        ("GET", "/predict", 405, "takes POST"),
        ("POST", "/predict/", 404, "not a route"),
    ],
)
def test_a_bad_address_is_refused(server, method, path, status, phrase):
    response = server.http.request(method, path, content=body())
    assert response.status_code == status
    assert phrase in response.json()["error"]


def test_a_byte_order_mark_is_passed_over(server):
    assert server.http.post("/predict", content=body().encode("utf-8-sig")).status_code == 200


def test_a_cost_in_a_row_is_another_column_once_the_request_has_its_own(server):
    assert server.predict([ROW | {"cost": 120}], cost=0.3)["cost"] == 0.3


def test_extra_keys_and_brackets_in_text_are_fine(server):
    assert server.predict([ROW | {"note": "[{" * MAX_ROWS * 10}]) == server.predict([ROW])


@pytest.mark.parametrize(
    ("content", "status", "limit"),
    [
        (lambda: b" " * (MAX_BODY_BYTES + 1), 413, "16 MiB"),
        (lambda: iter([b" " * (MAX_BODY_BYTES // 4)] * 5), 413, "16 MiB"),
        (lambda: json.dumps({"rows": [ROW] * (MAX_ROWS + 1)}), 400, "10,000 rows"),
        (lambda: body(dict.fromkeys(range(200_000))), 400, "row 1 has 200,000 keys"),
        (lambda: '{"rows": [' + "[]," * 1_000_000, 400, "10,000 flat rows"),
    ],
    ids=["bytes", "chunked", "rows", "keys", "lists"],
)
def test_a_request_beyond_a_limit_is_refused(server, content, status, limit):
    response = server.http.post("/predict", content=content())
    assert response.status_code == status
    assert limit in response.json()["error"]


def test_a_declared_size_is_refused_before_the_body_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), 60) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_health_checks_are_answered_while_large_requests_wait(model_path):
    content = json.dumps({"rows": [ROW | {"amount": "1e9"}] * MAX_ROWS})
    with serving(model_path) as server, ThreadPoolExecutor(8) as pool:
        large = [pool.submit(server.http.post, "/predict", content=content) for _ in range(8)]
        n_checks = 0
        while not all(request.done() for request in large):
            n_checks += server.http.get("/livez").is_success
    assert all(len(request.result().json()["results"]) == MAX_ROWS for request in large)
    assert n_checks > 2 * len(large)  # on the event loop, each would let about one check through


def test_the_openapi_document_has_this_models_columns_and_classes(server):
    schemas = server.http.get("/docs.json").json()["components"]["schemas"]
    assert set(schemas["Row"]["required"]) == set(ROW)
    assert schemas["Result"]["properties"]["best_guess"]["enum"] == ["deny", "inspect", "pay"]


def test_schemathesis_finds_no_fault(model_path, tmp_path):
    # A schema cannot say which text reads as a number, or that a list of costs is as long as the
    # rows. So some requests that fit it are rightly refused, and that one check is left out.
    options = ["--checks=all", "--exclude-checks=positive_data_acceptance", "--max-examples=30"]
    settings = {"DEMUR_API_KEY": "a", "DEMUR_ADMIN_KEY": "b", "DEMUR_LOG": tmp_path / "log.db"}
    with serving(model_path, **settings) as server:
        run = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/docs.json"]
        options += ["--seed=0", "--header=Authorization: Bearer b", "--phases=coverage,fuzzing"]
        result = subprocess.run(run + options, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 9" in result.stdout
