"""The policy that holds the error among accepted rows at its target, over time.

Mistakes beyond the target are a debt. The aim lies below the target until that is paid off.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from demur.card.promises import Recalibration
from demur.policy.cost import cost_for_budget, rejects
from demur.policy.policy import Policy
from demur.policy.promises import Aim
from demur.policy.threshold import Capped, Tuned
from demur.renewal.calibrating import Guesses, chances_of_dissent
from demur.renewal.evidence import Evidence, Floats
from demur.review.monitoring.checks import is_wrong

USEFUL_SHARE = 0.05

_PAID_OVER_CHECKS, _PAID_OVER_ROWS, _PAID_OVER_RUNS = 50, 1000, 3  # whichever is the longest
_LOWEST_AIM = 0.25  # of the target
_MOST_CREDIT, _MOST_DEBT = 0.25, 1.5  # of the mistakes that the target allows in that time


@dataclass(frozen=True)
class Outlook:
    """What a policy is expected to do with rows like the latest."""

    accepted: NDArray[np.bool_]
    error: float | None

    @classmethod
    def of(cls, policy: Policy, guesses: Guesses, fitted: Recalibration) -> "Outlook":
        accepted = ~rejects(confidences(policy, guesses), thresholds(policy, guesses))
        doubts = 1 - guesses.recalibrated(fitted)[accepted]
        return cls(accepted, float(doubts.mean()) if len(doubts) else None)

    @property
    def share(self) -> float:
        return float(self.accepted.mean())


def confidences(policy: Policy, guesses: Guesses) -> NDArray[np.float32]:
    return guesses.recalibrated(policy.card.recalibration).astype(np.float32)


def thresholds(policy: Policy, guesses: Guesses) -> Floats:
    ceilings = np.array([policy.class_costs.get(name, 1.0) for name in policy.card.classes])
    return np.minimum(policy.costs_at(guesses.stakes), ceilings[guesses.index])


def aim_of(evidence: Evidence, target: float, slip: float) -> float:
    """The debt is bounded both ways, so that an old spell, good or bad, is forgotten in time."""
    cases, chances = evidence.accepted.sample()
    if not len(cases):
        return target
    n_voices = np.array(
        [evidence.n_voices(evidence.verdicts.cases[key]) for key in cases["key"].tolist()]
    )
    if_right, if_wrong = chances_of_dissent(n_voices, slip, len(evidence.history.card.classes))
    excess = ((is_wrong(cases) - if_right) / (if_wrong - if_right) - target) / chances
    accepted_share = 1 - evidence.history.total("rejected") / max(evidence.n_rows, 1)
    n_new = (evidence.n_rows - evidence.memory.rows) * accepted_share
    n_rows = max(_PAID_OVER_ROWS, _PAID_OVER_CHECKS / chances[-1], _PAID_OVER_RUNS * n_new)
    debt, blocks = 0.0, (np.cumsum(1 / chances) * 4 // n_rows).astype(int)
    for added in np.bincount(blocks, excess) / (target * n_rows):
        debt = min(max(debt + added, -_MOST_CREDIT), _MOST_DEBT)
    return target * float(np.clip(1 - debt, _LOWEST_AIM, 1))


def renewed_policy(
    stored: Policy,
    guesses: Guesses,
    fitted: Recalibration,
    *,
    target: float | None,
    aim: float | None,
) -> Policy:
    """`stored` with the recalibration, and a threshold at which the expected error is `aim`.

    Under a cost matrix the confidence is no probability, and costs by class were picked on the old
    confidence. There the recalibration only guides the threshold.
    """
    policy = stored
    if not (stored.card.cost_matrix or stored.class_costs):
        policy = replace(stored, card=stored.card.model_copy(update={"recalibration": fitted}))
    if target is None or aim is None:
        return _within_budget(policy, guesses) if stored.promises.max_reject else policy
    loosest = policy.steered(1.0, stored.class_costs)
    # A row that is less often wrong than the target pays the debt off, so rejecting it cannot help.
    cost = _highest_cost(loosest, guesses, fitted, aim, always=target)
    return policy.steered(cost, stored.class_costs).promising(aim=Aim(target))


def _highest_cost(
    loosest: Policy, guesses: Guesses, fitted: Recalibration, aim: float, always: float
) -> float:
    allowed = Outlook.of(loosest, guesses, fitted).accepted
    confidence = confidences(loosest, guesses)[allowed]
    order = np.argsort(-confidence, kind="stable")
    doubts = (1 - guesses.recalibrated(fitted)[allowed])[order]
    errors = doubts.cumsum() / np.arange(1, len(order) + 1)
    ends_a_tie = np.diff(confidence[order], append=-1) < 0
    n_accepted = (
        int(
            np.flatnonzero(
                ((errors <= aim) | ((doubts <= always) & (errors <= always))) & ends_a_tie
            ).max(initial=-1)
        )
        + 1
    )
    if n_accepted == len(order):
        return (
            1.0
            if isinstance(loosest.threshold, Capped)
            else round(min(1.00001 - float(confidence.min(initial=1)), 1), 6)
        )
    # Half way between the last row that is accepted and the first that is not.
    return round(1 - float(np.append(1, confidence[order])[n_accepted : n_accepted + 2].mean()), 6)


def _within_budget(policy: Policy, guesses: Guesses) -> Policy:
    budget = policy.promises.max_reject
    assert budget
    cost = 1.0
    if np.mean(~guesses.is_free) < budget - 1 / len(guesses.is_free):
        cost = cost_for_budget(confidences(policy, guesses), budget)
    return policy.tuned(Tuned(cost)).promising(max_reject=budget)
