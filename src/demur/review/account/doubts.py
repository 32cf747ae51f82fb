"""Whether the evidence shows that a promise holds, and if not, what it lacks."""

import math

import numpy as np

from demur.review.account.cases import Cases, has_verdict, is_in_checked_batch, is_reviewed
from demur.review.account.estimate import Estimate, from_checks, from_outcomes
from demur.review.account.evidence import Evidence
from demur.review.account.results import Doubt

_STALE_DAYS = 5  # Checks are stale after this many days without an answer. A weekend is shorter.
_ENOUGH_TO_ACCEPT_ONE = 200  # decisions
_HARMLESS_GAP = 0.25  # A gap between best and worst case is ignored below this share of the bound.


def doubt_about(evidence: Evidence, max_error: float) -> Doubt | None:
    """Return why a promise that is not broken is not known to hold either, or None if it holds.

    Either the spot checks or the real outcomes must show that it does.
    """
    if evidence.n_recent < 1:  # it accepts no such case, and so makes no mistake
        return None if evidence.n_decided >= _ENOUGH_TO_ACCEPT_ONE else "too few"
    recent, counted, doubts = evidence.recent, evidence.counted, []
    by_checks, by_outcomes = from_checks(recent), from_outcomes(recent)
    is_stale = _days_unanswered(evidence.recent_of_file) >= _STALE_DAYS
    if not is_stale and 2 * _n_checked(evidence, by_checks) > evidence.n_recent:
        gap: Doubt = "passed over" if counted["is_passed_over"].any() else "second opinions"
        doubts.append(_doubt_in(by_checks, from_checks(counted), max_error, gap))
    if by_outcomes and 2 * by_outcomes.n_covered > evidence.n_recent:
        doubts.append(_doubt_in(by_outcomes, from_outcomes(counted), max_error, "outcomes"))
    if doubts:
        return None if None in doubts else doubts[0]
    is_left_out = evidence.is_for_subset and 2 * recent["count"].sum() <= evidence.n_recent
    if evidence.is_mostly_at_other_cost or is_left_out:
        return "another cost"
    is_unanswered = recent["is_drawn"] & ~has_verdict(recent)
    return "unanswered" if is_stale or is_unanswered.any() else "no spot checks"


def fewest_checks(max_error: float) -> int:
    """Return the number of checks in which the promised error would make one mistake."""
    return math.ceil(1 / max_error - 1e-9)


def _n_checked(evidence: Evidence, by_checks: Estimate | None) -> float:
    """Return how many recent cases are in batches whose spot checks reviewers have begun on."""
    if evidence.is_for_subset:
        return evidence.recent["count"][is_in_checked_batch(evidence.recent)].sum()
    return by_checks.most_covered if by_checks else 0


def _days_unanswered(cases: Cases) -> int:
    """Return on how many days checks were drawn after the last one that a reviewer reached."""
    last_reached = cases["serial"][is_reviewed(cases)].max(initial=0)
    is_waiting = cases["is_drawn"] & ~has_verdict(cases) & (cases["serial"] > last_reached)
    return len(np.unique(cases["day"][is_waiting]))


def _doubt_in(
    recent: Estimate | None, counted: Estimate | None, max_error: float, gap: Doubt
) -> Doubt | None:
    """Return what keeps one kind of evidence from supporting a promise.

    That is `gap` if missing answers decide the matter.
    """
    if counted is None:
        return "too few"
    for estimate in (recent or counted, counted):
        best, worst = estimate.best.value, estimate.worst.value
        if worst > max_error and worst - best > _HARMLESS_GAP * max_error:
            return gap
        if estimate.worst.low > max_error:
            return "suspect"
    return "too few" if counted.n_observed < fewest_checks(max_error) else None
