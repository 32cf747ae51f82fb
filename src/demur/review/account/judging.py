"""The account: for each file and each of its promises, the error and whether the promise holds.

Only the best case may raise the alarm, and only the worst case may say that a promise holds.
Between the two, the state is "not known".
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np

from demur.card.schema import Card
from demur.policy.promises import Promise, Promises
from demur.review.account.alarm import THRESHOLD, strongest_finding
from demur.review.account.cases import (
    Cases,
    column_field,
    has_verdict,
    is_mistake,
    is_reviewed,
    once_for_each_id,
)
from demur.review.account.contents import LogContents
from demur.review.account.estimate import Estimate, error_and_interval, from_checks, from_outcomes
from demur.review.account.results import Account, Breach, Confusion, Doubt, Missing, State
from demur.review.account.wording import advice_for

_N_NAMED = 5
_STALE_DAYS = 5  # of unanswered checks, which lets a weekend pass
_HARMLESS_GAP = 0.25  # of the promised error, between the best case and the worst


def accounts_of(contents: LogContents, max_error: float | None = None) -> list[Account]:
    """Return the account of every file. `max_error` replaces each file's overall promise."""
    return [
        account
        for file, card in contents.files.cards.items()
        for account in accounts_of_file(contents, file, promises_of(card, max_error))
    ]


def promises_of(card: Card, max_error: float | None = None) -> list[Promise]:
    """Return the bounds that a card promises, with `max_error` in place of the overall one."""
    promised = Promises.of(card).error_bounds()
    if max_error is None or max_error == Promises.of(card).max_error:
        return promised
    stated = [
        replace(promise, max_error=max_error, is_guaranteed=False)
        if promise.best_guess is None
        else promise
        for promise in promised
    ]
    return list(dict.fromkeys([Promise(max_error), *stated]))


def accounts_of_file(contents: LogContents, file: str, promises: list[Promise]) -> list[Account]:
    """Return an account for each promise, or one that says that the file has none."""
    is_stated = bool(set(promises) - set(promises_of(contents.files.cards[file])))
    evidence = _Evidence.on(contents, file, is_stated=is_stated)
    if not promises:
        return [_account(contents, evidence, None, 0)]
    return [_account(contents, evidence, promise, len(promises)) for promise in promises]


def cases_under(cases: Cases, promise: Promise | None) -> Cases:
    """Return the cases that a promise is about."""
    if promise and promise.best_guess is not None:
        cases = cases[cases["guess"] == promise.best_guess]
    if promise and promise.column is not None:
        cases = cases[cases[column_field(promise.column)] == promise.value]
    return cases


def missing_among(cases: Cases) -> Missing:
    unanswered = cases["is_drawn"] & ~has_verdict(cases)
    n_outcomes = int(cases["has_outcome"].sum())
    return Missing(
        not_reached=int((unanswered & ~cases["is_passed_over"]).sum()),
        passed_over=int(cases["is_passed_over"].sum()),
        second_opinions=int(cases["is_disputed"].sum()),
        outcomes=int(cases["count"].sum()) - n_outcomes if n_outcomes else 0,
    )


def date_of(days_since_1970: int) -> date:
    return date(1970, 1, 1) + timedelta(int(days_since_1970))


@dataclass(frozen=True)
class _Evidence:
    """The cases that bear on one file's promises.

    Attributes:
        own: those that the file itself accepted.
        counted: those that test its promises, which may include its predecessors'.
        recent: those of them from the last two weeks of use.
        n_recent: how many cases were accepted in that time, whether or not anything tests them.
        is_mostly_outside: most of those were decided at another cost than the file's.
    """

    file: str
    is_deciding: bool
    own: Cases
    counted: Cases
    recent: Cases
    n_recent: float
    is_mostly_outside: bool

    @classmethod
    def on(cls, contents: LogContents, file: str, *, is_stated: bool) -> "_Evidence":
        """A promise that `is_stated` by the user is about the way that the file mostly runs."""
        files = contents.files
        limits = files.evidence_for(file)
        first = files.counted_from(limits)
        first_recent = max(files.recent_from(limits), first)
        tallies = [t for t in files.tallies(limits) if t.last_decision >= first_recent]
        is_mostly_outside = 2 * sum(t.outside for t in tallies) > sum(t.decisions for t in tallies)
        cases = contents.cases_of(limits)
        if not (is_stated and is_mostly_outside):
            cases = cases[cases["by_file_policy"]]
        return cls(
            file=file,
            is_deciding=files.is_deciding(file),
            own=once_for_each_id(cases[cases["file"] == file]),
            counted=once_for_each_id(cases[cases["serial"] >= first]),
            recent=once_for_each_id(cases[cases["serial"] >= first_recent]),
            n_recent=files.n_accepted(limits, first_recent) if tallies else math.inf,
            is_mostly_outside=is_mostly_outside and not is_stated,
        )


def _account(
    contents: LogContents, evidence: _Evidence, promise: Promise | None, n_promises: int
) -> Account:
    """The promises of one file share its chance of a false alarm."""
    stated = promise
    if promise and promise.best_guess:  # the cases have their classes' present names
        present_name = contents.verdicts.present_name(evidence.file, promise.best_guess)
        promise = replace(promise, best_guess=present_name)
    state: State = "not known"
    doubt: Doubt | None = "no promise"
    strength, breach = None, None
    if promise:
        finding = strongest_finding(
            cases_under(evidence.counted, promise),
            promise.max_error,
            is_on_record=_is_on_record(contents, evidence.file, stated or promise),
        )
        strength = finding.evidence / n_promises
        if strength >= THRESHOLD:
            state, doubt, breach = "broken", None, _breach(contents, finding.mistakes)
        elif (doubt := _doubt(evidence, promise)) is None:
            state = "holds"
    own = cases_under(evidence.own, promise)
    error, interval = error_and_interval(own)
    checks = own[own["is_drawn"] & has_verdict(own)]
    still_missing = missing_among(cases_under(evidence.recent, promise))
    return Account(
        file=evidence.file,
        is_deciding=evidence.is_deciding,
        promise=stated,
        state=state,
        doubt=doubt,
        advice=doubt and advice_for(doubt, still_missing, _fewest_checks(promise)),
        error=error,
        interval=interval,
        checks=len(checks),
        mistakes=int(is_mistake(checks).sum()),
        missing=missing_among(own),
        evidence=strength,
        breach=breach,
    )


def _is_on_record(contents: LogContents, file: str, promise: Promise) -> bool:
    """Whether the log has an alarm for this promise that nothing has since refuted or ended."""
    is_standing = False
    for event in contents.files.events_of(contents.files.twins(file)):
        if event.is_about(promise) and event.kind in ("alarm", "corrected", "acknowledged"):
            is_standing = event.kind == "alarm"
    return is_standing


def _fewest_checks(promise: Promise | None) -> int:
    """Return how many checks it takes before the promised error would show one mistake."""
    return math.ceil(1 / promise.max_error - 1e-9) if promise else 0


def _doubt(evidence: _Evidence, promise: Promise) -> Doubt | None:
    """Return why a promise that is not broken is not known to hold either, or None if it holds.

    Either the spot checks or the real outcomes must show that it does.
    """
    recent = cases_under(evidence.recent, promise)
    is_counted = bool(promise.best_guess or promise.column)  # every such case is then listed
    if evidence.n_recent < 1 or (is_counted and len(evidence.recent) and not len(recent)):
        return None  # it accepted no such case, and so made no mistake
    doubts = []
    sources: list[tuple[Callable[[Cases], Estimate | None], Doubt]] = [(from_outcomes, "outcomes")]
    if _days_unanswered(evidence.recent) < _STALE_DAYS:
        sources.insert(0, (from_checks, _gap_in_checks(recent)))
    for estimate_from, gap in sources:
        if _covers(estimate_from(evidence.recent), evidence.n_recent):
            counted = estimate_from(cases_under(evidence.counted, promise))
            doubts.append(_doubt_in(estimate_from(recent), counted, promise, gap))
    if doubts:
        return None if None in doubts else doubts[0]
    if evidence.is_mostly_outside:
        return "another cost"
    missing = missing_among(evidence.recent)
    if missing.not_reached or missing.passed_over:
        return "unanswered"
    return "too few" if math.isinf(evidence.n_recent) else "no spot checks"


def _days_unanswered(cases: Cases) -> int:
    """Return on how many days spot checks have been drawn since the last one that was answered."""
    last_answered = cases["serial"][is_reviewed(cases)].max(initial=0)
    is_waiting = cases["is_drawn"] & ~has_verdict(cases) & (cases["serial"] > last_answered)
    return len(np.unique(cases["day"][is_waiting]))


def _covers(estimate: Estimate | None, n_accepted: float) -> bool:
    """Whether an estimate stands for most of these cases, as far as its few checks can tell."""
    if estimate is None:
        return False
    return estimate.n_covered * (1 + 2 / math.sqrt(estimate.n_observed)) > n_accepted / 2


def _gap_in_checks(cases: Cases) -> Doubt:
    return "passed over" if cases["is_passed_over"].any() else "second opinions"


def _doubt_in(
    recent: Estimate | None, counted: Estimate | None, promise: Promise, gap: Doubt
) -> Doubt | None:
    """Return what keeps one kind of evidence from supporting a promise. `gap` is what it lacks."""
    if counted is None:
        return "too few"
    for estimate in (recent or counted, counted):
        best, worst = estimate.best.value, estimate.worst.value
        if worst > promise.max_error and worst - best > _HARMLESS_GAP * promise.max_error:
            return gap
        if estimate.worst.low > promise.max_error:
            return "suspect"
    return "too few" if counted.n_observed < _fewest_checks(promise) else None


def _breach(contents: LogContents, mistakes: Cases) -> Breach | None:
    if not len(mistakes):  # the reviewers differ, and every verdict is the model's guess
        return None
    mistakes = mistakes[np.argsort(mistakes["serial"])]
    pairs = Counter(zip(mistakes["guess"], mistakes["verdict"], strict=True)).most_common(_N_NAMED)
    latest = [contents.verdicts.cases[key] for key in mistakes["key"][-_N_NAMED:].tolist()]
    return Breach(
        since=date_of(mistakes["day"][0]),
        is_from_outcomes=not mistakes["is_drawn"].all(),
        mistakes=len(mistakes),
        confusions=[Confusion(guess=guess, answer=answer, cases=n) for (guess, answer), n in pairs],
        examples=[case.id for case in latest],
    )
