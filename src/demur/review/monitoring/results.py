"""What `monitor` reports. The names are those of its JSON."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict

from demur.common.notebook import as_html


class LogResult(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def _repr_html_(self) -> str:
        return as_html(type(self).__name__, self.model_dump())


class Drift(LogResult):
    """`score` is the population stability index. It is large from about 0.25."""

    column: str
    score: float


class LogFigures(LogResult):
    """Of some decisions of one model.

    Attributes:
        backlog: the open cases, which are rejections and spot checks with no answer.
        backlog_age_seconds: the age of the oldest.
        spot_checks: those that are answered, of which `mistakes` differ from the model's answer.
        accepted_error: the error among accepted rows that they imply, with a 95% interval.
    """

    decisions: int
    rejected: int
    reject_rate: float
    backlog: int
    backlog_age_seconds: float | None
    spot_checks: int
    unanswered_spot_checks: int
    mistakes: int
    accepted_error: float | None
    accepted_error_interval: tuple[float, float] | None
    drifted: list[Drift]


class PeriodStatus(LogFigures):
    """The decisions of the day, week or month that begins on `start`, in UTC."""

    start: date


class ModelStatus(LogFigures):
    """All decisions of one model. `drifted` is that of its latest period.

    Attributes:
        in_use: false once another model for the same target has taken over.
        promise: the highest error among accepted rows that is allowed, if there is one.
        evidence: against the promise, at its highest so far. The alarm sounds at 20.
        drift_from: the first period stands in for a card that has no training frequencies.
    """

    model: str
    target: str
    in_use: bool
    promise: float | None
    evidence: float | None
    alarm: bool
    drift_from: Literal["training", "first period"]
    periods: list[PeriodStatus]


class Monitoring(LogResult):
    """`alarm` says that a model in use has broken its promise. Models are in order of first use."""

    alarm: bool
    period: str
    models: list[ModelStatus]
