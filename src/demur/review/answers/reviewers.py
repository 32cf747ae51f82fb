"""How often each reviewer is wrong, from the cases that others have answered too.

It is Dawid and Skene's method with one error rate for each reviewer. The model's best guess counts
as one more answer, at one rate where it was accepted and another where it was not.
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Row

from demur.review.answers.current import CaseAnswers

BestGuess = Callable[[Row[Any]], str]
"""Gives a decision's best guess under the class's present name."""

_MIN_COMPARED = 5
_MIN_JUDGED = 10  # compared answers, before anyone is called no better than chance
_N_ROUNDS = 40


@dataclass(frozen=True)
class ReviewerScore:
    """`error` is None until enough of the answers can be compared with another's or an outcome."""

    answers: int
    compared: int
    error: float | None
    is_guessing: bool


def measure_reviewers(
    cases: Collection[CaseAnswers], n_classes: int, best_guess: BestGuess
) -> dict[str, ReviewerScore]:
    """Return each reviewer's score, by name.

    A rejected case with one answer is left out, or whoever takes the hardest cases would look
    careless. A spot check with one answer stays in: most second opinions are of disputed checks,
    so without the undisputed ones the first reviewer would.
    """
    cases = [case for case in cases if case.opinions and case.decisions]
    used = [case for case in cases if _is_compared(case) or not case.decisions[-1].rejected]
    n_answers = Counter(name for case in cases for name in case.opinions)
    n_used = Counter(name for case in used for name in case.opinions)
    n_compared = Counter(name for case in used if _is_compared(case) for name in case.opinions)
    names = sorted(n_answers)
    errors = _errors(used, names, n_classes, best_guess) if n_compared else np.zeros(len(names))
    chance, scores = 1 - 1 / n_classes, {}
    for name, error in zip(names, errors.tolist(), strict=True):
        margin = np.sqrt(chance * (1 - chance) / max(n_used[name], 1))
        scores[name] = ReviewerScore(
            answers=n_answers[name],
            compared=n_compared[name],
            error=round(error, 4) if n_compared[name] >= _MIN_COMPARED else None,
            is_guessing=bool(n_compared[name] >= _MIN_JUDGED and error > chance - margin),
        )
    return scores


def mean_error(scores: Collection[ReviewerScore]) -> float | None:
    """Return the mean over the answers of those reviewers whose error is known."""
    known = [(score.error, score.answers) for score in scores if score.error is not None]
    if not known:
        return None
    errors, n_answers = zip(*known, strict=True)
    return round(float(np.average(errors, weights=n_answers)), 4)


def _is_compared(case: CaseAnswers) -> bool:
    return len(case.opinions) > 1 or case.truth is not None


def _errors(
    cases: list[CaseAnswers], names: list[str], n_classes: int, best_guess: BestGuess
) -> NDArray[np.float64]:
    """Fit the errors by expectation and maximisation.

    A voter is a reviewer or the model, and a candidate is a class that someone named for a case.
    """
    position = {name: at for at, name in enumerate(names)}
    voters, candidates, case_of, is_ruled_out = [], [], list[int](), []
    has_outcome = np.array([case.truth is not None for case in cases])
    for at, case in enumerate(cases):
        last = case.decisions[-1]
        votes = [(position[name], opinion.answer) for name, opinion in case.opinions.items()]
        votes.append((len(names) + last.rejected, best_guess(last)))
        named = list(dict.fromkeys(answer for _, answer in votes))
        voters += [voter for voter, _ in votes]
        candidates += [len(case_of) + named.index(answer) for _, answer in votes]
        case_of += [at] * len(named)
        is_ruled_out += [bool(case.truth and case.truth.answer != answer) for answer in named]
    voter, n_votes = np.array(voters), np.bincount(voters, minlength=len(names) + 2)
    n_unnamed = np.where(has_outcome, 0, (n_classes - np.bincount(case_of)).clip(min=0))
    right = np.full(len(n_votes), 0.8)
    for _ in range(_N_ROUNDS):
        weight = np.log(right * (n_classes - 1) / (1 - right))
        support = np.bincount(candidates, weight[voter]).clip(-300, 300)
        odds = np.where(is_ruled_out, 0, np.exp(support))
        belief = odds / (np.bincount(case_of, odds) + n_unnamed + 1e-300)[case_of]
        right = (np.bincount(voter, belief[candidates], len(n_votes)) + 0.8) / (n_votes + 1)
    return 1 - right[: len(names)]
