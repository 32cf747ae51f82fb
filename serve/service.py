"""The BentoML service: `bentoml serve demur.serve.service:Demur`, with `DEMUR_MODEL` set."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from demur.common.errors import InputError, Option, needs_extra
from demur.serve._settings import Settings, variable_of

with needs_extra("serve"):
    import bentoml
    from pydantic_core import from_json, to_json

    from demur.serve._app import App
    from demur.serve._deciding.pipeline import Pipeline
    from demur.serve._deciding.predict import JsonRows
    from demur.serve._hosting import internals
    from demur.serve._hosting.processes import start_supervisor, start_worker
    from demur.serve._hosting.run import free_port, parse_address
    from demur.serve._http.routing import Request

__all__ = ["Demur"]

# A container's loopback cannot be reached through a published port.
_HOST = "0.0.0.0" if "BENTOML_CONTAINERIZED" in os.environ else "127.0.0.1"
_PORT = 3000


def _spelt(option: Option) -> str:
    return "--port" if option.name == "port" else variable_of(option.name)


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print(f"error: {error.worded(_spelt)}", file=sys.stderr)
        sys.exit(2)


with _without_traceback():
    _N_WORKERS = Settings.read().workers


@bentoml.service(
    name="demur",
    service_class=internals.service_class(partial(App, start=start_worker)),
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
            if asked := internals.asked_address():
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
        # Over HTTP, `App` answers this route, with the same checks and the same response.
        options = {"probabilities": probabilities, "explain": explain, "bad_rows": bad_rows}
        request = Request(to_json({"rows": rows, "cost": cost, **options}), {})
        response = Pipeline(start_worker()[0]).respond_now(JsonRows(), request)
        return from_json(bytes(response.body))
