"""What runs the tasks of a scoring run: threads here, or the processes of a cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from demur.runtime.runner import Runner

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """A pool that runs tasks, each of which takes the model.

    Attributes:
        start: begins a task, and returns a function that waits for its result.
        n_waiting: returns how many tasks at a time keep all the workers busy.
    """

    start: Callable[[Callable[[Runner], Any]], Callable[[], Any]]
    n_waiting: Callable[[], int]

    def in_order(self, tasks: Iterable[Callable[[Runner], Result]]) -> Generator[Result]:
        """Yield the tasks' results, with only a few of them running or waiting at any time."""
        waiting = deque[Callable[[], Result]]()
        for task in tasks:
            waiting.append(self.start(task))
            if len(waiting) > self.n_waiting():
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()


@contextmanager
def threads(runner: Runner, n_threads: int) -> Iterator[Workers]:
    """Start threads, which suffice because Arrow and onnxruntime release Python's lock."""
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield Workers(lambda task: pool.submit(task, runner).result, lambda: n_threads + 1)
    finally:
        pool.shutdown(cancel_futures=True)
