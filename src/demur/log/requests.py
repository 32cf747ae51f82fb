"""Requests with an Idempotency-Key, whose responses are kept so that a retry changes nothing."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, insert, select

from demur.common.errors import InputError, quoted
from demur.log.schema import requests
from demur.log.store import in_batches

Replay = bytes | InputError | None
"""None for a new request. For a repeated one, its first response or why that cannot be given."""

_STORED = select(requests.c.key, requests.c.fingerprint, requests.c.response).where(
    requests.c.key.in_(bindparam("keys"))
)


class KeyedRequest(NamedTuple):
    """A request's Idempotency-Key, a hash of its body, and its response."""

    key: str
    fingerprint: str
    response: bytes

    @property
    def hashed_key(self) -> str:
        return hashlib.sha256(self.key.encode(errors="backslashreplace")).hexdigest()[:32]

    def as_row(self, serials: range) -> dict[str, Any]:
        """Return its row in the log, given the serials of its decisions."""
        return {
            "key": self.hashed_key,
            "fingerprint": self.fingerprint,
            "first_decision": serials[0],
            "last_decision": serials[-1],
            "response": self.response,
        }


def replays(connection: Connection, received: Sequence[KeyedRequest | None]) -> list[Replay]:
    """Check each request against the log, and against those before it in the list."""
    earlier = {
        key: (fingerprint, response)
        for keys in in_batches([request.hashed_key for request in received if request])
        for key, fingerprint, response in connection.execute(_STORED, {"keys": keys})
    }
    found: list[Replay] = []
    for request in received:
        if request and request.hashed_key in earlier:
            found.append(_replay(request, *earlier[request.hashed_key]))
            continue
        if request:
            earlier[request.hashed_key] = request.fingerprint, request.response
        found.append(None)
    return found


def keep_response(connection: Connection, request: KeyedRequest) -> None:
    """Store the response to a request that logged no decision."""
    connection.execute(insert(requests).values(request.as_row(range(1))))


def _replay(request: KeyedRequest, fingerprint: str, response: bytes | None) -> Replay:
    used = f"the Idempotency-Key {quoted(request.key)} was used before"
    if fingerprint != request.fingerprint:
        return InputError(f"{used}, with another request. Give each request a key of its own.")
    if response is None:
        return InputError(f"{used}, and its rows have been forgotten.")
    return response
