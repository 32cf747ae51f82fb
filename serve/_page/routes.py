"""The routes behind the page. Its addresses are relative, to suit any prefix."""

from collections.abc import Callable
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from demur.common.errors import InputError, collected_warnings
from demur.serve._http.access import Level
from demur.serve._http.bodies import read_body
from demur.serve._http.routing import Request, computing, json_response, page_files, route
from demur.serve._page.case import TypedCase, decide_case
from demur.serve._page.form import describe, version_of
from demur.serve._page.rows import in_page_words
from demur.serve._page.table import decide_table
from demur.serve._page.upload import Query, read_parts, scored_copy
from demur.serve._state.worker import InForce, Worker


def page_routes(worker: Worker) -> list[Route]:
    def trial(path: str, handle: Callable[[bytes, Query, InForce], object]) -> Route:
        respond = computing(lambda request: _respond(handle, request, worker.in_force()))
        return route("POST", path, Level.CLIENT, respond, takes_query=True)

    form = computing(lambda _: json_response(describe(worker.in_force())))
    return [
        *page_files("demur.serve._page", "/"),
        route("GET", "/_form", Level.CLIENT, form),
        trial("/_row", lambda body, _, now: decide_case(read_body(body, TypedCase), now)),
        trial("/_table", lambda body, query, now: decide_table(read_parts(body, query, now), now)),
        trial("/_download", scored_copy),
    ]


def _respond(
    handle: Callable[[bytes, Query, InForce], object], request: Request, now: InForce
) -> Response:
    query = dict(parse_qsl(request.query.decode(errors="replace")))
    if query.get("version", version_of(now)) != version_of(now):
        raise HTTPException(409, "the server's model or cost has changed since this page loaded.")
    now.runner.reader.check_takes_tables()
    try:
        # A warning may quote a cell, so it is for the user and not for the server's log.
        with collected_warnings(in_page_words, quiet=True) as warnings:
            answer = handle(request.body, query, now)
    except InputError as error:
        raise HTTPException(400, error.worded(in_page_words)) from None
    if isinstance(answer, dict):  # a labelled file is read twice, which repeats some warnings
        return json_response(answer | {"notices": list(dict.fromkeys(warnings))})
    return Response(answer, media_type="application/octet-stream")
