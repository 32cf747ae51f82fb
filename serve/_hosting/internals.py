"""Every use of BentoML that its documentation does not promise.

tests/serve/test_bentoml.py checks each of them, and names the one that a new version has moved.
"""

import socket
import sys
from collections.abc import Callable
from typing import Any

import bentoml
import click
from circus.sighandler import SysHandler  # type: ignore[import-untyped]
from starlette.types import ASGIApp


def service_class(outermost: Callable[[ASGIApp], ASGIApp]) -> type[bentoml.Service[Any]]:
    """A service whose requests pass through this middleware before any of BentoML's.

    `add_asgi_middleware` would put it behind BentoML's timeout, which cannot be turned off and
    keeps a timer in memory for a minute after every request.
    """

    class Service(bentoml.Service[Any]):
        def to_asgi(self, is_main: bool = True) -> Any:
            app: Any = super().to_asgi(is_main)
            app.add_middleware(outermost)
            return app

    return Service


def asked_address() -> tuple[str | None, int | None] | None:
    """The --host and --port of `bentoml serve`, or None if that command is not running."""
    command = click.get_current_context(silent=True)
    if command and command.params.keys() >= {"host", "port"}:
        return command.params["host"], command.params["port"]
    return None


def bound_host() -> str | None:
    """The address of the listening socket, which a worker inherits as it does every open file.

    A request's own address would not do: it is loopback for a local caller of any server.
    """
    if (descriptor := _worker_option("--fd")) is None:
        return None
    with socket.socket(fileno=socket.dup(descriptor)) as listener:
        return str(listener.getsockname()[0])


def worker_position(n_workers: int) -> tuple[int, int]:
    """A number that no other living worker has, and how many such numbers there are.

    A reload starts new workers before it stops the old ones.
    """
    return (_worker_option("--worker-id") or 1) - 1, 2 * n_workers


def _worker_option(name: str) -> int | None:
    return int(sys.argv[sys.argv.index(name) + 1]) if name in sys.argv else None


def repeat_stop_signals() -> None:
    """BentoML's supervisor drops a SIGTERM that comes while it is starting a worker."""
    ask_once = SysHandler.quit

    def ask_until_heard(handler: SysHandler) -> None:
        ask_once(handler)
        loop = handler.controller.loop
        loop.add_callback(loop.call_later, 0.2, ask_until_heard, handler)

    SysHandler.quit = ask_until_heard
