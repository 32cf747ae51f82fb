"""What `monitor` reports. The names are those of its JSON."""

from datetime import date, datetime
from typing import Literal

from pydantic import computed_field

from demur.review.account.results import STATUSES, Account, Breach, State
from demur.review.results import LogResult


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


class ReplacedClass(LogResult):
    """A class for which reviewers now give another name: in `cases` of the latest `out_of`.

    Both are 0 if a later file in the log has renamed it.
    """

    old: str
    new: str
    is_new: bool
    cases: int
    out_of: int


class Segment(LogResult):
    """The account of the accepted cases with one value of a column.

    Attributes:
        state: that of the overall promise, had it been made for this value. None without one.
        is_worse: its error is clearly higher than that of the other cases.
    """

    value: str
    accepted: int
    checks: int
    error: float | None
    interval: tuple[float, float] | None
    state: State | None
    is_worse: bool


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
        disputed_spot_checks: those that one reviewer disputes, and no other has answered yet.
        outcomes: the accepted cases with a real outcome, of which `wrong_outcomes` are mistakes.
        accepted_error: among accepted rows. None where too much is missing for one figure.
        accepted_error_interval: at 95%, with what is missing counted both ways.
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

    Its state and its promises are those of the files that are deciding, or else of the last one.

    Attributes:
        files: the hashes of those of its files that have decided, of which `model` did so last.
        in_use: false once another model for the same target has taken over.
        accounts: of the files that its state is about.
        promise: the highest error among accepted rows that is allowed, if there is one.
        is_steered: the promise is an aim that `renew` steers to, and no guarantee.
        evidence: against a promise, at its highest so far. The alarm sounds at 20.
        segments: with `by`, the account for each value of that column.
        drift_from: the first period stands in for a card that has no training frequencies.
    """

    model: str
    files: list[str]
    target: str
    in_use: bool
    state: State
    accounts: list[Account]
    promise: float | None
    class_promises: dict[str, float]
    is_steered: bool
    evidence: float | None
    breach: Breach | None
    segments: list[Segment]
    replaced_classes: list[ReplacedClass]
    other_answers: list[OtherAnswer]
    jumps: list[Jump]
    events: list[Event]
    drift_from: Literal["training", "first period"]
    periods: list[PeriodStatus]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def alarm(self) -> bool:
        return self.state == "broken"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def untested(self) -> bool:
        return self.state == "not known"


class Monitoring(LogResult):
    """Models are in order of first use.

    Attributes:
        state: the worst among the promises of the files that are deciding.
        status: the command's exit status for that state.
        alarm, untested: the state is "broken", or "not known".
        accounts: for every file in the log and each of its promises.
        next_command: the one that fits this log, unless all is well.
        reviewer_error: the team's, for the option of that name. None if it cannot be estimated.
    """

    state: State
    period: str
    by: str | None
    next_command: str | None
    models: list[ModelStatus]
    accounts: list[Account]
    reviewers: list[Reviewer]
    reviewer_error: float | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> int:
        return STATUSES[self.state]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def alarm(self) -> bool:
        return self.state == "broken"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def untested(self) -> bool:
        return self.state == "not known"
