"""The ASGI middleware that answers requests before they reach BentoML's router.

That router takes several times as long as the model does, ignores misspelt keys and has no limit
on size. It is left the health checks and the schema for its clients.
"""

import asyncio
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from demur._errors import InputError, notices, quoted
from demur.serve._access import Access, Headers, HttpError, Level
from demur.serve._request import MAX_BODY_BYTES
from demur.serve._routes import Route, routes
from demur.serve._worker import Worker

_UPLOAD_SECONDS = 30
_SMALL_BODY_BYTES = 16 << 10  # answered in a few milliseconds, so not worth a thread
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_PAGE_HEADERS = (
    (b"content-security-policy", b"default-src 'self'; form-action 'none'; frame-ancestors 'none'"),
    (b"cache-control", b"no-cache"),
)


class Front:
    def __init__(self, app: ASGIApp, start: Callable[[], tuple[Worker, Access]]) -> None:
        self._app = app
        self._worker, self._access = start()
        self._routes = routes(self._worker, self._access)
        # One thread: large requests take turns, and the event loop stays free for the rest.
        self._slow_lane = ThreadPoolExecutor(1)
        # Always the same thread, since malloc keeps the memory of old models for each thread.
        self._loader = ThreadPoolExecutor(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers = perf_counter(), dict(scope["headers"])
        extra: Iterable[tuple[bytes, bytes]] = ()
        try:
            route = self._admit(scope, headers)
            if route.handle is None:
                return await self._app(scope, receive, send)
            body = await _read_body(headers, receive)
            if self._worker.is_behind:
                await asyncio.wrap_future(self._loader.submit(self._worker.in_force))
            if route.is_slow or len(body) > _SMALL_BODY_BYTES:
                content = await asyncio.wrap_future(self._slow_lane.submit(route.handle, body))
            elif route.handle_small:
                content = await route.handle_small(body)
            else:
                content = route.handle(body)
            status, media_type = 200, route.media_type
            extra = _PAGE_HEADERS if route.level is Level.ANYONE else ()
        except Exception as error:
            refusal = _as_refusal(error)
            status, media_type, extra = refusal.status, b"application/json", refusal.headers
            content = to_json({"error": str(refusal)})

        path = scope["path"] if scope["path"] in self._routes else "other"
        self._worker.metrics.count_request(path, status, perf_counter() - started)
        length = b"%d" % len(content)
        sent = [(b"content-type", media_type), (b"content-length", length), _NO_SNIFFING, *extra]
        await send({"type": "http.response.start", "status": status, "headers": sent})
        return await send({"type": "http.response.body", "body": content})

    def _admit(self, scope: Scope, headers: Headers) -> Route:
        methods = self._routes.get(scope["path"], {})
        route = methods.get(scope["method"])
        self._access.check(route.level if route else Level.CLIENT, headers)
        if not methods:
            raise HttpError(404, f"{quoted(scope['path'])} is not a route. /docs.json lists them.")
        if not route:
            allowed = ", ".join(methods)
            message = f"{scope['path']} takes {allowed}, got {quoted(scope['method'])}."
            raise HttpError(405, message, (b"allow", allowed.encode()))
        # Prometheus, probes and links to the page may add parameters that change no answer.
        if (
            scope["query_string"]
            and route.level is not Level.ANYONE
            and scope["path"] != "/metrics"
        ):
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


def _as_refusal(error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    if isinstance(error, InputError):
        return HttpError(400, str(error))
    # Where it happened, but not its message, which may quote a row.
    frames = "".join(traceback.format_tb(error.__traceback__))
    notices.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return HttpError(500, "demur failed on this request. The server's log says where.")
