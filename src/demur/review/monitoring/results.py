"""What `monitor` reports. The names are those of its JSON."""

from datetime import date, datetime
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


class Jump(LogResult):
    """A share among the latest cases, against that among the earlier ones."""

    what: Literal["reject rate", "unknown words"]
    column: str | None
    before: float
    now: float


class Confusion(LogResult):
    guess: str
    answer: str
    cases: int


class Breach(LogResult):
    """The mistakes behind an alarm, from the day on which they most likely began."""

    since: date
    mistakes: int
    confusions: list[Confusion]


class OtherAnswer(LogResult):
    """An answer that is none of the model's classes, with the IDs of its latest cases."""

    answer: str
    cases: int
    examples: list[str]


class Event(LogResult):
    """An alarm, the end of one, or a renewal, as `demur.log.events` names them."""

    serial: int
    time: datetime
    kind: str
    model: str
    successor: str | None
    promise: float | None
    note: str


class Reviewer(LogResult):
    """`name` is empty for the answers that were stored without one.

    Attributes:
        compared: the answers to cases that also have another answer or a real outcome.
        error: estimated, or None if too few can be compared.
        is_guessing: no better than chance, and so left out of every verdict.
    """

    name: str
    answers: int
    compared: int
    error: float | None
    is_guessing: bool


class LogFigures(LogResult):
    """Of some decisions of one model. A case counts once, however often it was decided.

    Attributes:
        outside_promise: the cases that were decided at another cost, or as overflow.
        backlog: the open cases, which are rejections and spot checks with no answer.
        backlog_age_seconds: the age of the oldest.
        spot_checks: those that are answered, of which `mistakes` differ from the model's answer.
        disputed_spot_checks: those among the unanswered that wait for a second opinion.
        outcomes: the accepted cases with a real outcome, of which `wrong_outcomes` are mistakes.
        outcomes_are_complete: nearly all accepted cases have one, so none were picked.
        accepted_error: among accepted rows, with a 95% interval, from complete outcomes or else
            from the spot checks.
        review_bill, mistake_bill, bill: in money, if there are prices. The mistakes are estimated.
    """

    decisions: int
    rejected: int
    reject_rate: float
    outside_promise: int
    backlog: int
    backlog_age_seconds: float | None
    spot_checks: int
    unanswered_spot_checks: int
    disputed_spot_checks: int
    mistakes: int
    outcomes: int
    wrong_outcomes: int
    outcomes_are_complete: bool
    accepted_error: float | None
    accepted_error_interval: tuple[float, float] | None
    review_bill: float | None
    mistake_bill: float | None
    bill: float | None
    drifted: list[Drift]


class PeriodStatus(LogFigures):
    """The decisions of the day, week or month that begins on `start`, in UTC."""

    start: date


class ModelStatus(LogFigures):
    """All decisions of one model and its successors. `drifted` is that of its latest period.

    Attributes:
        files: the hashes of its files, of which `model` decided last.
        in_use: false once another model for the same target has taken over.
        promise: the highest error among accepted rows that is allowed, if there is one.
        is_steered: the promise is an aim that `renew` steers to, and no guarantee.
        untested: there is a promise, and nothing of its last two weeks of use has tested it.
        evidence: against the promise, at its highest so far. The alarm sounds at 20.
        drift_from: the first period stands in for a card that has no training frequencies.
    """

    model: str
    files: list[str]
    target: str
    in_use: bool
    promise: float | None
    class_promises: dict[str, float]
    is_steered: bool
    evidence: float | None
    alarm: bool
    breach: Breach | None
    untested: bool
    other_answers: list[OtherAnswer]
    jumps: list[Jump]
    events: list[Event]
    drift_from: Literal["training", "first period"]
    periods: list[PeriodStatus]


class Monitoring(LogResult):
    """Models are in order of first use.

    Attributes:
        alarm: a model in use has broken its promise.
        untested: the promise of a model in use is not being tested.
        reviewer_error: the team's, for the option of that name. None if it cannot be estimated.
    """

    alarm: bool
    untested: bool
    period: str
    models: list[ModelStatus]
    reviewers: list[Reviewer]
    reviewer_error: float | None
