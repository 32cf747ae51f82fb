"""A real server on loopback, for any test."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families
from support import command


@dataclass(frozen=True)
class Server:
    """`http` opens a connection for each request, so that any worker may get it."""

    url: str
    http: httpx.Client
    process: subprocess.Popen
    log_file: Path

    def log(self):
        return self.log_file.read_text()

    def predict(self, rows, **options):
        response = self.http.post("/predict", json={"rows": rows, **options})
        assert response.status_code == 200, response.text
        return response.json()

    def metrics(self):
        """Each sample's value, by its name followed by the values of its labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {(s.name, *(s.labels[key] for key in sorted(s.labels))): s.value for s in samples}

    def workers(self):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if "--worker-id" in child.cmdline() else []
        return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


@contextmanager
def in_process(model, *, is_restarted=False, **settings):
    """A `Server` of one worker with no socket or process, which starts in a moment."""
    from starlette.applications import Starlette
    from starlette.testclient import TestClient

    from demur.serve._app import App
    from demur.serve._http.access import Access
    from demur.serve._settings import Settings
    from demur.serve._state.metrics import Metrics
    from demur.serve._state.shared import SharedState
    from demur.serve._state.watcher import Watcher
    from demur.serve._state.worker import Worker, log_of

    state, settings = SharedState.create(), Settings(**settings)
    policy = Watcher(model, settings, state).policy
    if not is_restarted and (log := log_of(settings)):
        log.create(policy)
    parts = Worker(state, Metrics(state), settings), Access(settings, bound_to_loopback=True)
    with TestClient(App(Starlette(), lambda: parts), "http://127.0.0.1") as http:
        yield Server("", http, None, None)


def serving(model, *options, **environment):
    """`demur serve MODEL OPTIONS`, with these environment variables, as a context manager."""
    return started(command("serve", model, *options), **environment)


@contextmanager
def started(arguments, cwd=None, **environment):
    """A `Server` from any command that takes --port, once it is ready."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("DEMUR_")}
    limits = httpx.Limits(max_keepalive_connections=0)
    with (
        tempfile.TemporaryDirectory() as home,
        (Path(home) / "log").open("w") as log,
        httpx.Client(base_url=url, timeout=60, limits=limits, trust_env=False) as http,
        subprocess.Popen(
            [*map(str, arguments), "--port", str(port)],
            stdout=log,
            stderr=log,
            cwd=cwd,
            env=inherited | {"BENTOML_HOME": home} | {k: str(v) for k, v in environment.items()},
        ) as process,
    ):
        server = Server(url, http, process, Path(log.name))

        def is_ready():
            assert process.poll() is None, server.log()
            with suppress(httpx.TransportError):
                return http.get("/readyz").is_success

        try:
            wait_until(is_ready)
            yield server
        finally:
            process.terminate()
