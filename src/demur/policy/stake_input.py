"""The stake as an input of the graph, so that a file needs no help to apply its prices.

A stored card lists the stake among its columns. demur itself reads stakes apart from the model's
columns, because a user's options may name another column or none. So it works with a card that
lacks that column, and gives the graph each row's cost.
"""

from demur.card.schema import Card
from demur.policy.policy import Policy
from demur.tables.table import fold


def stake_input(card: Card) -> str | None:
    """Return the card's column from which the graph takes each row's stake, if there is one."""
    if not (stake := Policy.of(card).stake_in_force):
        return None
    names = card.numbers + card.categories
    return stake if stake in names else next((n for n in names if fold(n) == fold(stake)), None)


def with_stake_input(card: Card) -> Card:
    """Return the card to store, which lists the stake column if the graph needs it."""
    card = without_stake_input(card)
    if not (stake := Policy.of(card).stake_in_force) or stake_input(card):
        return card
    return card.replace(numbers=[*card.numbers, stake], rule_columns=[*card.rule_columns, stake])


def without_stake_input(card: Card) -> Card:
    """Return the card without a column that is there only as the stake. It is the last number."""
    ruled = {rule.column for rule in card.always_review}
    if set(card.rule_columns) <= ruled:
        return card
    return card.replace(
        numbers=[name for name in card.numbers if name in ruled or name not in card.rule_columns],
        rule_columns=[name for name in card.rule_columns if name in ruled],
    )
