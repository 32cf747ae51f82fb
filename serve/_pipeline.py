"""The way from a request for decisions to its response: read, decide, word, log and count."""

from collections.abc import Callable
from typing import Protocol

from demur.columns.inputs import Inputs, notice_absent
from demur.serve._access import HttpError
from demur.serve._checking import CheckedRows
from demur.serve._deciding import Batcher, DecidedRows, decide
from demur.serve._route import COMPUTING, Request, Response, in_thread
from demur.serve._worker import InForce, Worker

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
        self._known_absent: frozenset[str] = frozenset()

    async def respond(self, codec: Codec, request: Request) -> Response:
        if len(request.body) > _SMALL_BODY_BYTES:
            decided, response = await in_thread(
                COMPUTING, lambda: _decide_and_word(*self._read(codec, request))
            )
        else:
            rows, word = self._read(codec, request)
            if rows.is_light:
                decided = await self._batcher.decide(rows)
                response = word(decided)
            else:
                decided, response = await in_thread(COMPUTING, lambda: _decide_and_word(rows, word))

        if (log := self._worker.log) and decided.entry:
            log.make_repeatable(decided.entry, request, response)
            earlier = await log.commit(decided.entry)
            if isinstance(earlier, Exception):
                raise HttpError(422, str(earlier))
            if earlier is not None:
                response = codec.repeated(earlier)
                response.headers = [*response.headers, (b"idempotent-replayed", b"true")]
                return response
        inputs = decided.rows.inputs
        unknown = inputs.unknown if isinstance(inputs, Inputs) else {}
        self._worker.metrics.count_rows(decided.fields, unknown)
        return response

    def respond_now(self, codec: Codec, request: Request) -> Response:
        """For a caller in this process, which has no event loop to share."""
        decided, response = _decide_and_word(*self._read(codec, request))
        if self._worker.log and decided.entry:
            self._worker.log.commit_now(decided.entry)
        return response

    def _read(self, codec: Codec, request: Request) -> tuple[CheckedRows, Wording]:
        rows, word = codec.read(request, self._worker.in_force())
        if isinstance(rows.inputs, Inputs) and (new := rows.inputs.absent - self._known_absent):
            self._known_absent |= new
            notice_absent(new)
        return rows, word


def _decide_and_word(rows: CheckedRows, word: Wording) -> tuple[DecidedRows, Response]:
    decided = decide(rows)
    return decided, word(decided)
