"""What each path answers."""

from demur._errors import notices
from demur.serve._access import Access, Level
from demur.serve._deciding import Batcher
from demur.serve._openapi import openapi
from demur.serve._page_routes import page_routes
from demur.serve._request import read_new_cost, read_predict_request
from demur.serve._route import Request, Response, Route, Routes, computing, json_response, quick
from demur.serve._worker import Worker

_SMALL_BODY_BYTES = 16 << 10  # answered in a few milliseconds, so not worth a thread


def routes(worker: Worker, access: Access) -> Routes:
    batcher = Batcher(worker.metrics)

    @computing
    def predict_large(request: Request) -> Response:
        return json_response(worker.answer(read_predict_request(request.body)))

    async def predict(request: Request) -> Response:
        if len(request.body) > _SMALL_BODY_BYTES:
            return await predict_large(request)
        rows = worker.prepare(read_predict_request(request.body))
        return json_response(await batcher.answer(rows))

    @quick
    def model(_: Request) -> Response:
        return json_response(worker.in_force().runner.card)

    @quick
    def get_cost(_: Request) -> Response:
        now = worker.in_force()
        return json_response({"cost": now.cost, "source": now.source})

    @quick
    def put_cost(request: Request) -> Response:
        cost = worker.change_cost(read_new_cost(request.body))
        notices.info("PUT /cost set the default cost to %g.", cost)
        return json_response({"cost": cost, "source": "put"})

    @quick
    def metrics(_: Request) -> Response:
        now = worker.in_force()
        text = worker.metrics.render(
            model=now.runner.content_hash,
            cost=now.cost,
            n_swaps=now.generation - 1,
            n_refused=worker.state.n_refused,
        )
        return Response(text, b"text/plain; version=0.0.4; charset=utf-8")

    @quick
    def document(_: Request) -> Response:
        return json_response(openapi(worker.in_force().runner.card, needs_key=access.needs_key))

    probe = dict.fromkeys(("GET", "HEAD"), Route(Level.ANYONE, None, takes_query=True))
    return {
        "/predict": {"POST": Route(Level.CLIENT, predict)},
        "/model": {"GET": Route(Level.CLIENT, model)},
        "/cost": {"GET": Route(Level.CLIENT, get_cost), "PUT": Route(Level.ADMIN, put_cost)},
        "/metrics": {"GET": Route(Level.CLIENT, metrics, takes_query=True)},
        "/docs.json": {"GET": Route(Level.CLIENT, document)},
        "/openapi.json": {"GET": Route(Level.CLIENT, document)},
        "/schema.json": {"GET": Route(Level.CLIENT, None)},  # what BentoML's clients read
        **dict.fromkeys(("/livez", "/healthz", "/readyz"), probe),
        **page_routes(worker),
    }
