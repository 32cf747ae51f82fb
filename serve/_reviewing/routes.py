"""POST /answers, and the reviewer's page."""

from collections.abc import Callable

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from demur.common.errors import InputError
from demur.log.requests import keep_response, replays
from demur.review.answers.recording import AnswerSource, read_answers, record_answers
from demur.review.page.turns import Turn, take_turn
from demur.review.queues.reopening import judge_reviewers
from demur.runtime.runner import Runner
from demur.serve._http.access import Level
from demur.serve._http.bodies import read_body
from demur.serve._http.routing import (
    JSON,
    Request,
    always,
    json_response,
    page_files,
    route,
    waiting,
)
from demur.serve._reviewing.bodies import Answered, Answers
from demur.serve._reviewing.log import Log, keyed_request


def routes(log: Log, runner: Callable[[], Runner]) -> list[Route]:
    """`runner` gives the model in force."""

    def answers(request: Request) -> Response:
        body = read_body(request.body, Answers)
        given = [(answer.decision_id or answer.id, answer.answer) for answer in body.answers]
        name, store = body.by.strip(), log.store
        source = AnswerSource(name or "POST /answers", is_named=bool(name), is_truth=body.truth)
        labels, n_unknown = read_answers(store, given, is_truth=body.truth)
        keyed = keyed_request(request, b"")
        with store.writing() as connection:
            (earlier,) = replays(connection, [keyed])
            if isinstance(earlier, InputError):
                raise HTTPException(422, str(earlier))
            if earlier is not None:
                return Response(earlier, 200, {"idempotent-replayed": "true"}, JSON)
            done = record_answers(store, connection, labels, source)
            counts = Answered(done.new, done.corrected, done.unchanged, n_unknown)
            response = json_response(msgspec.to_builtins(counts))
            if keyed:
                keep_response(connection, keyed._replace(response=bytes(response.body)))
        judge_reviewers(store, lazily=True)
        return response

    def turn(request: Request) -> Response:
        return json_response(take_turn(log.store, runner(), read_body(request.body, Turn)))

    return [
        route("POST", "/answers", Level.ANSWERER, waiting(answers)),
        route("POST", "/review/next", Level.REVIEWER, waiting(turn)),
        route("GET", "/review/", Level.ANYONE, always(RedirectResponse("../review", 308))),
        *page_files("demur.review.page", "/review"),
    ]
