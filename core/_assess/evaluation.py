"""`demur.evaluate`: how a model does on labelled rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur._assess.figures import Policies, figures_of, segments_of
from demur._assess.independence import table_hash
from demur._assess.reading import RowReader
from demur._assess.results import Evaluation, Figures, Segment
from demur._assess.rows import DecidedRows
from demur._card import Card
from demur._collected import collected_warnings
from demur._cost import USUAL_COSTS, check_cost, check_costs
from demur._errors import InputError, notices, quoted
from demur._files import FilePath, check_output
from demur._model import AnyModel, runner_of
from demur._money import as_run, common_stake, priced, review_cost, stake_in_force
from demur._promises import same_threshold
from demur._table.dialect import CsvFormat
from demur._table.sources import Data

_SHORT_GRID = 12
_LONG_GRID = 100


def evaluate(
    model: AnyModel,
    data: Data,
    *,
    cost: float | Sequence[float] | NDArray[np.floating] | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    target: str | None = None,
    group: str | None = None,
    by: str | None = None,
    against: AnyModel | None = None,
    report: FilePath | None = None,
    csv: CsvFormat | None = None,
) -> Evaluation:
    """Measure a model on labelled rows that it was not trained on.

    Args:
        cost: one, several to try in turn, or one for each row. By default the model as it runs
            and then, if it can switch, 0.05 to 0.4. Beside prices it is only the threshold.
        review_price, mistake_price, stake_column: prices in money for the bill, in place of the
            card's. They set the threshold too, unless that was tuned.
        target: the column with the labels, if it is not called as it was in training.
        group: a column whose rows are not independent, such as a customer. By default training's.
        by: a column by whose values every figure is broken down.
        against: another model to compare with, billed at the same prices. Without `cost`, the
            first result has each model at its own threshold.
        report: write an offline HTML report here. It leads with the first cost.
        csv: settles what a CSV file leaves ambiguous.
    """
    runner, other = runner_of(model), None if against is None else runner_of(against)
    runner.reader.check_takes_tables()
    prices: dict[str, Any] = {
        "review_price": review_price,
        "mistake_price": mistake_price,
        "stake_column": stake_column,
    }
    own = as_run(runner.card, **prices)
    in_force = Policies(own, other and _other_as_run(other.card, own, any(prices.values())))
    asked = _listed(cost, in_force)
    if report is not None:
        check_output(report, [model, data, against])

    with collected_warnings() as warnings:
        reader = RowReader(
            runner,
            own,
            target=target or own.target,
            group=group,
            by=by,
            other=(other, in_force.other) if other and in_force.other else None,
        )
        rows = reader.read(data, csv)
        if _is_one_a_row(cost, asked, len(reader.labelled)):
            rows = replace(rows, own_costs=asked[reader.labelled])
            policies = [in_force]
        else:
            policies = [_at(in_force, at) for at in asked.tolist()] or _by_default(in_force)
        figures, segments = figures_of(rows, policies), segments_of(rows, policies)
        is_as_tuned = rows.own_costs is None and same_threshold(runner.card, policies[0].own)
        _check_guarantee(own, rows, Figures(**figures), segments, by, is_as_tuned)
    evaluation = Evaluation(
        **figures,
        priced=own.cost_matrix is not None,
        review_price=own.review_price,
        mistake_price=own.review_price and common_stake(own),
        stake_column=own.stake_column,
        group=reader.group,
        by=by,
        segments=segments,
        guarantee=own.guarantee,
        warnings=warnings,
    )
    if report is not None:
        from demur._assess.report import write_report

        write_report(report, runner, policies[0].own, evaluation, rows)
    return evaluation


def _other_as_run(card: Card, own: Card, repriced: bool) -> Card:
    if not repriced:
        return card
    return as_run(
        card,
        review_price=own.review_price,
        mistake_price=common_stake(own),
        stake_column=own.stake_column,
    )


def _listed(cost: Any, policies: Policies) -> NDArray[np.float64]:
    """Every cost that was asked for, checked for both models."""
    if cost is None:
        return np.empty(0)
    is_several = isinstance(cost, Collection) and not isinstance(cost, str) and np.ndim(cost) > 0
    costs = cost if is_several else [np.array(cost, object).item()]
    for card in filter(None, (policies.own, policies.other)):
        if len(costs) <= _SHORT_GRID:
            costs = [check_cost(each, card) for each in costs]
        costs = check_costs(costs, len(costs), card)
    return np.asarray(costs)


def _is_one_a_row(cost: object, asked: NDArray[np.float64], n_rows: int) -> bool:
    """A grid is short or in order. A short list without repeats is one even on as many rows."""
    steps = np.diff(asked)
    if len(asked) != n_rows:
        if len(asked) > _LONG_GRID and not ((steps > 0).all() or (steps < 0).all()):
            raise InputError(
                f"cost must be a grid in order, or one for each of {n_rows:,} rows, "
                f"got {len(asked):,} values."
            )
        return False
    if 1 < n_rows <= _SHORT_GRID and isinstance(cost, list | tuple) and len(set(asked)) == n_rows:
        notices.warning("The costs were tried in turn. For one a row, give them as an array.")
        return False
    return n_rows > 1


def _at(policies: Policies, cost: float) -> Policies:
    other = policies.other and priced(policies.other, cost=cost)
    return Policies(priced(policies.own, cost=cost), other)


def _by_default(in_force: Policies) -> list[Policies]:
    own = in_force.own
    if own.cost_is_fixed or (in_force.other and in_force.other.cost_is_fixed):
        return [in_force]
    costs = dict.fromkeys([*([] if own.stake_column else [review_cost(own)]), *USUAL_COSTS])
    return [in_force, *(_at(in_force, c) for c in costs if c != own.cost or stake_in_force(own))]


def _check_guarantee(
    card: Card,
    rows: DecidedRows,
    whole: Figures,
    segments: list[Segment],
    by: str | None,
    is_as_tuned: bool,
) -> None:
    promise = card.guarantee
    if promise is None:
        return
    if promise.rows == len(rows) and promise.rows_hash == table_hash(rows.hashes):
        notices.warning("These rows certified the guarantee, so they are no new test of it.")
    if not is_as_tuned:
        notices.warning("The guarantee is for cost %g, and not for the first here.", promise.cost)
        return
    places = [("", whole), *((f" where {quoted(by)} is {quoted(s.name)}", s) for s in segments)]
    for place, figures in places:
        at = figures.costs[0]
        if (
            at.accepted_accuracy_interval
            and 1 - at.accepted_accuracy_interval[1] > promise.max_error
        ):
            notices.warning(
                "%.1f%% of accepted rows are wrong%s, clearly above the guaranteed %g%%.",
                100 * (1 - (at.accepted_accuracy or 0)),
                place,
                100 * promise.max_error,
            )
