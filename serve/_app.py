"""The ASGI middleware that answers requests before they reach BentoML's own routes.

Those take several times as long as the model does, ignore misspelt keys and have no limit on size.
"""

import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demur.common.errors import InputError, notices, quoted
from demur.serve._http.access import Access, Level, headers_of
from demur.serve._http.bodies import in_service_words
from demur.serve._http.routing import Endpoint, Request, in_thread
from demur.serve._routes import probes, routes
from demur.serve._state.worker import Worker

_NO_SNIFFING = (b"x-content-type-options", b"nosniff")


class App:
    def __init__(self, bentoml: ASGIApp, start: Callable[[], tuple[Worker, Access]]) -> None:
        self._bentoml = bentoml
        self._worker, self._access = start()
        counted, checks = routes(self._worker, self._access, bentoml), probes(self._worker)
        self._routes: list[Route] = counted + checks
        self._router = Router(self._routes, redirect_slashes=False)
        self._uncounted = {check.path for check in checks}
        self._worker.metrics.declare_routes(each.path for each in counted)
        # Always the same thread, since malloc keeps the memory of old models for each thread.
        self._loader = ThreadPoolExecutor(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._bentoml(scope, receive, partial(self._closing_the_log, send))
        if scope["type"] != "http":
            return await self._bentoml(scope, receive, send)
        started, path, scope["app"] = perf_counter(), scope["path"], self

        def send_counted(message: Message) -> Awaitable[None]:
            if status := message.get("status"):
                message["headers"] = [*message["headers"], _NO_SNIFFING]
                if path not in self._uncounted:
                    self._worker.metrics.count_request(path, status, perf_counter() - started)
            return send(message)

        try:
            return await self._router.app(scope, receive, send_counted)
        except Exception as error:
            refusal = self._as_refusal(error) if "routed" in scope else self._unrouted(scope)
        response = JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)
        return await response(scope, receive, send_counted)

    async def _closing_the_log(self, send: Send, message: Message) -> None:
        if message["type"].startswith("lifespan.shutdown") and self._worker.log:
            self._worker.log.close()
        await send(message)

    async def admit(self, endpoint: Endpoint, scope: Scope, receive: Receive) -> Request:
        """The whole request, if its caller may make it, once the model in force is loaded."""
        scope["routed"], headers = True, headers_of(scope)
        self._access.check(endpoint.level, headers)
        if scope["method"] == "POST":
            self._access.check_not_forged(headers)
        request = await endpoint.read(scope, headers, receive)
        if endpoint.level is not Level.ANYONE and self._worker.is_behind:
            await in_thread(self._loader, self._worker.in_force)
        return request

    def _unrouted(self, scope: Scope) -> HTTPException:
        try:
            self._access.check(Level.CLIENT, headers_of(scope))
        except HTTPException as refusal:
            return refusal
        path = scope["path"]
        methods = {m for each in self._routes if each.path == path for m in each.methods or ()}
        if allowed := ", ".join(sorted(methods)):
            message = f"{path} takes {allowed}, got {quoted(scope['method'])}."
            return HTTPException(405, message, {"allow": allowed})
        is_model = path.startswith("/v2/models/")
        hint = "The model's name is 'demur'" if is_model else "/docs.json lists them"
        return HTTPException(404, f"{quoted(path)} is not a route. {hint}.")

    def _as_refusal(self, error: Exception) -> HTTPException:
        if (log := self._worker.log) and isinstance(error, log.Down):  # which names the database
            message = "the log cannot be used now. Try again soon. The server's own log says why."
            return HTTPException(503, message, {"retry-after": "1"})
        if isinstance(error, HTTPException):
            return error
        if isinstance(error, InputError):
            return HTTPException(400, error.worded(in_service_words))
        # Where it happened, but not its message, which may quote a row.
        frames = "".join(traceback.format_tb(error.__traceback__))
        notices.error("A request failed with %s:\n%s", type(error).__name__, frames)
        return HTTPException(500, "demur failed on this request. The server's log says where.")
