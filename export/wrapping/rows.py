"""The rows or tensors that a source is calibrated and checked on, and what they tell the card.

Without calibration rows they are made up: those can check the graph, but not the confidence.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Familiar, Kind, NumberStyle
from demur.card.schema import Card
from demur.columns.familiar import learn_familiar
from demur.columns.inputs import InputReader, Inputs
from demur.columns.kinds.category import learn_categories
from demur.columns.spellings import learn_spellings
from demur.common.errors import InputError, Option, listed, quoted
from demur.common.files import FilePath, open_input
from demur.export.wrapping.adapter import Adapter, table_adapter, table_feed, tensor_adapter
from demur.export.wrapping.classes import class_indices
from demur.export.wrapping.columns import Slot, assign_columns, describe
from demur.export.wrapping.encoders import FALSE, TRUE, Known, read_known
from demur.export.wrapping.scores import FLOATS, find_scores
from demur.export.wrapping.source import Feed, Port, Runnable, SourceModel, open_source
from demur.tables.cells import cell_text, distinct_text, is_numeric
from demur.tables.frames import to_arrow
from demur.tables.labels import read_labels
from demur.tables.sources import Data, is_path, read_table
from demur.tables.table import Table, find_columns

_MADE_UP_ROWS = 200
_BOOLEAN = NumberStyle(smallest=1, largest=1, whole=True)
_MADE_UP_TENSORS = 5
_LIKELY_SIZES = (8, 32, 224)  # of an axis that the source leaves open


@dataclass(frozen=True)
class PairedRows:
    """The same rows for the source (`theirs`) and for the adapter (`ours`)."""

    card: Card
    adapter: Adapter
    theirs: Feed
    ours: Feed
    labels: NDArray[np.object_] | None
    inputs: Inputs | None = None


def table_rows(
    source: SourceModel, slots: Sequence[Slot], table: Table | None, card: Card, opset: int
) -> PairedRows:
    known = read_known(source, slots)
    card = _with_columns(card, slots, known)
    if table is None:
        inputs, labels = _made_up_inputs(slots, known, card), None
    else:
        labels, labelled = read_labels(table, card.target)
        table, labels = table.filter(labelled), labels[labelled]
        card = _with_spellings(card, table)
        inputs = InputReader(card).from_table(table)
        card = _learnt_from(card, slots, inputs)
    card = card.model_copy(update={"familiar": _familiar(slots, known, card, inputs)})
    adapter = table_adapter(slots, known, card, opset)
    ours = {value.name: getattr(inputs, value.name) for value in adapter.inputs}
    return PairedRows(card, adapter, table_feed(slots, known, card, inputs), ours, labels, inputs)


def _with_columns(card: Card, slots: Sequence[Slot], known: Mapping[str, Known]) -> Card:
    categories = [name for slot in slots if slot.is_categorical for name in slot.columns]
    return card.model_copy(
        update={
            "numbers": [name for name in known if name not in categories],
            "categories": categories,
            "known_categories": {n: [t for t in known[n].spellings if t] for n in categories},
            "had_empty": {n: "" in known[n].spellings for n in categories if known[n].values},
            "kinds": {name: Kind(name="text") for name in categories if known[name].is_text},
        }
    )


def _with_spellings(card: Card, table: Table) -> Card:
    """A column of True and False that fills a numeric input is read as 1 and 0."""
    styles = learn_spellings(card, table)["number_styles"]
    for name, at in zip(styles, find_columns(card.numbers, table.names, table.origin), strict=True):
        if not is_numeric(cells := table.cells.column(at)):
            texts = set(distinct_text(cells)[0]) - set(card.missing_markers)
            if texts and texts <= {*TRUE, *FALSE}:
                styles[name] = _BOOLEAN
    return card.model_copy(update={"number_styles": styles})


def _learnt_from(card: Card, slots: Sequence[Slot], inputs: Inputs) -> Card:
    known = dict(card.known_categories)
    for name, column in zip(card.categories, inputs.categories.T, strict=True):
        if not known[name] and name not in card.kinds:
            counts = Counter(column)  # what is there only once may be free text, not fit for a card
            known[name] = [text for text in learn_categories(column) if counts[text] > 1]
    rounded = {name for slot in slots if slot.port.dtype == np.float32 for name in slot.columns}
    columns = zip(card.numbers, inputs.numbers.T, strict=True)
    return card.model_copy(
        update={
            "known_categories": known,
            "needs_float64": [n for n, column in columns if n not in rounded and _blurs(column)],
            "data_hash": inputs.content_hash(),
        }
    )


def _blurs(column: NDArray[np.float64]) -> bool:
    present = column[~np.isnan(column)]
    if len(np.unique(present)) < 2:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return not abs(present.astype(np.float32) - present).max() <= 1e-3 * present.std()


def _familiar(
    slots: Sequence[Slot], known: Mapping[str, Known], card: Card, inputs: Inputs
) -> dict[str, Familiar]:
    """What calibration rows make likely, corrected by what the source is seen to know."""
    familiar = learn_familiar(card, inputs) if card.data_hash else {}
    for slot in slots:
        for name in slot.columns:
            changes = {}
            if not slot.is_categorical:
                if not known[name].takes_nan:
                    changes["missing"] = False
            elif known[name].strict:
                changes = {"new_category": False, "missing": "" in known[name].spellings}
            elif card.data_hash and not known[name].is_text:
                seen = set(inputs.categories[:, card.categories.index(name)])
                if seen - {"", *card.known_categories[name]}:
                    changes["new_category"] = True
                if "" in known[name].spellings:
                    changes["missing"] = True
            if changes:
                familiar[name] = familiar.get(name, Familiar()).model_copy(update=changes)
    return familiar


def _made_up_inputs(slots: Sequence[Slot], known: Mapping[str, Known], card: Card) -> Inputs:
    rng, n_rows = np.random.default_rng(0), _MADE_UP_ROWS
    inputs = Inputs(
        np.empty((n_rows, len(card.numbers))), np.empty((n_rows, len(card.categories)), object)
    )
    scale = 10.0 ** rng.integers(0, 3, n_rows)
    for slot in slots:
        for name in slot.columns:
            values = list(known[name].spellings) or ["0", "1"]
            drawn = np.array(values, object)[rng.integers(len(values), size=n_rows)]
            if slot.is_categorical:
                inputs.categories[:, card.categories.index(name)] = drawn
            elif slot.port.kind in FLOATS and not known[name].values:
                inputs.numbers[:, card.numbers.index(name)] = rng.normal(size=n_rows) * scale
            else:
                inputs.numbers[:, card.numbers.index(name)] = drawn.astype(float)
    return inputs


def are_arrays(calibration: Data) -> bool:
    is_npz = is_path(calibration) and str(calibration).lower().endswith(".npz")
    return is_npz or isinstance(calibration, Mapping)


def tensor_rows(
    source: SourceModel, reference: Runnable, output: str, arrays: Data, card: Card, opset: int
) -> PairedRows:
    if arrays is None:
        theirs, labels = _made_up_tensors(source, reference, output), None
    else:
        theirs, labels = _labelled_tensors(source, _read_arrays(arrays), card.target)
    adapter = tensor_adapter(source, opset)
    ours = {value.name: x for value, x in zip(adapter.inputs, theirs.values(), strict=True)}
    return PairedRows(card, adapter, theirs, ours, labels)


def _read_arrays(arrays: Data) -> dict[str, NDArray[Any]]:
    if isinstance(arrays, Mapping):
        return {name: np.asarray(array) for name, array in arrays.items()}
    with open_input(arrays) as file, suppress(ValueError, TypeError, EOFError, BadZipFile):
        return dict(np.load(file))
    raise InputError(f"{arrays} must hold arrays of numbers or text, as numpy.savez writes them.")


def _labelled_tensors(
    source: SourceModel, arrays: dict[str, NDArray[Any]], target: str
) -> tuple[Feed, NDArray[np.object_]]:
    names, given = [port.name for port in source.ports], list(arrays)
    labels = arrays.pop(target, None)
    if len(names) == len(arrays) == 1:
        arrays = dict(zip(names, arrays.values(), strict=True))
    if labels is None or not arrays.keys() >= set(names):
        raise InputError(
            f"calibration needs the arrays {listed([*names, target])}, got {listed(given)}."
        )
    shapes = [list(array.shape) for array in (*(arrays[name] for name in names), labels)]
    if labels.ndim != 1 or not len(labels) or any(shape[:1] != shapes[-1] for shape in shapes):
        raise InputError(
            f"calibration needs rows, and one label in {quoted(target)} for each, "
            f"got the shapes {shapes}."
        )
    try:
        feed = {port.name: arrays[port.name].astype(port.dtype) for port in source.ports}
    except ValueError as error:
        raise InputError(f"the arrays do not suit {describe(source.ports)}: {error}.") from None
    return feed, np.array([cell_text(label) for label in labels], object)


def _made_up_tensors(source: SourceModel, reference: Runnable, output: str) -> Feed:
    rng, n_rows = np.random.default_rng(0), max(_MADE_UP_TENSORS, source.batch or 0)

    def draw(port: Port, size: int) -> NDArray[Any]:
        shape = [n_rows, *(n or size for n in port.shape[1:])]
        x = rng.normal(size=shape) if port.kind in FLOATS else rng.integers(2, size=shape)
        return (x.astype(str) if port.dtype == object else x).astype(port.dtype)

    for size in _LIKELY_SIZES:
        feed = {port.name: draw(port, size) for port in source.ports}
        with suppress(InputError):
            reference.run([output], {name: x[: source.batch] for name, x in feed.items()})
            return feed
    raise InputError(
        f"{source.origin} does not run on made-up values of {describe(source.ports)}, so the "
        "result cannot be checked. Give real ones with ",
        Option("calibration", "rows.npz"),
        ".",
    )


def chooser(
    path: FilePath, rows: Data, target: str, columns: Sequence[str] | None
) -> Callable[[Data], NDArray[np.int64]]:
    """What a source itself chooses for rows like these, as indices among the classes that it names.

    A row that the wrapped model would always reject, for a missing number, gets -1.
    """
    source, table = open_source(path), read_table(rows)
    reference = Runnable(source.model, source.origin, source.batch)
    found = find_scores(source, reference, None)
    slots = assign_columns(source, columns, table, target)
    known = read_known(source, slots)
    draft = Card(target=target, classes=found.labels, reject_label="", cost=0, link="softmax")
    card = _with_spellings(_with_columns(draft, slots, known), table)
    refuses_nan = np.array([not known[name].takes_nan for name in card.numbers], bool)

    def choose(rows: Data) -> NDArray[np.int64]:
        inputs = InputReader(card).from_table(read_table(to_arrow(rows)))
        labels = reference.labels(str(found.label_output), table_feed(slots, known, card, inputs))
        is_refused = (np.isnan(inputs.numbers) & refuses_nan).any(axis=1)
        return np.where(is_refused, -1, class_indices(found.labels, np.array(labels, object)))

    return choose
