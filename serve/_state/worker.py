"""One worker's view of what is in force."""

import threading
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from demur.card.schema import Card
from demur.common.errors import InputError
from demur.policy.cost import check_cost
from demur.policy.money import priced
from demur.runtime.runner import Runner
from demur.serve._settings import Settings
from demur.serve._state.metrics import Metrics
from demur.serve._state.shared import SharedState

if TYPE_CHECKING:
    from demur.log.recorder import Recorder
    from demur.serve._reviewing.log import Log


@dataclass(frozen=True, slots=True)
class InForce:
    """A model and its default cost. A request takes one of these, so it never mixes two models.

    Attributes:
        card: the model's, with the cost and the prices in force.
        source: what set them.
        kept_columns: those whose cells the cost or the log needs.
        recorder: makes the log's entries, if there is a log.
    """

    generation: int
    runner: Runner
    card: Card
    source: Literal["put", "start", "card"]
    kept_columns: list[str]
    recorder: "Recorder | None"
    id_column: str | None

    @property
    def cost(self) -> float:
        return self.card.cost


def log_of(settings: Settings) -> "Log | None":
    """Only a server that keeps a log needs the review extra."""
    if settings.log is None:
        return None
    from demur.serve._reviewing.log import Log

    return Log(settings)


class Worker:
    def __init__(self, state: SharedState, metrics: Metrics, settings: Settings) -> None:
        self.state, self.metrics, self.settings = state, metrics, settings
        self.log = log_of(settings)
        self._loading = threading.Lock()
        self._loaded = self._put = self._load()
        runner = self._loaded.runner
        if runner.card.interface != "tensor":
            # Arrow imports pandas, if it is there, at the first number in text. Not on a request.
            blank = dict.fromkeys(runner.card.numbers + runner.card.categories, "")
            runner.reader.from_records([blank], keep_unreadable=True)

    @property
    def is_behind(self) -> bool:
        """Whether `in_force` has a new model to load first, which takes a while."""
        return self._loaded.generation != self.state.generation

    def in_force(self) -> InForce:
        if self.is_behind:
            with self._loading:
                if self.is_behind:
                    self._loaded = self._put = self._load()
        loaded, put = self._loaded, self._put
        if (cost := self.state.cost(loaded.generation)) is None:
            return loaded
        if (put.generation, put.source, put.cost) != (loaded.generation, "put", cost):
            self._put = put = replace(loaded, card=priced(loaded.card, cost=cost), source="put")
        return put

    def change_cost(self, cost: float) -> None:
        now = self.in_force()
        self.state.post_cost(now.generation, check_cost(cost, now.card))

    def _load(self) -> InForce:
        generation, content = self.state.model()
        try:
            runner = Runner(content, "the model in force", threads=1)
        except InputError as error:  # the supervisor has loaded it, and no caller is to blame
            raise RuntimeError(str(error)) from error
        card = self.settings.policy(runner.card)
        recorder = self.log.recorder(runner.content_hash, card) if self.log else None
        kept = recorder.kept_columns if recorder else list(filter(None, [card.stake_column]))
        source: Literal["start", "card"] = "start" if self.settings.sets_cost else "card"
        return InForce(generation, runner, card, source, kept, recorder, self.settings.id_column)
