"""The alarm with simulated teams of reviewers, through the log's own functions.

    python benchmarks/teams.py

The promise is 5%. Where it holds, the error is exactly that, and a run has 600 spot checks. Where
it does not, the figure is the day of the alarm, with 20 spot checks and 60 rejections a day.
"""

import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import HERE, RESULTS, Log, print_table

from demur import review
from demur.log import ids
from demur.log.store import Store
from demur.review.queues.order import Backlog

sys.path.append(str(HERE.parent / "tests"))
from logs import answer, log

N_RUNS, PROMISE, N_CHECKS, MAX_DAYS = 200, 0.05, 600, 40


class Team:
    """The model always guesses pay. Case n is the log's n-th decision, unless it is a repeat."""

    def __init__(self, store: Store, seed: int, slip: float = 0) -> None:
        self.store, self.rng, self.slip = store, np.random.default_rng(seed), slip
        ids.urandom = self.rng.bytes
        self.names = ["a", "b", "c"] if slip else ["a"]
        self.cases: list[tuple[str, bool]] = []

    def decide(self, errors: np.ndarray, confidence: object = 0.95, **options: object) -> None:
        records = log(self.store, np.broadcast_to(confidence, len(errors)), spot_check=1, **options)
        wrong = self.rng.random(len(errors)) < errors
        self.cases += zip((record.decision_id for record in records), wrong, strict=True)

    def review(self, limit: int | None = None) -> None:
        """Each takes a share of the queue, and then the second opinions that are left."""
        n_names = len(self.names)
        for turn, name in enumerate(self.names * (2 if self.slip else 1)):
            with self.store.reading() as connection:
                backlog = Backlog(connection, name)
                taken = backlog.first(connection, limit or backlog.size // max(n_names - turn, 1))
            cases = [self.cases[case.decision - 1] for case in taken]
            slips = self.rng.random(len(cases)) < self.slip
            pairs = [
                (case, "deny" if wrong ^ slip else "pay")
                for (case, wrong), slip in zip(cases, slips, strict=True)
            ]
            answer(self.store, pairs, by=name)

    def is_alarmed(self) -> bool:
        return review.monitor(self.store, max_error=PROMISE, drift=False).alarm


def holding(errors: np.ndarray, slip: float = 0, *, disturbed: bool = False) -> Callable:
    def run(store: Store, seed: int) -> float:
        team = Team(store, seed, slip)
        team.decide(errors)
        if disturbed:  # 30 cases come ten times more, and a batch runs at cost 0.6
            for _ in range(10):
                team.decide(errors[:30], first=0)
            team.decide(np.full(100, 0.4), 0.6, cost=0.6)
        team.review()
        return team.is_alarmed()

    return run


def broken(slip: float = 0, limit: int | None = None) -> Callable:
    def run(store: Store, seed: int) -> float:
        team = Team(store, seed, slip)
        for day in range(1, MAX_DAYS):
            team.decide(np.full(80, 0.2), np.repeat([0.95, 0.6], [20, 60]))
            team.review(limit)
            if team.is_alarmed():
                return day
        return MAX_DAYS

    return run


EVEN = np.full(N_CHECKS, PROMISE)
SITUATIONS = {
    "holds, three reviewers slip 5%": holding(EVEN, 0.05),
    "holds, three reviewers slip 10%": holding(EVEN, 0.1),
    "holds, sorted by a predictive column": holding(np.repeat([0.25, 0], [120, 480])),
    "holds, with repeats and another cost": holding(EVEN, disturbed=True),
    "error 20%, queue cleared": broken(),
    "error 20%, reviewers slip 10%": broken(0.1),
    "error 20%, a quarter answered": broken(limit=20),
}


def main() -> None:
    logging.disable(logging.WARNING)
    results = Log(RESULTS / "teams.csv")
    for name, run in SITUATIONS.items():
        if not results.holds(situation=name):
            found = []
            for seed in range(N_RUNS):
                with (
                    tempfile.TemporaryDirectory() as folder,
                    Store(Path(folder, "log.db"), create=True) as store,
                ):
                    found.append(run(store, seed))
            is_rate = name.startswith("holds")
            figure = f"rings in {np.mean(found):.1%}" if is_rate else f"{np.mean(found):.1f} days"
            results.add([{"situation": name, "result": figure}])
    print_table(results.rows.set_index("situation"))


if __name__ == "__main__":
    main()
