"""The routes behind the service's two pages. Their addresses are relative, to suit any prefix."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from demur.common.errors import InputError, collected_warnings
from demur.serve._access import HttpError, Level
from demur.serve._page.case import TypedCase, decide_case
from demur.serve._page.form import describe, version_of
from demur.serve._page.rows import in_page_words
from demur.serve._page.table import decide_table
from demur.serve._page.upload import Query, read_parts, scored_copy
from demur.serve._request import read_body
from demur.serve._route import (
    Request,
    Response,
    Route,
    Routes,
    computing,
    json_response,
    quick,
    static_file,
    waiting,
)
from demur.serve._worker import InForce, Worker

if TYPE_CHECKING:
    from demur.serve._log import Log

_MEDIA_TYPES = {
    ".html": b"text/html; charset=utf-8",
    ".css": b"text/css; charset=utf-8",
    ".js": b"text/javascript; charset=utf-8",
    ".svg": b"image/svg+xml",
}


def page_routes(worker: Worker) -> Routes:
    def trial(handle: Callable[[bytes, Query, InForce], object]) -> dict[str, Route]:
        respond = computing(lambda request: _respond(handle, request, worker.in_force()))
        return {"POST": Route(Level.CLIENT, respond, takes_query=True)}

    form = computing(lambda _: json_response(describe(worker.in_force())))
    return {
        **_static_files("demur.serve", "/"),
        "/_form": {"GET": Route(Level.CLIENT, form)},
        "/_row": trial(lambda body, _, now: decide_case(read_body(body, TypedCase), now)),
        "/_table": trial(lambda body, query, now: decide_table(read_parts(body, query, now), now)),
        "/_download": trial(scored_copy),
        **(_review_routes(worker, worker.log) if worker.log else _without_review()),
    }


def _respond(
    handle: Callable[[bytes, Query, InForce], object], request: Request, now: InForce
) -> Response:
    query = dict(parse_qsl(request.query.decode(errors="replace")))
    if query.get("version", version_of(now)) != version_of(now):
        raise HttpError(409, "the server's model or its cost has changed since this page loaded.")
    now.runner.reader.check_takes_tables()
    try:
        # A warning may quote a cell, so it is for the user and not for the server's log.
        with collected_warnings(quiet=True) as warnings:
            answer = handle(request.body, query, now)
    except InputError as error:
        raise InputError(in_page_words(str(error))) from None
    if isinstance(answer, dict):
        return json_response(answer | {"notices": list(map(in_page_words, warnings))})
    assert isinstance(answer, bytes)
    return Response(answer, b"application/octet-stream")


def _review_routes(worker: Worker, log: "Log") -> Routes:
    from demur.review._web.turns import Turn, take_turn

    def turn(request: Request) -> Response:
        asked = read_body(request.body, Turn)
        return json_response(take_turn(log.store, worker.in_force().runner, asked))

    without_slash = Response(b"", b"text/plain", [(b"location", b"../review")], 308)
    return {
        **_static_files("demur.review._web", "/review"),
        "/review/": {"GET": Route(Level.ANYONE, quick(lambda _: without_slash))},
        "/review/next": {"POST": Route(Level.REVIEWER, waiting(turn))},
    }


def _without_review() -> Routes:
    def refuse(_: Request) -> Response:
        raise HttpError(404, "there are no cases to review: start the server with --log.")

    return {"/review": {"GET": Route(Level.ANYONE, quick(refuse))}}


def _static_files(package: str, page_path: str) -> Routes:
    """The package's one HTML file is served at `page_path`."""
    routes = {}
    for file in (files(package) / "static").iterdir():
        suffix = PurePath(file.name).suffix
        if suffix in _MEDIA_TYPES:
            path = page_path if suffix == ".html" else f"/static/{file.name}"
            routes[path] = static_file(file.read_bytes(), _MEDIA_TYPES[suffix])
    return routes
