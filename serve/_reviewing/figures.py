"""What `demur monitor` says of the log, as metrics."""

import asyncio
import time
from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from demur.log.store import StoreError
from demur.review.monitoring.results import ModelStatus
from demur.review.monitoring.status import monitor
from demur.serve._http.prometheus import gauge
from demur.serve._http.routing import WAITING, in_thread
from demur.serve._reviewing.log import Log

_SCRAPE_SECONDS = 5
_FREE_SECONDS = 0.1  # figures that took longer are kept for a while, so that scrapes cost little
_FIGURES: dict[str, tuple[str, Callable[[ModelStatus], float | None]]] = {
    "alarm": ("1 if a promise is broken.", lambda m: m.alarm),
    "untested": ("1 if it is not known whether the promises hold.", lambda m: m.untested),
    "promised_error": ("The card's guarantee or aim.", lambda m: m.promise),
    "logged_decisions": ("Decisions in the log.", lambda m: m.decisions),
    "reject_rate": ("Their share of rejections.", lambda m: m.reject_rate),
    "backlog": ("Cases that wait for review.", lambda m: m.backlog),
    "backlog_age_seconds": ("The age of the oldest.", lambda m: m.backlog_age_seconds or 0),
    "spot_checks": ("Answered spot checks.", lambda m: m.spot_checks),
    "accepted_error": ("The error among accepted rows.", lambda m: m.accepted_error),
    "accepted_error_low": ("The low end of its 95% interval.", lambda m: _bound(m, 0)),
    "accepted_error_high": ("The high end of its 95% interval.", lambda m: _bound(m, 1)),
}


class LogFigures:
    """The figures are those of the whole log, so every replica gives the same."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._reading: asyncio.Future[list[Metric] | None] | None = None
        self._good_until = 0.0

    async def families(self) -> list[Metric]:
        if not self._reading or (self._reading.done() and time.monotonic() > self._good_until):
            self._reading = in_thread(WAITING, self._read)
        done, _ = await asyncio.wait([self._reading], timeout=_SCRAPE_SECONDS)
        families = done.pop().result() if done else None
        is_up = GaugeMetricFamily("demur_log_up", "1 if the log was read.", families is not None)
        return [is_up, *(families or ())]

    def _read(self) -> list[Metric] | None:
        started = time.thread_time()
        try:
            monitoring = monitor(self._log.store)
        except StoreError:
            return None
        self._good_until = time.monotonic() + 20 * (time.thread_time() - started - _FREE_SECONDS)
        meaning = "The exit status of demur monitor: 0 holds, 3 broken, 4 not known."
        status = GaugeMetricFamily("demur_status", meaning, monitoring.status)
        return [status, *_families([model for model in monitoring.models if model.in_use])]


def _families(models: list[ModelStatus]) -> Iterator[Metric]:
    for name, (meaning, figure) in _FIGURES.items():
        known = {m.model: value for m in models if (value := figure(m)) is not None}
        yield gauge(f"demur_{name}", meaning, "model", known)
    drift = GaugeMetricFamily("demur_drift", "Columns that drifted.", labels=["model", "column"])
    for model in models:
        for column in model.drifted:
            drift.add_metric([model.model, column.column], column.score)
    yield drift


def _bound(model: ModelStatus, end: int) -> float | None:
    return model.accepted_error_interval[end] if model.accepted_error_interval else None
