"""The BentoML service: `bentoml serve demur.serve.service:Demur`, with `DEMUR_MODEL` set."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from demur.common.errors import InputError, needs_extra
from demur.serve import _settings

with needs_extra("serve"):
    import bentoml
    from pydantic_core import from_json, to_json

    from demur.serve import _bentoml
    from demur.serve._address import free_port, parse_address
    from demur.serve._pipeline import Pipeline
    from demur.serve._predict import JsonRows
    from demur.serve._processes import start_supervisor, start_worker
    from demur.serve._route import Request
    from demur.serve._router import Router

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
    _N_WORKERS = _settings.Settings.read().workers


@bentoml.service(
    name="demur",
    service_class=_bentoml.service_class(partial(Router, start=start_worker)),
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
            if asked := _bentoml.asked_address():
                host, port = asked
                free_port(parse_address(host or _HOST), _PORT if port is None else port)

    @bentoml.api
    def predict(
        self,
        rows: list[dict[str, Any]],
        cost: float | list[float] | None = None,
        probabilities: bool = False,
        explain: int | None = None,
        bad_rows: str = "stop",
    ) -> dict[str, Any]:
        """Decide each row, at one cost or one a row. The default is the cost in force."""
        # Over HTTP, `Router` answers this route, with the same checks and the same response.
        options = {"probabilities": probabilities, "explain": explain, "bad_rows": bad_rows}
        request = Request(to_json({"rows": rows, "cost": cost, **options}), {})
        return from_json(Pipeline(start_worker()[0]).respond_now(JsonRows(), request).content)
