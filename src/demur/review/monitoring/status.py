"""`demur.review.monitor`: each model's figures by period, and whether its promise holds."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal

import numpy as np
from sqlalchemy import Connection, Row, func, select

from demur.card.schema import Card
from demur.columns.profile import learn_profile
from demur.common.errors import check_choice
from demur.common.files import FilePath, check_output
from demur.log.schema import SECONDS_A_DAY, decisions, open_cases, tallies
from demur.log.store import Location, opened
from demur.policy.cost import check_share
from demur.review.answers.recording import standing_answer
from demur.review.monitoring.alarm import THRESHOLD, error_rate, evidence
from demur.review.monitoring.drift import drifted, sample_inputs
from demur.review.monitoring.results import Drift, ModelStatus, Monitoring, PeriodStatus
from demur.review.monitoring.wording import write_report

_IDLE_DAYS = 7
_CHECK = np.dtype([("day", int), ("chance", float), ("answered", bool), ("wrong", bool)])


def monitor(
    store: Location,
    *,
    max_error: float | None = None,
    period: Literal["day", "week", "month"] = "week",
    drift: bool = True,
    report: FilePath | None = None,
) -> Monitoring:
    """Say how each logged model is doing. Running this more often raises no more false alarms.

    Args:
        store: a SQLite file or a PostgreSQL URL.
        max_error: the promised error among accepted rows. The default is each card's guarantee.
        drift: also look for columns that have drifted, which takes most of the time.
        report: also write the figures here, as one offline HTML page.
    """
    check_choice("period", period, ("day", "week", "month"))
    if max_error is not None:
        check_share("max_error", max_error)
    with opened(store) as log, log.reading() as connection:
        if report is not None:
            check_output(report, [log.location.path])
        days = defaultdict(list)
        for tally in connection.execute(select(tallies).order_by(tallies.c.first_decision)):
            days[tally.model].append(tally)
        spans = [_Span(model, log.card(connection, model), days[model]) for model in days]
        models = [_status(connection, span, spans, max_error, period, drift) for span in spans]
    alarm = any(model.alarm and model.in_use for model in models)
    monitoring = Monitoring(alarm=alarm, period=period, models=models)
    if report is not None:
        write_report(report, monitoring)
    return monitoring


@dataclass(frozen=True)
class _Span:
    """One model's decisions on some days."""

    model: str
    card: Card
    tallies: list[Row[Any]]

    @property
    def serials(self) -> range:
        return range(self.tallies[0].first_decision, max(t.last_decision for t in self.tallies) + 1)

    @property
    def days(self) -> range:
        return range(min(t.day for t in self.tallies), max(t.day for t in self.tallies) + 1)

    @property
    def n_decisions(self) -> int:
        return sum(tally.decisions for tally in self.tallies)

    def by_period(self, period: str) -> dict[date, "_Span"]:
        found = defaultdict(list)
        for tally in self.tallies:
            day = date(1970, 1, 1) + timedelta(tally.day)
            days_in = {"day": 0, "week": day.weekday(), "month": day.day - 1}[period]
            found[day - timedelta(days_in)].append(tally)
        return {start: _Span(self.model, self.card, found[start]) for start in sorted(found)}

    def is_replaced_by(self, other: "_Span") -> bool:
        """A model that started after this one stopped, or that has run on for a week without it."""
        return other.card.target == self.card.target and (
            other.serials[0] > self.serials[-1] or other.days[-1] > self.days[-1] + _IDLE_DAYS
        )


def _status(
    connection: Connection,
    span: _Span,
    everyone: list[_Span],
    max_error: float | None,
    period: str,
    drift: bool,
) -> ModelStatus:
    checks, parts = _spot_checks(connection, span.model), span.by_period(period)
    drifts = _drifts(connection, list(parts.values())) if drift else [[] for _ in parts]
    promise = max_error or (span.card.guarantee.max_error if span.card.guarantee else None)
    # An unanswered check counts as right. The evidence can then only be too low, so the order in
    # which reviewers answer cannot raise a false alarm.
    highest = None if promise is None else float(evidence(checks["wrong"], promise).max(initial=1))
    return ModelStatus(
        **_figures(connection, span, checks),
        drifted=drifts[-1],
        model=span.model,
        target=span.card.target,
        in_use=not any(map(span.is_replaced_by, everyone)),
        promise=promise,
        evidence=highest,
        alarm=highest is not None and highest >= THRESHOLD,
        drift_from="training" if span.card.profile else "first period",
        periods=[
            PeriodStatus(**_figures(connection, part, checks), drifted=columns, start=start)
            for (start, part), columns in zip(parts.items(), drifts, strict=True)
        ],
    )


def _spot_checks(connection: Connection, model: str) -> np.ndarray:
    """In the order in which they were drawn."""
    query = select(decisions.c.time, decisions.c.chance, decisions.c.best_guess, standing_answer())
    query = query.where(decisions.c.model == model, decisions.c.spot_check)
    checks = [
        (at // SECONDS_A_DAY, chance, answer is not None, answer not in (None, guess))
        for at, chance, guess, answer in connection.execute(query.order_by(decisions.c.serial))
    ]
    return np.array(checks, _CHECK)


def _figures(connection: Connection, span: _Span, checks: np.ndarray) -> dict[str, Any]:
    days, serials = span.days, span.serials
    drawn = checks[(checks["day"] >= days.start) & (checks["day"] < days.stop)]
    answered = drawn[drawn["answered"]]
    error, interval = None, None
    if len(answered):
        error, interval = error_rate(answered["wrong"], answered["chance"])
    waiting = select(func.count(), func.min(open_cases.c.time)).where(
        open_cases.c.decision.between(serials[0], serials[-1]),
        open_cases.c.time.between(days.start * SECONDS_A_DAY, days.stop * SECONDS_A_DAY),
        open_cases.c.model == span.model,
    )
    backlog, oldest = connection.execute(waiting).one()
    n_rejected = sum(tally.rejected for tally in span.tallies)
    return {
        "decisions": span.n_decisions,
        "rejected": n_rejected,
        "reject_rate": n_rejected / span.n_decisions,
        "backlog": backlog,
        "backlog_age_seconds": oldest and round(max(time.time() - oldest, 0), 1),
        "spot_checks": len(answered),
        "unanswered_spot_checks": len(drawn) - len(answered),
        "mistakes": int(answered["wrong"].sum()),
        "accepted_error": error,
        "accepted_error_interval": interval,
    }


def _drifts(connection: Connection, parts: list[_Span]) -> list[list[Drift]]:
    found, profiles = [], parts[0].card.profile
    for part in parts:
        inputs = sample_inputs(connection, part.model, part.card, part.serials, part.n_decisions)
        if not profiles and len(inputs):
            profiles = learn_profile(part.card, inputs)
        found.append(drifted(part.card, profiles, inputs))
    return found
