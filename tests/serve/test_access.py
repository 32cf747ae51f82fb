"""Keys, and who may change the cost. The server here starts from bentofile.yaml."""

import socket
import sys

import bentoml
import psutil
import pytest
from browser import browser_page
from playwright.sync_api import expect
from serving import started
from starlette.exceptions import HTTPException
from support import ROOT, claims

from demur.serve._http.access import Access, Level
from demur.serve._settings import Settings

API_KEY, ADMIN_KEY = "key-of-clients", "key-of-admins"
PRIVATE = [
    ("POST", "/predict"),
    ("POST", "/_table"),
    ("POST", "/v2/models/demur/infer"),
    ("POST", "/v2/repository/index"),
    ("POST", "/answers"),
    ("PUT", "/cost"),
    *(
        ("GET", f"/{name}")
        for name in ("model", "cost", "metrics", "docs.json", "schema.json", "x")
    ),
]


def bearing(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def locked(model_path):
    settings = {"DEMUR_API_KEY": API_KEY, "DEMUR_ADMIN_KEY": ADMIN_KEY, "DEMUR_COST": 0.3}
    command = [sys.executable, "-m", "bentoml", "serve"]
    with started(command, cwd=ROOT, DEMUR_MODEL=model_path, **settings) as server:
        yield server


def test_both_ways_to_start_listen_on_loopback_alone(locked, server):
    for running in (locked, server):
        sockets = [s for worker in running.workers() for s in worker.net_connections("tcp")]
        assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize(("method", "path"), PRIVATE)
def test_a_private_route_needs_a_key(locked, method, path):
    for headers in ({}, bearing(API_KEY[:-1]), {"authorization": f"Basic {API_KEY}"}):
        response = locked.http.request(method, path, headers=headers, json={"cost": 0.9})
        assert response.status_code == 401
        assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", ["/livez", "/readyz", "/", "/static/page.js"])
def test_health_checks_and_the_pages_files_need_no_key(locked, path):
    assert locked.http.get(path).status_code == 200


def test_bentoml_client_sends_the_key_as_its_token(locked):
    with bentoml.SyncHTTPClient(locked.url, token=API_KEY) as client:
        assert client.predict(rows=claims(2))["cost"] == 0.3


def test_only_the_admin_key_changes_the_cost(locked):
    def put(key):
        return locked.http.put("/cost", json={"cost": 0.3}, headers=bearing(key)).status_code

    assert put(API_KEY) == 403
    assert locked.http.get("/cost", headers=bearing(API_KEY)).json()["source"] == "start"
    assert put(ADMIN_KEY) == 200
    assert locked.http.get("/cost", headers=bearing(ADMIN_KEY)).json()["source"] == "put"


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://elsewhere.example"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"x-forwarded-for": "192.0.2.1"},
        {"origin": "https://proxy.example", "sec-fetch-site": "same-origin"},
    ],
)
def test_without_keys_no_other_site_or_proxy_changes_the_cost(server, headers):
    assert server.http.put("/cost", json={"cost": 0.9}, headers=headers).status_code == 403
    assert server.http.get("/cost").json()["source"] == "card"


def test_a_proxy_that_adds_no_header_is_known_by_its_http_version(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), 60) as connection:
        connection.sendall(b"PUT /cost HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 403"


@pytest.mark.parametrize(("api_key", "bound_to_loopback"), [(None, False), ("key", True)])
def test_an_open_port_or_an_api_key_makes_the_admin_key_necessary(api_key, bound_to_loopback):
    headers = {b"host": b"localhost:3000", b"authorization": b"Bearer key"}
    Access(Settings(), bound_to_loopback=True).check(Level.ADMIN, headers)
    with pytest.raises(HTTPException, match="DEMUR_ADMIN_KEY"):
        Access(Settings(api_key=api_key), bound_to_loopback=bound_to_loopback).check(
            Level.ADMIN, headers
        )


def test_keys_and_rows_stay_out_of_the_log(locked):
    row = claims(1)[0] | {"region": "private-text"}
    for rows in ([row], [row | {"age": "private-text"}]):
        locked.http.post("/predict", json={"rows": rows}, headers=bearing(API_KEY))
    locked.http.get(f"/cost?key={API_KEY}", headers=bearing(ADMIN_KEY))
    assert "listening" in locked.log()
    assert not [text for text in (API_KEY, ADMIN_KEY, "private-text") if text in locked.log()]


def test_the_page_asks_for_the_key(locked):
    with browser_page() as page:
        page.goto(locked.url)
        page.fill("#key", "wrong")
        page.press("#key", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("not this server's")
        page.fill("#key", API_KEY)
        page.press("#key", "Enter")
        page.get_by_role("button", name="Decide").click()
        expect(page.locator(".decision")).to_have_count(1)
