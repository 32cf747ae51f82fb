"""The help that a reviewer can have without learning whether a case is a spot check.

A confidence, a reason's size and a shortlist's length all show how sure the model was, and its
best guess would sway the check. So every case gets the same amount of help, in an order that says
nothing: which columns mattered, and which classes to list.
"""

import zlib
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from demur.common.errors import InputError
from demur.log.cases import Case
from demur.runtime.explain.reasons import explain
from demur.runtime.runner import GraphError, Runner

N_LISTED = 9  # as many as there are keys from 1
N_MARKED = 3


def hints_for(case: Case, runner: Runner) -> tuple[list[str], set[str]]:
    """Return the classes to list, in the card's order, and the columns that mattered most."""
    card = runner.card
    # The model in force may be a later one, which cannot read this case.
    with suppress(InputError, GraphError):
        inputs = runner.reader.from_records([case.fields], keep_unreadable=True)
        decided = runner.decide(inputs, card.cost)
        if decided.probabilities is not None:
            n_marked = N_MARKED if len(card.numbers + card.categories) > 2 * N_MARKED else 0
            marked = {reason.column for reason in explain(runner, inputs, decided, n_marked)[0]}
            return _likeliest(case, card.classes, decided.probabilities[0]), marked
    return case.classes[:N_LISTED], set()


def _likeliest(case: Case, classes: list[str], probabilities: NDArray[np.float32]) -> list[str]:
    """Return the likeliest of the case's classes, unranked. `classes` are the model's in force."""
    by_class = dict(zip(classes, probabilities.tolist(), strict=True))
    # A sure model gives most classes 0. Ties that fell the same way each time would show that.
    rng = np.random.default_rng(zlib.crc32(case.decision_id.encode()))
    shuffled = rng.permutation(len(case.classes)).tolist()
    ranked = sorted(shuffled, key=lambda at: -by_class.get(case.classes[at], 0))
    return [case.classes[at] for at in sorted(ranked[:N_LISTED])]
