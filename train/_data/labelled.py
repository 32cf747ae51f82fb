"""The labelled rows of one or more tables, as raw values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import InputReader, Inputs, notice_absent
from demur.columns.kinds import is_raw_text
from demur.columns.repeats import repeat_groups
from demur.columns.spellings import learn_spellings
from demur.common.errors import InputError
from demur.tables.cells import Vocabulary, as_text, distinct_categories
from demur.tables.labels import read_labels
from demur.tables.sources import Data, is_path, read_table
from demur.tables.table import Table
from demur.train._data.ordering import joined_groups, read_groups, read_times, read_weights
from demur.train._data.target import warn_if_mostly_reviewed
from demur.train._options import Options
from demur.train._rows import Indices


def each_table(data: Data) -> Sequence[Data]:
    is_list = isinstance(data, list | tuple) and data
    return data if is_list and all(map(_is_table, data)) else [data]


def _is_table(data: object) -> bool:
    is_rows = isinstance(data, list) and all(isinstance(row, Mapping) for row in data)
    return is_rows or is_path(data) or hasattr(data, "columns")


def read_labelled(data: Data, options: Options) -> tuple[list[Table], NDArray[np.object_]]:
    """The rows that have a label and some weight, and their labels."""
    tables: list[Table] = []
    labels: list[NDArray[np.object_]] = []
    for table in (read_table(each, options.csv) for each in each_table(data)):
        known = Vocabulary(np.concatenate(labels)) if labels else None
        texts, labelled = read_labels(table, options.target, known)
        tables.append(table.filter(labelled))
        labels.append(texts[labelled])
        warn_if_mostly_reviewed(tables[-1], options.weight)
    if options.weight is None:
        return tables, np.concatenate(labels)
    counted = read_weights(tables, options.weight) > 0
    if not counted.any():
        raise InputError("every weight is zero, so there are no rows to train on.")
    parts = np.split(counted, np.cumsum([len(table) for table in tables])[:-1])
    return list(map(Table.filter, tables, parts)), np.concatenate(labels)[counted]


def with_spellings(card: Card, tables: list[Table]) -> Card:
    """A card by which the spellings of one value, such as 1 and 1.0, are read as one."""
    known = dict(card.known_categories)
    for name in (name for name in card.categories if not is_raw_text(card, name)):
        cells = np.concatenate([as_text(t.cells.column(t.find(name))) for t in tables])
        known[name] = [
            text for text in distinct_categories(pa.array(cells, pa.string()))[0] if text
        ]
    card = card.model_copy(update={"known_categories": known})
    return card.model_copy(update=learn_spellings(card, max(tables, key=len)))


def as_one(tables: list[Table]) -> Table:
    first = tables[0]
    if any(t.cells.schema != first.cells.schema or t.dialect != first.dialect for t in tables):
        raise InputError("a holdout from several tables needs the same columns and format in each.")
    cells, lines = pa.concat_tables(t.cells for t in tables), [table.lines for table in tables]
    return replace(first, cells=cells, lines=np.concatenate(lines), records=None)


@dataclass(frozen=True)
class Labelled:
    """One entry for each row. `copies` is shared only by copies of one row, and so is a group."""

    inputs: Inputs
    labels: NDArray[np.object_]
    copies: Indices | None
    groups: Indices | None
    times: Indices | None
    weights: NDArray[np.float64] | None

    @classmethod
    def read(
        cls, tables: list[Table], labels: NDArray[np.object_], card: Card, options: Options
    ) -> "Labelled":
        parts = [InputReader(card).from_table(table) for table in tables]
        notice_absent(frozenset().union(*(part.absent for part in parts)))
        inputs = parts[0]
        if len(parts) > 1:
            inputs = Inputs(
                np.vstack([part.numbers for part in parts]),
                np.vstack([part.categories for part in parts]),
            )
        copies, groups, times = repeat_groups(inputs, labels), None, None
        if options.group is not None:
            groups = read_groups(tables, options.group)
        if options.time is not None:
            times = read_times(tables, options.time, options.day_first)
        weights = None if options.weight is None else read_weights(tables, options.weight)
        return cls(inputs, labels, copies, joined_groups(groups, copies), times, weights)

    def take(self, rows: NDArray[np.bool_]) -> "Labelled":
        keys = (self.copies, self.groups, self.times, self.weights)
        kept: list = [None if key is None else key[rows] for key in keys]
        return Labelled(self.inputs.take(rows), self.labels[rows], *kept)
