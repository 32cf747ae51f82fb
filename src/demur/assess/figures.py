"""The figures of `evaluate`, for a whole table and for each of its segments."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.assess.billing import Charges, mistake_prices
from demur.assess.policies import Policies
from demur.assess.results import (
    Bill,
    ClassResult,
    Comparison,
    CostResult,
    Segment,
    ShortlistResult,
)
from demur.assess.rows import MeasuredRows
from demur.assess.statistics import (
    Coverage,
    Reliability,
    Sums,
    amount_interval,
    is_clearly_above,
    paired_interval,
    whole_counts,
)
from demur.policy.policy import Policy

_FALSE_ALARMS = 0.05


def charges_of(rows: MeasuredRows, policy: Policy) -> Charges:
    price = mistake_prices(policy.card, rows.names, rows.actual, rows.guess)
    threshold = policy.costs_at(rows.stakes)
    if rows.own_costs is not None:
        threshold = policy.with_error(rows.own_costs)
    review_costs = rows.own_costs if policy.prices.review_price is None else None
    ceilings, confidence = policy.ceilings(rows.guess), rows.free_confidence
    return Charges(
        policy, confidence, threshold, price, rows.stakes, review_costs, ceilings, rows.weights
    )


def figures_of(rows: MeasuredRows, policies: list[Policies]) -> dict[str, Any]:
    """The fields of `Figures`."""
    costs = [cost_result(rows, each) for each in policies]
    reliability, curve = reliability_of(rows), coverage_of(rows)
    return {
        "rows": len(rows),
        "groups": rows.n_groups,
        "costs": costs,
        "unfamiliar_rows": np.count_nonzero(rows.unfamiliar),
        "calibration_error": reliability.calibration_error if reliability else None,
        "aurc": curve.aurc,
        "augrc": curve.augrc,
    }


def coverage_of(rows: MeasuredRows) -> Coverage:
    rows = rows.resampled()
    return Coverage.of(rows.confidence, rows.wrong)


def reliability_of(rows: MeasuredRows) -> Reliability | None:
    """Of the best guess's probability, since under a cost matrix the confidence is not one."""
    rows = rows.resampled()
    if rows.claimed is None or rows.unfamiliar.all():
        return None
    return Reliability.of(rows.claimed[~rows.unfamiliar], rows.wrong[~rows.unfamiliar])


def cost_result(rows: MeasuredRows, policies: Policies) -> CostResult:
    charges = charges_of(rows, policies.own)
    rejected, accepted = charges.rejected, ~charges.rejected
    risk, reject_rate = rows.sums(charges.losses()), rows.sums(rejected)
    right = rows.sums(~rows.wrong, accepted) if accepted.any() else None
    return CostResult(
        cost=_shown_cost(rows, charges, policies.own),
        cost_per_row=np.ndim(charges.threshold) > 0,
        risk=risk.mean,
        risk_interval=risk.interval(),
        reject_rate=reject_rate.mean,
        reject_rate_interval=reject_rate.interval(),
        accepted_accuracy=right.mean if right else None,
        accepted_accuracy_interval=right.interval() if right else None,
        never_reject_risk=rows.mean(charges.price),
        reject_all_risk=rows.mean(charges.review_cost),
        bill=bill_of(rows, charges),
        shortlist=_shortlist(rows, charges),
        classes=_classes(rows, charges, len(policies.own.card.classes)),
        against=_comparison(rows, charges, policies.other) if policies.other else None,
    )


def _shown_cost(rows: MeasuredRows, charges: Charges, policy: Policy) -> float:
    return rows.mean(charges.threshold) if np.ndim(charges.threshold) else policy.cost


def bill_of(rows: MeasuredRows, charges: Charges) -> Bill | None:
    totals, amounts = charges.bill(), charges.amounts()
    if totals is None or amounts is None:
        return None
    sums, exposed = rows.sums(amounts), rows.sums(np.where(charges.rejected, 0.0, charges.stake))
    interval = amount_interval(sums, exposed)
    return Bill(**totals.model_dump(), per_row=sums.mean, per_row_interval=interval)


def _shortlist(rows: MeasuredRows, charges: Charges) -> ShortlistResult | None:
    rejected = charges.rejected
    if rows.is_shortlisted is None or rows.shortlist_size is None or not rejected.any():
        return None
    covered = rows.sums(rows.is_shortlisted, rejected)
    size = rows.sums(rows.shortlist_size.astype(float), rejected).mean
    return ShortlistResult(
        coverage=covered.mean, coverage_interval=covered.interval(), mean_size=size
    )


def _classes(rows: MeasuredRows, charges: Charges, n_classes: int) -> list[ClassResult]:
    """The model's classes, and then the other labels of these rows in alphabetical order."""
    accepted = ~charges.rejected

    def count(classes: NDArray[Any], chosen: NDArray[np.bool_]) -> NDArray[Any]:
        weights = None if rows.weights is None else rows.weights[chosen]
        return np.bincount(classes[chosen], weights, len(rows.names))

    weighted_right = count(rows.actual, ~rows.wrong & accepted)
    weighted_wrong = count(rows.actual, rows.wrong & accepted)
    counts = np.concatenate([weighted_wrong, weighted_right, count(rows.actual, charges.rejected)])
    wrong, right, rejected = whole_counts(counts).reshape(3, -1).tolist()
    guessed = count(rows.guess, accepted)
    accepted_as = whole_counts(guessed).tolist()
    results = [
        ClassResult(
            name=name,
            rows=right[at] + wrong[at] + rejected[at],
            right=right[at],
            wrong=wrong[at],
            rejected=rejected[at],
            accepted_as=accepted_as[at],
            precision=weighted_right[at] / guessed[at] if guessed[at] else None,
        )
        for at, name in enumerate(rows.names)
    ]
    unseen = (result for result in results[n_classes:] if result.rows)
    return results[:n_classes] + sorted(unseen, key=lambda result: result.name)


def _comparison(rows: MeasuredRows, own: Charges, policy: Policy) -> Comparison:
    assert rows.other_guess is not None
    assert rows.other_confidence is not None
    other = replace(
        own,
        confidence=rows.other_confidence,
        threshold=policy.costs_at(rows.other_stakes) if rows.own_costs is None else own.threshold,
        ceilings=policy.ceilings(rows.other_class),
        price=mistake_prices(own.policy.card, rows.names, rows.actual, rows.other_guess),
    )
    losses = other.losses()
    differences = own.losses() - losses
    changed = (own.rejected != other.rejected) | (~own.rejected & (rows.guess != rows.other_guess))
    in_money = in_money_interval = None
    if (mine := own.amounts()) is not None and (theirs := other.amounts()) is not None:
        low, high = paired_interval(sums := rows.sums(mine - theirs))
        in_money, in_money_interval = sums.total, (low * sums.size, high * sums.size)
    return Comparison(
        cost=_shown_cost(rows, other, policy),
        cost_per_row=np.ndim(other.threshold) > 0,
        reject_rate=rows.mean(other.rejected),
        risk=rows.mean(losses),
        risk_difference=rows.mean(differences),
        risk_difference_interval=paired_interval(rows.sums(differences)),
        changed_decisions=int(changed.sum()),
        bill=bill_of(rows, other),
        bill_difference=in_money,
        bill_difference_interval=in_money_interval,
    )


def segments_of(rows: MeasuredRows, policies: list[Policies]) -> list[Segment]:
    """The chance of calling any segment worse where none is stays near `_FALSE_ALARMS`."""
    positions = rows.segments()
    figures, sums = {}, {}
    for name, chosen in positions.items():
        part = rows.take(chosen)
        figures[name] = figures_of(part, policies)
        charges = charges_of(part, policies[0].own)
        error = part.sums(part.wrong, ~charges.rejected)
        sums[name] = {"error": error, "risk": part.sums(charges.losses())}
    whole = {k: Sums.pooled(each[k] for each in sums.values()) for k in ("error", "risk") if sums}
    tail = _FALSE_ALARMS / (2 * max(len(positions), 1))
    return [
        Segment(
            name=name,
            worse=[
                k for k, own in sums[name].items() if is_clearly_above(own, whole[k] - own, tail)
            ],
            **figures[name],
        )
        for name in positions
    ]
