"""`demur.review.monitor`: each model's figures by period, and whether its promise holds."""

import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from sqlalchemy import Connection, false, func, select

from demur.assess.billing import mistake_prices
from demur.columns.profile import learn_profile
from demur.common.errors import InputError, Option, check_choice
from demur.common.files import FilePath, check_output
from demur.log.events import ENDINGS, Kind, add_event, facts_of, read_events
from demur.log.schema import SECONDS_A_DAY, open_cases
from demur.log.store import Location, Store, StoreError, check_storable, opened
from demur.policy.cost import check_share
from demur.policy.policy import Policy
from demur.review.answers.reviewers import team_error
from demur.review.answers.verdicts import Verdicts
from demur.review.monitoring.alarm import THRESHOLD, error_rate
from demur.review.monitoring.checks import Accepted, Finding, is_answered, is_wrong
from demur.review.monitoring.drift import drifted, sample_inputs
from demur.review.monitoring.histories import History, day_of, histories_of
from demur.review.monitoring.jumps import find_jumps
from demur.review.monitoring.results import (
    Breach,
    Confusion,
    Drift,
    Event,
    ModelStatus,
    Monitoring,
    OtherAnswer,
    PeriodStatus,
    Reviewer,
)
from demur.review.monitoring.wording import write_report

_UNTESTED_DAYS = 14
_N_NAMED = 5


def monitor(
    store: Location,
    *,
    max_error: float | None = None,
    period: Literal["day", "week", "month"] = "week",
    drift: bool = True,
    report: FilePath | None = None,
    acknowledge: str | None = None,
) -> Monitoring:
    """Say how each logged model is doing. Running this more often raises no more false alarms.

    The log records each alarm that this finds, and how it ended.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        max_error: the promised error among accepted rows. The default is each card's.
        drift: also look for columns that have drifted, which takes most of the time.
        report: also write the figures here, as one offline HTML page.
        acknowledge: who ends the present alarms, and why. Only later decisions then count.
    """
    check_choice("period", period, ("day", "week", "month"))
    if max_error is not None:
        check_share("max_error", max_error)
    with opened(store) as log:
        if report is not None:
            check_output(report, [log.location.path])
        monitoring = _monitoring(log, max_error, period, drift)
        if _record_alarms(log, monitoring.models, acknowledge):
            monitoring = _monitoring(log, max_error, period, drift)
    if report is not None:
        write_report(report, monitoring)
    return monitoring


def _monitoring(log: Store, max_error: float | None, period: str, drift: bool) -> Monitoring:
    with log.reading() as connection:
        verdicts, everyone = Verdicts(log, connection), histories_of(log, connection)
        models = [
            _status(connection, h, everyone, verdicts, max_error, period, drift) for h in everyone
        ]
    return Monitoring(
        alarm=any(model.alarm and model.in_use for model in models),
        untested=any(model.untested and model.in_use for model in models),
        period=period,
        models=models,
        reviewers=[Reviewer(name=name, **vars(each)) for name, each in verdicts.reviewers.items()],
        reviewer_error=team_error(verdicts.reviewers.values()),
    )


def _record_alarms(log: Store, models: list[ModelStatus], acknowledge: str | None) -> bool:
    """Whether the log has changed."""
    changes: list[tuple[ModelStatus, Kind, str]] = []
    for model in models:
        last = [
            e
            for e in model.events
            if e.kind in ("alarm", *ENDINGS) and e.promise in (None, model.promise)
        ]
        is_open, is_ringing = bool(last) and last[-1].kind == "alarm", model.alarm and model.in_use
        if is_ringing != is_open:
            changes.append(
                (model, "alarm" if is_ringing else "corrected" if model.in_use else "retired", "")
            )
        if is_ringing and acknowledge is not None:
            check_storable("an acknowledgement", acknowledge)
            changes.append((model, "acknowledged", acknowledge))
    if acknowledge is not None and not any(kind == "acknowledged" for _, kind, _ in changes):
        raise InputError(Option("acknowledge"), " ends an alarm, and none is sounding.")
    # Someone who may only read the log still gets its figures.
    with suppress(*[StoreError] * (acknowledge is None)):
        if changes:
            n_known = max((e.serial for model in models for e in model.events), default=0)
            with log.writing() as connection:
                is_first = all(e.serial <= n_known or not e.model for e in read_events(connection))
                for model, kind, note in changes if is_first or acknowledge else ():
                    add_event(connection, model.model, kind, note, promise=model.promise)
            return True
    return False


def _status(
    connection: Connection,
    history: History,
    everyone: list[History],
    verdicts: Verdicts,
    max_error: float | None,
    period: str,
    drift: bool,
) -> ModelStatus:
    card, parts = history.card, history.by_period(period)
    accepted = Accepted.read(connection, history, verdicts, is_stated=max_error is not None)
    drifts = _drifts(connection, list(parts.values())) if drift else [[] for _ in parts]
    promise = max_error or Policy.of(card).promises.max_error
    by_class = card.guarantee.class_errors if card.guarantee else {}
    promises: dict[Any, float] = ({None: promise} if promise else {}) | by_class
    finding = accepted.finding(promises, history.counted_from) if promises else None
    is_broken = finding is not None and finding.evidence >= THRESHOLD
    lately = accepted.on(range(history.days.stop - _UNTESTED_DAYS, history.days.stop))
    return ModelStatus(
        **_figures(connection, history, accepted),
        drifted=drifts[-1],
        model=history.model,
        files=list(history.cards),
        target=card.target,
        in_use=history.is_in_use(connection, everyone),
        promise=promise,
        class_promises=by_class,
        is_steered=not (max_error or card.guarantee) and card.steered_error is not None,
        evidence=finding.evidence if finding else None,
        alarm=is_broken,
        breach=_breach(finding) if finding and is_broken else None,
        untested=bool(promises) and not is_broken and not len(lately.sample()[0]),
        other_answers=_other_answers(history, verdicts),
        jumps=find_jumps(connection, history) if drift else [],
        events=list(map(_event, history.events)),
        drift_from="training" if card.profile else "first period",
        periods=[
            PeriodStatus(
                **_figures(connection, part, accepted.on(part.days)), drifted=columns, start=start
            )
            for (start, part), columns in zip(parts.items(), drifts, strict=True)
        ],
    )


def _figures(connection: Connection, span: History, accepted: Accepted) -> dict[str, Any]:
    days, serials, checks = span.days, span.serials, accepted.checks
    (sample, chances), error, interval, lost = accepted.sample(), None, None, None
    if len(sample):
        error, interval = error_rate(is_wrong(sample), chances)
        lost = float((_mistake_prices(span, sample) * sample["stake"] / chances).sum())
    waiting = select(func.count(), func.min(open_cases.c.time)).where(
        open_cases.c.decision.between(serials[0], serials[-1]),
        open_cases.c.time.between(days.start * SECONDS_A_DAY, days.stop * SECONDS_A_DAY),
        open_cases.c.model.in_(span.cards),
        open_cases.c.is_second == false(),
    )
    backlog, oldest = connection.execute(waiting).one()
    n_cases, n_answered = span.total("decisions"), int(is_answered(checks).sum())
    reviews = span.total("review_bill") or None
    lost = None if lost is None or np.isnan(lost) else round(lost, 2)
    return {
        "decisions": n_cases,
        "rejected": span.total("rejected"),
        "reject_rate": span.total("rejected") / max(n_cases, 1),
        "outside_promise": span.total("outside"),
        "backlog": backlog,
        "backlog_age_seconds": oldest and round(max(time.time() - oldest, 0), 1),
        "spot_checks": n_answered,
        "unanswered_spot_checks": len(checks) - n_answered,
        "disputed_spot_checks": int(checks["is_waiting"].sum()),
        "mistakes": int(is_wrong(checks).sum()),
        "outcomes": len(accepted.outcomes),
        "wrong_outcomes": int(is_wrong(accepted.outcomes).sum()),
        "outcomes_are_complete": accepted.outcomes_are_complete,
        "accepted_error": error,
        "accepted_error_interval": interval,
        "review_bill": reviews,
        "mistake_bill": lost,
        "bill": None if lost is None else (reviews or 0) + lost,
    }


def _mistake_prices(span: History, sample: Any) -> Any:
    """Each case's price as a share of its stake."""
    names = list(dict.fromkeys([*span.card.classes, *sample["guess"], *sample["verdict"]]))
    position = {name: at for at, name in enumerate(names)}
    actual, guess = (np.array([position[n] for n in sample[key]]) for key in ("verdict", "guess"))
    return mistake_prices(span.card, names, actual, guess)


def _breach(finding: Finding) -> Breach:
    mistakes = finding.mistakes
    pairs = Counter(zip(mistakes["guess"], mistakes["verdict"], strict=True)).most_common(_N_NAMED)
    return Breach(
        since=day_of(mistakes["day"].min()),
        mistakes=len(mistakes),
        confusions=[Confusion(guess=guess, answer=answer, cases=n) for (guess, answer), n in pairs],
    )


def _other_answers(history: History, verdicts: Verdicts) -> list[OtherAnswer]:
    """The answers that are none of the model's classes."""
    found: dict[str, list[str]] = {}
    for case in verdicts.cases.values():
        said = {each.answer for each in (*case.opinions.values(), case.truth) if each}
        for answer in said.difference(history.card.classes):
            if own := [d for d in case.decisions if d.model in history.cards]:
                found.setdefault(answer, []).append(own[-1].case_id or own[-1].decision_id)
    return [
        OtherAnswer(answer=answer, cases=len(ids), examples=ids[-_N_NAMED:])
        for answer, ids in sorted(found.items(), key=lambda pair: -len(pair[1]))
    ]


def _event(row: Any) -> Event:
    facts = facts_of(row)
    return Event(
        serial=row.serial,
        time=datetime.fromtimestamp(int(row.time), UTC),
        kind=row.kind,
        model=row.model,
        successor=facts.get("successor"),
        promise=facts.get("promise"),
        note=row.note,
    )


def _drifts(connection: Connection, parts: list[History]) -> list[list[Drift]]:
    found, first_profiles = [], dict[str, Any]()
    for part in parts:
        model = max(part.tallies, key=lambda tally: tally.last_decision).model
        card, own = (
            part.cards[model],
            History({}, [t for t in part.tallies if t.model == model], []),
        )
        inputs = sample_inputs(connection, model, card, own.serials, max(own.total("decisions"), 1))
        if not (card.profile or first_profiles) and len(inputs):
            first_profiles = learn_profile(card, inputs)
        found.append(drifted(card, card.profile or first_profiles, inputs))
    return found
