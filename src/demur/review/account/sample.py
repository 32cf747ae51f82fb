"""The reviewed cases as a weighted sample of all decided cases, with what is missing from it.

A rejected case stands for itself, and so does a case with a real outcome. A spot check without an
outcome stands for the accepted cases of its batch that have none.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, false, select

from demur.log.schema import decisions, open_cases, passes
from demur.log.store import Store
from demur.review.account.cases import Cases, is_in_checked_batch, is_reviewed, weights
from demur.review.account.contents import CaseReader, LogContents
from demur.review.answers.current import DECISION_COLUMNS, CaseAnswers
from demur.review.answers.verdicts import Verdict

_NEARLY_ALL = 0.98


@dataclass
class Batch:
    """One large run, or a day's small ones.

    Attributes:
        could_be_checked: false if it was scored without spot checks.
        is_complete: nearly every accepted case has a verdict, so that none needs a weight.
        is_fair: its accepted cases are represented, by spot checks or because it is complete.
        n_unrepresented: the accepted cases that nothing in the sample stands for.
        largest_weight: the most that any of its cases can stand for.
        open_rejections: its rejected cases that have no verdict.
    """

    first_run: int
    day: int = 0
    could_be_checked: bool = True
    is_complete: bool = True
    is_fair: bool = True
    n_unrepresented: int = 0
    largest_weight: float = 1.0
    open_rejections: list[Row[Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Example:
    """A case in the sample.

    Attributes:
        decision: its latest that still has its inputs.
        verdict: None if it is missing, and not by chance.
        is_fair: it is here whatever its verdict says. The others may train a model, and no more.
        is_passed_over: a reviewer left it unanswered.
    """

    decision: Row[Any]
    verdict: Verdict | None
    weight: float
    batch: Batch
    is_fair: bool
    is_passed_over: bool = False


def read_sample(store: Store, connection: Connection, contents: LogContents) -> list[Example]:
    """Return the cases with a verdict and those that lack one, oldest first.

    A batch that nobody has begun on is left out whole.
    """
    verdicts = contents.verdicts
    accepted = CaseReader(store, connection, verdicts, contents.errors).read(count_all=True)
    answered = {key: verdicts.cases[key] for key in verdicts.settled}
    batches = _Batches(accepted, list(answered.values()))
    waiting = select(*DECISION_COLUMNS).join(
        open_cases, open_cases.c.decision == decisions.c.serial
    )
    passed = set(connection.scalars(select(passes.c.case_key)))
    checks = accepted[is_reviewed(accepted)]
    # A case that several files drew had the highest of their chances, and so the lowest weight.
    weighted = zip(checks["key"].tolist(), weights(checks).tolist(), strict=True)
    weight_of = dict(sorted(weighted, key=lambda pair: -pair[1]))
    examples = []
    for decision in connection.execute(waiting.where(open_cases.c.is_second == false())):
        key, batch = decision.case_key, batches.of(decision)
        if key in answered:
            continue
        if decision.rejected:
            batch.open_rejections.append(decision)
            examples.append(Example(decision, None, 1.0, batch, batch.is_fair, key in passed))
        elif key in weight_of and not batch.is_complete:
            examples.append(Example(decision, None, weight_of[key], batch, True, True))

    least_reached = _least_saving_reached(list(answered.values()), batches)
    for key, case in answered.items():
        held = [decision for decision in case.decisions if not decision.forgotten]
        if not held:
            continue
        weight = 1.0
        if rejection := case.rejection:
            batch = batches.of(rejection)
            is_reached = rejection.saving >= least_reached[batch.first_run]
            is_fair = is_reached or not batch.open_rejections
        else:
            batch = batches.of(case.check or held[-1])
            is_fair = batch.is_complete or (batch.is_fair and bool(case.truth or case.check))
            if not batch.is_complete:
                weight = weight_of.get(key, 1.0)
        examples.append(Example(held[-1], verdicts.settled[key], weight, batch, is_fair))
    begun = {each.batch.first_run for each in examples if each.verdict}
    batches.count_unchecked_beside(begun)
    examples = [each for each in examples if each.batch.first_run in begun]
    return _shared_by_id(sorted(examples, key=lambda each: each.decision.serial))


class _Batches:
    """Finds the batch of any decision."""

    def __init__(self, accepted: Cases, answered: list[CaseAnswers]) -> None:
        self._first_runs = np.unique(accepted["batch"]).tolist() or [0]
        self._batches = [Batch(run) for run in self._first_runs]
        n_answered = Counter(
            self.of(decision).first_run
            for case in answered
            for decision in case.decisions
            if not decision.rejected
        )
        accepted = accepted[np.argsort(accepted["batch"], kind="stable")]
        ends = np.searchsorted(accepted["batch"], self._first_runs[1:])
        for batch, cases in zip(self._batches, np.split(accepted, ends), strict=True):
            n_cases, n_known = int(cases["count"].sum()), n_answered[batch.first_run]
            is_checked = is_in_checked_batch(cases)
            batch.day = int(cases["day"].max(initial=0))
            batch.could_be_checked = bool(cases["chance"].any())
            batch.is_complete = n_known >= _NEARLY_ALL * n_cases
            if batch.is_complete:
                batch.n_unrepresented = max(n_cases - n_known, 0)
            else:
                unchecked = cases[~is_checked & ~cases["has_outcome"]]
                batch.is_fair = bool(is_checked.any())
                batch.n_unrepresented = int(unchecked["count"].sum())
                batch.largest_weight = float(weights(cases[is_checked]).max(initial=1))

    def count_unchecked_beside(self, begun: set[int]) -> None:
        """Count a batch without spot checks as missing from one of its day that has them."""
        on_day = {batch.day: batch for batch in self._batches if batch.first_run in begun}
        for batch in self._batches:
            if not (batch.could_be_checked or batch.first_run in begun) and batch.day in on_day:
                on_day[batch.day].n_unrepresented += batch.n_unrepresented

    def of(self, decision: Row[Any]) -> Batch:
        return self._batches[max(bisect_right(self._first_runs, decision.run) - 1, 0)]


def _least_saving_reached(answered: list[CaseAnswers], batches: _Batches) -> dict[int, float]:
    """Return how far reviewers got in each batch, whose rejections are queued by their saving.

    An outcome or an unasked answer further down than that was picked.
    """
    least = defaultdict[int, float](lambda: np.inf)
    for case in answered:
        if case.was_asked and (rejection := case.rejection):
            run = batches.of(rejection).first_run
            least[run] = min(least[run], rejection.saving)
    return least


def _shared_by_id(examples: list[Example]) -> list[Example]:
    """One ID is one observation, so the cases that share it also share its weight."""
    n_cases = Counter(each.decision.case_id for each in examples)
    return [
        replace(each, weight=each.weight / n_cases[each.decision.case_id])
        if each.decision.case_id and n_cases[each.decision.case_id] > 1
        else each
        for each in examples
    ]
