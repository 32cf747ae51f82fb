"""What a scorer does on the rows that it did not train on."""

from dataclasses import replace

import numpy as np
import torch

from demur.card.training import Validation
from demur.policy.cost import USUAL_COSTS, cost_for_budget
from demur.policy.risk import outcome
from demur.train._data.prepare import Prepared
from demur.train._objectives import accepts, best_guess, probabilities
from demur.train._scorers.base import Validated


def by_weight(prepared: Prepared, validated: Validated) -> Validated:
    """The validation rows, each as often as its weight says."""
    drawn = np.sort(prepared.rows.drawn(validated.validation_rows, np.random.default_rng(0)))
    scores = validated.validation_scores[np.searchsorted(validated.validation_rows, drawn)]
    return replace(validated, validation_rows=drawn, validation_scores=scores)


def budget_cost(prepared: Prepared, validated: Validated, max_reject: float) -> float:
    estimates = probabilities(prepared.card.link, torch.from_numpy(validated.validation_scores))
    assert estimates is not None  # a tied loss takes no budget
    unfamiliar = prepared.unfamiliar_rows[validated.validation_rows]
    return cost_for_budget(estimates.amax(-1).numpy() * ~unfamiliar, max_reject)


def validate(prepared: Prepared, validated: Validated, cost: float) -> Validation:
    card, rows = prepared.card, prepared.rows
    unfamiliar = prepared.unfamiliar_rows[validated.validation_rows]
    scores = torch.from_numpy(validated.validation_scores)
    wrong = best_guess(card.link, scores).numpy() != rows.labels[validated.validation_rows]
    costs = [cost] if card.cost_is_fixed else sorted({cost, *USUAL_COSTS})
    return Validation(
        rows=len(wrong),
        split="time" if rows.times is not None else "random" if card.group is None else "group",
        error_rate=float(np.mean(wrong)),
        costs=[
            outcome(wrong, unfamiliar | ~accepts(card.link, scores, at).numpy(), at) for at in costs
        ],
    )
