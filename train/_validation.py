"""What a scorer does on the rows that it did not train on."""

import numpy as np
import torch

from demur._card import Card, Validation
from demur._cost import USUAL_COSTS, cost_for_budget
from demur._risk import outcome
from demur.train._objectives import accepts, best_guess, probabilities
from demur.train._rows import Rows, Scorer


def budget_cost(card: Card, scorer: Scorer, max_reject: float) -> float:
    estimates = probabilities(card.link, torch.from_numpy(scorer.validation_scores))
    assert estimates is not None  # a tied loss takes no budget
    return cost_for_budget(estimates.amax(-1).numpy(), max_reject)


def validate(card: Card, scorer: Scorer, rows: Rows, cost: float) -> Validation:
    scores = torch.from_numpy(scorer.validation_scores)
    wrong = best_guess(card.link, scores).numpy() != rows.labels[scorer.validation_rows]
    costs = [cost] if card.cost_is_fixed else sorted({cost, *USUAL_COSTS})
    return Validation(
        rows=len(wrong),
        split="time" if rows.times is not None else "random" if rows.groups is None else "group",
        error_rate=float(np.mean(wrong)),
        costs=[outcome(wrong, ~accepts(card.link, scores, at).numpy(), at) for at in costs],
    )
