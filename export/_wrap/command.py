"""`wrap`: a rejector and a card for a classifier from elsewhere."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from demur._card import Card, Validation, choose_reject_label
from demur._cost import DEFAULT_COST, USUAL_COSTS, check_cost, rejects
from demur._decisions import Verdicts
from demur._errors import InputError, listed, notices, quoted
from demur._files import FilePath, check_output
from demur._model import Model
from demur._risk import outcome
from demur._runner import Runner
from demur._table.dialect import CsvFormat
from demur._table.sources import Data, read_table
from demur.export._graph import opset_of
from demur.export._rebuild import rebuild
from demur.export._rejector import set_rejector
from demur.export._wrap.body import extract_body
from demur.export._wrap.classes import class_indices, name_classes
from demur.export._wrap.columns import Interface, assign_columns, choose_interface, describe
from demur.export._wrap.rows import Rows, are_arrays, table_rows, tensor_rows
from demur.export._wrap.scorer import ANSWERED, checked_scorer
from demur.export._wrap.scores import ScoreKind, find_scores, read_kind
from demur.export._wrap.source import Runnable, Source, open_source, take_rows
from demur.export._wrap.temperature import Scale, fit_scale, temperature_stage

_FEW_ROWS = 100
_ROWS_A_RUN = 64


def wrap(
    source: FilePath,
    output: FilePath,
    *,
    calibration: Data | None = None,
    target: str | None = None,
    columns: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    scores: str | None = None,
    score_kind: Literal["logits", "probabilities"] | None = None,
    interface: Literal["table", "tensor"] | None = None,
    cost: float | None = None,
    reject_label: str | None = None,
    prior: Mapping[str, float] | None = None,
    adapt_to: Data | None = None,
    cost_matrix: Data | None = None,
    unfamiliar: Literal["reject", "accept"] | None = None,
    numeric_only: bool = False,
    csv: CsvFormat | None = None,
) -> Model:
    """Write an ONNX classifier of your own with demur's rejector, checked against the source.

    The options from `cost` on are those of `rebuild`. The default cost is 0.1.

    Args:
        calibration: labelled rows that the source was not trained on, to fit a temperature to.
            For a model of images or tokens, a dict of arrays by input name or an .npz file.
        target: the column, or the array, that holds their labels.
        columns: the source's columns in order, if neither it nor the calibration rows settle them.
        classes: the classes in the order of the scores, likewise.
        scores: the output that holds the scores, if several could.
        score_kind: what they are, if neither the graph nor their values show it.
        interface: "tensor" keeps the source's own inputs, and "table" gives it demur's.
    """
    check_output(output, [source, calibration, adapt_to, cost_matrix])
    _check_options(calibration, target, columns, classes, score_kind, interface)
    draft = Card(  # the classes are known only once the source has run
        target=(target or "label").strip(),
        classes=["0", "1"],
        reject_label="reject",
        cost=check_cost(DEFAULT_COST if cost is None else cost),
        link="softmax",
    )
    opened = open_source(source)
    reference = Runnable(opened.model, opened.origin, opened.batch)
    found = find_scores(opened, reference, scores)
    body = extract_body(opened, found)
    opset = opset_of(body)
    if _settle_interface(opened, interface, calibration, columns) == "tensor":
        draft = draft.model_copy(update={"interface": "tensor"})
        rows = tensor_rows(opened, reference, found.output, calibration, draft, opset)
    else:
        table = None if calibration is None else read_table(calibration, csv)
        if table is not None:
            name = table.names[table.find(draft.target)].strip()
            draft = draft.model_copy(update={"target": name})
        slots = assign_columns(opened, columns, table, draft.target)
        rows = table_rows(opened, slots, table, draft, opset)

    expected = reference.scores(found.output, rows.theirs)
    model, values = checked_scorer(opened, body, rows.adapter, rows.ours, expected)
    answered = ~np.isnan(values).any(axis=1)
    values = values[answered]
    scale = Scale.of(read_kind(found, values, score_kind), values)
    guesses = scale.by_class(values).argmax(axis=1)
    texts = None if rows.labels is None else rows.labels[answered]
    names = name_classes(classes, found.labels, texts, guesses, max(values.shape[1], 2))
    changes = {"classes": names, "reject_label": choose_reject_label(names, reject_label)}
    card = rows.card.model_copy(update={**changes, "link": scale.link})

    labels = None if texts is None else class_indices(names, texts)
    if labels is not None:
        scale = fit_scale(scale, values, labels)
    temperature_stage(scale, ANSWERED, opset).append_to(model.graph)
    set_rejector(model, card)
    verdicts = _decide(Runner(model.SerializeToString(), opened.origin), rows, answered)
    _check_decisions(verdicts, guesses, scale.probabilities(values))
    _report(found.output, scale, guesses, labels, int(np.sum(~answered)))
    if labels is not None:
        set_rejector(model, _with_measurements(card, verdicts, labels))
    return rebuild(
        Model(Runner(model.SerializeToString(), opened.origin)),
        output,
        cost=cost,
        prior=prior,
        adapt_to=adapt_to,
        cost_matrix=cost_matrix,
        unfamiliar=unfamiliar,
        numeric_only=numeric_only,
        csv=csv,
    )


def _check_options(
    calibration: Data | None,
    target: str | None,
    columns: Sequence[str] | None,
    classes: Sequence[str] | None,
    score_kind: str | None,
    interface: str | None,
) -> None:
    if calibration is not None and target is None:
        raise InputError("calibration rows need --target, the column that holds their labels.")
    for name, names in (("columns", columns), ("classes", classes)):
        if isinstance(names, str):
            raise InputError(f"{name} must be a list of names, got {quoted(names)}.")
    for name, word, kind in (
        ("score_kind", score_kind, ScoreKind),
        ("interface", interface, Interface),
    ):
        if word not in (None, *get_args(kind)):
            raise InputError(f"{name} must be one of {listed(get_args(kind))}, got {quoted(word)}.")


def _settle_interface(
    source: Source, stated: Interface | None, calibration: Data | None, columns: object
) -> Interface:
    arrays = are_arrays(calibration)
    table = columns is not None or (calibration is not None and not arrays)
    interface = stated or choose_interface(source, given_table=table, given_arrays=arrays)
    if interface == "tensor" and table:
        raise InputError(
            f"{source.origin} keeps its own inputs, {describe(source.ports)}, so it has no "
            "columns. Its calibration rows are arrays, in an .npz file or a dict."
        )
    if interface == "table" and arrays:
        raise InputError("the calibration rows of a table model must be a table, got arrays.")
    return interface


def _decide(runner: Runner, rows: Rows, answered: NDArray[np.bool_]) -> list[Verdicts]:
    at = np.flatnonzero(answered)
    runs = np.array_split(at, len(at) // _ROWS_A_RUN + 1)
    return [runner.decide_tensors(take_rows(rows.ours, run), runner.card.cost) for run in runs]


def _check_decisions(
    verdicts: list[Verdicts], guesses: NDArray[np.int64], probabilities: NDArray[np.float64]
) -> None:
    guessed = np.concatenate([part.class_index for part in verdicts])
    estimates = np.concatenate([np.asarray(part.probabilities) for part in verdicts])
    rows = np.arange(len(guesses))
    # The source's own rounding can vary with the batch size, and so break a near tie either way.
    agrees = probabilities[rows, guesses] - probabilities[rows, guessed] < 1e-3
    agrees &= (abs(estimates - probabilities) < 1e-2).all(axis=1)
    if not agrees.all():
        raise RuntimeError(
            f"the wrapped model and its source disagree on {np.sum(~agrees)} of {len(rows)} rows, "
            "so no file was written. This is a fault in demur."
        )


def _with_measurements(card: Card, verdicts: list[Verdicts], labels: NDArray[np.int64]) -> Card:
    wrong = np.concatenate([part.class_index for part in verdicts]) != labels
    confidence = np.concatenate([part.confidence for part in verdicts])
    costs = [outcome(wrong, rejects(confidence, c), c) for c in sorted({*USUAL_COSTS, card.cost})]
    validation = Validation(rows=len(labels), split="random", error_rate=wrong.mean(), costs=costs)
    shares = np.bincount(labels, minlength=len(card.classes)) / len(labels)
    return card.model_copy(update={"validation": validation, "class_prior": shares.tolist()})


def _report(
    output: str,
    scale: Scale,
    guesses: NDArray[np.int64],
    labels: NDArray[np.int64] | None,
    n_refused: int,
) -> None:
    notices.info("The scores are the output %s, read as %s.", quoted(output), scale.kind)
    if labels is None:
        notices.warning(
            "The confidence is unchecked: it is the source's own, and may be far too high. "
            "Give labelled rows with --calibration and --target."
        )
        return
    notices.info("Temperature %.3g, fitted on %s rows.", scale.temperature, f"{len(labels):,}")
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
    elif accuracy <= commonest:
        notices.warning(
            "The source is right on %.1f%% of the calibration rows, no more than always guessing "
            "the commonest class. Check the order of --columns and --classes.",
            100 * accuracy,
        )
