"""Prometheus metrics, summed over workers. No label takes its value from a request."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_CONFIDENCES = (0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1)


class Metrics:
    def __init__(self, folder: Path) -> None:
        self._registry = CollectorRegistry()
        own: CollectorRegistry | None = self._registry
        if _FOLDER_VARIABLE in os.environ:
            # BentoML's own folder is shared by every server of this user, and wiped by each start.
            folder.mkdir(exist_ok=True)
            os.environ[_FOLDER_VARIABLE], own = str(folder), None
            MultiProcessCollector(self._registry)

        def counter(name: str, meaning: str, *labels: str) -> Any:
            return cache(Counter(name, meaning, labels, registry=own).labels)

        self._accepted = counter("demur_decisions", "Accepted rows, by class.", "class")
        self._rejected = counter("demur_rejections", "Rejected rows, by reason.", "reason")
        self._requests = counter("demur_requests", "Answered requests.", "route", "status")
        self._confidence = Histogram(
            "demur_confidence", "Confidence of each row.", buckets=_CONFIDENCES, registry=own
        )
        seconds = Histogram(
            "demur_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=own
        )
        self._seconds = cache(seconds.labels)

    def declare_classes(self, classes: list[str]) -> None:
        """Start each series at 0, so that a rate sees its first row."""
        for name in classes:
            self._accepted(name)
        for reason in ("uncertain", "unfamiliar"):
            self._rejected(reason)

    def count_results(self, results: list[dict[str, Any]]) -> None:
        for result in results:
            self._confidence.observe(result["confidence"])
            if result["rejected"]:
                self._rejected(result["reason"]).inc()
            else:
                self._accepted(result["best_guess"]).inc()

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def render(self, *, model: str, cost: float, n_swaps: int, n_refused: int) -> bytes:
        info = GaugeMetricFamily("demur_model_info", "The model in force.", labels=["model"])
        info.add_metric([model], 1)
        files = CounterMetricFamily("demur_model_swaps", "New model files.", labels=["outcome"])
        files.add_metric(["accepted"], n_swaps)
        files.add_metric(["refused"], n_refused)
        default = GaugeMetricFamily("demur_cost", "The default cost in force.", cost)
        return generate_latest(self._registry) + generate_latest(_Given(default, info, files))


class _Given(Collector):
    def __init__(self, *metrics: Metric) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        yield from self._metrics
