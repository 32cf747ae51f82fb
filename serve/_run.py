"""Starts a server, and stops it cleanly."""

import http.client
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from demur._errors import InputError, needs_extra, notices
from demur._files import FilePath
from demur.serve._address import Address, free_port, parse_address


def run(
    model: FilePath,
    *,
    host: str = "127.0.0.1",
    port: int = 3000,
    workers: int | None = None,
    cost: float | None = None,
) -> None:
    """Serve a model file until Ctrl-C or SIGTERM. Replacing the file swaps the model.

    Args:
        host: an IP address, or "localhost".
        port: 0 takes a free one.
        workers: processes, of one thread each. The default is `DEMUR_WORKERS`, or 1.
        cost: for requests that name none. The default is `DEMUR_COST`, or the card's.
    """
    with needs_extra("serve"):
        if not find_spec("bentoml"):  # only the server's own processes need to import it
            raise ModuleNotFoundError(name="bentoml")
    from demur.serve import _settings
    from demur.serve._watcher import open_servable

    workers = _settings.n_workers() if workers is None else workers
    if workers < 1:
        raise InputError(f"workers must be 1 or more, got {workers}.")
    cost = _settings.start_cost() if cost is None else cost
    keys, address = _settings.keys(), parse_address(host)
    card = open_servable(model, cost).card
    port = free_port(address, port)
    if not address.is_loopback and not keys.api:
        notices.warning("Anyone who can reach %s may use the model. Set DEMUR_API_KEY.", address)

    settings = {"DEMUR_MODEL": str(Path(model).absolute()), "DEMUR_WORKERS": str(workers)}
    settings |= {} if cost is None else {"DEMUR_COST": repr(float(cost))}
    with (
        suppress(KeyboardInterrupt),
        _sigterm_as_interrupt(),
        _supervisor(address, port, settings) as process,
    ):
        if _becomes_ready(process, address, port):
            shown = f"[{address}]" if address.version == 6 else address
            notices.info(
                "Serving %s at http://%s:%d with default cost %g. Ctrl-C stops it.",
                *(model, shown, port, card.cost if cost is None else cost),
            )
        if status := process.wait():
            raise ChildProcessError(f"the server stopped with status {status}.")


@contextmanager
def _supervisor(
    address: Address, port: int, settings: dict[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """BentoML takes over its process's logging, signals and directory, so it gets its own."""
    with tempfile.TemporaryDirectory(prefix="demur-home-", ignore_cleanup_errors=True) as home:
        environment = {"BENTOML_QUIET": "true", **os.environ, **settings, "BENTOML_HOME": home}
        process = subprocess.Popen(
            [sys.executable, "-m", "demur.serve._supervisor", str(address), str(port)],
            stdin=subprocess.PIPE,
            stdout=2,
            cwd=home,
            env=environment,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            process.communicate()  # closes its input, and waits for requests in progress


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _becomes_ready(process: subprocess.Popen[bytes], address: Address, port: int) -> bool:
    loopback = "::1" if address.version == 6 else "127.0.0.1"
    host = loopback if address.is_unspecified else str(address)
    while process.poll() is None:
        with (
            suppress(OSError, http.client.HTTPException),
            closing(http.client.HTTPConnection(host, port, timeout=2)) as connection,
        ):
            connection.request("GET", "/readyz")
            if connection.getresponse().status == 200:
                return True
        time.sleep(0.1)
    return False
