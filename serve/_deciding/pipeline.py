"""The way from a request for decisions to its response: read, decide, word, log and count."""

from collections.abc import Callable
from typing import Protocol

from starlette.responses import Response

from demur.columns.inputs import Inputs
from demur.serve._deciding.checking import CheckedRows
from demur.serve._deciding.running import Batcher, DecidedRows, decide
from demur.serve._http.routing import COMPUTING, Request, in_thread
from demur.serve._state.worker import InForce, Worker

Wording = Callable[[DecidedRows], Response]

_SMALL_BODY_BYTES = 256 << 10  # read in a few milliseconds, so not worth a thread


class Codec(Protocol):
    """How requests are written, and their responses."""

    def read(self, request: Request, now: InForce) -> tuple[CheckedRows, Wording]: ...

    def repeated(self, content: bytes) -> Response:
        """The response that had this content."""


class Pipeline:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._batcher = worker, Batcher()

    async def respond(self, codec: Codec, request: Request) -> Response:
        now = self._worker.in_force()
        if len(request.body) > _SMALL_BODY_BYTES:
            decided, response = await in_thread(
                COMPUTING, lambda: _decide_and_word(*codec.read(request, now))
            )
        else:
            rows, word = codec.read(request, now)
            if rows.is_light:
                decided = await self._batcher.decide(rows)
                response = word(decided)
            else:
                decided, response = await in_thread(COMPUTING, lambda: _decide_and_word(rows, word))

        if (log := self._worker.log) and decided.entry:
            earlier = await log.keep(decided.entry, request, bytes(response.body))
            if earlier is not None:
                response = codec.repeated(earlier)
                response.headers["idempotent-replayed"] = "true"
                return response
        inputs = decided.rows.inputs
        unknown = inputs.unknown if isinstance(inputs, Inputs) else {}
        self._worker.metrics.count_rows(decided.fields, unknown)
        return response

    def respond_now(self, codec: Codec, request: Request) -> Response:
        """For a caller in this process, which has no event loop to share."""
        now = self._worker.in_force()
        decided, response = _decide_and_word(*codec.read(request, now))
        if self._worker.log and decided.entry:
            self._worker.log.commit_now(decided.entry)
        return response


def _decide_and_word(rows: CheckedRows, word: Wording) -> tuple[DecidedRows, Response]:
    decided = decide(rows)
    return decided, word(decided)
