"""Starts a server, and stops it cleanly."""

import errno
import http.client
import ipaddress
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from demur.common.errors import InputError, Option, needs_extra, notices, quoted
from demur.common.files import FilePath
from demur.serve._settings import Settings

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# BentoML puts this first on the import path and starts every worker in it. So it must hold no
# Python file, and must outlast a cleaner of the temporary folder.
_WORKING_FOLDER = Path(__file__).parents[1] / "_page" / "static"


def run(
    model: FilePath,
    *,
    host: str = "127.0.0.1",
    port: int = 3000,
    workers: int | None = None,
    cost: float | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    reviewer_error: float | None = None,
    day_first: bool | None = None,
    log: FilePath | None = None,
    id_column: str | None = None,
    spot_check: float | None = None,
    keep: Sequence[str] | None = None,
) -> None:
    """Serve a model file until Ctrl-C or SIGTERM. Replacing the file swaps the model.

    An option from `workers` on that is not given is read from its variable, such as `DEMUR_COST`.

    Args:
        host: an IP address, or "localhost".
        port: 0 takes a free one.
        workers: processes. The default is 1.
        cost: for requests that name none. The default is the card's.
        review_price: with `mistake_price` or `stake_column`, sets that cost in money.
        reviewer_error: how often a review is wrong, in place of the card's figure.
        day_first: whether requests mean April by 02/04/2024, if not as the training table did.
        log: a SQLite file or a PostgreSQL URL, where each decision is kept before it is sent.
        id_column: the column with the user's own ID, for the log. Its variable is `DEMUR_ID`.
        spot_check: the share of accepted rows that the log draws for review.
        keep: columns to log although the model does not read them. Reviewers do not see them.
    """
    with needs_extra("serve"):
        if not find_spec("bentoml"):  # only the server's own processes need to import it
            raise ModuleNotFoundError(name="bentoml")
        from demur.serve._state.watcher import open_servable
        from demur.serve._state.worker import log_of

    settings = Settings.read(
        workers=workers,
        cost=cost,
        review_price=review_price,
        mistake_price=mistake_price,
        stake_column=stake_column,
        reviewer_error=reviewer_error,
        day_first=day_first,
        log=None if log is None else os.fspath(log),
        id_column=id_column,
        spot_check=spot_check,
        keep=[keep] if isinstance(keep, str) else keep or None,
    )
    address = parse_address(host)
    policy = settings.policy(open_servable(model, settings).card)
    port = free_port(address, port)
    if store := log_of(settings):
        store.create(policy)
    if not address.is_loopback and not settings.api_key:
        notices.warning("Anyone who can reach %s may use the model. Set DEMUR_API_KEY.", address)

    variables = settings.as_variables() | {"DEMUR_MODEL": str(Path(model).absolute())}
    with (
        suppress(KeyboardInterrupt),
        _sigterm_as_interrupt(),
        _supervisor(address, port, variables) as process,
    ):
        if _becomes_ready(process, address, port):
            shown = f"[{address}]" if address.version == 6 else address
            stake = policy.stake_in_force
            default = f"a cost from {quoted(stake)}" if stake else f"default cost {policy.cost:g}"
            notices.info(
                "Serving %s at http://%s:%d with %s. Ctrl-C stops it.", model, shown, port, default
            )
        if status := process.wait():
            raise ChildProcessError(f"the server stopped with status {status}.")


def parse_address(host: str) -> Address:
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise InputError(
            f"the host must be an IP address such as 127.0.0.1 or 0.0.0.0, got {quoted(host)}."
        ) from None


def free_port(address: Address, port: int) -> int:
    """`port` if a server could listen on it, or for 0 any that is free."""
    if not 0 <= port <= 65535:
        raise InputError(f"the port must be between 0 and 65535, got {port}.")
    with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as probe:
        # As the server does, so that closed connections do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((str(address), port))
        except OSError as error:
            taken = "it is already in use. Choose another with ", Option("port")
            why = taken if error.errno == errno.EADDRINUSE else (str(error.strerror),)
            raise InputError(f"cannot listen on port {port} of {address}: ", *why, ".") from None
        return int(probe.getsockname()[1])


@contextmanager
def _supervisor(
    address: Address, port: int, variables: dict[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """BentoML takes over its process's logging, signals and directory, so it gets its own."""
    with tempfile.TemporaryDirectory(prefix="demur-home-", ignore_cleanup_errors=True) as home:
        environment = {"BENTOML_QUIET": "true", **os.environ, **variables, "BENTOML_HOME": home}
        process = subprocess.Popen(
            [sys.executable, "-m", "demur.serve._hosting.supervisor", str(address), str(port)],
            stdin=subprocess.PIPE,
            stdout=2,
            cwd=_WORKING_FOLDER,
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
