"""One worker's view of what is in force."""

import threading
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from demur.card.schema import Card
from demur.common.errors import InputError
from demur.policy.changes import matches_file
from demur.policy.cost import check_cost
from demur.policy.policy import Policy
from demur.runtime.runner import Runner
from demur.serve._settings import Settings
from demur.serve._state.metrics import Metrics
from demur.serve._state.shared import SharedState

if TYPE_CHECKING:
    from demur.log.recorder import Recorder
    from demur.serve._reviewing.log import Log

Source = Literal["put", "start", "card"]


@dataclass(frozen=True, slots=True)
class InForce:
    """A model and its default cost. A request takes one of these, so it never mixes two models.

    Attributes:
        source: what set the policy's cost.
        by_file_policy: whether the policy decides as the model file does.
        kept_columns: those whose cells the cost or the log needs.
        recorder: makes the log's entries, if there is a log.
    """

    generation: int
    runner: Runner
    policy: Policy
    source: Source
    by_file_policy: bool
    kept_columns: list[str]
    recorder: "Recorder | None"
    id_column: str | None

    @property
    def required_columns(self) -> list[str]:
        """Those that a request must have for the log: the ID, and the columns of `keep`."""
        return self.recorder.required_columns if self.recorder else []

    @property
    def card(self) -> Card:
        return self.runner.card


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
        if runner.card.columns:
            # Arrow imports pandas, if it is there, at the first number in text. Not on a request.
            blank = dict.fromkeys(runner.card.columns, "")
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
        if (put.generation, put.source, put.policy.cost) != (loaded.generation, "put", cost):
            policy = loaded.policy.under(cost=cost)
            put = replace(loaded, policy=policy, source="put", by_file_policy=matches_file(policy))
            self._put = put
        return put

    def change_cost(self, cost: float) -> None:
        now = self.in_force()
        self.state.post_cost(now.generation, check_cost(cost, now.card))

    def _load(self) -> InForce:
        generation, content = self.state.model()
        try:
            runner = Runner(
                content, "the model in force", threads=1, day_first=self.settings.day_first
            )
        except InputError as error:  # the supervisor has loaded it, and no caller is to blame
            raise RuntimeError(str(error)) from error
        settings, policy = self.settings, self.settings.policy(runner.card)
        recorder = self.log.recorder(runner.content_hash, policy) if self.log else None
        stake = policy.prices.stake_column
        kept = recorder.kept_columns if recorder else list(filter(None, [stake]))
        source: Source = "start" if settings.prices or settings.cost is not None else "card"
        by_file_policy, id_column = matches_file(policy), settings.id_column
        return InForce(
            generation, runner, policy, source, by_file_policy, kept, recorder, id_column
        )
