"""A model's prices and promises in words, and the changes that void a promise."""

from demur.card.schema import Card, Guarantee, Shortlist
from demur.common.errors import listed, notices, quoted
from demur.policy.money import common_stake, review_cost, stake_in_force

PROMISES = {"guarantee": "guarantee", "max_reject": "review budget", "shortlist": "shortlist"}
"""The card keys that tuning sets, and what each is called."""

CHEAPEST_GUESS = (
    "Under the cost matrix, best_guess is the cheapest guess and may not be the likeliest."
)

_DECIDING_KEYS = {
    "adjusted_prior": "the prior",
    "cost_matrix": "the cost matrix",
    "unfamiliar": "the rule for unfamiliar rows",
}
_NEW_COST = "the cost in force has changed"


def amount(money: float) -> str:
    """To the cent, or to three digits if it is less than 1. The currency is the user's."""
    return f"{money:.3g}" if 0 < abs(money) < 1 else f"{money:,.2f}"


def policy_lines(card: Card) -> dict[str, str]:
    """A sentence or two under each heading that applies to this card."""
    lines = {
        "cost": _threshold(card),
        "prices": _prices(card),
        "guarantee": card.guarantee and guarantee_words(card.guarantee),
        "budget": card.max_reject and f"On average at most {_share(card.max_reject)} is rejected.",
        "shortlist": card.shortlist and shortlist_words(card.shortlist),
        "best guess": card.cost_matrix and CHEAPEST_GUESS,
    }
    return {heading: line for heading, line in lines.items() if isinstance(line, str)}


def _threshold(card: Card) -> str:
    if stake_in_force(card) is not None:
        return "The price of a review over each row's stake, at most 1."
    if card.review_cost is None:
        return f"{card.cost:g}, " + ("fixed" if card.cost_is_fixed else "can be switched")
    if card.stake_column is not None:
        return f"{card.cost:g} is the threshold in force for every row, whatever its stake."
    return (
        f"{card.cost:g} is the threshold in force. The price of a review is {review_cost(card):g} "
        "of a mistake's."
    )


def _prices(card: Card) -> str | None:
    mistake, stake = "the dearest mistake" if card.cost_matrix else "a mistake", common_stake(card)
    if stake is not None:
        review = card.review_price or review_cost(card) * stake
        return f"a review {review:.10g}, {mistake} {stake:.10g}"
    if card.review_price is not None:
        return (
            f"a review {card.review_price:.10g}, {mistake} each row's {quoted(card.stake_column)}"
        )
    return None


def guarantee_words(promise: Guarantee) -> str:
    words = (
        f"With {_share(promise.confidence)} confidence, at most {_share(promise.max_error)} of "
        "accepted rows are wrong"
    )
    if promise.group is not None:
        words += f", when each {quoted(promise.group)} has the same weight"
    if promise.segments:
        words += f", in each {quoted(promise.by)} of {listed(promise.segments, 30)}"
    words += f". Certified at cost {promise.cost:g} on {promise.rows:,} rows"
    if promise.groups is not None:
        words += f" in {promise.groups:,} groups"
    words += f" (hash {promise.rows_hash})."
    if promise.small_segments:
        words += f" Too few rows for a promise of their own: {listed(promise.small_segments, 30)}."
    return words


def shortlist_words(shortlist: Shortlist) -> str:
    return (
        f"A shortlist holds the true class for {_share(shortlist.coverage)} of the rejected "
        f"rows, on average. Calibrated on {shortlist.rows:,} of them."
    )


def promises_of(card: Card) -> list[str]:
    """The names of what tuning has promised."""
    return [name for key, name in PROMISES.items() if getattr(card, key)]


def same_threshold(card: Card, other: Card) -> bool:
    by_stake = stake_in_force(card)
    if by_stake != stake_in_force(other):
        return False
    return card.cost == other.cost if by_stake is None else card.review_price == other.review_price


def notice_other_threshold(card: Card, in_force: Card) -> None:
    """Warn if options have rows decided otherwise than the model's promises assume."""
    if promises_of(card) and not same_threshold(card, in_force):
        notices.warning(
            "These options replace the cost that was tuned, so the model's %s will not hold.",
            " and ".join(promises_of(card)),
        )


def why_void(card: Card, changed: Card) -> str | None:
    """What has `changed` decide otherwise than `card`, if anything does."""
    for key, name in _DECIDING_KEYS.items():
        if getattr(card, key) != getattr(changed, key):
            return f"{name} has changed"
    return None if same_threshold(card, changed) else _NEW_COST


def without_promises(card: Card) -> Card:
    return card.model_copy(update=dict.fromkeys(PROMISES))


def notice_void(card: Card, changed: Card, cause: str) -> None:
    if removed := " and ".join(n for n in promises_of(card) if n not in promises_of(changed)):
        notices.warning(
            "Removed the %s, now void because %s. Run demur tune again.", removed, cause
        )
    elif card.demur_version is None and cause != _NEW_COST:  # such a card does not record tuning
        notices.warning("Any earlier tuning is void, because %s. Run demur tune again.", cause)


def _share(share: float) -> str:
    return f"{100 * share:.6g}%"
