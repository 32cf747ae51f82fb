"""Runs the members' fits side by side, one thread each.

The products are too small to split well, and threads that wait for each other at every product
crawl beside any other busy process. This way the number of cores does not change the model, either.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import TypeVar

import torch

from demur.common.cpus import usable_cpus
from demur.train._rows import Progress

Result = TypeVar("Result")


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def side_by_side(jobs: Sequence[Callable[[Progress], Result]], progress: Progress) -> list[Result]:
    """Each job's result. An error or Ctrl-C stops the others when they next report progress."""
    done, stop = [0.0] * len(jobs), Event()

    def report(at: int, share: float) -> None:
        if stop.is_set():
            raise CancelledError
        done[at] = share

    with ThreadPoolExecutor(usable_cpus()) as pool:
        futures = [pool.submit(job, partial(report, at)) for at, job in enumerate(jobs)]
        try:
            waiting = set(futures)
            while waiting:
                finished, waiting = wait(waiting, 0.2, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                    done[futures.index(future)] = 1
                progress(sum(done) / len(done))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    return lambda share: progress(start + share * (stop - start))
