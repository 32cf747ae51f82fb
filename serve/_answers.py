"""POST /answers: true classes from another system, for the log."""

from dataclasses import asdict

from demur.serve._access import HttpError, Level
from demur.serve._contract import Answers
from demur.serve._request import read_body
from demur.serve._route import Request, Response, Route, Routes, json_response, waiting
from demur.serve._worker import Worker


def answer_routes(worker: Worker) -> Routes:
    @waiting
    def answers(request: Request) -> Response:
        if not worker.log:
            raise HttpError(404, "this server keeps no log. Start it with --log, or DEMUR_LOG.")
        from demur.review._answers import record_answers

        body = read_body(request.body, Answers)
        given = [(answer.decision_id or answer.id, answer.answer) for answer in body.answers]
        return json_response(asdict(record_answers(worker.log.store, given, by=body.by)))

    return {"/answers": {"POST": Route(Level.ANSWERER, answers)}}
