"""The account: for each file and each of its promises, the error and whether the promise holds.

Only the best case may raise the alarm, and only the worst case may say that a promise holds.
Between the two, the state is "not known".
"""

from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from demur.card.schema import Card
from demur.policy.promises import Promise, Promises
from demur.review.account.alarm import SUSPICIOUS, THRESHOLD, strongest_finding
from demur.review.account.cases import (
    Cases,
    has_verdict,
    is_mistake,
    once_for_each_id,
)
from demur.review.account.contents import LogContents
from demur.review.account.doubts import doubt_about, fewest_checks
from demur.review.account.estimate import error_and_interval
from demur.review.account.evidence import Evidence, FileEvidence
from demur.review.account.results import Account, Breach, Confusion, Doubt, Missing, State
from demur.review.account.wording import advice_for

_N_NAMED = 5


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
    overridden = [
        replace(promise, max_error=max_error, is_guaranteed=False)
        if promise.best_guess is None
        else promise
        for promise in promised
    ]
    return list(dict.fromkeys([Promise(max_error), *overridden]))


def accounts_of_file(contents: LogContents, file: str, promises: list[Promise]) -> list[Account]:
    """Return an account for each promise, or one that says that the file has none."""
    on_card, shared = promises_of(contents.files.cards[file]), FileEvidence(contents, file)
    if not promises:
        return [_account(contents, file, None, shared.on(None, is_from_user=False), 0)]
    return [
        _account(
            contents, file, each, shared.on(each, is_from_user=each not in on_card), len(promises)
        )
        for each in promises
    ]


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


def _account(
    contents: LogContents, file: str, promise: Promise | None, evidence: Evidence, n_promises: int
) -> Account:
    """Return one promise's account. The promises of a file share its chance of a false alarm."""
    state: State = "not known"
    doubt: Doubt | None = "no promise"
    strength, breach, n_checks_needed = None, None, 0
    if promise:
        is_on_record = _is_on_record(contents, file, promise)
        finding = strongest_finding(evidence.counted, promise.max_error, is_on_record=is_on_record)
        strength, n_checks_needed = finding.evidence / n_promises, fewest_checks(promise.max_error)
        if strength >= THRESHOLD:
            state, doubt, breach = "broken", None, _breach(contents, finding.mistakes)
        else:
            doubt = doubt_about(evidence, promise.max_error)
            if doubt is None and finding.latest >= SUSPICIOUS:
                doubt = "suspect"
            state = "not known" if doubt else "holds"
    error, interval = error_and_interval(evidence.own, evidence.n_own)
    own = once_for_each_id(evidence.own)
    checks = own[own["is_drawn"] & has_verdict(own)]
    return Account(
        file=file,
        is_deciding=contents.files.is_deciding(file),
        promise=promise,
        state=state,
        doubt=doubt,
        advice=doubt and advice_for(doubt, missing_among(evidence.counted), n_checks_needed),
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


def _breach(contents: LogContents, mistakes: Cases) -> Breach | None:
    if not len(mistakes):  # disputes can raise the alarm although no verdict is a mistake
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
