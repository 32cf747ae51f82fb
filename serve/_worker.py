"""One worker's view of what is in force, and its answers."""

import threading
from dataclasses import dataclass
from typing import Literal

from demur._cost import check_cost, check_costs
from demur._errors import InputError
from demur._runner import Runner
from demur.serve._deciding import CheckedRows, PredictResponse, decide_together
from demur.serve._metrics import Metrics
from demur.serve._request import PredictRequest, refuse_costs_in_rows
from demur.serve._shared_state import SharedState


@dataclass(frozen=True, slots=True)
class InForce:
    """A model and its default cost. A request takes one of these, so it never mixes two models."""

    generation: int
    runner: Runner
    cost: float
    source: Literal["put", "start", "card"]


class Worker:
    def __init__(self, state: SharedState, start_cost: float | None) -> None:
        self.state, self._start_cost = state, start_cost
        self.metrics = Metrics(state.folder / "metrics")
        self._loading = threading.Lock()
        self._loaded = self._load()
        runner = self._loaded[1]
        self.metrics.declare_classes(runner.card.classes)
        # Arrow imports pandas, if it is there, at the first number given as text. Not on a request.
        runner.reader.from_records(
            [dict.fromkeys(runner.card.numbers + runner.card.categories, "")]
        )

    @property
    def is_behind(self) -> bool:
        """Whether `in_force` has a new model to load first, which takes a while."""
        return self._loaded[0] != self.state.generation

    def in_force(self) -> InForce:
        if self.is_behind:
            with self._loading:
                if self.is_behind:
                    self._loaded = self._load()
        generation, runner = self._loaded
        if (cost := self.state.cost(generation)) is not None:
            return InForce(generation, runner, cost, "put")
        if self._start_cost is not None:
            return InForce(generation, runner, self._start_cost, "start")
        return InForce(generation, runner, runner.card.cost, "card")

    def change_cost(self, cost: object) -> float:
        now = self.in_force()
        checked = check_cost(cost, now.runner.card)
        self.state.post_cost(now.generation, checked)
        return checked

    def prepare(self, request: PredictRequest) -> CheckedRows:
        """Check a request against the model in force."""
        now = self.in_force()
        card, rows = now.runner.card, request.rows
        if request.cost is None:
            refuse_costs_in_rows(rows, card)
        cost = now.cost if request.cost is None else check_costs(request.cost, len(rows), card)
        if request.probabilities and card.cost_is_fixed:
            raise InputError(f"this model has no probabilities: it was trained with {card.loss}.")
        return CheckedRows(
            now.runner, now.runner.reader.from_records(rows), cost, request.probabilities
        )

    def answer(self, request: PredictRequest) -> PredictResponse:
        return decide_together([self.prepare(request)], self.metrics)[0]

    def _load(self) -> tuple[int, Runner]:
        generation, content = self.state.model()
        return generation, Runner(content, "the model in force", threads=1)
