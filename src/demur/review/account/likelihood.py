"""How much a case's answers say against the model, given that reviewers make mistakes too.

A second opinion is asked for because of the first answer alone. So the likelihood of all answers
so far is valid however many second opinions have come, and no case has to wait for one.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.review.answers.current import CaseAnswers
from demur.review.answers.verdicts import Verdicts

Floats = NDArray[np.float64]

ReviewerErrors = Mapping[str, Floats]
"""For each reviewer who counts, one or more values that their error may have."""

CERTAIN = 30.0  # the log ratio of a real outcome, or of an answer that is taken to be right

_NO_ERROR = 1e-13
_USUAL_ERROR = 0.1
_SHRINKAGE = 50  # compared answers, at which a reviewer's own error and the team's weigh the same
_ODDS_FACTORS = np.exp(np.arange(-8, 3, 0.125))
_LATEST_ANSWERS, _FEWEST_ANSWERS = 2000, 5
_LATEST_CHECKS, _CHECKS_WITH_ONE_ERROR = 3000, 100
_LIKELIEST, _PLAUSIBLE = 0.05, 1.92  # drops of the log likelihood. 1.92 gives a 95% interval


def log_ratios(
    cases: Sequence[CaseAnswers], guesses: Sequence[str], errors: ReviewerErrors, n_classes: int
) -> Floats:
    """Return log P(answers | the guess is wrong) - log P(answers | it is right).

    There is a row for each case, and a column for each value of the reviewers' errors.
    """
    if_wrong, if_right = _log_likelihoods(cases, guesses, errors, n_classes)
    return (if_wrong - if_right).clip(-CERTAIN, CERTAIN)


def chance_of_mistake(log_ratio: Floats, error: Any) -> Floats:
    """Return the chance that each guess is wrong, among guesses that have this error."""
    wrong = error * np.exp(log_ratio)
    return wrong / (wrong + 1 - error)


def likeliest_error(log_ratio: Floats, weights: Floats) -> Floats:
    """Return the model's error with the highest likelihood, over the cases along the first axis."""
    shares = weights / weights.sum(axis=0)
    if (np.abs(log_ratio) > CERTAIN - 1).all():
        return (shares * (log_ratio > 0)).sum(axis=0)
    ratio = np.exp(log_ratio)
    error = np.full(ratio.shape[1:], 0.5)
    for halving in range(2, 22):
        slope = (shares * (ratio - 1) / (1 + error * (ratio - 1))).sum(axis=0)
        error += np.sign(slope) / 2**halving
    return error


def without_errors(verdicts: Verdicts) -> ReviewerErrors:
    """Return errors at which every answer is taken to be right."""
    return dict.fromkeys(verdicts.trusted_reviewers, np.array([_NO_ERROR]))


def errors_around(verdicts: Verdicts, team_error: float) -> ReviewerErrors:
    """Return each reviewer's measured error, drawn towards the team's where little is measured."""
    errors = {}
    for name in verdicts.trusted_reviewers:
        score = verdicts.reviewers[name]
        own = team_error if score.error is None else score.error
        error = (own * score.compared + team_error * _SHRINKAGE) / (score.compared + _SHRINKAGE)
        errors[name] = np.array([max(error, _NO_ERROR)])
    return errors


def errors_on_checks(verdicts: Verdicts) -> ReviewerErrors:
    """Return the reviewers' likeliest errors on spot checks, and the lowest and highest plausible.

    Reviewers' errors on rejected cases do not apply, since those cases are harder. So the measured
    errors only say who errs more than whom, and one common factor is fitted to the spot checks.
    With one reviewer that factor cannot be told from the model's error, and each answer stands.
    """
    checks = [case.check for case in verdicts.cases.values() if case.opinions and case.check]
    checks = sorted(checks, key=lambda decision: decision.serial)[-_LATEST_CHECKS:]
    cases = [verdicts.cases[decision.case_key] for decision in checks]
    is_compared = any(len(verdicts.trusted_opinions(case)) > 1 for case in cases)
    if not (cases and (is_compared or _is_a_team(verdicts))):
        return without_errors(verdicts)

    worst = 0.9 * (1 - 1 / verdicts.n_classes)
    measured = errors_around(verdicts, max(verdicts.team_error or _USUAL_ERROR, 0.01))
    candidates = {}
    for name, error in measured.items():
        odds = _ODDS_FACTORS * error / (1 - error)
        candidates[name] = np.minimum(odds / (1 + odds), worst)
    guesses = [verdicts.best_guess(decision) for decision in checks]
    fit = _profile(*_log_likelihoods(cases, guesses, candidates, verdicts.n_classes))
    plausible = np.flatnonzero(fit >= fit.max() - _PLAUSIBLE)
    chosen = [np.argmax(fit >= fit.max() - _LIKELIEST), plausible[0], plausible[-1]]
    return {name: values[chosen] for name, values in candidates.items()}


def _is_a_team(verdicts: Verdicts) -> bool:
    """Whether two reviewers gave the latest answers, so that one could check the other."""
    given = sorted(
        (opinion.time, name)
        for case in verdicts.cases.values()
        for name, opinion in verdicts.trusted_opinions(case).items()
    )
    counts = Counter(name for _, name in given[-_LATEST_ANSWERS:])
    return sum(count >= _FEWEST_ANSWERS for count in counts.values()) > 1


def _profile(if_wrong: Floats, if_right: Floats) -> Floats:
    """Return the log likelihood of each column, at the model's likeliest error.

    Each stretch of checks has an error of its own. Otherwise a model that has just broken would
    make its reviewers look careless.
    """
    total = np.zeros(if_wrong.shape[1])
    n_stretches = max(len(if_wrong) // _CHECKS_WITH_ONE_ERROR, 1)
    for rows in np.array_split(np.arange(len(if_wrong)), n_stretches):
        wrong, right = if_wrong[rows], if_right[rows]
        error = likeliest_error((wrong - right).clip(-CERTAIN, CERTAIN), np.ones((len(rows), 1)))
        total += np.log(error * np.exp(wrong) + (1 - error) * np.exp(right) + 1e-300).sum(axis=0)
    return total


def _log_likelihoods(
    cases: Sequence[CaseAnswers], guesses: Sequence[str], errors: ReviewerErrors, n_classes: int
) -> tuple[Floats, Floats]:
    """Return log P(answers | the guess is wrong) and log P(answers | it is right).

    A reviewer who errs is taken to name any other class with the same chance.
    """
    position = {name: at for at, name in enumerate(errors)}
    n_agreeing, n_differing = np.zeros((2, len(cases), len(errors)))
    outcomes = np.zeros((len(cases), 1))  # 1 for a known mistake, and -1 for a known right guess
    for row, (case, guess) in enumerate(zip(cases, guesses, strict=True)):
        for name, opinion in case.opinions.items():
            if name in position:
                counts = n_agreeing if opinion.answer == guess else n_differing
                counts[row, position[name]] = 1
        if case.truth:
            outcomes[row] = -1 if case.truth.answer == guess else 1
    error = np.array(list(errors.values())) if errors else np.zeros((0, 1))
    names_the_guess = error / (n_classes - 1)
    if_wrong = n_agreeing @ np.log(names_the_guess) + n_differing @ np.log1p(-names_the_guess)
    if_right = n_agreeing @ np.log1p(-error) + n_differing @ np.log(error)
    return np.where(outcomes < 0, -np.inf, if_wrong), np.where(outcomes > 0, -np.inf, if_right)
