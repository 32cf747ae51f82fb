"""The counts, the error and the bill of one model's decisions over some days."""

import time
from typing import Any

import numpy as np
from sqlalchemy import Connection, false, func, select

from demur.assess.billing import mistake_prices
from demur.log.schema import SECONDS_A_DAY, open_cases
from demur.review.account.cases import (
    Cases,
    has_verdict,
    is_mistake,
    is_reviewed,
    once_for_each_id,
    weights,
)
from demur.review.account.estimate import error_and_interval
from demur.review.account.files import n_covered_by_policy
from demur.review.account.judging import missing_among
from demur.review.monitoring.histories import History


def figures_of(connection: Connection, span: History, cases: Cases) -> dict[str, Any]:
    """Return the fields of `LogFigures` but `drifted`. `cases` may also be of other days."""
    cases = cases[(cases["day"] >= span.days.start) & (cases["day"] < span.days.stop)]
    error, interval = error_and_interval(cases, n_covered_by_policy(span.tallies))
    cases = once_for_each_id(cases)
    checks, outcomes = cases[cases["is_drawn"] & has_verdict(cases)], cases[cases["has_outcome"]]
    missing, n_cases = missing_among(cases), span.total("decisions")
    backlog, oldest = _backlog(connection, span)
    review_bill, mistake_bill = span.total("review_bill") or None, _mistake_bill(span, cases, error)
    return {
        "decisions": n_cases,
        "rejected": span.total("rejected"),
        "reject_rate": span.total("rejected") / max(n_cases, 1),
        "outside_promise": span.total("outside"),
        "backlog": backlog,
        "backlog_age_seconds": oldest and round(max(time.time() - oldest, 0), 1),
        "spot_checks": len(checks),
        "unanswered_spot_checks": missing.not_reached + missing.passed_over,
        "disputed_spot_checks": missing.second_opinions,
        "mistakes": int(is_mistake(checks).sum()),
        "outcomes": len(outcomes),
        "wrong_outcomes": int(is_mistake(outcomes).sum()),
        "accepted_error": error,
        "accepted_error_interval": interval,
        "review_bill": review_bill,
        "mistake_bill": mistake_bill,
        "bill": None if mistake_bill is None else (review_bill or 0) + mistake_bill,
    }


def _backlog(connection: Connection, span: History) -> tuple[int, float | None]:
    """Return the number of cases that have no answer, and the time of the oldest."""
    days, serials = span.days, span.serials
    waiting = select(func.count(), func.min(open_cases.c.time)).where(
        open_cases.c.decision.between(serials[0], serials[-1]),
        open_cases.c.time.between(days.start * SECONDS_A_DAY, days.stop * SECONDS_A_DAY),
        open_cases.c.model.in_(span.cards),
        open_cases.c.is_second == false(),
    )
    n_open, oldest = connection.execute(waiting).one()
    return n_open, oldest


def _mistake_bill(span: History, cases: Cases, error: float | None) -> float | None:
    """Return the estimated number of mistakes, times the mean price of the known ones."""
    known = cases[cases["has_outcome"] | (is_reviewed(cases) & has_verdict(cases))]
    if error is None or np.isnan(known["stake"]).any():
        return None
    mistakes = known[is_mistake(known)]
    if not len(mistakes):
        return 0.0
    weight, is_check = np.ones(len(mistakes)), ~mistakes["has_outcome"]
    weight[is_check] = weights(mistakes[is_check])
    names = list(dict.fromkeys([*mistakes["guess"], *mistakes["verdict"]]))
    actual, guess = (np.array([*map(names.index, mistakes[key])]) for key in ("verdict", "guess"))
    prices = mistake_prices(span.card, names, actual, guess) * mistakes["stake"]
    n_accepted = span.total("decisions") - span.total("rejected")
    return round(error * n_accepted * float(np.average(prices, weights=weight)), 2)
