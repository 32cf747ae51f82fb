"""The account of one promise. The names are those of `monitor --json`."""

from datetime import date
from typing import Literal

from demur.policy.promises import Promise
from demur.review.results import LogResult

State = Literal["holds", "broken", "not known"]

Doubt = Literal[
    "no promise",
    "another cost",  # most cases were decided at a cost that the promise does not cover
    "no spot checks",
    "unanswered",  # too few recent spot checks are answered
    "too few",
    "passed over",
    "second opinions",
    "outcomes",
    "suspect",  # the error looks too high, but not yet high enough for the alarm
]

STATUSES: dict[State, int] = {"holds": 0, "broken": 3, "not known": 4}


class Missing(LogResult):
    """What has not come in.

    Attributes:
        not_reached: spot checks that still wait for a reviewer.
        passed_over: those that a reviewer left unanswered, and that may be right or wrong.
        second_opinions: those on which one reviewer differs from the model, and no other has yet.
        outcomes: accepted cases without a real outcome, if any has one.
    """

    not_reached: int
    passed_over: int
    second_opinions: int
    outcomes: int


class Confusion(LogResult):
    guess: str
    answer: str
    cases: int


class Breach(LogResult):
    """The mistakes behind an alarm, from the run in which they most likely began.

    `examples` are the IDs of the latest few, for `demur review trace`.
    """

    since: date
    is_from_outcomes: bool
    mistakes: int
    confusions: list[Confusion]
    examples: list[str]


class Account(LogResult):
    """What the log shows about one promise of one file.

    Attributes:
        promise: None for a file that makes none.
        state: "holds" means that it has been tested and holds so far.
        doubt, advice: why it is not known, and what would settle it.
        error, interval: among this file's accepted cases that the promise is about, at 95%.
            `error` is None where too much is missing for one figure.
        checks, mistakes: its answered spot checks, and those that differ from the model.
        evidence: against the promise, at its highest so far. The alarm sounds at 20.
    """

    file: str
    is_deciding: bool
    promise: Promise | None
    state: State
    doubt: Doubt | None
    advice: str | None
    error: float | None
    interval: tuple[float, float] | None
    checks: int
    mistakes: int
    missing: Missing
    evidence: float | None
    breach: Breach | None


def worst_state(accounts: list[Account]) -> State:
    """Return the state of several promises together. With none, nothing is known."""
    states = {account.state for account in accounts}
    if "broken" in states:
        return "broken"
    return "holds" if states == {"holds"} else "not known"
