"""What is taken as the true class of each answered case, and how many cases it stands for."""

import math
import time
from collections import Counter, defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from demur.log.schema import SECONDS_A_DAY, decisions, tallies
from demur.log.store import Store
from demur.review.answers.current import CaseAnswers, current_answers
from demur.review.answers.reviewers import is_a_team, measure_reviewers

SECOND_OPINION_SECONDS = 7 * SECONDS_A_DAY
_USUAL_ERROR = 0.2  # of a reviewer who has not been measured


class Verdict(NamedTuple):
    """`by` are those who gave this answer, and `time` is when the last of them did."""

    answer: str
    by: tuple[str, ...]
    time: float
    is_truth: bool


class Verdicts:
    """All the answers of a log, as they stand at one moment."""

    def __init__(self, store: Store, connection: Connection) -> None:
        self._connection, self.is_a_team = connection, is_a_team(connection)
        found = current_answers(store, connection)
        self.cases = {key: case for key, case in found.items() if case and case.decisions}
        cards = (store.card(connection, m) for m in connection.scalars(select(tallies.c.model)))
        self._n_classes = max((len(card.classes) for card in cards), default=2)
        self.reviewers = measure_reviewers(self.cases.values(), self._n_classes)

    def is_waiting(self, case: CaseAnswers) -> bool:
        """Whether a second opinion is still to be expected."""
        if not (self.is_a_team and case.is_disputed):
            return False
        return time.time() - next(iter(case.opinions.values())).time < SECOND_OPINION_SECONDS

    def of(self, case: CaseAnswers) -> Verdict | None:
        """The outcome, or else the answer with most support. None if only guessers answered.

        A spot check needs a majority against the model, whose guess wins a tie. Other answers weigh
        by their reviewers' measured errors.
        """
        if case.truth:
            return Verdict(case.truth.answer, (case.truth.by,), case.truth.time, True)
        opinions = {n: s for n, s in case.opinions.items() if not self.reviewers[n].is_guessing}
        if not opinions:
            return None
        support = defaultdict[str, float](float)
        for name, said in opinions.items():
            error = min(max(self.reviewers[name].error or _USUAL_ERROR, 0.01), 0.99)
            support[said.answer] += math.log((1 - error) * (self._n_classes - 1) / error)
        guess = (case.check or case.decisions[-1]).best_guess
        answer = max(support, key=lambda each: (support[each], each == guess))
        if case.check and 2 * sum(s.answer == guess for s in opinions.values()) >= len(opinions):
            answer = guess
        given = [said for said in opinions.values() if said.answer == answer]
        return Verdict(answer, tuple(s.by for s in given), max(s.time for s in given), False)

    def weights(self) -> dict[int, float]:
        """One over the chance that each answered case had of an answer.

        A spot check stands for itself and for 1 / R - 1 cases that were not drawn. Where outcomes
        arrive for cases whether drawn or not, each stands for itself alone, however it was picked.
        Answers that were volunteered for cases that were not drawn lower the spot checks' weight.
        """
        accepted = {k: c for k, c in self.cases.items() if not any(d.rejected for d in c.decisions)}
        with_truth = [case for case in accepted.values() if case.truth]
        n_expected = sum(1 - max(d.chance for d in case.decisions) for case in with_truth)
        truths_are_free = sum(not case.check for case in with_truth) >= n_expected / 2
        volunteered = Counter(
            case.decisions[-1].model for case in accepted.values() if not (case.check or case.truth)
        )
        unanswered = {m: max(1 - n / self._n_not_drawn(m), 0) for m, n in volunteered.items()}
        weights = dict.fromkeys(self.cases, 1.0)
        for key, case in accepted.items():
            if case.check and not (case.truth and truths_are_free):
                chance, share = max(d.chance for d in case.decisions), 1.0
                share = unanswered.get(case.check.model, share)
                weights[key] = round(1 + (1 / chance - 1) * share, 6)
        return weights

    def _n_not_drawn(self, model: str) -> int:
        accepted = select(func.sum(tallies.c.decisions - tallies.c.rejected))
        drawn = select(func.count(decisions.c.case_key.distinct())).where(
            decisions.c.model == model, decisions.c.spot_check
        )
        n_accepted = int(self._connection.scalar(accepted.where(tallies.c.model == model)) or 0)
        return max(n_accepted - (self._connection.scalar(drawn) or 0), 1)
