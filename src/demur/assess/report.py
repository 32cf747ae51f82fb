"""An evaluation as one offline HTML file, for a reader who does not know the method."""

from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np
from jinja2 import Environment, StrictUndefined

from demur.assess import plots
from demur.assess.billing import Charges
from demur.assess.figures import charges_of, coverage_of, reliability_of
from demur.assess.independence import table_hash
from demur.assess.results import Evaluation, worse_segments
from demur.assess.rows import MeasuredRows
from demur.card.schema import demur_version
from demur.common.files import FilePath, replacing
from demur.policy.cost import USUAL_COSTS
from demur.policy.policy import Policy
from demur.policy.wording import amount, policy_lines
from demur.runtime.runner import Runner

_MAX_CONFUSED_CLASSES = 15  # as many as a printed page is wide
_CHOICES = (0.01, 0.02, *USUAL_COSTS, 0.5)


@dataclass(frozen=True)
class Choice:
    """One threshold, billed at the same prices as every other. `bill` is for one row."""

    cost: float | None
    reject_rate: float
    accepted_error: float | None
    bill: float
    is_chosen: bool


def write_report(
    path: FilePath, runner: Runner, policy: Policy, evaluation: Evaluation, rows: MeasuredRows
) -> None:
    """`policy` is that at the first of the evaluation's costs."""
    chosen, charges = evaluation.costs[0], charges_of(rows, policy)
    reliability = reliability_of(rows)
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters |= {
        "percent": _percent,
        "count": "{:,}".format,
        "risk": "{:.4f}".format,
        "amount": amount,
    }
    page = jinja.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
        card=runner.card,
        model=runner.content_hash,
        rows_hash=table_hash(rows.hashes),
        version=demur_version(),
        evaluation=evaluation,
        chosen=chosen,
        terms=_terms(policy, rows),
        worse=worse_segments(evaluation),
        choices=_choices(rows, charges, [at.cost for at in evaluation.costs[1:]]),
        bill_plot=_bill_plot(rows, charges, evaluation),
        coverage_plot=plots.error_against_coverage(coverage_of(rows), chosen),
        reliability_plot=reliability and plots.reliability(reliability),
        confusion=_confusion(rows, charges),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _percent(share: float) -> str:
    """One decimal, but never a rounded "0%" or "100%" that is not quite true."""
    digits = 3 if 0 < min(share, 1 - share) < 0.0005 else 1
    return f"{100 * share:.{digits}f}".removesuffix(".0") + "%"


def _terms(policy: Policy, rows: MeasuredRows) -> dict[str, str]:
    terms = policy_lines(policy)
    if rows.own_costs is not None:
        terms["cost"] = "Each case has its own."
    return terms | {"guarantee": terms.get("guarantee", "None has been certified.")}


def _choice(rows: MeasuredRows, in_force: Charges, cost: float | None = None) -> Choice:
    policy, charges = in_force.policy, in_force
    if cost is not None:
        charges = replace(in_force, threshold=policy.with_error(cost))
    amounts, accepted = charges.amounts(), ~charges.rejected
    return Choice(
        cost=None if np.ndim(charges.threshold) else policy.cost if cost is None else cost,
        reject_rate=rows.mean(charges.rejected),
        accepted_error=rows.sums(rows.wrong, accepted).mean if accepted.any() else None,
        bill=rows.mean(charges.losses() if amounts is None else amounts),
        is_chosen=cost is None,
    )


def _choices(rows: MeasuredRows, charges: Charges, asked: list[float]) -> list[Choice]:
    chosen, policy = _choice(rows, charges), charges.policy
    costs = set() if policy.card.cost_is_fixed else {*_CHOICES, *asked, policy.review_cost}
    choices = [chosen, *(_choice(rows, charges, cost) for cost in costs - {chosen.cost})]
    return sorted(choices, key=lambda choice: -1 if choice.cost is None else choice.cost)


def _bill_plot(rows: MeasuredRows, charges: Charges, evaluation: Evaluation) -> str:
    first, chosen = evaluation.costs[0], _choice(rows, charges)
    sweep = np.linspace(0, max(0.5, first.cost), 51).tolist()
    curve = [] if charges.policy.card.cost_is_fixed else [_choice(rows, charges, c) for c in sweep]
    everything, nothing = first.reject_all_risk, first.never_reject_risk
    if first.bill:
        n_rows = len(rows) if rows.weights is None else rows.weights.sum()
        everything = first.bill.review_everything / n_rows
        nothing = first.bill.review_nothing / n_rows
    return plots.bill_against_cost(
        sweep,
        [choice.bill for choice in curve],
        (chosen.cost, chosen.bill),
        everything,
        nothing,
        in_money=first.bill is not None,
    )


def _confusion(rows: MeasuredRows, charges: Charges) -> list[tuple[str, list[int], int, int]]:
    """For the commonest classes: the name, the answers among them, the rejections, the total."""
    totals = np.bincount(rows.actual, minlength=len(rows.names))
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MAX_CONFUSED_CLASSES])
    shown = shown[(shown < len(charges.policy.card.classes)) | (totals[shown] > 0)]
    table = []
    for at in shown:
        mine = rows.actual == at
        answers = np.bincount(rows.guess[mine & ~charges.rejected], minlength=len(totals))
        n_rejected = int(charges.rejected[mine].sum())
        table.append((rows.names[at], answers[shown].tolist(), n_rejected, int(totals[at])))
    return table
