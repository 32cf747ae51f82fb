"""Synthetic claims whose true class probabilities are known, and how those may drift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

CLASSES = ["pay", "deny", "hold"]
INPUTS = ["id", "customer", "date", "x", "y", "region", "amount"]
FIRST_DAY = pd.Timestamp("2026-01-05 12:00", tz="UTC")

_SPREAD = 1.8  # of the classes' centres, which lie on a circle
_CASES_A_CUSTOMER = 2


@dataclass(frozen=True)
class Drift:
    """A change in the classes that the inputs do not show.

    Attributes:
        turn: the degrees by which the boundaries turn. Retraining or a stricter threshold helps.
        noise: the share of cases that move to the next class. No threshold helps.
        where: a query for the cases that are affected.
    """

    turn: float = 0
    noise: float = 0
    where: str = "amount > 0"

    def probabilities(self, cases):
        """Return the true probability of each class for each case."""
        moved = _probabilities(cases, self.turn)
        moved = (1 - self.noise) * moved + self.noise * np.roll(moved, 1, axis=1)
        return np.where(cases.eval(self.where).to_numpy()[:, None], moved, _probabilities(cases))


NO_DRIFT = Drift()


def draw_cases(rng, n_cases, *, day=0, first=0, drift=NO_DRIFT):
    """Return new cases with their true `label`. The cases of one customer lie close together.

    `usual` is the likeliest class before any drift. Most cases that have another label are hard.
    """
    customers = np.arange(n_cases) // _CASES_A_CUSTOMER
    homes = _centres()[rng.integers(len(CLASSES), size=n_cases)]
    homes += rng.normal(0, 0.8, (n_cases, 2))
    x, y = (homes[customers] + rng.normal(0, 0.6, (n_cases, 2))).round(4).T
    dates = FIRST_DAY + pd.to_timedelta(np.broadcast_to(day, n_cases), "D")
    cases = pd.DataFrame(
        {
            "id": [f"C{first + n}" for n in range(n_cases)],
            "customer": [f"K{first + n}" for n in customers],
            "date": dates.tz_localize(None).to_numpy().astype("datetime64[D]").astype(str),
            "x": x,
            "y": y,
            "region": rng.choice(["north", "south"], n_cases),
            "amount": rng.lognormal(3, 0.4, n_cases).round(2),
        }
    )
    cases["usual"] = np.take(CLASSES, _probabilities(cases).argmax(axis=1))
    cases["label"] = np.take(CLASSES, rng.multinomial(1, drift.probabilities(cases)).argmax(axis=1))
    cases["is_hard"] = rng.random(n_cases) < np.where(cases.label == cases.usual, 0.03, 0.85)
    return cases


def _centres(turn=0):
    angles = np.radians(turn + np.linspace(0, 360, len(CLASSES), endpoint=False))
    return _SPREAD * np.column_stack([np.cos(angles), np.sin(angles)])


def _probabilities(cases, turn=0):
    return softmax(np.column_stack([cases.x, cases.y]) @ _centres(turn).T, axis=1)
