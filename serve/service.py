"""The BentoML service: `bentoml serve demur.serve.service:Demur`, with `DEMUR_MODEL` set."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from demur._errors import InputError, needs_extra
from demur.serve import _settings

with needs_extra("serve"):
    import bentoml
    import click
    from pydantic_core import to_json

    from demur.serve._address import free_port, parse_address
    from demur.serve._http import Router
    from demur.serve._processes import start_supervisor, start_worker
    from demur.serve._request import read_predict_request

__all__ = ["Demur"]

# A container's loopback cannot be reached through a published port.
_HOST = "0.0.0.0" if "BENTOML_CONTAINERIZED" in os.environ else "127.0.0.1"
_PORT = 3000


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


with _without_traceback():
    _N_WORKERS = _settings.n_workers()


class _RoutedService(bentoml.Service[Any]):
    def to_asgi(self, is_main: bool = True) -> Any:
        # `add_asgi_middleware` would put it behind BentoML's timeout, which cannot be turned off
        # and keeps a timer in memory for a minute after every request.
        app: Any = super().to_asgi(is_main)
        app.add_middleware(Router, start=start_worker)
        return app


@bentoml.service(
    name="demur",
    service_class=_RoutedService,
    workers=_N_WORKERS,
    http={"host": _HOST, "port": _PORT},
    metrics={"enabled": False},  # these are labelled by raw path, so they have no bound
    tracing={"excluded_urls": ".*"},
    logging={"access": {"enabled": False}},
)
class Demur:
    """Answers each row with a class, or rejects it where a review is cheaper than the risk."""

    @bentoml.on_deployment
    def _start() -> None:
        # This runs once, before any worker. A worker that failed would be restarted forever.
        with _without_traceback():
            start_supervisor()
            command = click.get_current_context(silent=True)
            if command and command.params.keys() >= {"host", "port"}:  # `bentoml serve`
                host, port = command.params["host"] or _HOST, command.params["port"]
                free_port(parse_address(host), _PORT if port is None else port)

    @bentoml.api
    def predict(
        self,
        rows: list[dict[str, Any]],
        cost: float | list[float] | None = None,
        probabilities: bool = False,
    ) -> dict[str, Any]:
        """Decide each row, at one cost or one a row. The default is the cost in force."""
        # Over HTTP, `Router` answers this route, with the same checks and the same answer.
        body = to_json({"rows": rows, "cost": cost, "probabilities": probabilities})
        return start_worker()[0].answer(read_predict_request(body))
