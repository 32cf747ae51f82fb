"""The ASGI middleware that answers requests before they reach BentoML's router.

That router takes several times as long as the model does, ignores misspelt keys and has no limit
on size. It is left only the schema for its own clients.
"""

import asyncio
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from demur.common.errors import InputError, notices, quoted
from demur.serve._access import Access, Headers, HttpError, Level
from demur.serve._contract import MAX_BODY_BYTES
from demur.serve._request import for_json
from demur.serve._route import Request, Response, Route, in_thread
from demur.serve._routes import probes, routes
from demur.serve._worker import Worker

_UPLOAD_SECONDS = 30
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")


class Router:
    def __init__(self, app: ASGIApp, start: Callable[[], tuple[Worker, Access]]) -> None:
        self._app = app
        self._worker, self._access = start()
        counted, self._probes = routes(self._worker, self._access), probes(self._worker)
        self._routes = counted | self._probes
        self._worker.metrics.declare_routes(counted)
        # Always the same thread, since malloc keeps the memory of old models for each thread.
        self._loader = ThreadPoolExecutor(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers = perf_counter(), dict(scope["headers"])
        if scope["http_version"] == "1.0":  # all that gives away a bare nginx
            headers[b"via"] = b"1.0"
        try:
            route = self._admit(scope, headers)
            if route.handle is None:
                return await self._app(scope, receive, send)
            body = await _read_body(headers, receive)
            if self._worker.is_behind and scope["path"] not in self._probes:
                await in_thread(self._loader, self._worker.in_force)
            response = await route.handle(Request(body, headers, scope["query_string"]))
        except Exception as error:
            refusal = _as_refusal(error, self._worker)
            content = to_json({"error": str(refusal)})
            response = Response(content, headers=refusal.headers, status=refusal.status)

        if scope["path"] not in self._probes:
            seconds = perf_counter() - started
            self._worker.metrics.count_request(scope["path"], response.status, seconds)
        sent = [
            (b"content-type", response.media_type),
            (b"content-length", b"%d" % len(response.content)),
            _NO_SNIFFING,
            *response.headers,
        ]
        await send({"type": "http.response.start", "status": response.status, "headers": sent})
        return await send({"type": "http.response.body", "body": response.content})

    def _admit(self, scope: Scope, headers: Headers) -> Route:
        methods = self._routes.get(scope["path"], {})
        route = methods.get(scope["method"])
        self._access.check(route.level if route else Level.CLIENT, headers)
        if not methods:
            is_model = scope["path"].startswith("/v2/models/")
            index = "/v2/repository/index names the model" if is_model else "/docs.json lists them"
            raise HttpError(404, f"{quoted(scope['path'])} is not a route. {index}.")
        if not route:
            allowed = ", ".join(methods)
            message = f"{scope['path']} takes {allowed}, got {quoted(scope['method'])}."
            raise HttpError(405, message, (b"allow", allowed.encode()))
        if scope["query_string"] and not route.takes_query:
            name = scope["query_string"].partition(b"=")[0].decode(errors="replace")
            raise InputError(
                f"{scope['path']} takes no query parameters, got {quoted(name)}. "
                "Options go in the JSON body."
            )
        return route


async def _read_body(headers: Headers, receive: Receive) -> bytes:
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise HttpError(415, "the body must not be compressed.")
    chunks, n_bytes = [], 0
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            while max(n_bytes, int(headers.get(b"content-length", 0))) <= MAX_BODY_BYTES:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise InputError("the connection was closed before the body ended.")
                chunks.append(message.get("body", b""))
                n_bytes += len(chunks[-1])
                if not message.get("more_body") and n_bytes <= MAX_BODY_BYTES:
                    return b"".join(chunks)
    except TimeoutError:
        message_text = f"the body must arrive within {_UPLOAD_SECONDS} seconds."
        raise HttpError(408, message_text, (b"connection", b"close")) from None
    raise HttpError(
        413, f"a body may be at most {MAX_BODY_BYTES >> 20} MiB. Split it, or use `demur score`."
    )


def _as_refusal(error: Exception, worker: Worker) -> HttpError:
    if worker.log and isinstance(error, worker.log.Down):  # its cause names the database
        message = "the log cannot be used now. Try again soon. The server's own log says why."
        return HttpError(503, message, (b"retry-after", b"1"))
    if isinstance(error, HttpError):
        return error
    if isinstance(error, InputError):
        return HttpError(400, for_json(str(error)))
    # Where it happened, but not its message, which may quote a row.
    frames = "".join(traceback.format_tb(error.__traceback__))
    notices.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return HttpError(500, "demur failed on this request. The server's log says where.")
