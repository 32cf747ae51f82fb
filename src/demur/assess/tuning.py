"""`demur.tune`: picks the cost that meets an error target or a review budget, and a shortlist."""

import numpy as np

from demur.assess.certifying import certify
from demur.assess.figures import bill_of, charges_of
from demur.assess.independence import one_of_each
from demur.assess.reading import MeasuringReader
from demur.assess.results import Tuning
from demur.assess.rows import MeasuredRows
from demur.card.schema import Card
from demur.common.errors import InputError, Option, notices
from demur.policy.cost import check_share, cost_for_budget, why_tied
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.shortlist import calibrate_shortlist
from demur.policy.wording import amount
from demur.runtime.model import AnyModel, runner_of
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data

_DEARER = 1.05
_GUARANTEE_ASSUMES = (
    "This assumes that the {0} are independent, were not used in training, and are drawn like "
    "future {0}. It holds for one run: trying targets or models until one passes weakens it."
)
_NO_GUARANTEE = "There is no guarantee, because the model has seen these rows."
_BUDGET_ASSUMES = "The budget is met on average, not in every batch, by rows drawn like these."
_SHORTLIST_ASSUMES = "The shortlist's rate holds at this cost, for rows drawn like these."


def tune(
    model: AnyModel,
    data: Data,
    *,
    max_error: float | None = None,
    max_reject: float | None = None,
    shortlist: float | None = None,
    confidence: float = 0.95,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    target: str | None = None,
    group: str | None = None,
    by: str | None = None,
    csv: CsvFormat | None = None,
) -> Tuning:
    """Pick a cost, or calibrate a shortlist, from rows that the model was not trained on.

    `demur.export.rebuild(model, output, tuning=tuning)` writes the result into the model.

    Args:
        max_error: guarantee that at most this share of accepted rows is wrong. If the rows cannot
            certify that, the InputError says what they can, and about how many more are needed.
            On rows that the model is found to have seen, there is a cost but no guarantee.
        max_reject: reject at most this share of new rows. On its own it needs no labels.
        shortlist: give each rejected row a list of classes that holds the true one at this rate.
        confidence: the probability with which the guarantee holds.
        review_price, mistake_price, stake_column: prices in money, in place of the card's.
        target: the column with the labels, if it is not called as it was in training.
        group: a column whose rows are not independent, such as a customer. By default training's.
        by: a column in each of whose values `max_error` must hold.
        csv: settles what a CSV file leaves ambiguous.
    """
    runner = runner_of(model)
    runner.reader.check_takes_tables()
    _check_targets(runner.card, max_error, max_reject, shortlist, confidence, by)
    policy = Policy.of(runner.card).under(Prices(review_price, mistake_price, stake_column))
    needs_labels = max_error is not None or shortlist is not None
    reader = MeasuringReader(
        runner,
        policy,
        target=(target or runner.card.target) if needs_labels else None,
        group=group,
        by=by,
        keep_truth=shortlist is not None,
    )
    rows = reader.read(data, csv)

    cost = (
        None
        if max_reject is None
        else cost_for_budget(rows.confidence, max_reject, rows.group_size)
    )
    promise, assumptions = None, [] if max_reject is None else [_BUDGET_ASSUMES]
    if max_error is not None:
        budget = None if max_reject is None or cost is None else (max_reject, cost)
        promise = certify(rows, max_error, confidence, reader.group, by, budget)
        cost = promise.cost
        terms = _GUARANTEE_ASSUMES.format("groups" if promise.group else "rows")
        if reader.has_training_rows:
            promise, terms = None, _NO_GUARANTEE
        assumptions.insert(0, terms)
    elif max_reject is not None:
        assumptions.append("Nothing is promised about mistakes.")
    if cost is not None:
        if policy.stake_in_force:
            notices.warning("The tuned cost decides every row: stakes now only price the bill.")
        policy, before = policy.tuned(cost), policy
        if needs_labels:
            _notice_dearer(rows, before, policy)

    charges, calibrated = charges_of(rows, policy), None
    accepted = ~charges.rejected
    if shortlist is not None and rows.of_truth is not None:
        drawn = slice(None) if rows.groups is None else one_of_each(rows.groups, rows.hashes)
        of_truth = rows.of_truth[drawn][charges.rejected[drawn]]
        calibrated = calibrate_shortlist(of_truth, shortlist, policy.cost)
        assumptions.append(_SHORTLIST_ASSUMES)
    return Tuning(
        cost=policy.cost,
        cost_per_row=policy.stake_in_force is not None,
        rows=len(rows),
        reject_rate=charges.rejected.mean(),
        accepted_error=rows.wrong[accepted].mean() if needs_labels and accepted.any() else None,
        assumptions=" ".join(assumptions),
        guarantee=promise,
        max_reject=max_reject,
        shortlist=calibrated,
        bill=bill_of(charges, rows.groups) if needs_labels else None,
        **vars(policy.prices),
        model=runner.content_hash,
    )


def _check_targets(
    card: Card,
    max_error: float | None,
    max_reject: float | None,
    shortlist: float | None,
    confidence: float,
    by: str | None,
) -> None:
    if card.cost_is_fixed:
        raise InputError(f"there is no cost to tune: {why_tied(card)}")
    check_share("confidence", confidence)
    targets = {"max_error": max_error, "max_reject": max_reject, "shortlist": shortlist}
    if not [check_share(name, share) for name, share in targets.items() if share is not None]:
        raise InputError(
            *("give at least one of ", Option("max_error"), ", ", Option("max_reject")),
            *(" and ", Option("shortlist"), "."),
        )
    if by is not None and max_error is None:
        raise InputError(
            Option("by"), " certifies each segment, so it needs ", Option("max_error"), "."
        )


def _notice_dearer(rows: MeasuredRows, before: Policy, tuned: Policy) -> None:
    """Tuning takes the cost that rejects least, and not the one with the lowest bill."""
    old, new = charges_of(rows, before), charges_of(rows, tuned)
    old_bill, new_bill = old.bill(), new.bill()
    if old_bill and new_bill and new_bill.total > _DEARER * old_bill.total:
        is_laxer = tuned.cost > before.cost and before.stake_in_force is None
        notices.warning(
            "The tuned cost raises the bill for these rows from %s to %s. As the model runs now, "
            "it rejects %.1f%% and %.1f%% of the rest are wrong.%s",
            amount(old_bill.total),
            amount(new_bill.total),
            100 * old.rejected.mean(),
            100 * rows.wrong[~old.rejected].sum() / max(np.sum(~old.rejected), 1),
            " A stricter target would be cheaper." if is_laxer else "",
        )
