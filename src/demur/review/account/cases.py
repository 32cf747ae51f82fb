"""The accepted cases of a log as one array, and which of them are a fair sample.

A sample is fair only where chance that demur controls has chosen it. So a spot check that nobody
has reached is simply missing, one that a reviewer passed over may be right or wrong, and a real
outcome says nothing about the cases that have none.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.log.ids import draws

Cases = NDArray[np.void]
"""An array of `case_type`, in the order of the decisions."""

Mask = NDArray[np.bool_]

_LARGE_RUN = 50  # decisions


def case_type(columns: Sequence[str], n_scenarios: int) -> np.dtype[np.void]:
    """Return the type of one entry: a case that was drawn for a spot check or has an outcome.

    The other accepted cases are listed only where their number matters, and then one entry stands
    for all of a run's cases that are alike.
    """
    return np.dtype(
        [
            ("serial", np.int64),
            ("run", np.int64),
            ("day", np.int64),
            ("file", object),
            ("count", np.int64),  # of cases that the entry stands for
            ("key", np.int64),
            ("subject", np.int64),  # the same for all cases with one ID
            ("guess", object),
            ("stake", float),
            ("by_file_policy", bool),
            ("chance", float),  # of being drawn
            ("is_drawn", bool),
            ("verdict", object),  # empty if there is none
            ("has_outcome", bool),
            ("was_asked", bool),  # demur had handed it out before it was answered
            ("is_passed_over", bool),  # and still has no verdict
            ("is_disputed", bool),  # one reviewer differs, and another could be asked
            # log P(answers | the guess is wrong) - log P(answers | it is right), for each
            # plausible error of the reviewers. The likeliest is first.
            ("log_ratio", float, (n_scenarios,)),
            ("batch", np.int64),
            ("reach", float),  # the share of its batch's spot checks that reviewers reached
            *[(column_field(name), object) for name in columns],
        ]
    )


def column_field(column: str) -> str:
    """Return the name of the field that holds a user's column."""
    return f"column {column}"


def has_verdict(cases: Cases) -> Mask:
    return cases["verdict"] != ""


def is_mistake(cases: Cases) -> Mask:
    return has_verdict(cases) & (cases["verdict"] != cases["guess"])


def is_reviewed(cases: Cases) -> Mask:
    """Which are spot checks without an outcome that a reviewer answered or passed over."""
    is_reached = has_verdict(cases) | cases["is_passed_over"]
    return cases["is_drawn"] & ~cases["has_outcome"] & is_reached


def is_in_checked_batch(cases: Cases) -> Mask:
    """Which cases could be drawn, in a batch whose spot checks reviewers have begun on."""
    return (cases["chance"] > 0) & (cases["reach"] > 0)


def weights(cases: Cases) -> NDArray[np.float64]:
    """Return how many cases without an outcome each of these reviewed checks stands for."""
    return 1 / (cases["chance"] * cases["reach"])


def fair_checks(cases: Cases) -> Cases:
    """Return the spot checks that are a fair sample, by run and within a run in random order.

    An outcome closes a check whether or not reviewers would have reached it. So such checks are
    thinned to the share that reviewers did reach, or complaints would count too often.
    """
    order = draws(cases["key"], "order")
    has_fair_outcome = cases["is_drawn"] & cases["has_outcome"] & (order < cases["reach"])
    fair = np.flatnonzero(is_reviewed(cases) | has_fair_outcome)
    return cases[fair[np.lexsort((order[fair], cases["run"][fair]))]]


def once_for_each_id(cases: Cases) -> Cases:
    """Leave out later verdicts on an ID, which was scored again with other inputs."""
    known = np.flatnonzero(cases["has_outcome"] | is_reviewed(cases))
    first = known[np.unique(cases["subject"][known], return_index=True)[1]]
    if len(first) == len(known):
        return cases
    return np.delete(cases, np.setdiff1d(known, first))


def set_batches(cases: Cases) -> None:
    """Fill in `batch` and `reach`, and mark the checks that were passed over without a record."""
    if not len(cases):
        return
    cases["batch"] = _batches(cases)
    batch = np.unique(cases["batch"], return_inverse=True)[1]

    def in_each_batch(chosen: Mask) -> NDArray[Any]:
        return np.bincount(batch, chosen)

    is_for_review = cases["is_drawn"] & ~cases["has_outcome"]
    is_answered = is_for_review & has_verdict(cases)
    # Whoever answers without being asked has picked the cases, and so passed over the others.
    is_picked = 2 * in_each_batch(is_answered & cases["was_asked"]) < in_each_batch(is_answered)
    cases["is_passed_over"] |= is_for_review & ~is_answered & is_picked[batch]
    cases["reach"] = _shares(in_each_batch(is_reviewed(cases)), in_each_batch(is_for_review))[batch]


def _batches(cases: Cases) -> NDArray[np.int64]:
    """Return the first run of each case's batch: one large run, or a day's small runs together."""
    runs, first, run = np.unique(cases["run"], return_index=True, return_inverse=True)
    sizes = np.zeros(len(runs), np.int64)
    np.maximum.at(sizes, run, cases["serial"] + cases["count"] - cases["run"])
    is_large = sizes >= _LARGE_RUN
    begins = np.append(True, is_large[1:] | is_large[:-1] | (np.diff(cases["day"][first]) != 0))
    return np.maximum.accumulate(runs * begins)[run]


def _shares(n_reached: NDArray[Any], n_drawn: NDArray[Any]) -> NDArray[np.float64]:
    """Return each batch's share. One with nothing to review takes that of the batch before it."""
    reviewable = np.flatnonzero(n_drawn)
    if not len(reviewable):
        return np.ones(len(n_drawn))
    before = np.searchsorted(reviewable, np.arange(len(n_drawn)), side="right") - 1
    nearest = reviewable[before.clip(min=0)]
    return n_reached[nearest] / n_drawn[nearest]
