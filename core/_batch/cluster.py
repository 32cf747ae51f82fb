"""Spreads the files of a job over the workers of a Dask cluster."""

import logging
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from demur._batch.job import Options, Summary
from demur._batch.parts import FilePart, score_part
from demur._errors import InputError, needs_extra
from demur._runner import Runner

with needs_extra("cluster"):
    from distributed import (
        Client,
        KilledWorker,
        LocalCluster,
        WorkerPlugin,
        as_completed,
        get_worker,
    )

_CONNECT_SECONDS = 10


class _LoadedModel(WorkerPlugin):
    """Dask sends this to each worker once, also to one that joins or restarts later."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    def setup(self, worker: object) -> None:
        self.runner = Runner(self.content, "the model", threads=1)


def _score_on_worker(plugin: str, part: FilePart, options: Options) -> Summary:
    return score_part(get_worker().plugins[plugin].runner, part, options, n_threads=1)  # type: ignore[attr-defined]


def score_on_cluster(
    address: str, runner: Runner, parts: Sequence[FilePart], options: Options
) -> Iterator[Summary]:
    """Each part's summary as it finishes. Dask runs a lost worker's parts again elsewhere."""
    with ExitStack() as stack:
        cluster = stack.enter_context(local_cluster(len(parts))) if address == "local" else address
        try:
            client = stack.enter_context(
                Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        plugin = f"demur-{secrets.token_hex(8)}"
        client.register_plugin(_LoadedModel(runner.content), name=plugin)
        stack.callback(client.unregister_worker_plugin, plugin)
        futures = [client.submit(_score_on_worker, plugin, p, options, pure=False) for p in parts]
        stack.callback(client.cancel, futures)
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                source = parts[futures.index(future)].source
                raise InputError(
                    f"workers kept dying while they scored {source}. See their logs; "
                    "a rerun skips the files that are finished."
                ) from None


def local_cluster(max_workers: int) -> LocalCluster:
    """Worker processes on loopback. Dask's defaults would listen on every interface."""
    return LocalCluster(
        n_workers=min(max_workers, os.cpu_count() or 1),
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )
