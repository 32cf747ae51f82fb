"""What one run of `renew` is to do: keep, certify, steer, promote or wait. Nothing here writes.

A guarantee is given up only when it is broken. While it is not known whether the promises hold,
nothing is loosened and nothing is claimed.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from demur.renewal.challenger import Compared, Contest
from demur.renewal.memory import Trial
from demur.renewal.result import Action
from demur.renewal.situation import Proposal, Situation
from demur.renewal.steering import USEFUL_SHARE

Reason = Literal[
    "class renamed",
    "few verdicts",
    "not known",
    "trial passed",
    "challenger won",
    "guarantee holds",
    "little would change",
    "new verdicts",
]

MIN_NEW_VERDICTS, MIN_VERDICTS = 30, 50
MIN_VERDICTS_TO_TRAIN = 200

_MIN_GROWTH = 0.15  # The verdicts must grow by this share before the next challenger.
_LEAST_CHANGE = 0.01  # A file stays unless this share of the latest decisions would change.
_PATIENCE = 2  # A trial is replaced once it needs this many times the checks of a new one.


@dataclass(frozen=True)
class Decision:
    """What is to be done, and why.

    Attributes:
        successor: the file that replaces the live one, if any.
        ends_alarm: the successor is expected to keep the promises that the live file broke.
        contest: the outcome of training a challenger, if that was tried.
        waiting: the trials that go on.
        new_trials: those that begin now, by their kind.
        checks_needed: about how many more spot checks the threshold's trial needs.
    """

    action: Action
    reason: Reason
    successor: Proposal | None = None
    ends_alarm: bool = False
    contest: Contest | None = None
    waiting: list[Trial] = field(default_factory=list)
    new_trials: dict[Literal["threshold", "challenger"], Proposal] = field(default_factory=dict)
    checks_needed: float = math.inf


def decide(situation: Situation) -> Decision:
    """Return what this run should do."""
    on_record = situation.reading.memory.trials
    if any(each.is_new for each in situation.replaced_classes):
        return Decision("wait", "class renamed", waiting=on_record)
    if not _is_renewal_due(situation):
        return Decision("wait", "few verdicts", waiting=on_record)
    if situation.is_in_doubt:
        return replace(_in_doubt(situation), waiting=on_record)
    if situation.broken:
        return _promote_or_steer(situation, waiting=[])
    for tested in sorted(situation.tested, key=lambda each: each.trial.kind != "challenger"):
        if tested.proposal and tested.trial.kind == "challenger":
            return Decision("promote", "trial passed", tested.proposal)
        if tested.proposal and not situation.is_guaranteed:
            return Decision("certify", "trial passed", tested.proposal)
    waiting = [
        each.trial for each in situation.tested if each.trial in on_record and not each.is_over
    ]
    if situation.stored.promises.guarantee:
        return _with_threshold_trial(situation, _under_guarantee(situation, waiting))
    return _with_threshold_trial(situation, _promote_or_steer(situation, waiting))


def _is_renewal_due(situation: Situation) -> bool:
    reading = situation.reading
    if not (reading.rows.is_judged.any() and reading.rows.is_latest.any()):
        return False
    if situation.broken and reading.n_new:
        return True
    earlier_targets = situation.stored.promises.max_error, reading.memory.target
    is_new_target = situation.aim.max_error not in earlier_targets
    is_due = reading.n_new >= MIN_NEW_VERDICTS or is_new_target or _is_challenger_due(situation)
    return is_due and reading.rows.is_judged.sum() >= MIN_VERDICTS


def _is_challenger_due(situation: Situation) -> bool:
    tried = situation.reading.memory.tried
    n_needed = MIN_VERDICTS_TO_TRAIN
    if not situation.broken:
        n_needed = max(n_needed, int(_MIN_GROWTH * tried))
    return situation.can_train and situation.reading.n_verdicts - tried >= n_needed


def _in_doubt(situation: Situation) -> Decision:
    """Tighten if the answers that are in already call for it, and there is no guarantee to lose."""
    has_estimate = any(account.interval for account in situation.accounts)
    may_change = has_estimate and not situation.stored.promises.guarantee
    if may_change and situation.share_newly_rejected() > _LEAST_CHANGE:
        return Decision("steer", "not known", situation.steered)
    return Decision("wait", "not known")


def _under_guarantee(situation: Situation, waiting: list[Trial]) -> Decision:
    """A better challenger must first earn the same guarantee, in the shadow."""
    decision = Decision("keep", "guarantee holds", waiting=waiting)
    has_candidate = any(trial.kind == "challenger" for trial in waiting)
    # The verdicts have doubled since the candidate was trained, so a new one would know far more.
    is_stale = situation.reading.n_verdicts > 2 * situation.reading.memory.tried + 1000
    if not _is_challenger_due(situation) or (has_candidate and not is_stale):
        return decision
    contest, candidate = situation.contest, None
    if isinstance(contest, Compared) and contest.is_better:
        candidate = situation.candidate(contest)
    if candidate is None:
        return replace(decision, contest=contest)
    others = [trial for trial in waiting if trial.kind != "challenger"]
    return replace(decision, contest=contest, waiting=others, new_trials={"challenger": candidate})


def _promote_or_steer(situation: Situation, waiting: list[Trial]) -> Decision:
    """With no guarantee to keep, a better challenger goes in at once. Else the model is steered."""
    is_due = situation.may_loosen and _is_challenger_due(situation)
    contest = situation.contest if is_due else None
    if isinstance(contest, Compared) and contest.is_better:
        promoted = situation.promoted(contest)
        ends_alarm = bool(situation.broken) and promoted.is_attainable
        return Decision("promote", "challenger won", promoted, ends_alarm, contest)
    steered, current = situation.steered, situation.current
    if situation.broken:
        ends_alarm = _is_stricter_where_broken(situation) or current.share < USEFUL_SHARE
        return Decision(
            "steer", "new verdicts", steered, ends_alarm and steered.is_attainable, contest
        )
    is_alike = (steered.outlook.accepted != current.accepted).mean() < _LEAST_CHANGE
    if is_alike and situation.aim == situation.stored.promises.aim:
        return Decision("keep", "little would change", contest=contest, waiting=waiting)
    return Decision("steer", "new verdicts", steered, contest=contest, waiting=waiting)


def _with_threshold_trial(situation: Situation, decision: Decision) -> Decision:
    """Start or continue a threshold's trial, since only a fixed threshold can be certified.

    A new trial takes the place of one that has turned out to need far more checks.
    """
    if not situation.promises or situation.is_guaranteed or decision.action == "promote":
        return decision
    new = situation.threshold_trial
    n_needed = situation.checks_needed(new) if new else math.inf
    for tested in situation.tested:
        is_waiting = tested.trial.kind == "threshold" and tested.trial in decision.waiting
        if is_waiting and tested.checks_needed <= _PATIENCE * n_needed:
            return replace(decision, checks_needed=tested.checks_needed)
    if new is None or math.isinf(n_needed):
        return decision
    return replace(
        decision,
        waiting=[trial for trial in decision.waiting if trial.kind != "threshold"],
        new_trials=decision.new_trials | {"threshold": new},
        checks_needed=n_needed,
    )


def _is_stricter_where_broken(situation: Situation) -> bool:
    """Whether steering rejects more rows under every target that is broken."""
    broken = [account for account in situation.accounts if account.state == "broken"]
    return all(situation.share_newly_rejected(account.promise) for account in broken)
