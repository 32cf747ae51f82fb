"""Starting and stopping."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from serving import free_port, serving, wait_until
from support import ROOT, claims, run_demur

import demur
from demur.serve import run


@pytest.mark.parametrize(
    ("options", "environment", "message"),
    [
        ({"cost": 10}, {}, "cost must be between 0 and 1, got 10"),
        ({"host": "my laptop"}, {}, "must be an IP address"),
        ({"port": 70000}, {}, "between 0 and 65535"),
        ({"workers": 0}, {}, "`workers` must be 1 or more"),
        ({}, {"DEMUR_COST": "10%"}, "DEMUR_COST must be a number"),
        ({"review_price": 5}, {}, "needs the price of a mistake"),
        ({}, {"DEMUR_SPOT_CHECK": "0.1"}, "Give `log` too"),
        ({}, {"DEMUR_LOG": ""}, "DEMUR_LOG is set but empty"),
        ({"log": "/no/such/folder/log.db"}, {}, "/no/such/folder"),
        ({}, {"DEMUR_API_KEY": ""}, "DEMUR_API_KEY is set but empty"),
    ],
)
def test_a_bad_setting_stops_the_start(model_path, monkeypatch, options, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(demur.InputError, match=message):
        run(model_path, **options)


def test_windows_is_told_at_once(model_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(demur.InputError, match="does not run on Windows"):
        run(model_path)


def test_a_taken_port_gets_one_message(model_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_demur("serve", model_path, "--port", taken.getsockname()[1], status=2)
    (line,) = result.stderr.splitlines()
    assert "already in use" in line


@pytest.mark.parametrize(
    ("model", "message"), [("claims_csv", "is not a demur model"), ("model_path", "already in use")]
)
def test_bentoml_serve_stops_with_one_message(request, tmp_path, model, message):
    settings = {"DEMUR_MODEL": str(request.getfixturevalue(model)), "BENTOML_HOME": str(tmp_path)}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "bentoml", "serve", f"--port={taken.getsockname()[1]}"]
        result = subprocess.run(
            command,
            cwd=ROOT,
            env=os.environ | settings,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert message in line


def have_ended(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


def test_sigterm_lets_a_request_finish_and_leaves_nothing_behind(model_path, tmp_path):
    body = json.dumps({"rows": claims(3)}).encode()
    head = f"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n"
    with serving(model_path, TMPDIR=tmp_path) as server:
        children = psutil.Process(server.process.pid).children(recursive=True)
        (worker,) = server.workers()
        address = "127.0.0.1", server.http.base_url.port
        with socket.create_connection(address, 60) as connection:
            connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in connection.recv(100)
            server.process.terminate()
            wait_until(lambda: all(s.status != "LISTEN" for s in worker.net_connections("tcp")))
            connection.sendall(body)
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log()
    assert have_ended(children)
    assert not list(tmp_path.glob("demur-*"))


def test_a_tied_model_answers_at_its_cost_alone_and_stops_with_its_parent(model_with):
    rows, path = claims(20), model_with("apc-logistic")
    with serving(path) as server:
        rejected = [result["rejected"] for result in server.predict(rows, cost=0.2)["results"]]
        assert rejected == demur.load(path).predict(rows).rejected.tolist()
        for response, phrase in [
            (server.http.post("/predict", json={"rows": rows, "cost": 0.3}), "ties it to cost 0.2"),
            (server.http.put("/cost", json={"cost": 0.3}), "ties it to cost 0.2"),
            (server.http.post("/predict", json={"rows": [], "probabilities": True}), "has no prob"),
        ]:
            assert response.status_code == 400
            assert phrase in response.json()["error"]
        children = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        wait_until(lambda: have_ended(children))


def test_a_sigterm_while_workers_start_is_not_lost(model_path, tmp_path):
    settings = {"DEMUR_MODEL": str(model_path), "DEMUR_WORKERS": "3", "BENTOML_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "bentoml", "serve", f"--port={free_port()}"]
    with psutil.Popen(command, cwd=ROOT, env=os.environ | settings) as supervisor:
        try:
            while not any("--worker-id" in child.cmdline() for child in supervisor.children()):
                assert supervisor.poll() is None
                time.sleep(0.005)
            supervisor.terminate()
            assert supervisor.wait(60) == 0
        finally:
            with suppress(psutil.NoSuchProcess):
                supervisor.kill()
