"""What one run of `renew` would do, and why. Nothing here writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from demur.card.promises import Recalibration
from demur.common.errors import InputError, notices
from demur.export.graph.saving import with_card
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.promises import Promises
from demur.policy.succession import check_successor
from demur.renewal.calibrating import Guesses, as_trained, fit_recalibration
from demur.renewal.certificate import certificate, checks_needed, why_not_testable
from demur.renewal.challenger import challenge, is_due, policy_for
from demur.renewal.evidence import Evidence, Memory
from demur.renewal.result import Step
from demur.renewal.steering import USEFUL_SHARE, Outlook, aim_of, renewed_policy
from demur.review.monitoring.alarm import THRESHOLD
from demur.runtime.runner import Runner
from demur.tables.sources import Data

MIN_NEW_VERDICTS = 30

_MIN_VERDICTS = 50
_LEAST_CHANGE = 0.01  # of the latest rows' decisions. A file that stays can be certified in time
_SLACK = 0.9  # a guarantee stays until the aim falls below this share of its error


@dataclass
class Plan:
    """`figures` are fields of the result, and `ends_alarm` holds only once the successor is in
    force."""

    memory: Memory
    steps: list[Step] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    successor: Runner | None = None
    is_alarmed: bool = False
    ends_alarm: bool = False

    def say(self, name: Any, done: bool, words: str) -> None:
        self.steps.append(Step(name=name, done=done, words=words))


class Planner:
    def __init__(self, evidence: Evidence, live: Runner, max_error: float | None) -> None:
        self._evidence, self._live, self._stored = evidence, live, Policy.of(live.card)
        self._target = max_error or self._stored.promises.max_error
        self._measured_slip = evidence.reviewer_error
        self._slip = self._measured_slip or min(live.card.reviewer_error, 0.4)
        self._plan = Plan(
            evidence.memory, figures={"new_verdicts": evidence.n_new, "max_error": self._target}
        )

    def plan(self, history: Sequence[Data]) -> Plan:
        evidence, plan, target = self._evidence, self._plan, self._target
        plan.figures["guaranteed"] = self._live.card.guarantee is not None
        is_new_target, unseen = target != self._stored.promises.max_error, evidence.unseen()
        has_news = evidence.n_new >= MIN_NEW_VERDICTS or is_new_target
        if len(unseen) < _MIN_VERDICTS or not (has_news or (history and is_due(evidence))):
            plan.say(
                "verdicts",
                False,
                f"{evidence.n_new:,} are new, of {len(unseen):,}. A renewal needs "
                f"{MIN_NEW_VERDICTS} new ones, and {_MIN_VERDICTS} in all.",
            )
            plan.figures["target_is_held"] = is_new_target or evidence.memory.target_is_held
            return plan
        plan.say("verdicts", True, f"{evidence.n_new:,} are new, of {len(unseen):,}.")
        if target:
            finding = evidence.accepted.finding({None: target}, evidence.history.counted_from)
            plan.is_alarmed = finding.evidence >= THRESHOLD
        model, policy, rows = as_trained(self._live), self._repriced(), evidence.judged(unseen)
        fitted = self._fitted(model, rows)
        latest = Guesses.of(model, evidence.latest(evidence.memory))
        before = Outlook.of(self._stored, latest, fitted)
        if history and (contest := self._contest(model, policy, history)) and contest.winner:
            model, rows = contest.winner, contest.held
            policy, fitted = policy_for(model, policy), self._fitted(model, rows)
            latest = Guesses.of(model, evidence.latest(contest.memory))
        self._settle(model, policy, latest, fitted, before)
        return plan

    def _fitted(self, model: Runner, rows: Any) -> Recalibration:
        return fit_recalibration(Guesses.of(model, rows), rows, self._slip, len(model.card.classes))

    def _repriced(self) -> Policy:
        if self._measured_slip is None or not self._stored.prices.review_price:
            return self._stored
        return self._stored.under(Prices(reviewer_error=self._measured_slip))

    def _contest(self, model: Runner, policy: Policy, history: Sequence[Data]) -> Any:
        if not is_due(self._evidence):
            self._plan.say("challenger", False, "Too few verdicts are new to train one.")
            return None
        contest = challenge(self._evidence, model, policy, history, self._target, self._slip)
        self._plan.memory = contest.memory
        self._plan.figures["promoted"] = contest.winner is not None
        self._plan.say("challenger", contest.winner is not None, contest.words)
        return contest

    def _settle(
        self, model: Runner, policy: Policy, latest: Guesses, fitted: Recalibration, before: Outlook
    ) -> None:
        """Keep the file, certify it, or else make its successor."""
        plan, stored, target = self._plan, self._stored, self._target
        aim = aim_of(self._evidence, target, self._slip) if target else None
        renewed = renewed_policy(policy, latest, fitted, target=target, aim=aim)
        after, is_promoted = Outlook.of(renewed, latest, fitted), plan.figures.get("promoted")
        if target:
            at_target = renewed_policy(policy, latest, fitted, target=target, aim=target)
            # Prices or rules may never have accepted much.
            as_trained_share = Outlook.of(policy_for(model, policy.untuned()), latest, fitted).share
            useful = min(USEFUL_SHARE, as_trained_share / 2)
            plan.figures["target_is_held"] = Outlook.of(at_target, latest, fitted).share >= useful
        is_sound = not (is_promoted or plan.is_alarmed) and (
            not (target and aim) or (aim >= _SLACK * target and (before.error or 0) <= target)
        )
        is_same_target = target == stored.promises.max_error
        is_alike = (before.accepted != after.accepted).mean() < _LEAST_CHANGE
        if is_sound and is_same_target and stored.promises.guarantee:
            plan.say("certify", False, "The verdicts bear the guarantee out, so the file stays.")
            after = before
        elif (
            is_sound
            and target
            and is_alike
            and (promise := certificate(self._evidence, self._live, target))
        ):
            self._succeed(self._live, self._certified(promise))
            plan.say(
                "certify",
                True,
                f"{promise.rows:,} spot checks guarantee an error of at most {target:.3g}, against "
                f"one reviewer's answers.",
            )
            after = before
        elif is_alike and is_same_target and not (is_promoted or plan.is_alarmed):
            plan.say(
                "recalibrate", False, "It would change under 1% of decisions, so the file stays."
            )
            self._explain_promise(after := before)
        else:
            self._succeed(
                model, renewed if target or renewed.promises.max_reject else _unpromised(renewed)
            )
            self._explain(renewed, fitted, aim, before, after)
            is_answer = is_promoted or after.share < before.share
            plan.ends_alarm = bool(plan.is_alarmed and is_answer and plan.figures["target_is_held"])
        plan.figures |= {
            "accepted_share": round(after.share, 4),
            "estimated_error": after.error and round(after.error, 4),
        }
        if plan.successor:
            counts: dict[str, Any] = {
                "verdicts": self._evidence.n_verdicts,
                "rows": self._evidence.n_rows,
            }
            plan.memory = replace(
                plan.memory, **counts, target_is_held=plan.figures.get("target_is_held", True)
            )

    def _certified(self, promise: Any) -> Policy:
        """The file's own decisions, under a guarantee in place of any aim."""
        return self._stored.certified(promise)

    def _succeed(self, model: Runner, policy: Policy) -> None:
        card = policy.to_card().as_child_of(self._live.card, self._live.content_hash)
        self._plan.successor = with_card(model, card)
        self._plan.figures["guaranteed"] = card.guarantee is not None
        lost = [n for n in self._stored.promises.names if n not in [*policy.promises.names, "aim"]]
        if lost:
            notices.warning(
                "The renewed file no longer has the %s of the file before.", " and the ".join(lost)
            )
        try:
            check_successor(policy, self._stored)
        except InputError as error:
            notices.warning("A running server will refuse the renewed file: %s Restart it.", error)

    def _explain(
        self,
        policy: Policy,
        fitted: Recalibration,
        aim: float | None,
        before: Outlook,
        after: Outlook,
    ) -> None:
        plan, target = self._plan, self._target
        words = f"The log odds of the confidence are multiplied by {fitted.slope:g}"
        words += f" and moved by {fitted.intercept:+g}"
        words += f", and by {-fitted.off_topic:g} for a text at the limit of its topic" * bool(
            fitted.off_topic
        )
        if policy.card.recalibration is None:
            words = "A cost matrix or costs by class rest on the confidence, so it stays as it is"
        if policy.reviewer_error != self._stored.reviewer_error:
            words += f". Reviewers are measured to be wrong {policy.reviewer_error:.0%} of the time"
        plan.say("recalibrate", policy.card.recalibration is not None, f"{words}.")
        change = f"Accepted rows go from {_described(before)} to {_described(after)}."
        if not (target and aim):
            plan.say("steer", False, f"There is no target for the error. {change}")
            return
        debt = ", and for now lower, to make up for earlier mistakes" * (aim < 0.995 * target)
        plan.say("steer", True, f"The error is steered to {100 * target:g}%{debt}. {change}")
        self._explain_promise(after)

    def _explain_promise(self, outlook: Outlook) -> None:
        if not (target := self._target):
            return
        if not self._plan.figures["target_is_held"]:
            words = f"The target cannot be held while accepting {USEFUL_SHARE:.0%} of rows or more."
            self._plan.say("steer", False, f"{words} Retrain the model, or raise the target.")
        elif cause := why_not_testable(self._live):
            self._plan.say("certify", False, f"That is an aim and no guarantee. {cause}")
        else:
            error = outlook.error if outlook.error and outlook.error < 0.85 * target else target / 2
            n_needed = self._plan.figures["spot_checks_needed"] = checks_needed(
                self._evidence, target, error
            )
            self._plan.say(
                "certify",
                False,
                f"That is an aim and no guarantee. One would need about {n_needed:,} answered spot "
                f"checks of one file, at an error of {100 * error:.2g}%.",
            )


def _unpromised(policy: Policy) -> Policy:
    return replace(policy, promises=Promises())


def _described(outlook: Outlook) -> str:
    error = "" if outlook.error is None else f" (about {outlook.error:.1%} wrong)"
    return f"{outlook.share:.0%}{error}"
