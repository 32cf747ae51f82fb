"""What each path answers."""

from functools import partial
from importlib.metadata import distributions

from msgspec import UNSET
from msgspec.json import encode
from prometheus_client.core import GaugeMetricFamily
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from demur.common.errors import notices
from demur.policy.wording import notice_options
from demur.serve._deciding.contract import Cost, NewCost
from demur.serve._deciding.pipeline import Pipeline
from demur.serve._deciding.predict import JsonRows
from demur.serve._http.access import Access, Level
from demur.serve._http.bodies import read_body
from demur.serve._http.prometheus import as_text, counter, gauge
from demur.serve._http.routing import (
    JSON,
    Handler,
    Request,
    always,
    computing,
    json_response,
    quick,
    route,
)
from demur.serve._inference.protocol import (
    MODEL_NAME,
    MODEL_VERSION,
    InferenceProtocol,
    model_metadata,
)
from demur.serve._openapi import openapi
from demur.serve._page.routes import page_routes
from demur.serve._state.worker import Worker

_MODEL_PATHS = (f"/v2/models/{MODEL_NAME}", f"/v2/models/{MODEL_NAME}/versions/{MODEL_VERSION}")


def routes(worker: Worker, access: Access, bentoml: ASGIApp) -> list[Route]:
    """They are tried in turn, so those for decisions come first."""
    pipeline, now = Pipeline(worker), worker.in_force
    document = computing(lambda _: json_response(openapi(now(), needs_key=access.needs_key)))
    return [
        route("POST", "/predict", Level.CLIENT, partial(pipeline.respond, JsonRows())),
        *_inference_routes(worker, pipeline),
        *_cost_routes(worker),
        route("GET", "/model", Level.CLIENT, quick(lambda _: json_response(now().runner.card))),
        route("GET", "/metrics", Level.CLIENT, _metrics(worker), takes_query=True),
        route("GET", "/docs.json", Level.CLIENT, document),
        route("GET", "/schema.json", Level.CLIENT, always(bentoml)),  # which its clients read
        *page_routes(worker),
        *_review_routes(worker),
    ]


def probes(worker: Worker) -> list[Route]:
    """The health checks, which need no key and are left out of the metrics."""

    def ready(response: Response) -> Handler:
        async def if_log_is_up(_: Request) -> Response:
            if worker.log:
                await worker.log.ping()
            return response

        return if_log_is_up

    model_ready = ready(json_response({"name": MODEL_NAME, "ready": True}))
    checks = {
        "/livez": always(PlainTextResponse("\n")),
        "/readyz": ready(PlainTextResponse("\n")),
        "/v2/health/live": always(json_response({"live": True})),
        "/v2/health/ready": ready(json_response({"ready": True})),
        **{f"{path}/ready": model_ready for path in _MODEL_PATHS},
    }
    return [route("GET", path, Level.ANYONE, checks[path], takes_query=True) for path in checks]


def _cost_routes(worker: Worker) -> list[Route]:
    def get(_: Request) -> Response:
        now = worker.in_force()
        guaranteed = now.by_file_policy if now.card.guarantee else UNSET
        cost = Cost(now.policy.cost, now.source, guaranteed, now.policy.stake_in_force or UNSET)
        return Response(encode(cost), media_type=JSON)

    @quick
    def put(request: Request) -> Response:
        cost = read_body(request.body, NewCost).cost
        worker.change_cost(cost)
        notices.info("PUT /cost set the default cost to %g.", cost)
        notice_options(worker.in_force().policy)
        return get(request)

    return [
        route("GET", "/cost", Level.CLIENT, quick(get)),
        route("PUT", "/cost", Level.ADMIN, put),
    ]


def _review_routes(worker: Worker) -> list[Route]:
    if worker.log:
        from demur.serve._reviewing import routes as reviewing

        return reviewing.routes(worker.log, lambda: worker.in_force().runner)

    @quick
    def refuse(_: Request) -> Response:
        raise HTTPException(404, "this server keeps no log. Start it with --log, or DEMUR_LOG.")

    return [
        route("POST", "/answers", Level.ANSWERER, refuse),
        route("GET", "/review", Level.ANYONE, refuse),
    ]


def _metrics(worker: Worker) -> Handler:
    of_log = None
    if worker.log:
        from demur.serve._reviewing.figures import LogFigures

        of_log = LogFigures(worker.log)

    async def metrics(_: Request) -> Response:
        now = worker.in_force()
        swaps = {"accepted": now.generation - 1, "refused": worker.state.n_refused}
        families = [
            *worker.metrics.families(now.card),
            GaugeMetricFamily("demur_cost", "The default cost in force.", now.policy.cost),
            gauge("demur_model_info", "The model in force.", "model", {now.runner.content_hash: 1}),
            counter("demur_model_swaps", "New model files.", "outcome", swaps),
            *(await of_log.families() if of_log else ()),
        ]
        return Response(as_text(families), media_type="text/plain; version=0.0.4")

    return metrics


def _inference_routes(worker: Worker, pipeline: Pipeline) -> list[Route]:
    # A bento holds demur's code without installing it.
    version = next((found.version for found in distributions(name="demur")), "bento")
    server = {"name": "demur", "version": version, "extensions": ["binary_tensor_data"]}
    index = [{"name": MODEL_NAME, "version": MODEL_VERSION, "state": "READY"}]
    metadata = quick(lambda _: json_response(model_metadata(worker.in_force())))
    infer = partial(pipeline.respond, InferenceProtocol())
    return [
        *(route("POST", f"{path}/infer", Level.CLIENT, infer) for path in _MODEL_PATHS),
        *(route("GET", path, Level.CLIENT, metadata) for path in _MODEL_PATHS),
        route("GET", "/v2", Level.CLIENT, always(json_response(server))),
        route("POST", "/v2/repository/index", Level.CLIENT, always(json_response(index))),
    ]
