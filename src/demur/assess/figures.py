"""The figures of `evaluate`, for a whole table and for each of its segments."""

from dataclasses import replace
from typing import Any

import numpy as np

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
    Groups,
    Reliability,
    Sums,
    amount_interval,
    is_clearly_above,
    mean_interval,
    paired_interval,
)
from demur.policy.policy import Policy

_FALSE_ALARMS = 0.05


def charges_of(rows: MeasuredRows, policy: Policy) -> Charges:
    price = mistake_prices(policy.card, rows.names, rows.actual, rows.guess)
    if rows.own_costs is None:
        return Charges(policy, rows.confidence, policy.costs_at(rows.stakes), price, rows.stakes)
    review_costs = rows.own_costs if policy.prices.review_price is None else None
    return Charges(policy, rows.confidence, rows.own_costs, price, rows.stakes, review_costs)


def figures_of(rows: MeasuredRows, policies: list[Policies]) -> dict[str, Any]:
    """The fields of `Figures`."""
    costs = [cost_result(rows, each) for each in policies]
    reliability, curve = reliability_of(rows), Coverage.of(rows.confidence, rows.wrong)
    return {
        "rows": len(rows),
        "groups": rows.n_groups,
        "costs": costs,
        "unfamiliar_rows": np.count_nonzero(rows.unfamiliar),
        "calibration_error": reliability.calibration_error if reliability else None,
        "aurc": curve.aurc,
        "augrc": curve.augrc,
    }


def reliability_of(rows: MeasuredRows) -> Reliability | None:
    """Of the best guess's probability, since under a cost matrix the confidence is not one."""
    if rows.claimed is None or rows.unfamiliar.all():
        return None
    return Reliability.of(rows.claimed[~rows.unfamiliar], rows.wrong[~rows.unfamiliar])


def cost_result(rows: MeasuredRows, policies: Policies) -> CostResult:
    charges = charges_of(rows, policies.own)
    rejected, accepted = charges.rejected, ~charges.rejected
    risk = Sums.of(charges.losses(), rows.groups)
    right = Sums.of(~rows.wrong[accepted], rows.groups_of(accepted)) if accepted.any() else None
    return CostResult(
        cost=float(np.mean(charges.threshold)),
        cost_per_row=np.ndim(charges.threshold) > 0,
        risk=risk.mean,
        risk_interval=risk.interval(),
        reject_rate=rejected.mean(),
        reject_rate_interval=mean_interval(rejected, rows.groups),
        accepted_accuracy=right.mean if right else None,
        accepted_accuracy_interval=right.interval() if right else None,
        never_reject_risk=charges.price.mean(),
        reject_all_risk=float(np.mean(charges.review_cost)),
        bill=bill_of(charges, rows.groups),
        shortlist=_shortlist(rows, charges),
        classes=_classes(rows, charges, len(policies.own.card.classes)),
        against=_comparison(rows, charges, policies.other) if policies.other else None,
    )


def bill_of(charges: Charges, groups: Groups) -> Bill | None:
    totals, amounts = charges.bill(), charges.amounts()
    if totals is None or amounts is None:
        return None
    interval = amount_interval(amounts, np.where(charges.rejected, 0.0, charges.stake), groups)
    return Bill(**totals.model_dump(), per_row=amounts.mean(), per_row_interval=interval)


def _shortlist(rows: MeasuredRows, charges: Charges) -> ShortlistResult | None:
    rejected = charges.rejected
    if rows.is_shortlisted is None or rows.shortlist_size is None or not rejected.any():
        return None
    covered = Sums.of(rows.is_shortlisted[rejected], rows.groups_of(rejected))
    size = rows.shortlist_size[rejected].mean()
    return ShortlistResult(
        coverage=covered.mean, coverage_interval=covered.interval(), mean_size=size
    )


def _classes(rows: MeasuredRows, charges: Charges, n_classes: int) -> list[ClassResult]:
    """The model's classes, and then the other labels of these rows in alphabetical order."""
    kinds = ~rows.wrong & ~charges.rejected, rows.wrong & ~charges.rejected, charges.rejected
    counts = [np.bincount(rows.actual[kind], minlength=len(rows.names)).tolist() for kind in kinds]
    results = [
        ClassResult(name=name, rows=sum(row), right=row[0], wrong=row[1], rejected=row[2])
        for name, *row in zip(rows.names, *counts, strict=True)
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
        price=mistake_prices(own.policy.card, rows.names, rows.actual, rows.other_guess),
    )
    losses = other.losses()
    differences = own.losses() - losses
    changed = (own.rejected != other.rejected) | (~own.rejected & (rows.guess != rows.other_guess))
    in_money = in_money_interval = None
    if (mine := own.amounts()) is not None and (theirs := other.amounts()) is not None:
        low, high = paired_interval(mine - theirs, rows.groups)
        in_money = float((mine - theirs).sum())
        in_money_interval = low * len(rows), high * len(rows)
    return Comparison(
        cost=float(np.mean(other.threshold)),
        cost_per_row=np.ndim(other.threshold) > 0,
        reject_rate=other.rejected.mean(),
        risk=losses.mean(),
        risk_difference=differences.mean(),
        risk_difference_interval=paired_interval(differences, rows.groups),
        changed_decisions=int(changed.sum()),
        bill=bill_of(other, rows.groups),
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
        accepted = ~charges.rejected
        sums[name] = {
            "error": Sums.of(part.wrong[accepted], part.groups_of(accepted)),
            "risk": Sums.of(charges.losses(), part.groups),
        }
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
