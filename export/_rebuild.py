"""`rebuild`: another rejector on the scorer of a demur file, without torch or the training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import onnx

from demur.assess.results import Tuning
from demur.card.interfaces import check_takes_tables, has_strings
from demur.card.schema import Card, choose_reject_label
from demur.common.errors import InputError, Option, check_choice, listed, notices
from demur.common.files import FilePath, check_output
from demur.export._prices import read_prices
from demur.export._prior import adapted_prior, stated_prior
from demur.export.graph.numeric import make_numeric
from demur.export.graph.rejector import set_rejector
from demur.export.graph.saving import graph_of, save_checked, sealed
from demur.policy.changes import THE_COST, differences, has_same_costs
from demur.policy.classes import with_renamed_classes, with_retired_classes
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.promises import Aim, Promises
from demur.policy.rules import accepted_classes, with_rules
from demur.policy.threshold import Capped, Tuned
from demur.policy.tied import check_switchable
from demur.policy.wording import notice_options
from demur.runtime.model import AnyModel, Model, Unsaved, runner_of
from demur.runtime.runner import Runner
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data


def rebuild(
    model: AnyModel,
    output: FilePath,
    *,
    tuning: Tuning | None = None,
    cost: float | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    reviewer_error: float | None = None,
    accept_only: Sequence[str] | None = None,
    always_review: Sequence[str] | None = None,
    rename_class: Mapping[str, str] | None = None,
    retire_class: Sequence[str] | None = None,
    reject_label: str | None = None,
    prior: Mapping[str, float] | None = None,
    adapt_to: Data | None = None,
    cost_matrix: Data | None = None,
    unfamiliar: Literal["reject", "accept"] | None = None,
    numeric_only: bool = False,
    reseal: bool = False,
    csv: CsvFormat | None = None,
) -> Model:
    """Write a model with a changed rejector. An option that is not given keeps its value.

    A change that voids what tuning has promised removes that promise, with a warning. A guarantee
    leaves an aim at the same error.

    Args:
        tuning: what `demur.tune` returned for this model. Its cost becomes the threshold in force,
            and its promises go into the card.
        cost: the default cost. Beside prices in money it is only the threshold.
        review_price: the price of a review in money, from which the cost then follows.
        mistake_price: the price of a mistake in money, or of the dearest in a cost matrix.
        stake_column: the column that holds each row's own price of a mistake.
        reviewer_error: how often a review is wrong. A row then goes to review only if that pays.
        accept_only: the only classes that are ever accepted. An empty list allows all again.
        always_review: comparisons such as "amount > 50000", in place of the model's own. A row that
            meets one is rejected at any cost.
        rename_class: new names by old name. A class is merged into one that has its new name.
            The other options then take the new names.
        retire_class: classes whose guesses go to review, and which the next training drops.
        reject_label: the word for a rejection.
        prior: the share of each class among future rows.
        adapt_to: a table of future rows, from which those shares are estimated. No labels needed.
        cost_matrix: a table with the columns actual, predicted and price. It needs `review_price`,
            or `cost` as a fraction of the dearest price.
        unfamiliar: "accept" stops rejecting rows for being unlike the training rows.
        numeric_only: give the model one float32 input, for runtimes without strings or float64.
            There is no way back to the table interface.
        reseal: accept a file that was edited on purpose, and give it a new checksum.
        csv: settles what the CSV file `adapt_to` leaves ambiguous.
    """
    check_output(output, [adapt_to, cost_matrix])
    runner = runner_of(model, verify=not reseal)
    stored, graph = Policy.of(runner.card), graph_of(runner)
    policy = with_renamed_classes(stored, rename_class or {})
    card = with_retired_classes(policy.card, retire_class or [])
    if not (prior is None and adapt_to is None and cost_matrix is None):
        check_switchable(card, "a prior or a cost matrix needs probabilities")

    changes: dict[str, Any] = {}
    if reject_label is not None:
        changes["reject_label"] = choose_reject_label(card.classes, reject_label)
    if unfamiliar is not None:
        check_choice("unfamiliar", unfamiliar, ("reject", "accept"))
        changes["unfamiliar"] = unfamiliar
    if cost_matrix is not None:
        if cost is None and (review_price := review_price or card.review_price) is None:
            raise InputError(
                *(
                    "a cost matrix needs ",
                    Option("cost"),
                    ", the price of a review over the dearest ",
                ),
                *("price in it, or ", Option("review_price"), "."),
            )
        changes["cost_matrix"] = read_prices(cost_matrix, card.classes)
    if prior is not None or adapt_to is not None:
        changes["adjusted_prior"] = _new_prior(graph, card, prior, adapt_to, csv)

    if accept_only is not None:
        changes["accept_only"] = accepted_classes(card, accept_only)
    promised = policy.promises
    policy = replace(policy, card=_with_new_rules(card.replace(**changes), always_review))
    is_edited = reseal and sealed(graph_of(runner)) != runner.content
    prices = Prices(review_price, mistake_price, stake_column, reviewer_error)
    policy = _repriced(policy, prices, cost, is_void=is_edited or bool(_why_void(stored, policy)))
    if tuning is not None:
        policy = _at_tuned_cost(policy, tuning, runner)
    cause = "the file was edited" if is_edited else _why_void(stored, policy)
    policy = replace(policy, promises=_promises(promised, tuning, is_void=bool(cause)))
    _check_prices_fit(policy)
    if tuning is None and not cause:
        notice_options(policy)

    changed, is_new = policy.to_card(), isinstance(model, Unsaved)
    set_rejector(graph, changed)
    is_lowered = numeric_only and has_strings(card)
    if not is_new and (is_lowered or sealed(graph) != runner.content):
        changed = changed.as_child_of(runner.card, runner.content_hash)
        set_rejector(graph, changed)
    rebuilt = save_checked(graph, output, make_numeric(graph, changed) if numeric_only else None)
    if cause and not is_new:
        _notice_void(stored, policy, cause)
    return rebuilt


def _repriced(policy: Policy, prices: Prices, cost: float | None, *, is_void: bool) -> Policy:
    """Return the policy under these options. A void promise does not hold new prices back."""
    if is_void and prices.has_money:
        policy = policy.untuned()
    changed = policy.under(prices, cost)
    if cost is not None and (is_void or not has_same_costs(changed, policy)):
        return replace(changed, class_costs={})  # the user's cost is for every row
    return changed


def _promises(earlier: Promises, tuning: Tuning | None, *, is_void: bool) -> Promises:
    """Return the earlier promises that remain, with those of the tuning in their place."""
    kept = earlier.voided() if is_void else earlier
    if tuning is None:
        return kept
    return Promises(
        guarantee=tuning.guarantee or kept.guarantee,
        aim=Aim() if tuning.guarantee else kept.aim,
        max_reject=tuning.max_reject or kept.max_reject,
        shortlist=tuning.shortlist or kept.shortlist,
    )


def _with_new_rules(card: Card, rules: Sequence[str] | None) -> Card:
    changed = card if rules is None else with_rules(card, rules)
    if dropped := [rule for rule in card.always_review if rule not in changed.always_review]:
        notices.warning("These rules no longer apply: %s.", listed(dropped))
    return changed


def _why_void(stored: Policy, changed: Policy) -> str | None:
    """Return what makes `changed` decide otherwise than `stored`, if anything does."""
    return next((f"{name} has changed" for name in differences(stored, changed)), None)


def _notice_void(stored: Policy, changed: Policy, cause: str) -> None:
    removed = [name for name in stored.promises.names if name not in changed.promises.names]
    if removed and removed != ["aim"]:
        is_aim = "guarantee" in removed
        notices.warning(
            "Removed the %s, now void because %s. %sRun demur tune again.",
            " and ".join(removed),
            cause,
            "The same error stays as an aim, which demur monitor watches. " if is_aim else "",
        )
    elif stored.card.demur_version is None and THE_COST not in cause:  # it does not record tuning
        notices.warning("Any earlier tuning is void, because %s. Run demur tune again.", cause)


def _at_tuned_cost(policy: Policy, tuning: Tuning, runner: Runner) -> Policy:
    if policy.card.classes != runner.card.classes:
        raise InputError("this tuning is for the classes as they were. Store it, then rename them.")
    if tuning.model != runner.content_hash:
        raise InputError(f"this tuning is for the model {tuning.model}, got {runner.content_hash}.")
    if cause := _why_void(stored := Policy.of(runner.card), policy):
        raise InputError(
            f"this tuning would be void, because {cause}. Make that change, then tune."
        )
    prices = Prices(**{name: getattr(tuning, name) for name in vars(Prices())})
    if prices != stored.prices:
        policy = policy.under(prices)
    if not tuning.picked_cost:
        return policy
    threshold = Capped(tuning.cost) if tuning.keeps_prices else Tuned(tuning.cost)
    return policy.tuned(threshold, tuning.class_costs)


def _check_prices_fit(policy: Policy) -> None:
    card = policy.to_card()
    if card.reviewer_error:
        check_switchable(card, "the reviewers' error changes the cost")
    if card.stake_column is not None:
        check_takes_tables(card, "a stake column")
    dearest = np.max(card.cost_matrix or 0)
    if dearest and card.mistake_price not in (None, dearest):
        notices.warning(
            "The cost matrix is scaled so that its dearest mistake has the price of a mistake, "
            "%.10g, and not its own %.10g. %s changes that.",
            card.mistake_price,
            dearest,
            Option("mistake_price"),
        )


def _new_prior(
    graph: onnx.ModelProto,
    card: Card,
    shares: Mapping[str, float] | None,
    rows: Data | None,
    csv: CsvFormat | None,
) -> list[float] | None:
    """Always against the training prior, so that adjustments do not pile up. None if it is that."""
    if shares is not None and rows is not None:
        raise InputError("give a prior or rows to adapt to, not both.")
    if card.class_prior is None or min(card.class_prior) <= 0:
        raise InputError(
            "a new prior needs the old one, and this model does not know every class's share. "
            "Wrap its source again with calibration rows of every class."
        )
    trained = np.array(card.class_prior)
    if shares is not None:
        prior = stated_prior(shares, card.classes, trained)
    else:
        prior = adapted_prior(graph, card, rows, csv)
    return None if np.allclose(prior, trained, rtol=1e-6, atol=0) else prior.tolist()
