"""Renaming, merging and retiring a model's classes, and reading labels that have earlier names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.policy.policy import Policy
from demur.policy.promises import by_new_name
from demur.policy.rules import check_class
from demur.tables.cells import Vocabulary


def class_vocabulary(card: Card) -> Vocabulary:
    """Return the vocabulary of every name that the model's classes have or had."""
    return Vocabulary([*card.classes, *card.renamed_classes, *card.retired_classes])


def current_labels(card: Card, labels: NDArray[np.object_]) -> NDArray[np.object_]:
    """Return the labels with today's name in place of each earlier one."""
    if not (card.renamed_classes or card.retired_classes):
        return labels
    names = class_vocabulary(card)
    current = {label: card.current_class(names.text(label)) for label in set(labels)}
    return np.array([current[label] for label in labels], object)


def check_retired(is_kept: NDArray[np.bool_], origin: str) -> None:
    """Count the rows that were left out for their retired class, and refuse a table of no other."""
    if not is_kept.any():
        raise InputError(f"{origin} has only rows whose class is retired.")
    if not is_kept.all():
        notices.warning("Rows of a retired class were left out: %s.", f"{np.sum(~is_kept):,}")


def with_renamed_classes(policy: Policy, new_names: Mapping[str, str]) -> Policy:
    """Return the policy with each class renamed, or merged into the class that has its new name."""
    pairs = {str(old).strip(): str(new).strip() for old, new in new_names.items()}
    if both := sorted(pairs.keys() & set(pairs.values())):
        raise InputError(
            Option("rename_class"),
            f" must not give a name as both old and new, got {listed(both)}. Do one at a time.",
        )
    for old, new in pairs.items():
        if policy.card.renamed_classes.get(old) != new:  # or else it has been done already
            _check_rename(policy.card, old, new)
            policy = _renamed(policy, old, new)
    return policy


def with_retired_classes(card: Card, names: Sequence[str]) -> Card:
    """Return the card with these classes retired, beside those that already are."""
    names = [names] if isinstance(names, str) else [str(name).strip() for name in names]
    added = [name for name in dict.fromkeys(names) if name not in card.retired_classes]
    for name in added:
        check_class(name, card.classes)
    retired = [*card.retired_classes, *added]
    if set(card.classes) <= set(retired):
        raise InputError(Option("retire_class"), " must leave at least one class.")
    return card.replace(retired_classes=retired)


def _check_rename(card: Card, old: str, new: str) -> None:
    check_class(old, card.classes)
    if not new or new == card.reject_label:
        raise InputError(
            f"a class needs a name other than the word for a rejection, got {quoted(new)}."
        )
    if new in card.classes and len(card.classes) == 2:
        raise InputError(f"a model needs two classes, and this merge leaves only {quoted(new)}.")
    is_taken = card.renamed_classes.get(new, old) != old or new in card.retired_classes
    if is_taken:
        raise InputError(
            f"the name {quoted(new)} is retired or was another class's, so earlier labels with it "
            f"would be misread as {quoted(old)}. Choose another name."
        )


def _renamed(policy: Policy, old: str, new: str) -> Policy:
    def new_name(name: str) -> str:
        return new if name == old else name

    card = policy.card
    earlier_names = {name: new_name(now) for name, now in card.renamed_classes.items()}
    earlier_names.pop(new, None)  # it is getting that name back
    class_costs = by_new_name(policy.class_costs, new_name)
    keys = _merged_keys(card, old, new) if new in card.classes else {}
    for key in "classes", "score_classes", "accept_only", "retired_classes":
        names = keys.get(key, getattr(card, key))
        keys[key] = [new_name(name) for name in names]
    return replace(
        policy,
        card=card.replace(
            **keys, class_costs=class_costs, renamed_classes=earlier_names | {old: new}
        ),
        class_costs=class_costs,
        promises=policy.promises.with_class_names(new_name),
    )


def _merged_keys(card: Card, old: str, new: str) -> dict[str, list[Any]]:
    """Return the card's lists by class without `old`. `new` gets its share, not its prices."""
    gone, stays = card.classes.index(old), card.classes.index(new)
    keys: dict[str, list[Any]] = {
        "classes": [name for name in card.classes if name != old],
        "score_classes": card.score_classes or card.classes,
        "retired_classes": [name for name in card.retired_classes if name != old],
    }
    for key in "class_prior", "adjusted_prior":
        if shares := list(getattr(card, key) or []):
            shares[stays] += shares[gone]
            keys[key] = np.delete(shares, gone).tolist()
    if card.cost_matrix:
        prices = np.delete(np.delete(card.cost_matrix, gone, 0), gone, 1)
        if not prices.any():
            raise InputError("after this merge, the cost matrix would price no mistake above 0.")
        keys["cost_matrix"] = prices.tolist()
    if (old in card.accept_only) != (new in card.accept_only):
        raise InputError(
            f"only one of {listed([old, new])} may be accepted. Give both or neither to ",
            Option("accept_only"),
            ", and then merge them.",
        )
    keys["accept_only"] = [name for name in card.accept_only if name != old]
    return keys
