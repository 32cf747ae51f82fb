"""What each path answers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic_core import to_json

from demur._errors import notices
from demur.serve._access import Access, Level
from demur.serve._answers import Batcher
from demur.serve._openapi import openapi
from demur.serve._page import decide_file, static_files
from demur.serve._request import read_new_cost, read_question
from demur.serve._worker import Worker


@dataclass(frozen=True)
class Route:
    """How one method of one path is answered.

    Attributes:
        handle: gives the answer to a body. With none, BentoML answers.
        handle_small: takes its place on the event loop, where small bodies are answered.
        is_slow: keeps `handle` off the event loop whatever the size of the body.
    """

    level: Level
    handle: Callable[[bytes], bytes] | None
    media_type: bytes = b"application/json"
    handle_small: Callable[[bytes], Awaitable[bytes]] | None = None
    is_slow: bool = False


def routes(worker: Worker, access: Access) -> dict[str, dict[str, Route]]:
    """Every route, by path and then method."""
    batcher = Batcher(worker.metrics)

    def predict(body: bytes) -> bytes:
        return to_json(worker.answer(read_question(body)))

    async def predict_small(body: bytes) -> bytes:
        return to_json(await batcher.answer(worker.prepare(read_question(body))))

    def model(_: bytes) -> bytes:
        return to_json(worker.in_force().runner.card)

    def get_cost(_: bytes) -> bytes:
        now = worker.in_force()
        return to_json({"cost": now.cost, "source": now.source})

    def put_cost(body: bytes) -> bytes:
        cost = worker.change_cost(read_new_cost(body))
        notices.info("PUT /cost set the default cost to %g.", cost)
        return to_json({"cost": cost, "source": "put"})

    def metrics(_: bytes) -> bytes:
        now = worker.in_force()
        return worker.metrics.render(
            model=now.runner.content_hash,
            cost=now.cost,
            n_swaps=now.generation - 1,
            n_refused=worker.board.n_refused,
        )

    def document(_: bytes) -> bytes:
        return to_json(openapi(worker.in_force().runner.card, needs_key=access.needs_key))

    def table(body: bytes) -> bytes:
        return to_json(decide_file(body, worker.in_force()))

    prometheus_text = b"text/plain; version=0.0.4; charset=utf-8"
    table_of_routes: dict[str, dict[str, Route]] = {
        "/predict": {"POST": Route(Level.CLIENT, predict, handle_small=predict_small)},
        "/model": {"GET": Route(Level.CLIENT, model)},
        "/cost": {"GET": Route(Level.CLIENT, get_cost), "PUT": Route(Level.ADMIN, put_cost)},
        "/metrics": {"GET": Route(Level.CLIENT, metrics, prometheus_text)},
        "/docs.json": {"GET": Route(Level.CLIENT, document)},
        "/openapi.json": {"GET": Route(Level.CLIENT, document)},
        "/schema.json": {"GET": Route(Level.CLIENT, None)},  # what BentoML's clients read
        "/_table": {"POST": Route(Level.CLIENT, table, is_slow=True)},
    }
    for path in ("/livez", "/healthz", "/readyz"):
        table_of_routes[path] = dict.fromkeys(("GET", "HEAD"), Route(Level.ANYONE, None))
    for path, media_type, content in static_files():
        route = Route(Level.ANYONE, _always(content), media_type)
        table_of_routes[path] = dict.fromkeys(("GET", "HEAD"), route)
    return table_of_routes


def _always(content: bytes) -> Callable[[bytes], bytes]:
    return lambda _: content
