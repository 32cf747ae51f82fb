"""Decided rows as the page takes them."""

from typing import Any

import numpy as np

from demur.common.errors import Option
from demur.policy.cost import rejects
from demur.policy.policy import Policy
from demur.runtime.decisions import RawDecisions

STEPS = [hundredths / 100 for hundredths in range(101)]
"""The costs on the slider."""

_CONTROLS = {
    "decimal": "Decimal mark",
    "delimiter": "Delimiter",
    "encoding": "Encoding",
    "sheet": "Sheet",
    "names": "Column names",
}


def page_rows(policy: Policy, decided: RawDecisions, **more: list[Any]) -> list[dict[str, Any]]:
    """Return a dict for each row, with its decision and its entry in each list of `more`.

    `accepted_from` is the first step at which a row is accepted, so the page needs no rule. At a
    step, the row's cost is the step's plus the reviewers' error, and at most its `ceiling`.
    """
    decisions = decided.in_words(policy.card)
    ceilings = policy.ceilings(decided.class_index) * ~decided.has_reason("rule")
    costs = (np.minimum(policy.with_error(step), ceilings) for step in STEPS)
    shortlists: Any = [[]] * len(decisions) if decisions.shortlist is None else decisions.shortlist
    columns = more | {
        "best_guess": decisions.best_guess.tolist(),
        "confidence": decisions.confidence.tolist(),
        "rejected": decisions.rejected.tolist(),
        "cost": np.nan_to_num(decisions.cost).tolist(),
        "accepted_from": np.sum([rejects(decided.confidence, at) for at in costs], 0).tolist(),
        "ceiling": np.asarray(ceilings, float).tolist(),
        "reason": decisions.reason.tolist(),
        "detail": decisions.detail.tolist(),
        "shortlist": list(shortlists),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def in_page_words(option: Option) -> str:
    """Name an option by the control that sets it on the page."""
    control = _CONTROLS.get(option.name)
    return f"“{control}” in File options" if control else option.name
