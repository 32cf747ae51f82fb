"""Runs the model for checked requests, together if several are waiting, and words the answers."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from demur._decisions import Decisions
from demur._inputs import Inputs
from demur._runner import Costs, Runner
from demur.serve._metrics import Metrics

PredictResponse = dict[str, Any]

_FIELDS = ("prediction", "rejected", "best_guess", "confidence", "reason", "detail", "cost")


@dataclass(frozen=True, slots=True)
class CheckedRows:
    """A request's rows and cost, as read for one model."""

    runner: Runner
    inputs: Inputs
    cost: Costs
    probabilities: bool


def decide_together(jobs: Sequence[CheckedRows], metrics: Metrics) -> list[PredictResponse]:
    """One answer for each of these jobs, which share a model, from one run of its graph."""
    runner = jobs[0].runner
    bounds = [0, *accumulate(len(job.inputs) for job in jobs)]
    spans = [slice(start, end) for start, end in pairwise(bounds)]
    costs = np.empty(bounds[-1])
    for job, span in zip(jobs, spans, strict=True):
        costs[span] = job.cost
    inputs = Inputs(
        np.concatenate([job.inputs.numbers for job in jobs]),
        np.concatenate([job.inputs.categories for job in jobs]),
    )
    decisions = runner.decide(inputs, costs).in_words(runner.card)
    results = _results(decisions)
    metrics.count_results(results)

    answers = []
    for job, span in zip(jobs, spans, strict=True):
        if job.probabilities and decisions.probabilities is not None:
            for result, row in zip(results[span], decisions.probabilities[span], strict=True):
                result["probabilities"] = dict(zip(runner.card.classes, row.tolist(), strict=True))
        cost = job.cost if isinstance(job.cost, float) else None
        answers.append({"results": results[span], "cost": cost, "model": runner.content_hash})
    return answers


def _results(decisions: Decisions) -> list[dict[str, Any]]:
    columns = [getattr(decisions, name).tolist() for name in _FIELDS]
    return [dict(zip(_FIELDS, row, strict=True)) for row in zip(*columns, strict=True)]


class Batcher:
    """Answers together the jobs that arrive in one turn of the event loop. None waits for another.

    Eight rows take the graph little longer than one does, as most of its time goes on reading
    weights. BentoML's own batching ticks once a millisecond, which is longer than a request.
    """

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._waiting: list[tuple[CheckedRows, asyncio.Future[PredictResponse]]] = []

    def answer(self, job: CheckedRows) -> asyncio.Future[PredictResponse]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        future = loop.create_future()
        self._waiting.append((job, future))
        return future

    def _answer_waiting(self) -> None:
        waiting = [(job, future) for job, future in self._waiting if not future.cancelled()]
        self._waiting = []
        for _, of_one_model in groupby(waiting, lambda pair: pair[0].runner):
            self._answer_together(list(of_one_model))

    def _answer_together(
        self, waiting: list[tuple[CheckedRows, asyncio.Future[PredictResponse]]]
    ) -> None:
        jobs, futures = zip(*waiting, strict=True)
        try:
            answers = decide_together(jobs, self._metrics)
        except Exception as error:  # or these requests would never be answered
            if len(waiting) == 1:
                futures[0].set_exception(error)
            else:  # a wrapped classifier can fail on one row, which is no fault of the others
                for pair in waiting:
                    self._answer_together([pair])
        else:
            for future, answer in zip(futures, answers, strict=True):
                future.set_result(answer)
