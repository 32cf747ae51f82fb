"""New class shares: as a user states them, or estimated from rows that they must then explain."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto

from demur.card.schema import Card
from demur.columns.inputs import notice_unknown
from demur.common.errors import InputError, notices, quoted
from demur.export.graph.rejector import set_rejector
from demur.policy.classes import class_vocabulary, current_labels
from demur.policy.cost import rejects
from demur.policy.rules import check_class
from demur.runtime.runner import Runner
from demur.tables.cells import as_text
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data, read_table
from demur.tables.table import fold

_ROUNDING = 0.011  # shares such as 0.33, 0.33 and 0.33 are meant to sum to 1
Floats = NDArray[np.float64]

_STANDARD_ERRORS = 3
_BETS = (0.01, 0.03, 0.1, 0.3)
_FALSE_ALARMS = 0.01
_SLACK = 0.08  # validation saw single folds, whose confidence is not quite the final model's
_MIN_HARM = 0.05  # as a share of the log loss


def stated_prior(
    shares: Mapping[str, float], classes: list[str], trained: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Classes that are not named divide the rest in their training proportions."""
    prior = np.full(len(classes), np.nan)
    for name, share in shares.items():
        if not 0 < share < 1:
            raise InputError(
                f"a class's share must be above 0 and below 1, got {share:g} for {quoted(name)}."
            )
        prior[class_position(str(name), classes)] = share
    rest, total = np.isnan(prior), np.nansum(prior)
    if total >= 1 if rest.any() else abs(total - 1) > _ROUNDING:
        rule = "less than 1, to leave some for the other classes" if rest.any() else "1"
        raise InputError(f"the shares of the prior must sum to {rule}, got {total:g}.")
    prior[rest] = (1 - total) * trained[rest] / trained[rest].sum()
    return prior / prior.sum()


def class_position(name: str, classes: list[str], place: str = "") -> int:
    check_class(name, classes, place)
    return classes.index(name)


def adapted_prior(graph: ModelProto, card: Card, rows: Data, csv: CsvFormat | None) -> Floats:
    """Refused if something other than the shares has changed, as far as the rows can show."""
    set_rejector(graph, card.replace(adjusted_prior=None, unfamiliar="reject"))
    runner, table = (
        Runner(graph.SerializeToString(), "the model"),
        read_table(rows, csv, expected=card.numbers + card.categories),
    )
    inputs = runner.reader.from_table(table)
    notice_unknown(inputs.unknown)
    decided = runner.decide(inputs, card.cost)
    assert decided.probabilities is not None  # a tied model was refused
    familiar = ~decided.unfamiliar
    probabilities, trained = decided.probabilities[familiar], np.array(card.class_prior)
    if not len(probabilities):
        raise InputError("the table to adapt to has no rows that are familiar to this model.")
    if len(probabilities) < 50 * len(card.classes):
        notices.warning("Class shares estimated from %d rows are rough.", len(probabilities))

    prior = estimate_prior(probabilities, trained)
    misfit = _misfit_to_validation(card, probabilities, prior / trained)
    if misfit is None and fold(card.target) in map(fold, table.names):
        labels = as_text(table.cells.column(table.find(card.target)), class_vocabulary(card))
        labels = current_labels(card, labels)
        position = {name: at for at, name in enumerate(card.classes)}
        actual = np.array([position.get(label, -1) for label in labels[familiar]])
        misfit = _misfit_to_labels(probabilities[actual >= 0], actual[actual >= 0], prior / trained)
    if misfit:
        most = int(abs(prior - trained).argmax())
        raise InputError(
            f"the shares estimated from {table.origin}, such as {prior[most]:.1%} for "
            f"{quoted(card.classes[most])} where it was {trained[most]:.1%}, do not fit its rows: "
            f"{misfit}. More than the shares has changed, or the model's probabilities are off. "
            f"{'Train' if card.training else 'Wrap its source'} again with recent labelled rows."
        )
    if abs(prior - trained).sum() > 1:
        notices.warning(
            "These shares move over half of the rows to other classes. Biased probabilities can "
            "do that too: check the result on labelled rows with demur evaluate --against."
        )
    return prior


def estimate_prior(
    probabilities: NDArray[np.float32], trained: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The class shares under which these rows are likeliest, by EM (Saerens et al. 2002).

    One more row, spread like the training rows, keeps every share above 0.
    """
    likelihood = (probabilities.astype(np.float64) + 1e-12) / trained
    prior = trained
    for _ in range(1000):
        expected = prior * ((1 / (likelihood @ prior)) @ likelihood)
        prior, previous = (expected + trained) / (len(likelihood) + 1), prior
        if abs(prior - previous).max() < 1e-7:
            break
    return prior


def _misfit_to_validation(
    card: Card, probabilities: NDArray[np.float32], ratio: Floats
) -> str | None:
    """If only the shares differ, new rows weighted back to the old shares are like the old rows.

    They can fall short, where a class has vanished, but never exceed the share that validation
    rejected or accepted at any cost.
    """
    if card.validation is None:
        return None
    estimates = probabilities.astype(np.float64) + 1e-12
    weights, confidence = estimates.sum(axis=1) / (estimates @ ratio), probabilities.max(axis=1)
    for at in card.validation.costs:
        rejected = rejects(confidence, at.cost)
        sides = ("sure", ~rejected, 1 - at.reject_rate), ("unsure", rejected, at.reject_rate)
        for word, side, before in sides:
            weighted = weights * side
            noise = _STANDARD_ERRORS * np.sqrt(before * (1 - before) / card.validation.rows)
            if _is_clearly_above(weighted, before + _SLACK + noise):
                return (
                    f"they imply that the model was {word} of {min(weighted.mean(), 1):.0%} of its "
                    f"own rows at cost {at.cost:g}, and it was of {before:.0%}"
                )
    return None


def _is_clearly_above(values: Floats, mean: float) -> bool:
    """A test by betting, which needs values of at least 0 and no bound on how large they get."""
    gains = [np.log1p(bet * (values / mean - 1)).sum() for bet in _BETS]
    return bool(max(gains) > np.log(len(_BETS) / _FALSE_ALARMS))


def _misfit_to_labels(
    probabilities: NDArray[np.float32], actual: NDArray[np.int64], ratio: Floats
) -> str | None:
    if len(actual) < 2:
        return None
    estimates = probabilities.astype(np.float64) + 1e-12
    before = -np.log(estimates[np.arange(len(actual)), actual] / estimates.sum(axis=1))
    harm = np.log(estimates @ ratio / estimates.sum(axis=1) / ratio[actual])
    noise = _STANDARD_ERRORS * harm.std() / np.sqrt(len(harm))
    if harm.mean() <= max(noise, _MIN_HARM * before.mean()):
        return None
    after = before.mean() + harm.mean()
    return f"they raise the log loss on its labels from {before.mean():.3g} to {after:.3g}"
