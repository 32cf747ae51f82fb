"""POST /answers, and the reviewer's page."""

from collections.abc import Callable

from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from demur.review.answers.recording import record_answers
from demur.review.page.turns import Turn, take_turn
from demur.runtime.runner import Runner
from demur.serve._http.access import Level
from demur.serve._http.bodies import read_body
from demur.serve._http.routing import Request, always, json_response, page_files, route, waiting
from demur.serve._reviewing.bodies import Answers
from demur.serve._reviewing.log import Log


def routes(log: Log, runner: Callable[[], Runner]) -> list[Route]:
    """`runner` gives the model in force."""

    def answers(request: Request) -> Response:
        body = read_body(request.body, Answers)
        given = [(answer.decision_id or answer.id, answer.answer) for answer in body.answers]
        return json_response(record_answers(log.store, given, by=body.by))

    def turn(request: Request) -> Response:
        return json_response(take_turn(log.store, runner(), read_body(request.body, Turn)))

    return [
        route("POST", "/answers", Level.ANSWERER, waiting(answers)),
        route("POST", "/review/next", Level.REVIEWER, waiting(turn)),
        route("GET", "/review/", Level.ANYONE, always(RedirectResponse("../review", 308))),
        *page_files("demur.review.page", "/review"),
    ]
