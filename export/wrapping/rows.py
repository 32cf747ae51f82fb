"""The rows that a source is calibrated and checked on, and what they tell the card.

Without calibration rows they are made up: those can check the graph, but not the confidence.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import Familiar, Kind, NumberStyle
from demur.card.schema import Card
from demur.columns.familiar import learn_familiar
from demur.columns.inputs import InputReader, Inputs
from demur.columns.kinds.category import learn_categories
from demur.columns.spellings import learn_spellings
from demur.export.wrapping.adapter import Adapter, table_adapter, table_feed
from demur.export.wrapping.columns import Slot
from demur.export.wrapping.encoders import FALSE, TRUE, Known, read_known
from demur.export.wrapping.running import Feed
from demur.export.wrapping.scores import FLOATS
from demur.export.wrapping.source import SourceModel
from demur.tables.cells import distinct_text, is_numeric
from demur.tables.labels import read_labels
from demur.tables.table import Table, find_columns

_MADE_UP_ROWS = 200
_BOOLEAN = NumberStyle(smallest=1, largest=1, whole=True)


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
    card = with_columns(card, slots, known)
    if table is None:
        inputs, labels = _made_up_inputs(slots, known, card), None
    else:
        labels, labelled = read_labels(table, card.target)
        table, labels = table.filter(labelled), labels[labelled]
        card = with_spellings(card, table)
        inputs = InputReader(card).from_table(table)
        card = _learnt_from(card, slots, inputs)
    card = card.model_copy(update={"familiar": _familiar(slots, known, card, inputs)})
    adapter = table_adapter(slots, known, card, opset)
    ours = {value.name: getattr(inputs, value.name) for value in adapter.inputs}
    return PairedRows(card, adapter, table_feed(slots, known, card, inputs), ours, labels, inputs)


def with_columns(card: Card, slots: Sequence[Slot], known: Mapping[str, Known]) -> Card:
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


def with_spellings(card: Card, table: Table) -> Card:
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
