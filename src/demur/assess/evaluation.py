"""`demur.evaluate`: how a model does on labelled rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from demur.assess.figures import figures_of, segments_of
from demur.assess.independence import table_hash
from demur.assess.policies import Policies, is_one_a_row
from demur.assess.reading import MeasuringReader
from demur.assess.results import Evaluation, Figures, Segment
from demur.assess.rows import MeasuredRows
from demur.card.schema import Card
from demur.common.errors import collected_warnings, notices, quoted
from demur.common.files import FilePath, check_output
from demur.policy.changes import matches_file
from demur.policy.prices import Prices
from demur.runtime.model import AnyModel, runner_of
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data


def evaluate(
    model: AnyModel,
    data: Data,
    *,
    cost: float | Sequence[float] | NDArray[np.floating] | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    reviewer_error: float | None = None,
    target: str | None = None,
    group: str | None = None,
    by: str | None = None,
    weight: str | None = None,
    against: AnyModel | None = None,
    report: FilePath | None = None,
    csv: CsvFormat | None = None,
) -> Evaluation:
    """Measure a model on labelled rows that it was not trained on.

    Args:
        cost: one, several to try in turn, or one for each row. By default the model as it runs
            and then, if it can switch, 0.05 to 0.4. Beside prices it is only the threshold.
        review_price, mistake_price, stake_column: prices in money for the bill, in place of the
            card's. They set each row's cost too, as far as a tuned cost allows.
        reviewer_error: how often a review is wrong. The risk and the bill count those mistakes.
        target: the column with the labels, if it is not called as it was in training.
        group: a column whose rows are not independent, such as a customer. By default training's.
        by: a column by whose values every figure is broken down.
        weight: a column with how many rows each stands for. That of `review export` is found.
        against: another model to compare with, billed at the same prices. Without `cost`, the
            first result has each model at its own threshold.
        report: write an offline HTML report here. It leads with the first cost.
        csv: settles what a CSV file leaves ambiguous.
    """
    runner, other = runner_of(model), None if against is None else runner_of(against)
    runner.reader.check_takes_tables()
    prices = Prices(review_price, mistake_price, stake_column, reviewer_error)
    in_force = Policies.in_force(runner.card, other.card if other else None, prices)
    own, asked = in_force.own, in_force.checked(cost)
    if report is not None:
        check_output(report, [model, data, against])

    with collected_warnings() as warnings:
        reader = MeasuringReader(
            runner,
            own,
            target=target or runner.card.target,
            group=group,
            by=by,
            weight=weight,
            other=(other, in_force.other) if other and in_force.other else None,
        )
        rows = reader.read(data, csv)
        if is_one_a_row(cost, asked, len(reader.labelled)):
            rows = replace(rows, own_costs=asked[reader.labelled])
            policies = [in_force]
        else:
            policies = [in_force.at(each) for each in asked.tolist()] or in_force.with_usual_costs()
        figures, segments = figures_of(rows, policies), segments_of(rows, policies)
        is_as_tuned = rows.own_costs is None and matches_file(policies[0].own)
        whole = Figures(**figures)
        for warning in guarantee_warnings(runner.card, rows, whole, segments, by, is_as_tuned):
            notices.warning("%s", warning)
    evaluation = Evaluation(
        **figures,
        priced=runner.card.cost_matrix is not None,
        review_price=own.prices.review_price,
        mistake_price=own.prices.review_price and own.common_stake,
        stake_column=own.prices.stake_column,
        group=reader.group,
        by=by,
        weight=reader.weight,
        days=rows.n_days,
        reviewer_error=own.prices.reviewer_error,
        segments=segments,
        guarantee=own.promises.guarantee,
        warnings=warnings,
    )
    if report is not None:
        from demur.assess.report import write_report

        write_report(report, runner, policies[0].own, evaluation, rows)
    return evaluation


def guarantee_warnings(
    card: Card,
    rows: MeasuredRows,
    whole: Figures,
    segments: list[Segment],
    by: str | None,
    is_as_tuned: bool,
) -> Iterator[str]:
    """Yield a sentence for each way in which these rows contradict the guarantee or cannot test it.

    `is_as_tuned` says whether the first of the costs decides rows as the model file does.
    """
    promise = card.guarantee
    if promise is None:
        return
    if promise.rows == len(rows) and promise.rows_hash == table_hash(rows.hashes):
        yield "These rows certified the guarantee, so they are no new test of it."
    if not is_as_tuned:
        yield f"The guarantee is for cost {promise.cost:g}, and not for the first here."
        return
    for found in whole.costs[0].classes:
        allowed, n_wrong = promise.class_errors.get(found.name, 1), found.accepted_as - found.right
        if rows.weights is None and bdtrc(n_wrong - 1, found.accepted_as, allowed) < 0.025:
            yield (
                f"{n_wrong / found.accepted_as:.1%} of the rows accepted as {quoted(found.name)} "
                f"are wrong, clearly above the guaranteed {100 * allowed:g}%."
            )
    if promise.max_error is None:
        return
    places = [("", whole), *((f" where {quoted(by)} is {quoted(s.name)}", s) for s in segments)]
    for place, figures in places:
        at = figures.costs[0]
        if (
            at.accepted_accuracy_interval
            and 1 - at.accepted_accuracy_interval[1] > promise.max_error
        ):
            yield (
                f"{1 - (at.accepted_accuracy or 0):.1%} of accepted rows are wrong{place}, "
                f"clearly above the guaranteed {100 * promise.max_error:g}%."
            )
