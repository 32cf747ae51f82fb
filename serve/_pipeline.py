"""The way from a request for decisions to its response: read, decide, word, log and count."""

from collections.abc import Callable
from typing import Any, Protocol

from demur._inputs import Inputs, notice_absent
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
        worker = self._worker
        if len(request.body) > _SMALL_BODY_BYTES:
            prepared = await in_thread(
                COMPUTING, lambda: self._prepare(request, *self._read(codec, request))
            )
        else:
            rows, word = self._read(codec, request)
            if rows.is_light:
                prepared = self._prepare(request, rows, word, await self._batcher.decide(rows))
            else:
                prepared = await in_thread(COMPUTING, lambda: self._prepare(request, rows, word))
        response, entry, counted = prepared

        if worker.log and (earlier := await worker.log.commit(entry)) is not None:
            if isinstance(earlier, Exception):
                raise HttpError(422, str(earlier))
            response = codec.repeated(earlier)
            response.headers = [*response.headers, (b"idempotent-replayed", b"true")]
        else:
            worker.metrics.count_rows(*counted)
        return response

    def respond_now(self, codec: Codec, request: Request) -> Response:
        """For a caller in this process, which has no event loop to share."""
        response, entry, _ = self._prepare(request, *self._read(codec, request))
        if self._worker.log:
            self._worker.log.commit_now(entry)
        return response

    def _read(self, codec: Codec, request: Request) -> tuple[CheckedRows, Wording]:
        rows, word = codec.read(request, self._worker.in_force())
        if isinstance(rows.inputs, Inputs) and (new := rows.inputs.absent - self._known_absent):
            self._known_absent |= new
            notice_absent(new)
        return rows, word

    def _prepare(
        self, request: Request, rows: CheckedRows, word: Wording, decided: DecidedRows | None = None
    ) -> tuple[Response, Any, tuple[Any, Any]]:
        """The response, its entry for the log, and what the metrics count once it is sent."""
        decided = decided or decide(rows)
        inputs = rows.inputs if isinstance(rows.inputs, Inputs) else None
        entry = None
        if recorder := rows.now.recorder:
            entry = recorder.entry(inputs, decided.decisions(), kept=rows.kept)
            decided.fields["decision_id"] = entry.ids
        response = word(decided)
        if entry and self._worker.log:
            self._worker.log.make_repeatable(entry, request, response)
        return response, entry, (decided.fields, inputs.unknown if inputs else {})
