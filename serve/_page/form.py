"""What the page shows of the model in force: its fields, an example, and its policy."""

import hashlib
from datetime import datetime
from typing import Any

from demur.card.schema import Card, kind_of
from demur.policy.policy import Policy
from demur.policy.wording import policy_lines
from demur.runtime.explain.typical import seen_range
from demur.serve._http.bodies import MAX_BODY_BYTES
from demur.serve._state.worker import InForce
from demur.tables.cells import cell_text
from demur.tables.numbers import is_ambiguous

_MAX_OPTIONS = 500


def version_of(now: InForce) -> str:
    """Changes whenever the same row could be decided otherwise."""
    return hashlib.sha256(
        f"{now.runner.content_hash} {now.policy.cost} {now.source}".encode()
    ).hexdigest()[:16]


def field_names(policy: Policy) -> list[str]:
    """The model's columns, and the stake if a decision needs it."""
    names = [*policy.card.numbers, *policy.card.categories, policy.stake_in_force]
    return [name for name in dict.fromkeys(names) if name is not None]


def describe(now: InForce) -> dict[str, Any]:
    card, policy = now.card, now.policy
    now.runner.reader.check_takes_tables()
    classes = ", ".join(card.classes)
    classes = classes if len(classes) < 80 else f"{len(card.classes):,} classes"
    promised = " and ".join(policy.promises.names)
    return {
        "version": version_of(now),
        "about": f"Predicts {card.target} ({classes}), or sends the row to review.",
        "fields": [_field(policy, name) for name in field_names(policy)],
        "cost": None if policy.stake_in_force else policy.cost,
        "is_price": not policy.prices and policy.threshold is None,
        "tied": f"Training with {card.loss} ties the model to this cost." * card.cost_is_fixed,
        "policy": _in_words(policy),
        "trying": f"The {promised} will not hold at this cost." if promised else "",
        "max_bytes": MAX_BODY_BYTES,
        "has_review": now.recorder is not None,
    }


def _in_words(policy: Policy) -> dict[str, str]:
    lines = policy_lines(policy)
    if policy.threshold is None and not policy.stake_in_force:
        del lines["cost"]  # which the slider says
    if policy.promises.guarantee and policy.promises.guarantee.cost != policy.cost:
        lines["guarantee"] = "None: the server does not decide at the cost that was certified."
    return lines


def _field(card: Card, name: str) -> dict[str, Any]:
    kind = kind_of(card, name)
    example = _example(card, name)
    hint = "Any text" * (kind == "text")
    if kind == "date":
        hint = f"{datetime(2024, 1, 31, 14, 5):{card.kinds[name].spelling}}"
    return {
        "name": name,
        "kind": kind,
        "options": card.known_categories.get(name, [])[:_MAX_OPTIONS],
        "hint": hint,
        "example": example,
    }


def _example(card: Card, name: str) -> str:
    """A usual value of the column. A card holds no row of the training table, and no text."""
    typical = [value for value in card.typical.get(name, ()) if value is not None]
    if card.known_categories.get(name):
        return str(max(typical or card.known_categories[name][:1], key=typical.count))
    if name in card.categories:
        return str(typical[len(typical) // 2]) if typical else ""
    if typical:
        number = float(typical[len(typical) // 2])
    elif name in card.numbers:
        number = float(f"{sum(seen_range(card, name) or (0, 0)) / 2:.10g}")
    else:
        number = round((card.review_price or 1) / (card.cost or 1), 2)
    text = cell_text(number)
    return text + "0" * is_ambiguous(text)
