"""The workers of a Dask cluster."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from logging.handlers import BufferingHandler
from typing import Any

from demur.batch.workers import Workers
from demur.common.cpus import usable_cpus
from demur.common.errors import InputError, needs_extra, notices
from demur.runtime.runner import Runner

with needs_extra("cluster"):
    from distributed import Client, Future, KilledWorker, LocalCluster, WorkerPlugin, get_worker

CONNECT_SECONDS = 10
LOOK_SECONDS = 3
PATIENCE_SECONDS = 600  # without any worker. A cluster that scales up on demand needs minutes


class _LoadedModel(WorkerPlugin):
    """Dask sends this to each worker once, also to one that joins or restarts later."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def setup(self, worker: object) -> None:
        self.runner = Runner(self.content, "the model", threads=1)


def _run_on_worker(plugin: str, task: Callable[[Runner], Any]) -> tuple[Any, list[str]]:
    """Return the task's result and its warnings, which nobody would see in a worker's log."""
    warnings = BufferingHandler(1000)
    notices.addHandler(warnings)
    try:
        result = task(get_worker().plugins[plugin].runner)  # type: ignore[attr-defined]
    finally:
        notices.removeHandler(warnings)
    return result, [record.getMessage() for record in warnings.buffer]


@contextmanager
def cluster_workers(address: str, runner: Runner) -> Iterator[Workers]:
    """Connect to a cluster. Dask runs a lost worker's tasks again elsewhere."""
    with ExitStack() as stack:
        cluster = stack.enter_context(local_cluster()) if address == "local" else address
        try:
            client = stack.enter_context(
                Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        for role, run in ("scheduler", client.run_on_scheduler), ("workers", client.run):
            try:
                run(import_module, "demur.batch.workers")
            except ImportError as error:
                raise InputError(
                    f"the {role} of the cluster at {address} cannot run this demur ({error}). "
                    'Install the same version of "demur[cluster]" on the scheduler and each worker.'
                ) from None
        tasks = _Tasks(client, address)
        client.register_plugin(_LoadedModel(runner.content), name=tasks.plugin)
        stack.callback(client.unregister_worker_plugin, tasks.plugin)
        yield Workers(tasks.start, lambda: 3 * tasks.n_threads + 2)


class _Tasks:
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._warned = set[str]()
        self._n_threads, self._looked = 0, -float("inf")
        self.plugin = f"demur-{secrets.token_hex(8)}"

    @property
    def n_threads(self) -> int:
        if time.monotonic() - self._looked >= LOOK_SECONDS / 2:
            self._n_threads, self._looked = sum(self._client.nthreads().values()), time.monotonic()
        return self._n_threads

    def start(self, task: Callable[[Runner], Any]) -> Callable[[], Any]:
        future = self._client.submit(_run_on_worker, self.plugin, task, pure=False)
        return lambda: self._result(future)

    def _result(self, future: Future) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                try:
                    result, warnings = future.result(LOOK_SECONDS)
                except KilledWorker:
                    raise InputError(
                        f"workers of the cluster at {self._address} kept dying on the same rows. "
                        "See their logs; a rerun into a folder skips the files that are finished."
                    ) from None
                for warning in warnings:
                    self._warn_once(warning)
                return result
            if self.n_threads:
                deadline = time.monotonic() + PATIENCE_SECONDS
            else:
                self._warn_once(f"The cluster at {self._address} has no workers. Waiting for one.")
        raise InputError(
            f"the cluster at {self._address} has had no workers for {PATIENCE_SECONDS} seconds."
        )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            notices.warning("%s", message)


def local_cluster(n_workers: int | None = None) -> LocalCluster:
    """Worker processes on loopback. Dask's defaults would listen on every interface."""
    return LocalCluster(
        n_workers=usable_cpus() if n_workers is None else n_workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )
