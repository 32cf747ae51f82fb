"""What is taken as the true class of each answered case."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from demur.card.schema import Card
from demur.log.class_names import ClassNames, logged_cards
from demur.log.store import Store
from demur.review.answers.current import Answer, CaseAnswers, current_answers
from demur.review.answers.reviewers import mean_error, measure_reviewers

_USUAL_ERROR = 0.2  # of a reviewer who has not been measured


class Verdict(NamedTuple):
    """`by` are those who gave this answer, and `time` is when the last of them did."""

    answer: str
    by: tuple[str, ...]
    time: float
    is_truth: bool


class Verdicts:
    """All the answers of a log as they stand at one moment, under the classes' present names.

    Args:
        cards, names: the files' cards by hash, and their classes. The default is the log's.
    """

    def __init__(
        self,
        store: Store,
        connection: Connection,
        cards: Mapping[str, Card] | None = None,
        names: ClassNames | None = None,
    ) -> None:
        self._cards = logged_cards(store, connection) if cards is None else cards
        self.names = names or ClassNames.of_log(store, connection)
        found = current_answers(store, connection)
        self.cases = {key: case for key, case in found.items() if case and case.decisions}
        if any(card.renamed_classes for card in self._cards.values()):
            self.cases = {key: self._renamed(case) for key, case in self.cases.items()}
        self.n_classes = max((len(card.classes) for card in self._cards.values()), default=2)
        self.reviewers = measure_reviewers(self.cases.values(), self.n_classes, self.best_guess)
        self.trusted_reviewers = [n for n, score in self.reviewers.items() if not score.is_guessing]

    @cached_property
    def settled(self) -> dict[int, Verdict]:
        """The verdict of each case that has one, by key."""
        return {key: verdict for key, case in self.cases.items() if (verdict := self.of(case))}

    @property
    def team_error(self) -> float | None:
        """The error of the reviewers whose answers count, if it has been measured."""
        return mean_error([self.reviewers[name] for name in self.trusted_reviewers])

    def present_name(self, file: str, name: str) -> str:
        """Return today's name for a class that this file, or an answer to it, called `name`."""
        return self.names.current(self._cards[file].target, name)

    def best_guess(self, decision: Row[Any]) -> str:
        return self.present_name(decision.model, decision.best_guess)

    def trusted_opinions(self, case: CaseAnswers) -> dict[str, Answer]:
        """Return a case's opinions, without those of reviewers who are no better than chance."""
        return {n: given for n, given in case.opinions.items() if not self.reviewers[n].is_guessing}

    def of(self, case: CaseAnswers) -> Verdict | None:
        """Return the outcome, or else the answer with most support. None if nobody counts.

        It takes a majority to overrule the model on a spot check. Otherwise answers weigh by their
        reviewers' measured errors.
        """
        if case.truth:
            return Verdict(case.truth.answer, (case.truth.by,), case.truth.time, True)
        opinions = self.trusted_opinions(case)
        if not opinions:
            return None
        answer = self._best_supported(case, opinions)
        given = [opinion for opinion in opinions.values() if opinion.answer == answer]
        return Verdict(answer, tuple(g.by for g in given), max(g.time for g in given), False)

    def _best_supported(self, case: CaseAnswers, opinions: dict[str, Answer]) -> str:
        answers = [opinion.answer for opinion in opinions.values()]
        if len(answers) == 1:
            return answers[0]
        guess = self.best_guess(case.check or case.decisions[-1])
        if case.check and 2 * answers.count(guess) >= len(answers):
            return guess
        support = defaultdict[str, float](float)
        for name, opinion in opinions.items():
            error = min(max(self.reviewers[name].error or _USUAL_ERROR, 0.01), 0.99)
            support[opinion.answer] += math.log((1 - error) * (self.n_classes - 1) / error)
        return max(support, key=lambda answer: (support[answer], answer == guess))

    def _renamed(self, case: CaseAnswers) -> CaseAnswers:
        def renamed(given: Answer) -> Answer:
            return given._replace(answer=self.present_name(case.decisions[-1].model, given.answer))

        opinions = {name: renamed(given) for name, given in case.opinions.items()}
        return CaseAnswers(opinions, case.truth and renamed(case.truth), case.decisions)
