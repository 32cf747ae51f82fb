"""Who tells the log what the classes were: reviewers, and real outcomes."""

from dataclasses import dataclass

import numpy as np
from world.cases import CLASSES

GUESSING = 1 - 1 / len(CLASSES)
NEVER = np.inf


@dataclass(frozen=True)
class Reviewer:
    """Takes a queue each day, and hands it back with answers.

    Attributes:
        slip: the chance that an answer is one of the wrong classes.
        limit: the most cases that they ask for in a day.
        reaches: the share of their queue, from the top, that they get to.
        last_day: after which they leave.
    """

    name: str | None
    slip: float = 0
    skips_hard_cases: bool = False
    limit: int | None = None
    reaches: float = 1
    last_day: float = NEVER

    def answers(self, cases, rng):
        """Return a class for each case, or an empty text."""
        n_cases = len(cases)
        shift = (rng.random(n_cases) < self.slip) * rng.integers(1, len(CLASSES), n_cases)
        answers = np.take(CLASSES, cases.label.map(CLASSES.index) + shift, mode="wrap")
        is_answered = np.arange(n_cases) < self.reaches * n_cases
        if self.skips_hard_cases:
            is_answered &= ~cases.is_hard.to_numpy()
        return np.where(is_answered, answers, "")

    def disagreement(self, error):
        """Return how often this reviewer disagrees with a model that has this error."""
        return error * (1 - self.slip / (len(CLASSES) - 1)) + (1 - error) * self.slip


ANA, BEN, CAI = Reviewer("ana"), Reviewer("ben"), Reviewer("cai")


def team(size, **habits):
    return tuple(Reviewer(each.name, **habits) for each in (ANA, BEN, CAI)[:size])


TEAMS = {
    "one perfect reviewer": (ANA,),
    "one without a name": (Reviewer(None),),
    "one who slips": team(1, slip=0.03),
    "one who skips": team(1, skips_hard_cases=True),
    "one who is behind": team(1, limit=120),
    "one who never finishes": team(1, reaches=0.4),
    "one who leaves": team(1, last_day=2),
    "two who slip": team(2, slip=0.1, limit=250),
    "three who slip": team(3, slip=0.05, limit=150),
    "three who are behind": team(3, slip=0.05, limit=50),
    "two who skip": team(2, slip=0.02, skips_hard_cases=True, limit=250),
    "a second who only looks": (ANA, Reviewer("ben", limit=10, reaches=0)),
    "a second who leaves": (Reviewer("ana", 0.05), Reviewer("ben", 0.05, last_day=1)),
    "a third who guesses": (*team(2, slip=0.03, limit=150), Reviewer("cai", GUESSING, limit=100)),
}

# The days from a decision until its real outcome is known.
OUTCOMES = {
    "none": lambda decided: NEVER,
    "complete": lambda decided: 0,
    "late": lambda decided: 2,
    "bad ones late": lambda decided: np.where(decided.is_wrong, 4, 0),
    "only complaints": lambda decided: np.where(decided.is_wrong & ~decided.rejected, 0, NEVER),
    "only good news": lambda decided: np.where(decided.is_wrong, NEVER, 0),
    "only for one guess": lambda decided: np.where(decided.guess == "pay", 1, NEVER),
}
