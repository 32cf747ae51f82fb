"""A decision in words and figures."""

import math
from typing import Any

from demur.common.errors import listed
from demur.policy.promises import Promise
from demur.policy.threshold import Capped
from demur.renewal.carrying_out import Changes
from demur.renewal.challenger import Compared, NotTrained, SuspectAnswers, TooFewToCompare
from demur.renewal.deciding import MIN_NEW_VERDICTS, MIN_VERDICTS, Decision
from demur.renewal.result import Renewal, Step
from demur.renewal.situation import Proposal, Situation
from demur.renewal.steering import USEFUL_SHARE, Outlook
from demur.review.account.results import STATUSES
from demur.review.account.wording import in_words
from demur.review.monitoring.wording import replacements_in_words

_N_NAMED = 5


def report(decision: Decision, changes: Changes, situation: Situation, path: str) -> Renewal:
    """Return what was decided, without what then became of the files."""
    stored, proposal = situation.stored, decision.successor
    is_held = changes.memory.target_is_held
    is_unknown = not situation.may_loosen or (is_held and situation.broken and not proposal)
    outlook = None
    if proposal or decision.action == "keep":
        outlook = proposal.outlook if proposal else situation.current
    needed = None
    if math.isfinite(decision.checks_needed):
        needed = int(float(f"{decision.checks_needed:.2g}"))
    return Renewal(
        model=situation.live.content_hash,
        action=decision.action,
        state=situation.state,
        status=_status(decision, situation, is_held),
        successor=changes.successor.content_hash if changes.successor else None,
        new_verdicts=situation.reading.n_new,
        max_error=situation.aim.max_error,
        target_is_held=None if is_unknown else is_held,
        promoted=decision.action == "promote",
        guaranteed=(proposal.policy if proposal else stored).promises.guarantee is not None,
        accepted_share=round(outlook.share, 4) if outlook else None,
        estimated_error=None if situation.is_in_doubt else _error(outlook),
        spot_checks_needed=needed,
        steps=[
            _verdicts(decision, situation),
            *_promises(situation),
            *_classes(situation, path),
            *_challenger(decision, situation),
            *_change(decision, situation),
            *_budget(decision, situation),
            *_certificate(decision, situation, needed),
        ],
    )


def alarm_step(decision: Decision, *, is_replaced: bool) -> Step:
    if decision.ends_alarm and is_replaced:
        return _step("alarm", True, "The alarm has ended. Later decisions are tested afresh.")
    if decision.ends_alarm:
        return _step("alarm", False, "The alarm goes on until the successor is in place.")
    return _step("alarm", False, "The alarm goes on, since this run does not answer it.")


def _step(name: Any, done: bool, words: str) -> Step:
    return Step(name=name, done=done, words=words)


def _error(outlook: Outlook | None) -> float | None:
    return None if outlook is None or outlook.error is None else round(outlook.error, 4)


def _status(decision: Decision, situation: Situation, target_is_held: bool) -> int:
    is_unanswered = situation.broken and not decision.ends_alarm
    if is_unanswered or (not target_is_held and not situation.is_in_doubt):
        return STATUSES["broken"]
    return 0 if situation.may_loosen else STATUSES["not known"]


def _verdicts(decision: Decision, situation: Situation) -> Step:
    reading = situation.reading
    words = (
        f"There are {reading.rows.is_judged.sum():,} usable verdicts. Since the last renewal, "
        f"{reading.n_new:,} cases have been answered."
    )
    if decision.reason != "few verdicts":
        return _step("verdicts", True, words)
    needs = f"A renewal needs {MIN_VERDICTS} usable ones, and {MIN_NEW_VERDICTS} new answers."
    return _step("verdicts", False, f"{words} {needs}")


def _promises(situation: Situation) -> list[Step]:
    if situation.broken:
        broken = [account.promise for account in situation.broken if account.promise]
        lines = [f"Broken: {in_words(promise)}." for promise in broken]
    elif situation.is_in_doubt:
        lines = [
            f"Not known: {in_words(account.promise)}. {account.advice}"
            for account in situation.accounts
            if account.promise and account.advice
        ]
    else:
        return [_step("promise", True, "Every promise holds so far.")] if situation.promises else []
    return [_step("promise", False, line) for line in lines[:_N_NAMED]]


def _classes(situation: Situation, path: str) -> list[Step]:
    if not (replaced := situation.replaced_classes):
        return []
    steps = [_step("classes", False, replacements_in_words(replaced, path))]
    if any(each.is_new for each in replaced):
        words = "Nothing is renewed until the class is renamed, or retired with --retire-class."
        steps.append(_step("classes", False, words))
    return steps


def _challenger(decision: Decision, situation: Situation) -> list[Step]:
    match decision.contest:
        case TooFewToCompare(n_needed):
            words = f"A comparison needs {n_needed} recent verdicts that can be set aside."
        case SuspectAnswers():
            words = (
                "The recent verdicts agree with the live model little better than chance. Bad "
                "answers look like that, so none was trained. Check the answers, and retrain by "
                "hand if they are right."
            )
        case NotTrained(cause):
            words = f"None could be trained: {cause}"
        case Compared() as compared:
            words = _comparison(compared, decision, situation)
        case None:
            return _candidate(decision, situation)
    return [_step("challenger", decision.action == "promote", words)]


def _comparison(compared: Compared, decision: Decision, situation: Situation) -> str:
    words = (
        f"On {compared.n_verdicts:,} recent verdicts that neither trained on, a row costs "
        f"{compared.loss:.4g} with the challenger and {compared.live_loss:.4g} with the live model"
    )
    if decision.successor and decision.action == "promote":
        return f"{words}. {_promotion(decision.successor, situation)}"
    if "challenger" in decision.new_trials:
        return f"{words}. It waits as a candidate until later verdicts give it the same guarantee."
    if compared.is_better:
        return f"{words}. But it could not earn the guarantee, so the live model stays."
    if compared.loss < compared.live_loss:
        return f"{words}, which could be chance. The live model stays."
    return f"{words}. The live model stays."


def _candidate(decision: Decision, situation: Situation) -> list[Step]:
    if decision.successor and decision.action == "promote":
        words = (
            "On the verdicts since it was trained, the candidate is better and keeps every promise."
        )
        return [_step("challenger", True, f"{words} {_promotion(decision.successor, situation)}")]
    if decision.action == "wait" or not situation.may_loosen:
        return []
    if any(trial.kind == "challenger" for trial in decision.waiting):
        return [_step("challenger", False, "The candidate needs more verdicts for its guarantee.")]
    if situation.can_train and decision.action != "certify":
        return [_step("challenger", False, "Too few verdicts are new to train one.")]
    return []


def _promotion(successor: Proposal, situation: Situation) -> str:
    added = [
        name for name in successor.model.card.classes if name not in situation.live.card.classes
    ]
    if added:
        return f"The challenger is promoted, with the new classes {listed(added)}."
    return "The challenger is promoted."


def _change(decision: Decision, situation: Situation) -> list[Step]:
    proposal = decision.successor
    if decision.reason == "little would change":
        words = "It would change under 1% of decisions, so the file stays."
        return [_step("steer", False, words), *_unattainable(situation.steered)]
    if proposal is None:
        return []
    before, after = situation.current, proposal.outlook
    if decision.reason == "not known":
        words = (
            "The answers that are in call for a stricter threshold, which may not be enough. "
            f"Accepted rows go from {before.share:.0%} to {after.share:.0%}."
        )
        return [_step("steer", True, words)]
    change = f"Accepted rows go from {_described(before)} to {_described(after)}."
    if decision.reason == "trial passed":
        return [_step("steer", False, change)]
    steps = [_recalibration(proposal, situation), _steering(proposal, situation, change)]
    steps += _unattainable(proposal)
    return steps


def _budget(decision: Decision, situation: Situation) -> list[Step]:
    successor = decision.successor
    if (
        successor
        and situation.stored.promises.max_reject
        and not successor.policy.promises.max_reject
    ):
        words = "The review budget cannot be kept at that error, so the file no longer promises it."
        return [_step("steer", False, words)]
    return []


def _unattainable(proposal: Proposal) -> list[Step]:
    words = (
        f"The target cannot be held while accepting {USEFUL_SHARE:.0%} of rows or more. "
        "Retrain the model, or raise the target."
    )
    return [] if proposal.is_attainable else [_step("steer", False, words)]


def _recalibration(proposal: Proposal, situation: Situation) -> Step:
    policy, fitted = proposal.policy, proposal.fitted
    is_used = policy.card.recalibration == fitted
    if not is_used:
        words = "The confidence stays as it is, or follows the worst case of the missing answers."
        if policy.card.cost_matrix or policy.class_costs:
            words = "A cost matrix or costs by class rest on the confidence, so it stays as it is."
    else:
        words = (
            f"The log odds of the confidence are multiplied by {fitted.slope:g} and moved by "
            f"{fitted.intercept:+g}."
        )
        if fitted.off_topic:
            words += f" A text at the limit of its topic moves them by {-fitted.off_topic:g}."
    if policy.reviewer_error != situation.stored.reviewer_error:
        words += f" Reviewers are measured to be wrong {policy.reviewer_error:.0%} of the time."
    return _step("recalibrate", is_used, words)


def _steering(proposal: Proposal, situation: Situation, change: str) -> Step:
    if not situation.promises:
        return _step("steer", False, f"There is no target for the error. {change}")
    targets = [_target(promise) for promise in situation.promises if promise.column is None]
    words = f"The error is steered to {' and '.join(targets)}"
    if situation.aim.by:
        words += " in each segment"
    if any(aim < 0.995 * promise.max_error for promise, aim in situation.aims.items()):
        words += ", and for now lower, to make up for earlier mistakes"
    if situation.aim.max_error and proposal.policy.threshold == Capped(1.0):
        change += " The prices, or the model's cost, allow no more."
    return _step("steer", True, f"{words}. {change}")


def _target(promise: Promise) -> str:
    error = f"{100 * promise.max_error:g}%"
    return error if promise.best_guess is None else f"{error} for {listed([promise.best_guess])}"


def _described(outlook: Outlook) -> str:
    error = "" if outlook.error is None else f" (about {outlook.error:.1%} wrong)"
    return f"{outlook.share:.0%}{error}"


def _certificate(decision: Decision, situation: Situation, n_needed: int | None) -> list[Step]:
    if decision.successor and (guarantee := decision.successor.policy.promises.guarantee):
        words = (
            f"{guarantee.rows:,} cases that were reviewed after its threshold was fixed guarantee "
            "every promise, as far as the verdicts are right."
        )
        return [_step("certify", True, words)]
    if decision.action == "wait" or decision.reason == "not known" or not situation.promises:
        return []
    if decision.reason == "guarantee holds":
        words = "The guarantee holds so far, so the file stays."
    elif situation.stored.promises.guarantee:
        words = "The guarantee is withdrawn. Each of its bounds is now an aim."
    else:
        words = "That is an aim and no guarantee."
    if n_needed:
        words += (
            " A fixed threshold is being tested in the shadow, and needs about "
            f"{n_needed:,} more answered spot checks."
        )
    return [_step("certify", False, words)]
