"""`demur.review.monitor`: the account of each promise, and each model's figures by period."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import Connection

from demur.common.errors import InputError, Option, check_choice, quoted
from demur.common.files import FilePath, check_output
from demur.log import events
from demur.log.schema import events as event_table
from demur.log.store import Location, Store, StoreError, check_storable, next_serial, opened
from demur.policy.cost import check_share
from demur.policy.promises import Promises
from demur.review.account.cases import Cases, column_field
from demur.review.account.contents import LogContents, read_contents
from demur.review.account.files import NO_LIMIT
from demur.review.account.judging import accounts_of
from demur.review.account.record import AlarmChange, alarm_changes, record_changes
from demur.review.account.results import Account, worst_state
from demur.review.answers.reviewers import mean_error
from demur.review.monitoring.classes import other_answers, replaced_classes
from demur.review.monitoring.drift import drifts_by_period
from demur.review.monitoring.figures import figures_of
from demur.review.monitoring.histories import History, histories_of
from demur.review.monitoring.jumps import find_jumps
from demur.review.monitoring.next_step import next_command
from demur.review.monitoring.results import (
    Drift,
    Event,
    ModelStatus,
    Monitoring,
    PeriodStatus,
    Reviewer,
)
from demur.review.monitoring.segments import segments_of
from demur.review.monitoring.wording import write_report


@dataclass(frozen=True)
class _Question:
    """The options of `monitor` that shape its figures."""

    max_error: float | None
    period: str
    by: str | None
    drift: bool


def monitor(
    store: Location,
    *,
    max_error: float | None = None,
    period: Literal["day", "week", "month"] = "week",
    by: str | None = None,
    drift: bool = True,
    report: FilePath | None = None,
    acknowledge: str | None = None,
) -> Monitoring:
    """Say whether each promise holds. Running this more often raises no more false alarms.

    The log records each alarm that this finds, and how it ended.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        max_error: the promised error among accepted rows. The default is each card's.
        by: an input or a kept column, for each of whose values the account is also given.
        drift: also look for columns that have drifted, which takes most of the time.
        report: also write the figures here, as one offline HTML page.
        acknowledge: who ends the present alarms, and why. Only later decisions then count.
    """
    check_choice("period", period, ("day", "week", "month"))
    if max_error is not None:
        check_share("max_error", max_error)
    if acknowledge is not None:
        check_storable("an acknowledgement", acknowledge)
    question = _Question(max_error, period, by, drift)
    with opened(store) as log:
        if report is not None:
            check_output(report, [log.location.path])
        monitoring, changes, next_event = _look(log, question)
        if acknowledge is not None:
            _acknowledge(log, monitoring, changes, acknowledge)
        if acknowledge is not None or (changes and _record(log, changes, next_event)):
            monitoring, *_ = _look(log, question)
    if report is not None:
        write_report(report, monitoring)
    return monitoring


def _look(log: Store, question: _Question) -> tuple[Monitoring, list[AlarmChange], int]:
    """Return the figures, what the record lacks, and the serial that its next event would get."""
    with log.reading() as connection:
        contents = read_contents(log, connection, by=question.by)
        _check_is_logged(contents, question.by)
        accounts = accounts_of(contents, question.max_error)
        models = [
            _status(connection, contents, history, accounts, question)
            for history in histories_of(contents.files)
        ]
        next_event = next_serial(connection, event_table)
    scores = contents.verdicts.reviewers
    monitoring = Monitoring(
        state=worst_state([account for account in accounts if account.is_deciding]),
        period=question.period,
        by=question.by,
        next_command=next_command(contents.files, models, log.name, question.max_error),
        models=models,
        accounts=accounts,
        reviewers=[Reviewer(name=name, **vars(score)) for name, score in scores.items()],
        reviewer_error=mean_error(scores.values()),
    )
    return monitoring, alarm_changes(contents.files, accounts), next_event


def _check_is_logged(contents: LogContents, by: str | None) -> None:
    if by is not None and set(contents.cases[column_field(by)]) == {None}:
        raise InputError(
            Option("by"),
            f" needs an input or a kept column, and no accepted case has {quoted(by)}. See ",
            Option("keep"),
            ".",
        )


def _record(log: Store, changes: list[AlarmChange], next_event: int) -> bool:
    """Record the changes unless another process just has. Return whether the log may differ."""
    try:
        with log.writing() as connection:
            if next_serial(connection, event_table) == next_event:
                record_changes(connection, changes)
    except StoreError:  # someone who may only read the log still gets its figures
        return False
    return True


def _acknowledge(log: Store, monitoring: Monitoring, changes: list[AlarmChange], note: str) -> None:
    sounding = [a for a in monitoring.accounts if a.is_deciding and a.state == "broken"]
    if not sounding:
        raise InputError(Option("acknowledge"), " ends an alarm, and none is sounding.")
    ended = [AlarmChange(account, "acknowledged", note) for account in sounding]
    with log.writing() as connection:
        record_changes(connection, changes + ended)


def _status(
    connection: Connection,
    contents: LogContents,
    history: History,
    every_account: list[Account],
    question: _Question,
) -> ModelStatus:
    own = [account for account in every_account if account.file in history.cards]
    deciding = [account for account in own if account.is_deciding]
    accounts = deciding or [account for account in own if account.file == history.model]
    latest_file = accounts[-1].file
    card, periods = history.cards[latest_file], history.by_period(question.period)
    promises = Promises.of(card)
    cases = _cases_that_count(contents, history, question.max_error)
    drifts: list[list[Drift]] = [[] for _ in periods]
    if question.drift:
        drifts = drifts_by_period(connection, periods.values())
    segments = []
    if question.by is not None:
        segments = segments_of(contents, latest_file, cases, question.by, question.max_error)
    return ModelStatus(
        **figures_of(connection, history, cases),
        drifted=drifts[-1],
        model=history.model,
        files=[file for file in history.cards if contents.files.tallies([file])],
        target=card.target,
        in_use=bool(deciding),
        state=worst_state(accounts),
        accounts=accounts,
        promise=question.max_error or promises.max_error,
        class_promises=promises.without_guarantee().aim.class_errors,
        is_steered=bool(promises.aim) and not (question.max_error or promises.guarantee),
        evidence=max((a.evidence for a in accounts if a.evidence is not None), default=None),
        breach=next((account.breach for account in accounts if account.breach), None),
        segments=segments,
        replaced_classes=[c for c in replaced_classes(contents, history.cards, card) if c.cases],
        other_answers=other_answers(contents.verdicts, history.cards, card),
        jumps=find_jumps(connection, history) if question.drift else [],
        events=[_event(each) for each in contents.files.events_of(history.cards) if each.is_news],
        drift_from="training" if card.profile else "first period",
        periods=[
            PeriodStatus(**figures_of(connection, part, cases), drifted=columns, start=start)
            for (start, part), columns in zip(periods.items(), drifts, strict=True)
        ],
    )


def _cases_that_count(contents: LogContents, history: History, max_error: float | None) -> Cases:
    """Return a history's accepted cases, without those that another cost puts outside a promise."""
    cases = contents.cases_of(dict.fromkeys(history.cards, NO_LIMIT))
    is_mostly_outside = 2 * history.total("outside") > history.total("decisions")
    has_own_promise = max_error is None and Promises.of(history.card).concern_errors
    return cases if is_mostly_outside and not has_own_promise else cases[cases["by_file_policy"]]


def _event(event: events.Event) -> Event:
    return Event(
        serial=event.serial,
        time=datetime.fromtimestamp(int(event.time), UTC),
        kind=event.kind,
        model=event.model,
        successor=event.successor,
        promise=event.facts.get("promise"),
        note=event.note,
    )
