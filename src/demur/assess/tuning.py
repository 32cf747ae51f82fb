"""`demur.tune`: picks the cost that meets an error target or a review budget, and a shortlist."""

from dataclasses import replace

from demur.assess.certifying import CannotCertify, MaxError, Targets, certify
from demur.assess.figures import bill_of, charges_of
from demur.assess.independence import one_of_each
from demur.assess.reading import MeasuringReader
from demur.assess.results import Tuning
from demur.assess.rows import MeasuredRows
from demur.card.promises import Shortlist
from demur.card.schema import Card
from demur.common.errors import InputError, Option, notices
from demur.policy.cost import check_share, cost_for_budget
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.shortlist import calibrate_shortlist
from demur.policy.threshold import Capped, FromPrices, Tuned
from demur.policy.tied import check_switchable
from demur.policy.wording import amount
from demur.runtime.model import AnyModel, runner_of
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data

_DEARER = 1.05
_FEWEST_OVERLOOKED = 0.5  # rows that the fair sample would have had
_DAYS_ASSUMED = "The rows of one day are alike, so they counted for less than independent ones."
_GUARANTEE_ASSUMES = (
    "This assumes that the {0} are independent, were not used in training, and are drawn like "
    "future {0}. It holds for one run: trying targets or models until one passes weakens it."
)
_BUDGET_ASSUMES = "The budget is met on average, not in every batch, by rows drawn like these."
_SHORTLIST_ASSUMES = "The shortlist's rate holds at this cost, for rows drawn like these."


def tune(
    model: AnyModel,
    data: Data,
    *,
    max_error: MaxError | None = None,
    max_reject: float | None = None,
    shortlist: float | None = None,
    confidence: float = 0.95,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    reviewer_error: float | None = None,
    target: str | None = None,
    group: str | None = None,
    by: str | None = None,
    weight: str | None = None,
    csv: CsvFormat | None = None,
) -> Tuning:
    """Pick a cost, or calibrate a shortlist, from rows that the model was not trained on.

    `demur.export.rebuild(model, output, tuning=tuning)` writes the result into the model.

    Args:
        max_error: guarantee that at most this share of accepted rows is wrong. `{"pay": 0.01}`
            promises it among the rows accepted as one class, and the key None stands for all rows.
            A list such as `[0.05, "pay=0.01"]` does the same. If the rows cannot certify it, the
            InputError says what they can, and about how many more are needed. Rows that the
            model is found to have seen certify nothing, and calibrate no shortlist.
        max_reject: reject at most this share of new rows. On its own it needs no labels.
        shortlist: give each rejected row a list of classes that holds the true one at this rate.
        confidence: the probability with which the guarantee holds.
        review_price, mistake_price, stake_column: prices in money, in place of the card's.
        reviewer_error: how often a review is wrong, in place of the card's figure.
        target: the column with the labels, if it is not called as it was in training.
        group: a column whose rows are not independent, such as a customer. By default training's.
        by: a column in each of whose values `max_error` must hold.
        weight: a column with how many rows each stands for. A fair sample is drawn by it.
        csv: settles what a CSV file leaves ambiguous.
    """
    runner = runner_of(model)
    runner.reader.check_takes_tables()
    targets = Targets.read(max_error, runner.card.classes, confidence, max_reject)
    _check_targets(runner.card, targets, shortlist, by)
    prices = Prices(review_price, mistake_price, stake_column, reviewer_error)
    policy = before = Policy.of(runner.card).under(prices)
    needs_labels = bool(targets) or shortlist is not None
    reader = MeasuringReader(
        runner,
        policy,
        target=(target or runner.card.target) if needs_labels else None,
        group=group,
        by=by,
        weight=weight,
        keep_truth=shortlist is not None,
    )
    rows = reader.read(data, csv)
    if reader.has_training_rows and needs_labels:
        raise CannotCertify(
            "nothing can be promised from these rows, because the model has seen them."
        )
    fair, assumptions = _fair_sample(rows), []
    if needs_labels and reader.unrepresented * len(fair) >= _FEWEST_OVERLOOKED:
        raise CannotCertify(
            f"nothing can be promised from these rows, because {reader.unrepresented:.1%} of the "
            "cases that they were drawn from are missing, and not by chance. Those are open, were "
            "passed over, had no spot checks or fit no class. Have them answered and export again, "
            "or let `demur renew` certify the model from its log."
        )

    if targets:
        policy = certify(
            fair, replace(policy.untuned(), threshold=FromPrices()), targets, reader.group, by
        )
        assumptions = [_GUARANTEE_ASSUMES.format("groups" if reader.group else "rows")]
        if rows.n_days:
            assumptions.append(_DAYS_ASSUMED)
    elif max_reject is not None:
        cost = cost_for_budget(fair.free_confidence, max_reject, fair.group_size)
        policy = policy.tuned(Tuned(cost))
        assumptions = ["Nothing is promised about mistakes."]
        if before.stake_in_force:
            notices.warning("The budget's cost decides every row: stakes now only price the bill.")
    picked_cost = policy is not before
    if picked_cost and needs_labels:
        _notice_dearer(rows, before, policy)

    guarantee, calibrated = policy.promises.guarantee if targets else None, None
    if shortlist is not None:
        calibrated = _shortlist(fair, policy, shortlist)
        assumptions.append(_SHORTLIST_ASSUMES)
    if max_reject is not None:
        assumptions.append(_BUDGET_ASSUMES)
    charges = charges_of(rows, policy)
    accepted = ~charges.rejected
    is_measured = needs_labels and accepted.any()
    return Tuning(
        cost=policy.cost,
        picked_cost=picked_cost,
        keeps_prices=isinstance(policy.threshold, Capped),
        cost_per_row=policy.stake_in_force is not None,
        class_costs=policy.class_costs,
        rows=len(rows),
        reject_rate=rows.mean(charges.rejected),
        accepted_error=rows.sums(rows.wrong, accepted).mean if is_measured else None,
        assumptions=" ".join(assumptions),
        guarantee=guarantee,
        max_reject=max_reject,
        shortlist=calibrated,
        bill=bill_of(rows, charges) if needs_labels else None,
        **vars(policy.prices),
        model=runner.content_hash,
    )


def _fair_sample(rows: MeasuredRows) -> MeasuredRows:
    if len(fair := rows.fair_sample()) < len(rows):
        notices.info(
            "These rows have weights, so a fair sample of %s was drawn from the %s.",
            *(f"{len(fair):,}", f"{len(rows):,}"),
        )
    return fair


def _shortlist(rows: MeasuredRows, policy: Policy, coverage: float) -> Shortlist:
    assert rows.of_truth is not None  # a tied model was refused
    drawn = slice(None) if rows.groups is None else one_of_each(rows.groups, rows.hashes)
    of_truth = rows.of_truth[drawn][charges_of(rows, policy).rejected[drawn]]
    return calibrate_shortlist(of_truth, coverage, policy.cost)


def _check_targets(card: Card, targets: Targets, shortlist: float | None, by: str | None) -> None:
    check_switchable(card, "there is no cost to tune")
    others = {"max_reject": targets.max_reject, "shortlist": shortlist}
    if not ([check_share(k, share) for k, share in others.items() if share is not None] or targets):
        raise InputError(
            *("give at least one of ", Option("max_error"), ", ", Option("max_reject")),
            *(" and ", Option("shortlist"), "."),
        )
    if by is not None and not targets:
        raise InputError(
            Option("by"), " certifies each segment, so it needs ", Option("max_error"), "."
        )


def _notice_dearer(rows: MeasuredRows, before: Policy, tuned: Policy) -> None:
    """A promise may need more reviews than the prices do, and a budget may allow fewer."""
    old, new = charges_of(rows, before), charges_of(rows, tuned)
    old_bill, new_bill = old.bill(), new.bill()
    if old_bill and new_bill and new_bill.total > _DEARER * old_bill.total:
        error = rows.sums(rows.wrong, ~old.rejected)
        notices.warning(
            "The tuned cost raises the bill for these rows from %s to %s. As the model runs now, "
            "it rejects %.1f%% and %.1f%% of the rest are wrong.",
            amount(old_bill.total),
            amount(new_bill.total),
            100 * rows.mean(old.rejected),
            100 * error.total / max(error.size, 1e-9),
        )
