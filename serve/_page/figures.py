"""A loaded file's figures, as `evaluate` computes them, for the cost in force and each step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.assess.billing import Charges, mistake_prices
from demur.common.errors import listed, notices
from demur.policy.cost import rejects
from demur.policy.policy import Policy
from demur.policy.wording import amount
from demur.serve._page.rows import STEPS


@dataclass(frozen=True)
class Figure:
    title: str
    value: str
    note: str
    tone: str = ""


def figures_of(
    policy: Policy, rows: list[dict[str, Any]], stakes: NDArray[np.float64] | None
) -> dict[str, Any]:
    """The risk and the bill are over the rows that have a label, and a stake if they need one."""
    card = policy.card
    confidence = np.array([row["confidence"] for row in rows], np.float32)
    ceilings = np.array([row["ceiling"] for row in rows])
    labels = np.array([row["label"] for row in rows], object)
    counted = (labels != "") & (True if stakes is None else ~np.isnan(stakes))
    unseen = sorted(set(labels[counted]) - set(card.classes))
    _notice(labels != "", counted, unseen)
    index = {name: at for at, name in enumerate(card.classes + unseen)}
    actual = np.array([index[label] for label in labels[counted]], int)
    guess = np.array([index[row["best_guess"]] for row in rows], int)[counted]
    price = mistake_prices(card, list(index), actual, guess)

    def at(tried: Policy) -> list[Figure]:
        shown = _shares(rejects(confidence, np.minimum(tried.costs_at(stakes), ceilings)))
        if not counted.any():
            return shown
        known = None if stakes is None else stakes[counted]
        costs = np.minimum(tried.costs_at(known), ceilings[counted])
        charges = Charges(tried, confidence[counted], costs, price, known)
        return shown + _charged(charges, actual != guess)

    steps = [] if card.cost_is_fixed else STEPS
    return {"figures": at(policy), "figures_by_step": [at(policy.under(cost=c)) for c in steps]}


def _notice(labelled: NDArray[np.bool_], counted: NDArray[np.bool_], unseen: list[str]) -> None:
    if labelled.any() and not counted.all():
        notices.warning(
            "Rows without a label or a stake are not in the mistakes or the risk: %s."
            if (labelled != counted).any()
            else "Rows without a label are not in the mistakes or the risk: %s.",
            f"{np.sum(~counted):,}",
        )
    if unseen:
        notices.warning("Labels that the model never saw count as mistakes: %s.", listed(unseen))


def _shares(rejected: NDArray[np.bool_]) -> list[Figure]:
    return [
        Figure(title, f"{chosen.sum():,}", f"{chosen.mean():.1%} of rows", tone)
        for title, chosen, tone in (
            ("Accepted", ~rejected, "accepted"),
            ("Sent to review", rejected, "review"),
        )
    ]


def _charged(charges: Charges, wrong: NDArray[np.bool_]) -> list[Figure]:
    mistakes = wrong[~charges.rejected]
    share = f"{mistakes.mean():.1%} of accepted" if len(mistakes) else ""
    figures = [
        Figure("Accepted mistakes", f"{mistakes.sum():,}", share),
        Figure("Risk", f"{charges.losses().mean():.4f}", f"{charges.price.mean():.4f} unreviewed"),
    ]
    lacks_stakes = charges.policy.prices.stake_column is not None and charges.stakes is None
    if not lacks_stakes and (bill := charges.bill()):
        nothing, everything = amount(bill.review_nothing), amount(bill.review_everything)
        others = f"{nothing} unreviewed\n{everything} all reviewed"
        figures.append(Figure("Bill", amount(bill.total), others))
    return figures
