"""`demur.tune`: picks the cost that meets an error target or a review budget."""

import math

from pydantic import BaseModel, ConfigDict

from demur._assess import guarantee
from demur._assess.judged import Judged, decide_table, judge
from demur._cost import check_share, cost_for_budget, rejects, why_tied
from demur._errors import InputError
from demur._files import FilePath
from demur._model import Model, runner_of
from demur._table.dialect import CsvFormat
from demur._table.sources import Data, read_table

_GUARANTEE_ASSUMES = (
    "This assumes that the rows are independent, were not used in training, and are drawn like "
    "future rows. It holds for one run: trying targets or models until one passes weakens it."
)
_BUDGET_ASSUMES = (
    "This assumes that future rows are drawn like these. The budget is then met on average, not "
    "in every batch, and nothing is promised about mistakes."
)


class Tuning(BaseModel):
    """The cost, and what it does on the given rows. `accepted_error` needs labels."""

    model_config = ConfigDict(frozen=True)

    cost: float
    rows: int
    reject_rate: float
    accepted_error: float | None
    assumptions: str


def tune(
    model: Model | FilePath,
    data: Data,
    *,
    max_error: float | None = None,
    max_reject: float | None = None,
    confidence: float = 0.95,
    target: str | None = None,
    csv: CsvFormat | None = None,
) -> Tuning:
    """Pick a cost from rows that the model was not trained on.

    `demur.export.rebuild(model, output, cost=tuning.cost)` makes it the model's default.

    Args:
        max_error: guarantee that at most this share of accepted rows is wrong. If the rows cannot
            certify that, the InputError says what they can, and about how many more are needed.
        max_reject: reject at most this share of the rows. It needs no labels.
        confidence: the probability with which the guarantee holds.
        target: the column with the labels, if it is not called as it was in training.
        csv: settles what a CSV file leaves ambiguous.
    """
    runner = runner_of(model)
    card = runner.card
    runner.reader.check_takes_tables()
    if card.cost_is_fixed:
        raise InputError(f"there is no cost to tune: {why_tied(card)}")
    check_share("confidence", confidence)

    if max_error is not None and max_reject is None:
        check_share("max-error", max_error)
        judged = judge(runner, read_table(data, csv), target or card.target, card)
        cost = _guaranteed_cost(judged, max_error, confidence)
        rejected = rejects(judged.decided.confidence, cost)
        error, assumptions = float(judged.wrong[~rejected].mean()), _GUARANTEE_ASSUMES
    elif max_reject is not None and max_error is None:
        check_share("max-reject", max_reject)
        table = read_table(data, csv)
        if not len(table):
            raise InputError(f"{table.origin} has a header but no rows.")
        confidences = decide_table(runner, table).confidence
        cost = cost_for_budget(confidences, max_reject)
        rejected, error, assumptions = rejects(confidences, cost), None, _BUDGET_ASSUMES
    else:
        raise InputError("give exactly one of --max-error and --max-reject.")
    return Tuning(
        cost=cost,
        rows=len(rejected),
        reject_rate=float(rejected.mean()),
        accepted_error=error,
        assumptions=assumptions,
    )


def _guaranteed_cost(judged: Judged, max_error: float, confidence: float) -> float:
    counts, level = guarantee.Counts.of(judged.decided.confidence, judged.wrong), 1 - confidence
    cost = guarantee.certified_cost(counts, max_error, level)
    if cost is not None:
        return cost
    n_rows = len(judged.wrong)
    lowest = guarantee.lowest_certifiable_error(counts, level)
    growth = guarantee.growth_needed(counts, max_error, level)
    can = "no error rate" if lowest is None else f"--max-error {math.ceil(lowest * 1e4) / 1e4:g}"
    more = (
        "More rows are unlikely to help: even the most confident ones are wrong too often."
        if growth is None
        else f"At the same rates, about {float(f'{n_rows * (growth - 1):.2g}'):,.0f} more labelled "
        "rows are needed."
    )
    raise InputError(
        f"these {n_rows:,} rows cannot certify an error of at most {100 * max_error:g}% with "
        f"{100 * confidence:g}% confidence. They can certify {can}. {more}"
    )
