"""Prometheus metrics, summed over workers. No label takes its value from a request.

Each worker adds to its own record in shared memory, from its event loop alone. prometheus_client's
own mode for several processes needs named files that stay in place, and a call for each row.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from http import HTTPStatus
from typing import Any

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from demur.card.schema import Card
from demur.runtime.decisions import REASONS, REJECTIONS
from demur.serve._http.prometheus import counter
from demur.serve._state.shared import SharedState

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, np.inf)
_CONFIDENCES = (0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1, np.inf)
_STATUSES = {status.value: at for at, status in enumerate(HTTPStatus)}
_MAX_ROUTES = 100
_MAX_NEW_CLASSES = 1000


class Metrics:
    """The counts of the worker at `position`, which a worker that replaces it carries on."""

    def __init__(self, state: SharedState, position: int = 0, n_positions: int = 1) -> None:
        first = state.first_card()
        self._state, self._classes = state, _positions(first.classes)
        self._columns = _positions(first.numbers + first.categories)
        self._routes = _positions(["other"])
        shapes = {
            "accepted": len(first.classes) + _MAX_NEW_CLASSES + 1,  # the last is for any more
            "rejected": len(REASONS),
            "confidences": len(_CONFIDENCES) + 1,  # a histogram's last slot is its sum
            "unknown": len(self._columns),
            "statuses": (_MAX_ROUTES, len(_STATUSES)),
            "seconds": (_MAX_ROUTES, len(_SECONDS) + 1),
        }
        record = np.dtype([(name, float, shape) for name, shape in shapes.items()])
        self._all = np.frombuffer(state.counts(n_positions * record.itemsize), record)
        self._own: dict[str, Any] = {name: self._all[name][position].data for name in shapes}

    def declare_routes(self, paths: Iterable[str]) -> None:
        self._routes = _positions(["other", *dict.fromkeys(paths)])

    def count_rows(self, fields: Mapping[str, list[Any]], unknown: Mapping[str, int]) -> None:
        accepted, rejected, confidences, *_ = self._own.values()
        for reason, guess in zip(fields["reason"], fields["best_guess"], strict=True):
            if reason:
                rejected[REASONS.index(reason)] += 1
            else:
                if guess not in self._classes:
                    self._classes = _positions(self._state.classes())
                accepted[min(self._classes[guess], len(accepted) - 1)] += 1
        for confidence in fields["confidence"]:
            confidences[bisect_left(_CONFIDENCES, confidence)] += 1
        confidences[-1] += sum(fields["confidence"])
        for column, n_cells in unknown.items():
            self._own["unknown"][self._columns[column]] += n_cells

    def count_request(self, path: str, status: int, seconds: float) -> None:
        route = self._routes.get(path, 0)
        self._own["statuses"][route, _STATUSES[status]] += 1
        self._own["seconds"][route, bisect_left(_SECONDS, seconds)] += 1
        self._own["seconds"][route, -1] += seconds

    def families(self, card: Card) -> Iterator[Metric]:
        """Each class, reason and column starts at 0, so that a rate sees its first row."""
        total = {name: self._all[name].sum(axis=0) for name in self._own}
        accepted = dict(zip(self._state.classes(), total["accepted"][:-1], strict=False))
        yield counter("demur_decisions", "Accepted rows, by class.", "class", accepted)
        rejected = dict(zip(REJECTIONS, total["rejected"][1:], strict=False))
        yield counter("demur_rejections", "Rejected rows, by reason.", "reason", rejected)
        known = [name for name in card.categories if card.known_categories[name]]
        unknown = {name: total["unknown"][self._columns[name]] for name in known}
        yield counter("demur_unknown_categories", "Cells unseen in training.", "column", unknown)
        confidence = HistogramMetricFamily("demur_confidence", "Confidence of each row.")
        confidence.add_metric([], *_histogram(_CONFIDENCES, total["confidences"]))
        yield confidence

        requests = CounterMetricFamily("demur_requests", "Requests.", labels=["route", "status"])
        seconds = HistogramMetricFamily("demur_request_seconds", "Time taken.", labels=["route"])
        for path, at in self._routes.items():
            for status, n_requests in zip(_STATUSES, total["statuses"][at], strict=True):
                if n_requests:
                    requests.add_metric([path, str(status)], n_requests)
            if total["statuses"][at].any():
                seconds.add_metric([path], *_histogram(_SECONDS, total["seconds"][at]))
        yield from (requests, seconds)


def _histogram(bounds: Iterable[float], slots: Any) -> tuple[list[tuple[str, float]], float]:
    return list(zip(map(floatToGoString, bounds), slots[:-1].cumsum(), strict=True)), slots[-1]


def _positions(keys: Sequence[Any]) -> dict[Any, int]:
    return {key: at for at, key in enumerate(keys)}
