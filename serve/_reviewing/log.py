"""Commits a worker's decisions to the log, in groups."""

import asyncio
import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import perf_counter

from starlette.exceptions import HTTPException

from demur.common.errors import InputError, notices
from demur.log.recorder import Entry, Recorder
from demur.log.requests import KeyedRequest, Replay
from demur.log.store import Store, StoreError
from demur.log.writing import append
from demur.policy.policy import Policy
from demur.serve._http.routing import Request, in_thread
from demur.serve._settings import Settings

_LOCK_SECONDS = 5  # to wait for another writer
_COMMIT_SECONDS = 10  # to wait for a store that has frozen
_GATHERING_SECONDS = 0.01
_TURNS_A_REQUEST = 8  # of the event loop, from one response to the same client's next commit


def keyed_request(request: Request, content: bytes) -> KeyedRequest | None:
    if (key := request.headers.get(b"idempotency-key")) is None:
        return None
    if not key.strip():  # or every request of a careless client would have the same
        raise InputError("the Idempotency-Key is empty. Give each request its own.")
    return KeyedRequest(
        key.decode("latin-1"), hashlib.sha256(request.body).hexdigest()[:32], content
    )


class Log:
    """Requests that are under way together share a commit. A lone request waits for nothing."""

    Down = StoreError

    def __init__(self, settings: Settings) -> None:
        assert settings.log
        self._settings, self._location = settings, settings.log
        self._store: Store | None = None
        self._opening = threading.Lock()
        self._writer = ThreadPoolExecutor(1)
        self._waiting: list[tuple[Entry | None, asyncio.Future[Replay]]] = []
        self._committing: asyncio.Task[None] | None = None
        self._is_down = False

    @property
    def store(self) -> Store:
        """Opened on first use, so that a worker can start while the store is down."""
        with self._opening:
            try:
                self._store = self._store or Store(self._location, patience=_LOCK_SECONDS)
            except InputError as error:  # the log was there at the start, and no caller is to blame
                raise StoreError(str(error)) from None
            return self._store

    def create(self, policy: Policy) -> None:
        """Make the log when the server starts. One that vanishes later is not made again."""
        self.recorder("", policy)
        with Store(self._location, create=True) as store:
            store.ping()

    def close(self) -> None:
        """The last connection to close folds SQLite's write-ahead log into the database's file."""
        with self._opening:
            if self._store:
                with suppress(StoreError):
                    self._store.purge(tries=1)  # which works even while other workers are open
                self._store.close()

    def recorder(self, model: str, policy: Policy) -> Recorder:
        settings = self._settings
        return Recorder(
            model,
            policy,
            id_column=settings.id_column,
            spot_check=settings.spot_check,
            keep=settings.keep or (),
        )

    async def keep(self, entry: Entry, request: Request, content: bytes) -> bytes | None:
        """Return once the entry is on disk, or else give the response that its key got before."""
        entry.request = keyed_request(request, content)
        earlier = await self._commit(entry)
        if isinstance(earlier, InputError):
            raise HTTPException(422, str(earlier))
        return earlier

    async def ping(self) -> None:
        """Raise `Down` unless an entry could be kept now."""
        await self._commit(None)

    def _commit(self, entry: Entry | None) -> asyncio.Future[Replay]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((entry, future))
        self._committing = self._committing or asyncio.create_task(self._commit_waiting())
        return future

    def commit_now(self, entry: Entry) -> None:
        append(self.store, [entry])

    async def _commit_waiting(self) -> None:
        while self._waiting:
            await self._let_group_grow()
            group, self._waiting = self._waiting, []
            try:
                outcomes = iter(await self._append([entry for entry, _ in group if entry]))
            except Exception as error:  # or these requests would never be answered
                for _, future in group:
                    if not future.cancelled():
                        future.set_exception(error)
                continue
            for entry, future in group:
                outcome = next(outcomes) if entry else None
                if not future.cancelled():
                    future.set_result(outcome)
        self._committing = None

    async def _let_group_grow(self) -> None:
        """Wait a moment while more requests keep arriving, so that they share this commit."""
        deadline, n_waiting = perf_counter() + _GATHERING_SECONDS, 0
        while n_waiting < len(self._waiting) and perf_counter() < deadline:
            n_waiting = len(self._waiting)
            for _ in range(_TURNS_A_REQUEST):
                await asyncio.sleep(0)

    async def _append(self, entries: list[Entry]) -> list[Replay]:
        try:
            async with asyncio.timeout(_COMMIT_SECONDS):
                outcomes = await in_thread(
                    self._writer, lambda: append(self.store, entries) if entries else self._ping()
                )
        except (StoreError, TimeoutError) as error:
            cause = str(error) or f"the log has not answered for {_COMMIT_SECONDS} seconds."
            if not self._is_down:
                notices.error("No row is decided until the log is back: %s", cause)
            self._is_down = True
            raise StoreError(cause) from None
        if self._is_down:
            notices.info("The log is back.")
        self._is_down = False
        return outcomes

    def _ping(self) -> list[Replay]:
        self.store.ping()
        return []
