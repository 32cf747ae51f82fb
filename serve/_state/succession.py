"""Which model may take over from another on a running server, and what is said when one does."""

from demur.card.schema import Card
from demur.common.errors import InputError, listed, notices, quoted
from demur.policy.money import stake_in_force
from demur.policy.promises import policy_lines, promises_of, same_threshold


def check_successor(new: Card, first: Card) -> None:
    """Refuse a model that would break a client written for the model that the server began with."""
    sent = _needed_columns(first)
    if added := [name for name in _needed_columns(new) if name not in sent]:
        raise InputError(f"it needs new columns: {listed(added)}.")
    if narrowed := [name for name in new.numbers if name in first.categories]:
        raise InputError(f"it needs numbers in columns that held text: {listed(narrowed)}.")
    if has_cost_column(first) and not has_cost_column(new):
        raise InputError("it lacks the column 'cost', so rows that hold it would be refused.")
    if changed := sorted(set(new.classes) ^ set(first.classes)):
        raise InputError(f"it has other classes: only one model has {listed(changed)}.")
    if new.reject_label != first.reject_label:
        raise InputError(f"it has another word for a rejection: {quoted(new.reject_label)}.")
    if new.cost_is_fixed and not (first.cost_is_fixed and new.cost == first.cost):
        raise InputError(f"it is tied to cost {new.cost:g}, so other costs would be refused.")


def has_cost_column(card: Card) -> bool:
    left_out = card.training.left_out if card.training else {}
    names = (*card.numbers, *card.categories, *left_out, card.stake_column or "")
    return any(name.casefold() == "cost" for name in names)


def _needed_columns(card: Card) -> dict[str, None]:
    return dict.fromkeys([*card.numbers, *card.categories, *filter(None, [stake_in_force(card)])])


def notice_changed_policy(new: Card, old: Card) -> None:
    """Each card has the cost and the prices that were, or will be, in force with it."""
    changes = []
    was, now = policy_lines(old), policy_lines(new)
    if was.get("prices") != now.get("prices"):
        changes.append(f"prices were {was.get('prices', 'none')}; now {now.get('prices', 'none')}")
    if not same_threshold(new, old):
        changes.append(f"the cost was {_threshold(old)}; now {_threshold(new)}")
    if _mistake_prices(new) != _mistake_prices(old):
        changes.append(f"the cost matrix is {'another' if new.cost_matrix else 'gone'}")
    if (new.adjusted_prior is None) != (old.adjusted_prior is None):
        changes.append(f"the adjusted prior is {'new' if new.adjusted_prior else 'gone'}")
    changes += [f"the {name} is gone" for name in promises_of(old) if name not in promises_of(new)]
    if changes:
        notices.warning(
            "The new model decides at other prices, so the share of rejections may jump. %s",
            " ".join(f"{change[0].upper()}{change[1:]}." for change in changes),
        )


def _threshold(card: Card) -> str:
    column = stake_in_force(card)
    return f"{card.cost:g}" if column is None else f"{card.review_price:g} over {quoted(column)}"


def _mistake_prices(card: Card) -> dict[str, dict[str, float]]:
    """By class, since two models may have their classes in different orders."""
    rows = zip(card.classes, card.cost_matrix or (), strict=False)
    return {name: dict(zip(card.classes, row, strict=True)) for name, row in rows}
