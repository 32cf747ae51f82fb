"""A guarantee from the spot checks of the file in force, by a test that may be repeated at will.

The file was fixed before its checks were drawn. While its error is above the target, the likelihood
ratio of a lower error is a supermartingale, and so seldom grows large (Ville's inequality). The
n-th file of a history gets 1 / (n (n + 1)) of the chance of a false guarantee, which sums to all of
it.
"""

import math

import numpy as np
from scipy.special import logsumexp, rel_entr

from demur.assess.independence import table_hash
from demur.card.promises import Guarantee
from demur.renewal.evidence import Evidence
from demur.runtime.runner import Runner

_CONFIDENCE = 0.95
_LOWER_ERRORS = np.array([0.1, 0.3, 0.5, 0.7, 0.85])  # as shares of the target


def why_not_testable(live: Runner) -> str | None:
    card = live.card
    if card.group or (card.period and (card.period.matters or card.period.day_correlation)):
        return "Rows of one group or day resemble each other, so spot checks cannot certify it."
    return None


def certificate(evidence: Evidence, live: Runner, target: float) -> Guarantee | None:
    """A check counts as right only if its first answer, or its real outcome, agrees with the model.

    So an unanswered one counts as wrong, and the reviewers' own slips count against the model.
    """
    checks = evidence.accepted.checks
    checks = checks[(checks["model"] == live.content_hash) & checks["is_as_filed"]]
    if why_not_testable(live) or len(set(checks["chance"])) != 1:
        return None
    cases = (evidence.verdicts.cases.get(key) for key in checks["key"].tolist())
    firsts = (case and (case.truth or next(iter(case.opinions.values()))).answer for case in cases)
    n_wrong = sum(first != guess for first, guess in zip(firsts, checks["guess"], strict=True))
    lower = _LOWER_ERRORS * target
    ratios = n_wrong * np.log(lower / target) + (len(checks) - n_wrong) * np.log(
        (1 - lower) / (1 - target)
    )
    if logsumexp(ratios) < _bar(evidence):
        return None
    return Guarantee(
        max_error=target,
        confidence=_CONFIDENCE,
        cost=live.card.cost,
        rows=len(checks),
        rows_hash=table_hash(checks["key"].astype(np.uint64)),
    )


def checks_needed(evidence: Evidence, target: float, error: float) -> int:
    """About how many checks of one file it takes, if that file's error is `error`."""
    a_check = rel_entr([error, 1 - error], [target, 1 - target]).sum()
    return int(float(f"{_bar(evidence) / a_check:.2g}"))


def _bar(evidence: Evidence) -> float:
    nth = len(evidence.history.cards)
    return math.log(len(_LOWER_ERRORS) * nth * (nth + 1) / (1 - _CONFIDENCE))
