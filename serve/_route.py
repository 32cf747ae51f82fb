"""What a route is made of, and the threads on which its work may be done."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from pydantic_core import to_json

from demur.serve._access import Header, Headers, Level

T = TypeVar("T")

# One thread: large requests take turns, and the event loop stays free for the rest.
COMPUTING = ThreadPoolExecutor(1)
WAITING = ThreadPoolExecutor(4)

_PAGE_HEADERS = (
    (b"content-security-policy", b"default-src 'self'; form-action 'none'; frame-ancestors 'none'"),
    (b"cache-control", b"no-cache"),
)


@dataclass(slots=True)
class Request:
    """Header names are in lower case, and `query` is the raw query string."""

    body: bytes
    headers: Headers
    query: bytes = b""


@dataclass(slots=True)
class Response:
    content: bytes
    media_type: bytes = b"application/json"
    headers: Iterable[Header] = ()
    status: int = 200


Handler = Callable[[Request], Awaitable[Response]]
PlainHandler = Callable[[Request], Response]


@dataclass(frozen=True)
class Route:
    """How one method of one path is answered.

    Attributes:
        handle: may raise `InputError` for a 400, or `HttpError`. With none, BentoML answers.
        takes_query: whether query parameters are let through. Otherwise they are refused, since
            `?cost=0.3` must not be passed over.
    """

    level: Level
    handle: Handler | None
    takes_query: bool = False


Routes = dict[str, dict[str, Route]]  # by path and then method


def json_response(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status=status)


def in_thread(threads: ThreadPoolExecutor, work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(threads, work)


def quick(handle: PlainHandler) -> Handler:
    """For work of a millisecond or so, which is done on the event loop."""

    async def on_the_loop(request: Request) -> Response:
        return handle(request)

    return on_the_loop


def computing(handle: PlainHandler) -> Handler:
    """For work that keeps the processor busy."""
    return lambda request: in_thread(COMPUTING, lambda: handle(request))


def waiting(handle: PlainHandler) -> Handler:
    """For work that waits, as on the log's store. Several threads may be in `handle` at once."""
    return lambda request: in_thread(WAITING, lambda: handle(request))


def static_file(content: bytes, media_type: bytes) -> dict[str, Route]:
    """The methods of a page's file, which anyone may read."""
    handle = quick(lambda _: Response(content, media_type, _PAGE_HEADERS))
    return dict.fromkeys(("GET", "HEAD"), Route(Level.ANYONE, handle, takes_query=True))
