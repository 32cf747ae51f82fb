"""What each path answers."""

from functools import partial
from importlib.metadata import distributions

from msgspec import UNSET
from msgspec.json import encode
from prometheus_client.core import GaugeMetricFamily

from demur.common.errors import notices
from demur.policy.money import stake_in_force
from demur.policy.promises import notice_other_threshold
from demur.serve._access import Access, Level
from demur.serve._answers import answer_routes
from demur.serve._contract import Cost, NewCost
from demur.serve._inference import MODEL_NAME, MODEL_VERSION, InferenceProtocol, model_metadata
from demur.serve._metrics import as_text, counter, gauge
from demur.serve._openapi import openapi
from demur.serve._page_routes import page_routes
from demur.serve._pipeline import Pipeline
from demur.serve._predict import JsonRows
from demur.serve._request import read_body
from demur.serve._route import (
    Handler,
    Request,
    Response,
    Route,
    Routes,
    computing,
    json_response,
    quick,
)
from demur.serve._worker import Worker

_MODEL_PATHS = (f"/v2/models/{MODEL_NAME}", f"/v2/models/{MODEL_NAME}/versions/{MODEL_VERSION}")


def routes(worker: Worker, access: Access) -> Routes:
    pipeline = Pipeline(worker)

    @quick
    def model(_: Request) -> Response:
        return json_response(worker.in_force().runner.card)

    @computing
    def document(_: Request) -> Response:
        return json_response(openapi(worker.in_force(), needs_key=access.needs_key))

    return {
        "/predict": {"POST": Route(Level.CLIENT, partial(pipeline.respond, JsonRows()))},
        "/model": {"GET": Route(Level.CLIENT, model)},
        "/cost": _cost_methods(worker),
        "/metrics": {"GET": Route(Level.CLIENT, _metrics(worker), takes_query=True)},
        "/docs.json": {"GET": Route(Level.CLIENT, document)},
        "/openapi.json": {"GET": Route(Level.CLIENT, document)},
        "/schema.json": {"GET": Route(Level.CLIENT, None)},  # what BentoML's clients read
        **_inference_routes(worker, pipeline),
        **answer_routes(worker),
        **page_routes(worker),
    }


def probes(worker: Worker) -> Routes:
    """The health checks, which need no key and are left out of the metrics."""

    def probe(response: Response, *, needs_log: bool) -> dict[str, Route]:
        async def handle(_: Request) -> Response:
            if needs_log and worker.log:
                await worker.log.commit(None)
            return response

        return dict.fromkeys(("GET", "HEAD"), Route(Level.ANYONE, handle, takes_query=True))

    blank = Response(b"\n", b"text/plain; charset=utf-8")
    model_ready = probe(json_response({"name": MODEL_NAME, "ready": True}), needs_log=True)
    return {
        "/livez": probe(blank, needs_log=False),
        "/healthz": probe(blank, needs_log=False),
        "/readyz": probe(blank, needs_log=True),
        "/v2/health/live": probe(json_response({"live": True}), needs_log=False),
        "/v2/health/ready": probe(json_response({"ready": True}), needs_log=True),
        **{f"{path}/ready": model_ready for path in _MODEL_PATHS},
    }


def _cost_methods(worker: Worker) -> dict[str, Route]:
    @quick
    def get(_: Request) -> Response:
        now = worker.in_force()
        return Response(encode(Cost(now.cost, now.source, stake_in_force(now.card) or UNSET)))

    @quick
    def put(request: Request) -> Response:
        cost = read_body(request.body, NewCost).cost
        worker.change_cost(cost)
        notices.info("PUT /cost set the default cost to %g.", cost)
        now = worker.in_force()
        notice_other_threshold(now.runner.card, now.card)
        return Response(encode(Cost(cost, "put")))

    return {"GET": Route(Level.CLIENT, get), "PUT": Route(Level.ADMIN, put)}


def _metrics(worker: Worker) -> Handler:
    of_log = None
    if worker.log:
        from demur.serve._log_figures import LogFigures

        of_log = LogFigures(worker.log)

    async def metrics(_: Request) -> Response:
        now = worker.in_force()
        swaps = {"accepted": now.generation - 1, "refused": worker.state.n_refused}
        families = [
            *worker.metrics.families(now.card),
            GaugeMetricFamily("demur_cost", "The default cost in force.", now.cost),
            gauge("demur_model_info", "The model in force.", "model", {now.runner.content_hash: 1}),
            counter("demur_model_swaps", "New model files.", "outcome", swaps),
            *(await of_log.families() if of_log else ()),
        ]
        return Response(as_text(families), b"text/plain; version=0.0.4; charset=utf-8")

    return metrics


def _inference_routes(worker: Worker, pipeline: Pipeline) -> Routes:
    def always(value: object) -> Route:
        return Route(Level.CLIENT, quick(lambda _: json_response(value)))

    # A bento holds demur's code without installing it.
    version = next((found.version for found in distributions(name="demur")), "bento")
    server = {"name": "demur", "version": version, "extensions": ["binary_tensor_data"]}
    index = always([{"name": MODEL_NAME, "version": MODEL_VERSION, "state": "READY"}])
    metadata = Route(
        Level.CLIENT, quick(lambda _: json_response(model_metadata(worker.in_force())))
    )
    infer = Route(Level.CLIENT, partial(pipeline.respond, InferenceProtocol()))
    return {
        "/v2": {"GET": always(server)},
        "/v2/repository/index": {"GET": index, "POST": index},
        **{path: {"GET": metadata} for path in _MODEL_PATHS},
        **{f"{path}/infer": {"POST": infer} for path in _MODEL_PATHS},
    }
