"""What is known of a model's accepted cases, and what that says against its promises.

Spot checks are a fair sample, and count as far as they are answered. Real outcomes may have been
reported only where the model was wrong, so there a case without one counts as right.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, false, func, select, true

from demur.log.ids import draws
from demur.log.schema import SECONDS_A_DAY, decisions
from demur.review.answers.verdicts import Verdicts
from demur.review.monitoring.alarm import THRESHOLD, evidence, likeliest_start
from demur.review.monitoring.histories import History

COMPLETE = 0.9  # with outcomes for this share of the cases, they cannot have been picked
_OUTCOMES_SHARE = 0.1  # of the chance of a false alarm, where there are outcomes

_CASE = np.dtype(
    [
        *[("serial", int), ("run", int), ("day", int), ("key", np.int64), ("chance", float)],
        *[("stake", float), ("is_as_filed", bool), ("guess", object), ("verdict", object)],
        *[("is_waiting", bool), ("has_opinion", bool), ("model", object)],
    ]
)
Cases = NDArray[np.void]


def is_answered(cases: Cases) -> NDArray[np.bool_]:
    return cases["verdict"] != ""


def is_wrong(cases: Cases) -> NDArray[np.bool_]:
    return is_answered(cases) & (cases["verdict"] != cases["guess"])


@dataclass(frozen=True)
class Finding:
    """`evidence` is at its highest so far. If that is an alarm, `mistakes` are those behind it."""

    evidence: float
    mistakes: Cases


@dataclass(frozen=True)
class Accepted:
    """One entry for each case.

    Attributes:
        checks: the spot checks, by run and within a run in random order.
        outcomes: the cases that have a real outcome.
        runs: [runs, 3]: each run with its day and its accepted cases. Empty without outcomes.
    """

    checks: Cases
    outcomes: Cases
    runs: NDArray[np.int64]

    @classmethod
    def read(
        cls, connection: Connection, history: History, verdicts: Verdicts, *, is_stated: bool
    ) -> "Accepted":
        """Decisions at another cost are outside the promise. One that `is_stated` by the user is
        about the way that the model mostly runs."""
        is_own = decisions.c.model.in_(history.cards), decisions.c.is_repeat == false()
        names = "serial", "run", "time", "case_key", "chance", "stake", "is_as_filed", "best_guess"
        drawn = select(*decisions.c[names], decisions.c.model).where(
            *is_own, decisions.c.spot_check
        )
        checks = _cases(list(connection.execute(drawn)), verdicts)
        settled = (d for case in verdicts.cases.values() if case.truth for d in case.decisions)
        outcomes = _cases(
            [d for d in settled if d.model in history.cards and not d.rejected], verdicts
        )
        is_promised = history.card.guarantee or history.card.steered_error
        is_mostly_filed = 2 * history.total("outside") <= history.total("decisions")
        conditions = [*is_own, decisions.c.rejected == false()]
        if is_mostly_filed or (is_promised and not is_stated):
            checks, outcomes = (each[each["is_as_filed"]] for each in (checks, outcomes))
            conditions.append(decisions.c.is_as_filed == true())
        sizes = select(decisions.c.run, func.min(decisions.c.time), func.count()).where(*conditions)
        found = connection.execute(sizes.group_by(decisions.c.run)) if len(outcomes) else ()
        runs = sorted((run, int(at // SECONDS_A_DAY), n) for run, at, n in found)
        checks = _without_picked(_once(checks))
        order = np.lexsort((draws(checks["key"], "order"), checks["run"]))
        return cls(checks[order], _once(outcomes), np.array(runs, np.int64).reshape(-1, 3))

    def on(self, days: range) -> "Accepted":
        def within(day: NDArray[Any]) -> NDArray[np.bool_]:
            return (day >= days.start) & (day < days.stop)

        checks, outcomes = (each[within(each["day"])] for each in (self.checks, self.outcomes))
        return Accepted(checks, outcomes, self.runs[within(self.runs[:, 1])])

    @property
    def outcomes_are_complete(self) -> bool:
        return len(self.outcomes) >= COMPLETE * max(self.runs[:, 2].sum(), 1)

    def sample(self) -> tuple[Cases, NDArray[np.float64]]:
        """The answered cases that stand for all, and the chance that each had to be among them."""
        if self.outcomes_are_complete:
            return self.outcomes, np.full(
                len(self.outcomes), len(self.outcomes) / self.runs[:, 2].sum()
            )
        answered = self.checks[is_answered(self.checks)]
        return answered, answered["chance"] * len(answered) / max(len(self.checks), 1)

    def finding(self, promises: dict[str | None, float], start: int) -> Finding:
        """The strongest against any promise, each by its class or None, from the serial `start`."""
        checks, outcomes = (each[each["serial"] >= start] for each in (self.checks, self.outcomes))
        share = (1 - _OUTCOMES_SHARE * bool(len(outcomes))) / len(promises)
        findings = [
            _from_checks(checks if name is None else checks[checks["guess"] == name], error, share)
            for name, error in promises.items()
        ]
        if len(outcomes):
            runs = self.runs[self.runs[:, 0] >= outcomes["run"].min() * (start > 1)]
            findings += [
                _from_outcomes(outcomes, runs, name, error, _OUTCOMES_SHARE / len(promises))
                for name, error in promises.items()
            ]
        return max(findings, key=lambda each: each.evidence)


def _cases(rows: list[Any], verdicts: Verdicts) -> Cases:
    def entry(row: Any) -> tuple[Any, ...]:
        case = verdicts.cases.get(row.case_key)
        is_waiting = bool(case and verdicts.is_waiting(case))
        verdict = verdicts.of(case) if case and not is_waiting else None
        drawn = row.serial, row.run, row.time // SECONDS_A_DAY, row.case_key, row.chance
        decided = np.nan if row.stake is None else row.stake, row.is_as_filed, row.best_guess
        return (
            *drawn,
            *decided,
            verdict.answer if verdict else "",
            is_waiting,
            bool(case and case.opinions),
            row.model,
        )

    return np.sort(np.array(list(map(entry, rows)), _CASE), order="serial")


def _once(cases: Cases) -> Cases:
    return cases[np.sort(np.unique(cases["key"], return_index=True)[1])]


def _without_picked(checks: Cases) -> Cases:
    """A check with nothing but an outcome counts only on a day whose checks nearly all have one."""
    _, day = np.unique(checks["day"], return_inverse=True)
    is_complete = np.bincount(day, is_answered(checks)) >= COMPLETE * np.bincount(day)
    checks["verdict"][~checks["has_opinion"] & ~is_complete[day]] = ""
    return checks


def _from_checks(checks: Cases, promise: float, share: float) -> Finding:
    """Reviewers are blind, so those that they have answered are as fair a sample as all. If most
    answers are mistakes, they may have been picked, and the unanswered checks count as right."""
    if 2 * is_wrong(checks).sum() <= is_answered(checks).sum():
        checks = checks[is_answered(checks)]
    wrong = is_wrong(checks)
    path = share * evidence(wrong, promise)
    if (highest := float(path.max(initial=share))) < THRESHOLD:
        return Finding(highest, checks[:0])
    start = likeliest_start(wrong[: (path >= THRESHOLD).argmax() + 1], promise)
    return Finding(highest, checks[start:][wrong[start:]])


def _from_outcomes(
    outcomes: Cases, runs: NDArray[np.int64], name: str | None, promise: float, share: float
) -> Finding:
    """A run's cases count together. For one class, the other guesses that are known drop out."""
    is_own = np.ones(len(outcomes), bool) if name is None else outcomes["guess"] == name
    mistakes = outcomes[is_wrong(outcomes) & is_own]
    n_wrong, n_other = (Counter(each["run"].tolist()) for each in (mistakes, outcomes[~is_own]))
    wrong = np.array([n_wrong[run] for run in runs[:, 0].tolist()])
    sizes = runs[:, 2] - [n_other[run] for run in runs[:, 0].tolist()]
    path = share * evidence(wrong, promise, sizes)
    if (highest := float(path.max(initial=share))) < THRESHOLD:
        return Finding(highest, mistakes[:0])
    end = (path >= THRESHOLD).argmax() + 1
    start = likeliest_start(wrong[:end], promise, sizes[:end])
    return Finding(highest, mistakes[mistakes["run"] >= runs[start, 0]])
