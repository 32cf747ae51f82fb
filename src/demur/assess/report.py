"""An evaluation as one offline HTML file, for a reader who does not know the method."""

import re
from dataclasses import dataclass, replace
from importlib.resources import files

import numpy as np
from jinja2 import Environment, StrictUndefined

from demur.assess import plots
from demur.assess.billing import Charges
from demur.assess.figures import charges_of, coverage_of, reliability_of
from demur.assess.independence import table_hash
from demur.assess.results import Evaluation, bill_lines, worse_segments
from demur.assess.rows import MeasuredRows
from demur.assess.statistics import whole_counts
from demur.card.schema import demur_version
from demur.common.files import FilePath, replacing
from demur.policy.cost import USUAL_COSTS
from demur.policy.policy import Policy
from demur.policy.tied import other_costs
from demur.policy.wording import amount, policy_lines
from demur.runtime.runner import Runner

_MAX_CONFUSED_PAIRS = 12
_CHOICES = (0.01, 0.02, *USUAL_COSTS, 0.5)


@dataclass(frozen=True)
class Choice:
    """One threshold, billed at the same prices as every other. `bill` is for one row."""

    cost: float | None
    reject_rate: float
    accepted_error: float | None
    bill: float
    is_chosen: bool


@dataclass(frozen=True)
class Confusion:
    """How many rows of one class were taken for another, by whether they were accepted."""

    actual: str
    guess: str
    accepted: int
    rejected: int


def write_report(
    path: FilePath, runner: Runner, policy: Policy, evaluation: Evaluation, rows: MeasuredRows
) -> None:
    """Write the report of these rows. `policy` is that at the first of the evaluation's costs."""
    chosen, charges = evaluation.costs[0], charges_of(rows, policy)
    reliability = reliability_of(rows)
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters |= {
        "percent": _percent,
        "count": "{:,}".format,
        "risk": "{:.4f}".format,
        "amount": amount,
        "words": _words,
    }
    page = jinja.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
        card=runner.card,
        model=runner.content_hash,
        rows_hash=table_hash(rows.hashes),
        version=demur_version(),
        evaluation=evaluation,
        chosen=chosen,
        bills=bill_lines(evaluation),
        terms=_terms(policy, rows),
        worse=worse_segments(evaluation),
        choices=_choices(rows, charges, [at.cost for at in evaluation.costs[1:]]),
        bill_plot=_bill_plot(rows, charges, evaluation),
        coverage_plot=plots.error_against_coverage(coverage_of(rows), chosen),
        reliability_plot=reliability and plots.reliability(reliability),
        confusions=_confusions(rows, charges),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _percent(share: float) -> str:
    """Format a share with one decimal, or three where one would round it to 0% or 100%."""
    digits = 3 if 0 < min(share, 1 - share) < 0.0005 else 1
    return f"{100 * share:.{digits}f}".removesuffix(".0") + "%"


def _words(name: str) -> list[str]:
    """Split a name where a line may break, as in card_not_working or cardNotWorking."""
    return re.split(r"(?<=[_/])|(?<=[a-z])(?=[A-Z])", name)


def _terms(policy: Policy, rows: MeasuredRows) -> dict[str, str]:
    terms = policy_lines(policy)
    if rows.own_costs is not None:
        terms["cost"] = "Each case has its own."
    return terms | {"guarantee": terms.get("guarantee", "None has been certified.")}


def _choice(rows: MeasuredRows, in_force: Charges, cost: float | None = None) -> Choice:
    """Bill the rows at another threshold, or without `cost` at the one in force."""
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
    costs = set(other_costs(policy.card, [*_CHOICES, *asked, policy.review_cost]))
    choices = [chosen, *(_choice(rows, charges, cost) for cost in costs - {chosen.cost})]
    return sorted(choices, key=lambda choice: -1 if choice.cost is None else choice.cost)


def _bill_plot(rows: MeasuredRows, charges: Charges, evaluation: Evaluation) -> str:
    first, chosen = evaluation.costs[0], _choice(rows, charges)
    sweep = np.linspace(0, max(0.5, first.cost), 51).tolist()
    curve = [_choice(rows, charges, cost) for cost in other_costs(charges.policy.card, sweep)]
    everything, nothing = first.reject_all_risk, first.never_reject_risk
    if first.bill:
        everything, nothing = (line.per_row for line in bill_lines(evaluation)[-2:])
    return plots.bill_against_cost(
        sweep,
        [choice.bill for choice in curve],
        (chosen.cost, chosen.bill),
        everything,
        nothing,
        in_money=first.bill is not None,
    )


def _confusions(rows: MeasuredRows, charges: Charges) -> list[Confusion]:
    """Return the pairs of classes with the most accepted mistakes, and then the most rejected."""
    n_names, wrong = len(rows.names), rows.wrong
    codes = rows.actual[wrong].astype(np.int64) * n_names + rows.guess[wrong]
    pairs, pair_of_row = np.unique(codes, return_inverse=True)
    weights = np.ones(len(codes)) if rows.weights is None else rows.weights[wrong]
    is_rejected = charges.rejected[wrong]
    accepted = np.bincount(pair_of_row, weights * ~is_rejected)
    rejected = np.bincount(pair_of_row, weights * is_rejected)
    worst = np.lexsort((-rejected, -accepted))[:_MAX_CONFUSED_PAIRS]
    counts = (whole_counts(each[worst]).tolist() for each in (accepted, rejected))
    return [
        Confusion(rows.names[pair // n_names], rows.names[pair % n_names], n_accepted, n_rejected)
        for pair, n_accepted, n_rejected in zip(pairs[worst], *counts, strict=True)
    ]
