"""`demur.evaluate`: how a model does on labelled rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from demur._assess.judged import Judged, judge
from demur._assess.results import ClassResult, Comparison, CostResult, Evaluation
from demur._assess.statistics import Coverage, Reliability, mean_interval, paired_interval
from demur._card import Card
from demur._cost import USUAL_COSTS, check_cost, rejects
from demur._decisions import REASONS
from demur._files import FilePath, check_output
from demur._model import Model, runner_of
from demur._risk import outcome, row_losses
from demur._table.dialect import CsvFormat
from demur._table.sources import Data, read_table


def evaluate(
    model: Model | FilePath,
    data: Data,
    *,
    cost: float | Sequence[float] | None = None,
    target: str | None = None,
    against: Model | FilePath | None = None,
    report: FilePath | None = None,
    csv: CsvFormat | None = None,
) -> Evaluation:
    """Measure a model on labelled rows that it was not trained on.

    Args:
        cost: one or more. By default the model's own and then, if it can switch, 0.05 to 0.4.
        target: the column with the labels, if it is not called as it was in training.
        against: another model to compare with, on the same rows and at the same costs.
        report: write an offline HTML report here. It leads with the first cost.
        csv: settles what a CSV file leaves ambiguous.
    """
    runner, other = runner_of(model), None if against is None else runner_of(against)
    card = runner.card
    runner.reader.check_takes_tables()
    costs = _costs(cost, [card, other.card] if other else [card])
    if report is not None:
        check_output(report, [model, data, against])

    table, target = read_table(data, csv), target or card.target
    judged = judge(runner, table, target, card)
    rival = judge(other, table, target, card) if other else None
    curve = Coverage.of(judged.decided.confidence, judged.wrong)
    is_unfamiliar = judged.decided.reason_index == REASONS.index("unfamiliar")
    reliability = _reliability(judged, ~is_unfamiliar)
    evaluation = Evaluation(
        rows=len(judged.wrong),
        costs=[_at_cost(judged, rival, at) for at in costs],
        priced=card.cost_matrix is not None,
        unfamiliar_rows=int(is_unfamiliar.sum()),
        calibration_error=reliability.calibration_error if reliability else None,
        aurc=curve.aurc,
        augrc=curve.augrc,
    )
    if report is not None:
        from demur._assess.report import write_report

        write_report(report, runner, evaluation, judged, curve, reliability)
    return evaluation


def _costs(asked: float | Sequence[float] | None, cards: list[Card]) -> list[float]:
    tied = [card.cost for card in cards if card.cost_is_fixed]
    if asked is None or np.size(asked) == 0:
        costs = tied[:1] or list(dict.fromkeys([cards[0].cost, *USUAL_COSTS]))
    else:
        costs = np.atleast_1d(np.array(asked, object)).tolist()
    for card in cards:
        costs = [check_cost(cost, card) for cost in costs]
    return costs


def _reliability(judged: Judged, familiar: NDArray[np.bool_]) -> Reliability | None:
    """Of the best guess's probability, since under a cost matrix the confidence is not one."""
    decided = judged.decided
    if decided.probabilities is None or not familiar.any():
        return None
    claimed = decided.probabilities[np.arange(len(familiar)), decided.class_index]
    return Reliability.of(claimed[familiar], judged.wrong[familiar])


def _at_cost(judged: Judged, rival: Judged | None, cost: float) -> CostResult:
    rejected, wrong = rejects(judged.decided.confidence, cost), judged.wrong
    losses = row_losses(judged.price, rejected, cost)
    counts = np.zeros((len(judged.names), 3), int)
    np.add.at(counts, (judged.actual, np.where(rejected, 2, wrong)), 1)
    return CostResult(
        **outcome(wrong, rejected, cost, judged.price).model_dump(),
        risk_interval=mean_interval(losses),
        reject_rate_interval=mean_interval(rejected),
        accepted_accuracy_interval=None if rejected.all() else mean_interval(~wrong[~rejected]),
        never_reject_risk=float(judged.price.mean()),
        reject_all_risk=cost,
        classes=[
            ClassResult(name=name, rows=sum(row), right=row[0], wrong=row[1], rejected=row[2])
            for name, row in zip(judged.names, counts.tolist(), strict=True)
        ],
        against=_compare(judged, rival, cost) if rival else None,
    )


def _compare(judged: Judged, rival: Judged, cost: float) -> Comparison:
    losses, answers = [], []
    for side in (judged, rival):
        rejected = rejects(side.decided.confidence, cost)
        losses.append(row_losses(side.price, rejected, cost))
        guesses = np.array(side.names, object)[side.decided.class_index]
        answers.append(np.where(rejected, "", guesses))
    return Comparison(
        risk=float(losses[1].mean()),
        risk_difference=float((losses[0] - losses[1]).mean()),
        risk_difference_interval=paired_interval(losses[0] - losses[1]),
        changed_decisions=int((answers[0] != answers[1]).sum()),
    )
