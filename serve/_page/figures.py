"""The figures above a loaded file, in words, for the cost in force and each step of the slider."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from demur.assess.results import CostResult
from demur.common.errors import InputError, notices
from demur.policy.tied import other_costs
from demur.policy.wording import amount
from demur.serve._page.rows import STEPS, in_page_words
from demur.serve._state.worker import InForce
from demur.tables.table import Table


@dataclass(frozen=True)
class Figure:
    title: str
    value: str
    note: str
    tone: str = ""


def figures_of(rows: list[dict[str, Any]], readable: list[Table], now: InForce) -> dict[str, Any]:
    """Return `evaluate`'s figures if the file has labels, and otherwise counts of the decisions.

    `readable` is the file without the rows that have an unreadable cell, which `evaluate` refuses.
    """
    steps = other_costs(now.card, STEPS)
    shown, warnings = _counts(rows, len(steps)), []
    if any(row["label"] for row in rows):
        # SciPy comes with this, so a server that is given no labelled file never loads it.
        from demur.serve._page.measuring import measure

        try:
            measured = measure(readable, now, steps)
        except InputError as error:
            notices.warning("The mistakes cannot be measured: %s", error.worded(in_page_words))
        else:
            shown, warnings = list(map(_worded, measured.results)), measured.guarantee_warnings
            if n_unreadable := len(rows) - sum(map(len, readable)):
                notices.warning(
                    "Rows with an unreadable cell go to review, and are not in the figures: %s.",
                    f"{n_unreadable:,}",
                )
    return {"figures": shown[0], "figures_by_step": shown[1:], "guarantee_warnings": warnings}


def _counts(rows: list[dict[str, Any]], n_steps: int) -> list[list[Figure]]:
    accepted_from = np.array([row["accepted_from"] for row in rows])
    n_rejected = [sum(row["rejected"] for row in rows)]
    n_rejected += [np.count_nonzero(step < accepted_from) for step in range(n_steps)]
    return [_shares(len(rows) - n, n, n / len(rows)) for n in n_rejected]


def _shares(n_accepted: int, n_rejected: int, reject_rate: float) -> list[Figure]:
    return [
        Figure("Accepted", f"{n_accepted:,}", f"{1 - reject_rate:.1%} of rows", "accepted"),
        Figure("Sent to review", f"{n_rejected:,}", f"{reject_rate:.1%} of rows", "review"),
    ]


def _worded(result: CostResult) -> list[Figure]:
    n_right = sum(each.right for each in result.classes)
    n_wrong = sum(each.wrong for each in result.classes)
    n_rejected = sum(each.rejected for each in result.classes)
    error = ""
    if result.accepted_accuracy is not None and result.accepted_accuracy_interval:
        low, high = result.accepted_accuracy_interval
        error = f"{1 - result.accepted_accuracy:.1%} of accepted\n({1 - high:.1%} to {1 - low:.1%})"
    figures = [
        *_shares(n_right + n_wrong, n_rejected, result.reject_rate),
        Figure("Accepted mistakes", f"{n_wrong:,}", error),
        Figure("Risk", f"{result.risk:.4f}", f"{result.never_reject_risk:.4f} unreviewed"),
    ]
    if bill := result.bill:
        nothing, everything = amount(bill.review_nothing), amount(bill.review_everything)
        others = f"{nothing} unreviewed\n{everything} all reviewed"
        figures.append(Figure("Bill", amount(bill.total), others))
    return figures
