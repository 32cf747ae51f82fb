"""`wrap`: a rejector and a card for a classifier from elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from onnx import ModelProto

from demur.card.schema import Card, choose_reject_label, demur_version
from demur.common.errors import InputError, Option, check_choice, quoted
from demur.common.files import FilePath, check_output
from demur.export._rebuild import rebuild
from demur.export.graph.rejector import set_rejector
from demur.export.graph.stage import opset_of
from demur.export.wrapping.body import ANSWERED, checked_scorer, extract_body
from demur.export.wrapping.calibration import Scale, fit_scale, following, temperature_stage
from demur.export.wrapping.classes import class_indices, name_classes
from demur.export.wrapping.columns import (
    Interface,
    assign_columns,
    choose_interface,
    describe,
    notice_misplaced,
)
from demur.export.wrapping.findings import (
    check_decisions,
    decide_answered,
    report,
    with_measurements,
)
from demur.export.wrapping.rows import are_arrays, table_rows, tensor_rows
from demur.export.wrapping.scores import ScoreKind, find_scores, read_kind
from demur.export.wrapping.source import Runnable, SourceModel, open_source
from demur.policy.cost import DEFAULT_COST, check_cost
from demur.policy.prices import Prices
from demur.runtime.model import Model
from demur.runtime.runner import Runner
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data, read_table


@dataclass(frozen=True)
class _Draft:
    """The wrapped graph, which was never a file and so is not the parent of the one written."""

    model: ModelProto

    def _content(self) -> bytes:
        return self.model.SerializeToString()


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
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    reviewer_error: float | None = None,
    accept_only: Sequence[str] | None = None,
    always_review: Sequence[str] | None = None,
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
        calibration: labelled rows that the source was not trained on, to calibrate it on.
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
    Prices(review_price, mistake_price, stake_column, reviewer_error)  # to refuse bad ones now
    draft = Card(  # the classes are known only once the source has run
        target=(target or "label").strip(),
        classes=["0", "1"],
        reject_label="reject",
        cost=check_cost(DEFAULT_COST if cost is None else cost),
        link="softmax",
        demur_version=demur_version(),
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
        if table is not None:
            notice_misplaced(opened, slots, rows.theirs)

    expected = reference.scores(found.output, rows.theirs)
    model, values = checked_scorer(opened, body, rows.adapter, rows.ours, expected)
    answered = np.asarray(~np.isnan(values).any(axis=1))
    values = values[answered]
    scale = Scale.of(read_kind(found, values, score_kind), values)
    if found.label_output:
        chosen = np.array(reference.labels(found.label_output, rows.theirs), object)
        if len(chosen) == len(answered) and set(chosen) <= set(found.labels):
            scale = following(scale, values, class_indices(found.labels, chosen[answered]))
    guesses = scale.guesses(values)
    texts = None if rows.labels is None else rows.labels[answered]
    names = name_classes(classes, found.labels, texts, guesses, max(values.shape[1], 2))
    changes = {"classes": names, "reject_label": choose_reject_label(names, reject_label)}
    card = rows.card.model_copy(update={**changes, "link": scale.link})

    labels = None if texts is None else class_indices(names, texts)
    if labels is not None:
        scale = fit_scale(scale, values, labels)
    temperature_stage(scale, ANSWERED, opset).append_to(model.graph)
    set_rejector(model, card)
    decided = decide_answered(Runner(model.SerializeToString(), opened.origin), rows, answered)
    check_decisions(decided, scale.guesses(values), scale.probabilities(values))
    report(found.output, scale, values, labels, int(np.sum(~answered)))
    if labels is not None:
        inputs = None if rows.inputs is None else rows.inputs.take(answered)
        set_rejector(model, with_measurements(card, decided, labels, inputs))
    return rebuild(
        _Draft(model),
        output,
        cost=cost,
        review_price=review_price,
        mistake_price=mistake_price,
        stake_column=stake_column,
        reviewer_error=reviewer_error,
        accept_only=accept_only,
        always_review=always_review,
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
        raise InputError("calibration rows need ", Option("target"), ", the column of labels.")
    for name, names in (("columns", columns), ("classes", classes)):
        if isinstance(names, str):
            raise InputError(Option(name), f" must be a list of names, got {quoted(names)}.")
    if score_kind is not None:
        check_choice("score_kind", score_kind, get_args(ScoreKind))
    if interface is not None:
        check_choice("interface", interface, get_args(Interface))


def _settle_interface(
    source: SourceModel, stated: Interface | None, calibration: Data | None, columns: object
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
