"""How often each reviewer is wrong, from the cases that others have answered too.

It is Dawid and Skene's method with one error rate for each reviewer. The model's best guess counts
as one more answer, at one rate where it was accepted and another where it was not. That keeps the
estimate fair although most second opinions are of disputed cases.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, func, insert, select, update

from demur.log.schema import SECONDS_A_DAY, reviewers
from demur.review.answers.current import UNNAMED, CaseAnswers

_ACTIVE_SECONDS = 30 * SECONDS_A_DAY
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


def note_reviewer(connection: Connection, name: str) -> None:
    if name == UNNAMED:
        return
    seen = update(reviewers).where(reviewers.c.name == name).values(seen=time.time())
    if not connection.execute(seen).rowcount:
        connection.execute(insert(reviewers).values(name=name, seen=time.time()))


def is_a_team(connection: Connection) -> bool:
    """Whether two named reviewers have been at work lately, so that one can check the other."""
    lately = reviewers.c.seen > time.time() - _ACTIVE_SECONDS
    return (connection.scalar(select(func.count()).where(lately)) or 0) > 1


def measure_reviewers(cases: Collection[CaseAnswers], n_classes: int) -> dict[str, ReviewerScore]:
    cases = [case for case in cases if case.opinions and case.decisions]
    names = sorted({name for case in cases for name in case.opinions})
    position = {name: at for at, name in enumerate(names)}
    n_answers, n_compared = np.zeros((2, len(names)), int)
    for case in cases:
        for name in case.opinions:
            n_answers[position[name]] += 1
            n_compared[position[name]] += len(case.opinions) > 1 or case.truth is not None
    errors = _errors(cases, position, n_classes) if n_compared.any() else np.zeros(len(names))
    chance = 1 - 1 / n_classes
    margins = np.sqrt(chance * (1 - chance) / n_answers.clip(min=1))
    return {
        name: ReviewerScore(
            answers=int(n_answers[at]),
            compared=int(n_compared[at]),
            error=round(float(errors[at]), 4) if n_compared[at] >= _MIN_COMPARED else None,
            is_guessing=bool(n_compared[at] >= _MIN_JUDGED and errors[at] > chance - margins[at]),
        )
        for name, at in position.items()
    }


def team_error(records: Collection[ReviewerScore]) -> float | None:
    """The mean over their answers."""
    known = [(record.error, record.answers) for record in records if record.error is not None]
    return round(sum(e * n for e, n in known) / sum(n for _, n in known), 4) if known else None


def _errors(cases: list[CaseAnswers], position: dict[str, int], n_classes: int) -> np.ndarray:
    """By expectation and maximisation. A candidate is a class that someone named for a case."""
    voters, candidates, case_of, is_ruled_out = [], [], list[int](), []
    is_settled = np.array([case.truth is not None for case in cases])
    for at, case in enumerate(cases):
        last = case.decisions[-1]
        votes = [(position[name], said.answer) for name, said in case.opinions.items()]
        votes.append((len(position) + last.rejected, last.best_guess))
        named = list(dict.fromkeys(answer for _, answer in votes))
        voters += [voter for voter, _ in votes]
        candidates += [len(case_of) + named.index(answer) for _, answer in votes]
        case_of += [at] * len(named)
        is_ruled_out += [bool(case.truth and case.truth.answer != answer) for answer in named]
    voter, n_votes = np.array(voters), np.bincount(voters, minlength=len(position) + 2)
    n_unnamed = (n_classes - np.bincount(case_of)).clip(min=0) * ~is_settled
    right = np.full(len(n_votes), 0.8)
    for _ in range(_N_ROUNDS):
        weight = np.log(right * (n_classes - 1) / (1 - right))
        support = np.bincount(candidates, weight[voter]).clip(-300, 300)
        odds = np.where(is_ruled_out, 0, np.exp(support))
        belief = odds / (np.bincount(case_of, odds) + n_unnamed + 1e-300)[case_of]
        right = (np.bincount(voter, belief[candidates], len(n_votes)) + 0.8) / (n_votes + 1)
    return 1 - right[: len(position)]
