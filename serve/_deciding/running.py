"""Runs the model for checked requests, together if several are waiting."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from demur.columns.inputs import Inputs
from demur.runtime.decisions import Decisions
from demur.runtime.explain.reasons import explain
from demur.runtime.runner import Costs
from demur.serve._deciding.checking import CheckedRows

if TYPE_CHECKING:
    from demur.log.recorder import Entry

FIELDS = ("prediction", "rejected", "best_guess", "confidence", "reason", "detail", "cost")


@dataclass(slots=True)
class DecidedRows:
    """One request's part of a run of the graph.

    Attributes:
        fields: a list of each row's values, by the name that a result gives them.
        probabilities: [rows, classes], if they were asked for.
        entry: for the log, if there is one.
    """

    rows: CheckedRows
    fields: dict[str, list[Any]]
    probabilities: Any = None
    entry: "Entry | None" = None


def decide(rows: CheckedRows) -> DecidedRows:
    runner, inputs = rows.now.runner, rows.inputs
    if isinstance(inputs, Inputs):
        return _decide_inputs(inputs, rows.cost, [rows])[0]
    return _split(runner.decide_tensors(inputs, rows.cost).in_words(runner.card), None, [rows])[0]


def _decide_together(requests: Sequence[CheckedRows]) -> list[DecidedRows]:
    """One run of the graph for light requests that share a model and their kept columns."""
    parts = [rows.inputs for rows in requests if isinstance(rows.inputs, Inputs)]
    costs, unreadable = np.empty(sum(map(len, parts))), {}
    for rows, part, span in zip(requests, parts, _spans(requests), strict=True):
        costs[span] = rows.cost
        for row, why in part.unreadable.items():
            unreadable[span.start + row] = why
    numbers = np.concatenate([part.numbers for part in parts])
    inputs = Inputs(numbers, np.concatenate([part.categories for part in parts]), unreadable)
    return _decide_inputs(inputs, costs, requests)


def _decide_inputs(
    inputs: Inputs, cost: Costs, requests: Sequence[CheckedRows]
) -> list[DecidedRows]:
    runner, n_reasons = requests[0].now.runner, requests[0].n_reasons
    raw = runner.decide(inputs, cost)
    if inputs.unreadable:  # the graph cannot see every fault, such as a list in a cell
        raw.rejected[list(inputs.unreadable)] = True
        raw.confidence[list(inputs.unreadable)] = 0
    decisions = raw.in_words(runner.card)
    if n_reasons:
        decisions = replace(decisions, because=explain(runner, inputs, raw, n_reasons))
    return _split(decisions, inputs, requests)


def _split(
    decisions: Decisions, inputs: Inputs | None, requests: Sequence[CheckedRows]
) -> list[DecidedRows]:
    fields = {name: getattr(decisions, name).tolist() for name in FIELDS}
    for name in ("shortlist", "because"):
        if (values := getattr(decisions, name)) is not None:
            fields[name] = list(values)
    entry, now = None, requests[0].now
    if now.recorder or now.card.guarantee:
        by_file_policy = np.empty(len(decisions), bool)
        for rows, span in zip(requests, _spans(requests), strict=True):
            by_file_policy[span] = rows.by_file_policy
    if now.card.guarantee:
        fields["guaranteed"] = by_file_policy.tolist()
    if recorder := now.recorder:
        kept = {
            name: [c for rows in requests for c in rows.kept[name]] for name in requests[0].kept
        }
        entry = recorder.entry(inputs, decisions, kept=kept, by_file_policy=by_file_policy)
        fields["decision_id"] = entry.ids

    parts = []
    for rows, span in zip(requests, _spans(requests), strict=True):
        part = DecidedRows(rows, {name: values[span] for name, values in fields.items()})
        if rows.probabilities and decisions.probabilities is not None:
            part.probabilities = decisions.probabilities[span]
        if entry:
            part.entry = entry.part(span)
        parts.append(part)
    return parts


def _spans(requests: Sequence[CheckedRows]) -> list[slice]:
    bounds = [0, *accumulate(rows.n_rows for rows in requests)]
    return [slice(start, end) for start, end in pairwise(bounds)]


_Waiting = list[tuple[CheckedRows, asyncio.Future[DecidedRows]]]


class Batcher:
    """Decides together the light requests of one turn of the event loop. None waits for another.

    Eight rows take the graph little longer than one does, as most of its time goes on reading
    weights. BentoML's own batching ticks once a millisecond, which is longer than a request.
    """

    def __init__(self) -> None:
        self._waiting: _Waiting = []

    def decide(self, rows: CheckedRows) -> asyncio.Future[DecidedRows]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._decide_waiting)
        future = loop.create_future()
        self._waiting.append((rows, future))
        return future

    def _decide_waiting(self) -> None:
        waiting = [(rows, future) for rows, future in self._waiting if not future.cancelled()]
        self._waiting = []
        for _, alike in groupby(waiting, lambda pair: (pair[0].now.runner, pair[0].kept.keys())):
            self._settle(list(alike))

    def _settle(self, waiting: _Waiting) -> None:
        requests, futures = zip(*waiting, strict=True)
        try:
            results = _decide_together(requests) if requests[1:] else [decide(requests[0])]
        except Exception as error:  # or these requests would never be answered
            if len(waiting) == 1:
                futures[0].set_exception(error)
            else:  # a wrapped classifier can fail on one row, which is no fault of the others
                for pair in waiting:
                    self._settle([pair])
        else:
            for future, decided in zip(futures, results, strict=True):
                future.set_result(decided)
