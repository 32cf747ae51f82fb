"""Which model may replace another on a running server, and the notices about what then changes."""

from collections.abc import Mapping

from demur.card.schema import Card
from demur.common.errors import InputError, listed, notices, quoted
from demur.policy.changes import has_same_costs
from demur.policy.policy import Policy
from demur.policy.tied import only_cost
from demur.policy.wording import policy_lines


def check_successor(policy: Policy, first_policy: Policy) -> None:
    """Refuse a model that would break a client written for the model that the server began with."""
    new, first, sent = policy.card, first_policy.card, _needed_columns(first_policy)
    if added := [name for name in _needed_columns(policy) if name not in sent]:
        raise InputError(f"it needs new columns: {listed(added)}.")
    if narrowed := [name for name in new.numbers if name in first.categories]:
        raise InputError(f"it needs numbers in columns that held text: {listed(narrowed)}.")
    if has_cost_column(first) and not has_cost_column(new):
        raise InputError("it lacks the column 'cost', so rows that hold it would be refused.")
    if new.reject_label != first.reject_label:
        raise InputError(f"it has another word for a rejection: {quoted(new.reject_label)}.")
    if only_cost(new) not in (None, only_cost(first)):
        raise InputError(f"it is tied to cost {new.cost:g}, so other costs would be refused.")


def check_classes(new_hash: str, new: Card, served: Mapping[str, Card]) -> None:
    """Refuse other classes, unless the file descends from a served one, or goes back to before it.

    `served` has the cards of the server's first model and of the one in force, by their hashes.
    """
    for own_hash, own in served.items():
        changed = sorted(set(new.classes) ^ set(own.classes))
        if not changed or own_hash in new.ancestors or new_hash in own.ancestors:
            return
    raise InputError(
        f"it has other classes, and was not made from this model: only one has {listed(changed)}."
    )


def notice_changed_classes(new: Card, old: Card) -> None:
    today = {name: new.current_class(name) for name in old.classes}
    changes = [f"{quoted(name)} is now {quoted(now)}" for name, now in today.items() if name != now]
    if added := [name for name in new.classes if name not in today.values()]:
        changes.append(f"added {listed(added, 30)}")
    if gone := [name for name, now in today.items() if now not in new.classes]:
        changes.append(f"removed {listed(gone, 30)}")
    if changes:
        notices.warning("The classes have changed: %s.", "; ".join(changes))


def has_cost_column(card: Card) -> bool:
    """Whether rows for this model may hold a column called cost, which is then no option."""
    left_out = card.training.left_out if card.training else {}
    names = (*card.numbers, *card.categories, *left_out, card.stake_column or "")
    return any(name.casefold() == "cost" for name in names)


def _needed_columns(policy: Policy) -> dict[str, None]:
    card = policy.card
    return dict.fromkeys([*card.numbers, *card.categories, *filter(None, [policy.stake_in_force])])


def notice_changed_policy(new: Policy, old: Policy) -> None:
    changes = []
    was, now = policy_lines(old), policy_lines(new)
    if was.get("prices") != now.get("prices"):
        changes.append(f"prices were {was.get('prices', 'none')}; now {now.get('prices', 'none')}")
    if not has_same_costs(new, old):
        changes.append(f"the cost was {_threshold(old)}; now {_threshold(new)}")
    if was.get("rules") != now.get("rules"):
        changes.append(f"the rules are now: {now.get('rules', 'none').rstrip('.')}")
    if _mistake_prices(new.card) != _mistake_prices(old.card):
        changes.append(f"the cost matrix is {'another' if new.card.cost_matrix else 'gone'}")
    if (new.card.adjusted_prior is None) != (old.card.adjusted_prior is None):
        changes.append(f"the adjusted prior is {'new' if new.card.adjusted_prior else 'gone'}")
    changes += [
        f"the {name} is gone" for name in old.promises.names if name not in new.promises.names
    ]
    if changes:
        notices.warning(
            "The new model decides at other prices, so the share of rejections may jump. %s",
            " ".join(f"{change[0].upper()}{change[1:]}." for change in changes),
        )


def _threshold(policy: Policy) -> str:
    if column := policy.stake_in_force:
        return f"{policy.prices.review_price:g} over {quoted(column)}"
    return f"{policy.cost:g}"


def _mistake_prices(card: Card) -> dict[str, dict[str, float]]:
    """Return the cost matrix by name, since two models may order their classes differently."""
    rows = zip(card.classes, card.cost_matrix or (), strict=False)
    return {name: dict(zip(card.classes, row, strict=True)) for name, row in rows}
