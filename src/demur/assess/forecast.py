"""What training's validation rows lead one to expect of the rows that test a guarantee.

A forecast only says where the test looks. A wrong one costs accepted rows, and never validity.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from demur.assess.statistics import Floats
from demur.card.schema import Card
from demur.card.training import Curve
from demur.policy.cost import rejects

_N_POINTS = 20
_MIN_ROWS = 30
_MIN_TRUSTED_ROWS = 200
_MAX_CLASSES = 10
_LEAST_COST = 1e-6


def curve_of(confidence: NDArray[np.float32], wrong: NDArray[np.bool_]) -> Curve | None:
    """Return the accepted rows and their mistakes at evenly spaced shares of these rows."""
    doubts = 1 - confidence[confidence > 0].astype(np.float64)
    if len(doubts) < _MIN_ROWS:
        return None
    points = np.quantile(doubts, np.linspace(0, 1, _N_POINTS + 1)[1:-1]).clip(min=_LEAST_COST)
    costs = sorted({*(float(f"{point:.3g}") for point in points), 1.0})
    accepted = [~rejects(confidence, cost) for cost in costs]
    return Curve(
        costs=costs,
        accepted=[int(each.sum()) for each in accepted],
        wrong=[int(wrong[each].sum()) for each in accepted],
    )


def class_curves_of(
    confidence: NDArray[np.float32], wrong: NDArray[np.bool_], guess: NDArray[Any], card: Card
) -> dict[str, Curve]:
    """Return the curve of the rows with each of the commonest best guesses."""
    commonest = np.sort((-np.bincount(guess)).argsort(kind="stable")[:_MAX_CLASSES])
    curves = {at: curve_of(confidence[guess == at], wrong[guess == at]) for at in commonest}
    return {card.classes[at]: curve for at, curve in curves.items() if curve}


@dataclass(frozen=True)
class Forecast:
    """A validation curve, for rows of which prices and rules may allow only some.

    Attributes:
        ceiling: the highest cost that the prices allow.
        is_rough: the test has stakes, rules, segments or other promises, which the curve lacks.
    """

    curve: Curve
    ceiling: float = 1
    is_rough: bool = False

    @property
    def is_trusted(self) -> bool:
        return not self.is_rough and self.curve.accepted[-1] >= _MIN_TRUSTED_ROWS

    def at(self, costs: Floats) -> tuple[Floats, Floats]:
        """Return the validation rows that each cost accepts, and the error among them."""
        known, asked = (
            logit(np.clip(each, _LEAST_COST, 1 - _LEAST_COST))
            for each in (self.curve.costs, costs.clip(max=self.ceiling))
        )
        accepted = np.interp(asked, known, self.curve.accepted, left=0)
        wrong = np.interp(asked, known, self.curve.wrong, left=0)
        return accepted, (wrong + 0.5) / (accepted + 1)


def validation_curve(card: Card, guess: str | None) -> Curve | None:
    """Return the curve of all rows, or of one best guess, unless the confidence has changed."""
    if not card.validation or card.adjusted_prior or card.cost_matrix or card.recalibration:
        return None
    return card.validation.curve if guess is None else card.validation.class_curves.get(guess)
