"""What the page shows of the model in force: its fields, an example, and its policy."""

import hashlib
from typing import Any

from demur.card.schema import Card
from demur.columns.kinds import column_of
from demur.policy.changes import matches_file
from demur.policy.policy import Policy
from demur.policy.tied import tied_note
from demur.policy.wording import policy_lines
from demur.serve._http.bodies import MAX_BODY_BYTES
from demur.serve._page.example import example_cells
from demur.serve._state.worker import InForce

_MAX_OPTIONS = 500


def version_of(now: InForce) -> str:
    """Return a hash that changes whenever the same row could be decided otherwise."""
    return hashlib.sha256(
        f"{now.runner.content_hash} {now.policy.cost} {now.source}".encode()
    ).hexdigest()[:16]


def field_names(policy: Policy) -> list[str]:
    """Return the model's columns, and the stake if a decision needs it."""
    names = [*policy.card.numbers, *policy.card.categories, policy.stake_in_force]
    return [name for name in dict.fromkeys(names) if name is not None]


def describe(now: InForce) -> dict[str, Any]:
    """Return all that the page needs to draw its form and its slider."""
    card, policy = now.card, now.policy
    now.runner.reader.check_takes_tables()
    classes = ", ".join(card.classes)
    classes = classes if len(classes) < 80 else f"{len(card.classes):,} classes"
    promised = " and ".join(policy.promises.names)
    examples = example_cells(now.runner, policy, field_names(policy))
    return {
        "version": version_of(now),
        "about": f"Predicts {card.target} ({classes}), or sends the row to review.",
        "fields": [_field(card, name, example) for name, example in examples.items()],
        "cost": None if policy.stake_in_force else policy.cost,
        "is_price": not policy.prices.has_money and policy.follows_prices,
        "reviewer_error": policy.reviewer_error,
        "tied": tied_note(card),
        "policy": _in_words(policy),
        "trying": f"The {promised} will not hold at this cost." if promised else "",
        "max_bytes": MAX_BODY_BYTES,
        "has_review": now.recorder is not None,
    }


def _in_words(policy: Policy) -> dict[str, str]:
    lines = policy_lines(policy)
    if policy.follows_prices and not policy.stake_in_force:
        del lines["cost"]  # which the slider says
    if policy.promises.guarantee and not matches_file(policy):
        lines["guarantee"] = "None: the server does not decide at the cost that was certified."
    return lines


def _field(card: Card, name: str, example: str) -> dict[str, Any]:
    column = column_of(card, name)
    return {
        "name": name,
        "is_prose": column.is_prose,
        "options": column.known[:_MAX_OPTIONS],
        "hint": column.hint,
        "example": example,
    }
