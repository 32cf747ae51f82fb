"""Runs the finished graph on the rows: checks it, measures it and says what was found."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from demur.assess.forecast import class_curves_of, curve_of
from demur.card.schema import Card
from demur.card.training import Validation
from demur.columns.inputs import Inputs
from demur.columns.profile import learn_profile
from demur.common.errors import Option, notices, quoted
from demur.export.wrapping.calibration import Scale
from demur.export.wrapping.rows import PairedRows
from demur.export.wrapping.source import take_rows
from demur.policy.cost import USUAL_COSTS, rejects
from demur.policy.risk import outcome
from demur.runtime.decisions import RawDecisions
from demur.runtime.explain.typical import learn_typical
from demur.runtime.runner import Runner

_FEW_ROWS = 100
_ROWS_A_RUN = 64


def decide_answered(
    runner: Runner, rows: PairedRows, answered: NDArray[np.bool_]
) -> list[RawDecisions]:
    at = np.flatnonzero(answered)
    runs = np.array_split(at, len(at) // _ROWS_A_RUN + 1)
    return [runner.decide_tensors(take_rows(rows.ours, run), runner.card.cost) for run in runs]


def check_decisions(
    decided: list[RawDecisions], guesses: NDArray[np.int64], probabilities: NDArray[np.float64]
) -> None:
    guessed = np.concatenate([part.class_index for part in decided])
    estimates = np.concatenate([np.asarray(part.probabilities) for part in decided])
    rows = np.arange(len(guesses))
    # The source's own rounding can vary with the batch size, and so break a near tie either way.
    agrees = probabilities[rows, guesses] - probabilities[rows, guessed] < 1e-3
    agrees &= (abs(estimates - probabilities) < 1e-2).all(axis=1)
    if not agrees.all():
        raise RuntimeError(
            f"the wrapped model and its source disagree on {np.sum(~agrees)} of {len(rows)} rows, "
            "so no file was written. This is a fault in demur."
        )


def with_measurements(
    card: Card, decided: list[RawDecisions], labels: NDArray[np.int64], inputs: Inputs | None
) -> Card:
    """`inputs` are the rows that were decided, unless they are tensors."""
    guess = np.concatenate([part.class_index for part in decided])
    wrong = guess != labels
    confidence = np.concatenate([part.confidence for part in decided])
    costs = [outcome(wrong, rejects(confidence, c), c) for c in sorted({*USUAL_COSTS, card.cost})]
    validation = Validation(
        rows=len(labels),
        split="random",
        error_rate=wrong.mean(),
        costs=costs,
        curve=curve_of(confidence, wrong),
        class_curves=class_curves_of(confidence, wrong, guess, card),
    )
    changes = {"validation": validation, "class_prior": _assumed_prior(decided, labels)}
    if inputs is not None:
        changes |= {"typical": learn_typical(card, inputs), "profile": learn_profile(card, inputs)}
    return card.model_copy(update=changes)


def _assumed_prior(decided: list[RawDecisions], labels: NDArray[np.int64]) -> list[float]:
    """The class shares that the probabilities assume: their mean, which a new prior replaces."""
    estimates = np.concatenate([np.asarray(part.probabilities, float) for part in decided])
    totals = estimates.sum(axis=0) * np.isin(np.arange(estimates.shape[1]), labels)
    return (totals / totals.sum()).tolist()


def report(
    output: str,
    scale: Scale,
    values: NDArray[np.float64],
    labels: NDArray[np.int64] | None,
    n_refused: int,
) -> None:
    notices.info("The scores are the output %s, read as %s.", quoted(output), scale.kind)
    if labels is None:
        notices.warning(
            "The confidence is unchecked: it is the source's own, and may be far too high. "
            "Give labelled rows with %s and %s.",
            Option("calibration"),
            Option("target"),
        )
        return
    notices.info("Temperature %.3g, fitted on %s rows.", scale.temperature, f"{len(labels):,}")
    guesses = replace(scale, bias=()).guesses(values)
    if scale.bias:
        notices.warning(
            "The source expects other class shares than the calibration rows have, as class "
            "weights would make it. A bias for each class corrects that, and changes %.1f%% of its "
            "best guesses. The calibration rows must be a fair sample.",
            100 * np.mean(scale.guesses(values) != guesses),
        )
    if n_refused:
        notices.warning(
            "Calibration rows that the source cannot answer, for a missing value or a new "
            "category, were left out: %s. Such rows are always rejected.",
            f"{n_refused:,}",
        )
    accuracy, commonest = np.mean(guesses == labels), np.bincount(labels).max() / len(labels)
    if len(labels) < _FEW_ROWS:
        notices.warning("A temperature fitted on %d rows is rough.", len(labels))
    elif accuracy == 1:
        notices.warning(
            "The source makes no mistake on the calibration rows. If it was trained on them, the "
            "confidence will be too high: use other rows."
        )
    elif accuracy <= commonest < 1 and not _beats_chance(guesses, labels):
        notices.warning(
            "The source is right on %.1f%% of the calibration rows, no more than always guessing "
            "the commonest class. Check the order of %s and %s.",
            100 * accuracy,
            Option("columns"),
            Option("classes"),
        )


def _beats_chance(guesses: NDArray[np.int64], labels: NDArray[np.int64]) -> bool:
    """Whether more guesses are right than if they were shuffled, by three standard errors."""
    n_classes = max(guesses.max(), labels.max()) + 1
    shares = [np.bincount(x, minlength=n_classes) / len(x) for x in (guesses, labels)]
    by_chance = shares[0] @ shares[1]
    error = np.sqrt(by_chance * (1 - by_chance) / len(labels))
    return bool(np.mean(guesses == labels) > by_chance + 3 * error)
