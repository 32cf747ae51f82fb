"""The cases that bear on one promise of one file."""

from dataclasses import dataclass, replace

import numpy as np

from demur.policy.promises import Promise
from demur.review.account.cases import Cases, Mask, column_field, once_for_each_id
from demur.review.account.contents import LogContents
from demur.review.account.files import n_covered_by_policy


@dataclass(frozen=True)
class Evidence:
    """Accepted cases. `counted` and `recent` have each ID once.

    Attributes:
        own: those that the file itself accepted, and that the promise is about.
        n_own: how many it accepted in all, or 0 if `own` lists every one.
        counted: those that test the promise, which may include the file's predecessors'.
        recent: those of them from the last two weeks of use.
        recent_of_file: the same, whether or not the promise is about them.
        n_recent: how many cases that the promise is about were accepted in that time, at any cost.
        n_decided: how many cases were decided in that time, accepted or not.
        is_for_subset: the promise is about one class or segment, whose every case is then listed.
        is_mostly_at_other_cost: most recent decisions were made at a cost that it does not cover.
    """

    own: Cases
    n_own: float
    counted: Cases
    recent: Cases
    recent_of_file: Cases
    n_recent: float
    n_decided: int
    is_for_subset: bool
    is_mostly_at_other_cost: bool


class FileEvidence:
    """What the promises of one file have in common."""

    def __init__(self, contents: LogContents, file: str) -> None:
        self._file, self._verdicts, files = file, contents.verdicts, contents.files
        last_serials = files.evidence_for(file)
        self._first = files.counted_from(last_serials)
        self._first_recent = max(files.recent_from(last_serials), self._first)
        self._cases = contents.cases_of(last_serials)
        tallies = [t for t in files.tallies(last_serials) if t.last_decision >= self._first_recent]
        self._n_recent = files.n_accepted(last_serials, self._first_recent)
        self._n_decided = sum(tally.decisions for tally in tallies)
        self._n_own = n_covered_by_policy(files.tallies([file]))
        n_at_other_cost = sum(tally.outside for tally in tallies)
        self._is_mostly_at_other_cost = 2 * n_at_other_cost > self._n_decided

    def on(self, promise: Promise | None, *, is_from_user: bool) -> Evidence:
        """Return the evidence on one promise.

        A promise that the user gave also counts decisions at other costs, if they are the majority.
        """
        cases, n_recent = self._cases, self._n_recent
        covered = cases[self._is_covered(cases, promise)]
        is_for_subset = bool(promise and (promise.best_guess or promise.column))
        if is_for_subset:
            n_recent = covered["count"][covered["serial"] >= self._first_recent].sum()
        if not (is_from_user and self._is_mostly_at_other_cost):
            cases, covered = cases[cases["by_file_policy"]], covered[covered["by_file_policy"]]
        return Evidence(
            own=covered[covered["file"] == self._file],
            n_own=0 if is_for_subset else self._n_own,
            counted=once_for_each_id(covered[covered["serial"] >= self._first]),
            recent=once_for_each_id(covered[covered["serial"] >= self._first_recent]),
            recent_of_file=cases[cases["serial"] >= self._first_recent],
            n_recent=n_recent,
            n_decided=self._n_decided,
            is_for_subset=is_for_subset,
            is_mostly_at_other_cost=self._is_mostly_at_other_cost and not is_from_user,
        )

    def _is_covered(self, cases: Cases, promise: Promise | None) -> Mask:
        """The cases have their classes' present names, and the promise may have an old one."""
        if promise and promise.best_guess:
            present_name = self._verdicts.present_name(self._file, promise.best_guess)
            promise = replace(promise, best_guess=present_name)
        return is_under(cases, promise)


def is_under(cases: Cases, promise: Promise | None) -> Mask:
    """Return which cases a promise is about."""
    is_covered = np.ones(len(cases), bool)
    if promise and promise.best_guess is not None:
        is_covered &= cases["guess"] == promise.best_guess
    if promise and promise.column is not None:
        is_covered &= cases[column_field(promise.column)] == promise.value
    return is_covered
