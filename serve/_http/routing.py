"""Routes for Starlette's router, and the threads on which their work may be done."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.resources import files
from mimetypes import guess_type
from typing import TypeVar

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from demur.common.errors import InputError, quoted
from demur.serve._http.access import Headers, Level
from demur.serve._http.bodies import MAX_BODY_BYTES

T = TypeVar("T")

# One thread: large requests take turns, and the event loop stays free for the rest.
COMPUTING = ThreadPoolExecutor(1)
WAITING = ThreadPoolExecutor(4)
JSON = "application/json"

_UPLOAD_SECONDS = 30
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; form-action 'none'; frame-ancestors 'none'",
    "cache-control": "no-cache",
}


@dataclass(slots=True)
class Request:
    """Header names are in lower case, and `query` is the raw query string."""

    body: bytes
    headers: Headers
    query: bytes = b""


Handler = Callable[[Request], Awaitable[ASGIApp]]
PlainHandler = Callable[[Request], ASGIApp]


@dataclass(frozen=True, slots=True)
class Endpoint:
    level: Level
    handle: Handler
    takes_query: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.handle(await scope["app"].admit(self, scope, receive))
        await response(scope, receive, send)

    async def read(self, scope: Scope, headers: Headers, receive: Receive) -> Request:
        if (query := scope["query_string"]) and not self.takes_query:
            name = quoted(query.partition(b"=")[0].decode(errors="replace"))
            raise InputError(
                f"{scope['path']} takes no query parameters, got {name}. "
                "Options go in the JSON body."
            )
        return Request(await _receive(headers, receive), headers, query)


def route(
    method: str, path: str, level: Level, handle: Handler, *, takes_query: bool = False
) -> Route:
    """A route for callers of this level, whose handler gets the whole body.

    Args:
        handle: may raise `InputError` for a 400, or `HTTPException`.
        takes_query: whether query parameters are let through. Otherwise they are refused, since
            `?cost=0.3` must not be passed over.
    """
    return Route(path, Endpoint(level, handle, takes_query), methods=[method])


def page_files(package: str, page_path: str) -> list[Route]:
    """A page's files, which anyone may read. Its one HTML file is served at `page_path`."""
    routes = []
    for file in (files(package) / "static").iterdir():
        path = page_path if file.name.endswith(".html") else f"/static/{file.name}"
        response = Response(file.read_bytes(), 200, _PAGE_HEADERS, guess_type(file.name)[0])
        routes.append(route("GET", path, Level.ANYONE, always(response), takes_query=True))
    return routes


def json_response(value: object) -> Response:
    return Response(to_json(value), media_type=JSON)


def in_thread(threads: ThreadPoolExecutor, work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(threads, work)


def quick(handle: PlainHandler) -> Handler:
    """For work of a millisecond or so, which is done on the event loop."""

    async def on_the_loop(request: Request) -> ASGIApp:
        return handle(request)

    return on_the_loop


def always(response: ASGIApp) -> Handler:
    return quick(lambda _: response)


def computing(handle: PlainHandler) -> Handler:
    """For work that keeps the processor busy."""
    return lambda request: in_thread(COMPUTING, lambda: handle(request))


def waiting(handle: PlainHandler) -> Handler:
    """For work that waits, as on the log's store. Several threads may be in `handle` at once."""
    return lambda request: in_thread(WAITING, lambda: handle(request))


async def _receive(headers: Headers, receive: Receive) -> bytes:
    """The body. Starlette's own limit on size refuses in plain text, and it has none on time."""
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise HTTPException(415, "the body must not be compressed.")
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
        late = f"the body must arrive within {_UPLOAD_SECONDS} seconds."
        raise HTTPException(408, late, {"connection": "close"}) from None
    raise HTTPException(
        413, f"a body may be at most {MAX_BODY_BYTES >> 20} MiB. Split it, or use `demur score`."
    )
