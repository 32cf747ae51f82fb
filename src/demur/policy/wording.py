"""A policy's prices and promises in words, and warnings about options that conflict with them."""

from demur.card.promises import Guarantee, Shortlist
from demur.common.errors import Option, listed, notices, quoted
from demur.policy.changes import has_same_costs
from demur.policy.policy import Policy
from demur.policy.promises import Aim
from demur.policy.threshold import Capped, Tied, Tuned

CHEAPEST_GUESS = (
    "Under the cost matrix, best_guess is the cheapest guess and may not be the likeliest."
)


def amount(money: float) -> str:
    """Return money as text without a currency: to the cent, or to three digits if below 1."""
    return f"{money:.3g}" if 0 < abs(money) < 1 else f"{money:,.2f}"


def policy_lines(policy: Policy) -> dict[str, str]:
    """Return a sentence or two for each heading that applies to this policy."""
    promised = policy.promises
    budget = promised.max_reject
    renamed = policy.card.renamed_classes.items()
    lines = {
        "cost": _threshold(policy),
        "prices": _prices(policy),
        "reviewers": _reviewers(policy),
        "class costs": _class_costs(policy),
        "rules": _rules(policy),
        "renamed": ", ".join(f"{quoted(old)} is now {quoted(new)}" for old, new in renamed) or None,
        "guarantee": promised.guarantee and guarantee_words(promised.guarantee),
        "aim": _aim(promised.aim),
        "budget": budget and f"On average at most {_share(budget)} is rejected.",
        "shortlist": promised.shortlist and shortlist_words(promised.shortlist),
        "best guess": policy.card.cost_matrix and CHEAPEST_GUESS,
    }
    return {heading: line for heading, line in lines.items() if isinstance(line, str)}


def _threshold(policy: Policy) -> str:
    if policy.stake_in_force:
        ceiling = policy.threshold.cost if isinstance(policy.threshold, Capped) else 1
        return f"The price of a review over each row's stake, at most {ceiling:g}."
    if policy.prices.stake_column is not None:
        again = " Tuning it again would keep its stakes." if policy.promises.guarantee else ""
        return f"{policy.cost:g} is the threshold for every row, whatever its stake.{again}"
    if policy.cost == policy.review_cost:
        state = "fixed" if isinstance(policy.threshold, Tied) else "can be switched"
        return f"{policy.cost:g}, {state}"
    return (
        f"{policy.cost:g} is the threshold in force. The price of a review is "
        f"{policy.review_cost:g} of a mistake's."
    )


def _reviewers(policy: Policy) -> str | None:
    if not policy.reviewer_error:
        return None
    words = f"A review is wrong {_share(policy.reviewer_error)} of the time"
    if isinstance(policy.threshold, Capped | Tuned):
        return f"{words}, which adds to any other cost, but not to the tuned one."
    return f"{words}, which adds to the cost."


def _prices(policy: Policy) -> str | None:
    mistake = "the dearest mistake" if policy.card.cost_matrix else "a mistake"
    review, stake = policy.prices.review_price, policy.common_stake
    if stake is not None:
        return f"a review {review or policy.review_cost * stake:.10g}, {mistake} {stake:.10g}"
    if review is not None:
        return f"a review {review:.10g}, {mistake} each row's {quoted(policy.prices.stake_column)}"
    return None


def _class_costs(policy: Policy) -> str | None:
    costs = [f"{cost:g} for {quoted(name)}" for name, cost in policy.class_costs.items()]
    return f"By the best guess, at most {', '.join(costs)}." if costs else None


def _rules(policy: Policy) -> str | None:
    card = policy.card
    lines = [f"Always review where {rule}." for rule in card.always_review]
    if card.accept_only:
        lines.append(f"Accept only {listed(card.accept_only, 30)}.")
    if card.retired_classes:
        lines.append(f"Retired, and so never accepted: {listed(card.retired_classes, 30)}.")
    return " ".join(lines) or None


def _aim(aim: Aim) -> str | None:
    if not aim:
        return None
    bounds = [f"accepted rows is steered to {_share(aim.max_error)}"] if aim.max_error else []
    for name, error in aim.class_errors.items():
        bounds.append(f"the rows accepted as {quoted(name)} is steered to {_share(error)}")
    words = f"The error among {', and that among '.join(bounds)}"
    if aim.segments:
        words += f", in each {quoted(aim.by)} of {listed(aim.segments, 30)}"
    return f"{words}."


def guarantee_words(promise: Guarantee) -> str:
    bounds = [f"{_share(promise.max_error)} of accepted rows"] if promise.max_error else []
    for name, error in promise.class_errors.items():
        bounds.append(f"{_share(error)} of the rows accepted as {quoted(name)}")
    words = (
        f"With {_share(promise.confidence)} confidence, at most {' and '.join(bounds)} are wrong"
    )
    if promise.group is not None:
        words += f", when each {quoted(promise.group)} has the same weight"
    if promise.segments:
        words += f", in each {quoted(promise.by)} of {listed(promise.segments, 30)}"
    words += f". Certified at cost {promise.cost:g} on {promise.rows:,} rows"
    if promise.groups is not None:
        words += f" in {promise.groups:,} groups"
    if promise.days is not None:
        words += f" of {promise.days:,} days"
    words += f" (hash {promise.rows_hash})."
    if promise.small_segments:
        words += f" Too few rows for a promise of their own: {listed(promise.small_segments, 30)}."
    return words


def shortlist_words(shortlist: Shortlist) -> str:
    return (
        f"A shortlist holds the true class for {_share(shortlist.coverage)} of the rejected "
        f"rows, on average. Calibrated on {shortlist.rows:,} of them."
    )


def notice_options(policy: Policy) -> None:
    """Warn if a user's options void the model's promises, or if the promises overrule them."""
    stored, promised = Policy.of(policy.card), " and ".join(policy.promises.names)
    is_picked = isinstance(policy.threshold, Capped | Tuned)
    if promised and not has_same_costs(policy, stored):
        notices.warning(
            "These options change the cost that was tuned, so the model's %s will not hold.",
            promised,
        )
    elif policy.promises.pick_a_cost and policy.prices != stored.prices and is_picked:
        notices.warning(
            "The tuned cost %g stays in force for the model's %s, so these prices change no "
            "decision. %s replaces it.",
            policy.cost,
            promised,
            Option("cost"),
        )


def _share(share: float) -> str:
    return f"{100 * share:.6g}%"
