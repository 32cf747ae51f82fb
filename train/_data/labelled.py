"""The labelled rows of one or more tables, as raw values, with their groups, times and weights."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.dates.calendars import SECONDS_A_DAY
from demur.columns.inputs import InputReader, Inputs
from demur.columns.kinds import is_raw_text
from demur.columns.kinds.base import distinct
from demur.columns.near_copies import (
    joined_groups,
    lowest_of_copies,
    near_copy_groups,
    text_columns,
)
from demur.columns.recurring import RecurringTexts, identifying_keys
from demur.columns.repeats import repeat_groups
from demur.columns.spellings import learn_spellings
from demur.common.errors import InputError, Option, quoted
from demur.common.hashing import Hashes
from demur.policy.classes import check_retired, current_labels
from demur.tables.arrays import from_texts
from demur.tables.cells import Vocabulary, as_text, distinct_categories
from demur.tables.date_order import find_day_first
from demur.tables.labels import read_labels
from demur.tables.sources import Data, is_path, read_table
from demur.tables.table import Table, fold
from demur.tables.weights import read_weights
from demur.train._data.target import warn_if_mostly_reviewed
from demur.train._kinds import date
from demur.train._kinds.base import Evidence
from demur.train._rows import Indices
from demur.train.options import Options


def each_table(data: Data) -> Sequence[Data]:
    is_list = isinstance(data, list | tuple) and data
    return data if is_list and all(map(_is_table, data)) else [data]


def _is_table(data: object) -> bool:
    is_rows = isinstance(data, list) and all(isinstance(row, Mapping) for row in data)
    return is_rows or is_path(data) or isinstance(data, Table) or hasattr(data, "columns")


def read_labelled(data: Data, options: Options) -> tuple[list[Table], NDArray[np.object_]]:
    """The rows that have a label and some weight, and their labels."""
    tables: list[Table] = []
    labels: list[NDArray[np.object_]] = []
    expected = [str(options.target)]
    for table in (read_table(each, options.csv, expected=expected) for each in each_table(data)):
        known = Vocabulary(np.concatenate(labels)) if labels else None
        texts, labelled = read_labels(table, str(options.target), known)
        tables.append(table.filter(labelled))
        labels.append(texts[labelled])
        warn_if_mostly_reviewed(tables[-1], options.weight)
    texts = np.concatenate(labels)
    counted = np.ones(len(texts), bool)
    if earlier := options.earlier:
        texts = current_labels(earlier, texts)
        counted = ~np.isin(texts, earlier.retired_classes)
        check_retired(counted, "the training table")
    if options.weight is not None:
        counted &= _weights(tables, options.weight) > 0
    if counted.all():
        return tables, texts
    if not counted.any():
        raise InputError("every weight is zero, so there are no rows to train on.")
    parts = np.split(counted, np.cumsum([len(table) for table in tables])[:-1])
    return list(map(Table.filter, tables, parts)), texts[counted]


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
    """One entry for each row.

    Attributes:
        tables: the position of the table that it is from.
        copies: shared only by copies of one row.
        near_copies: shared by those, and by rows with the same long text. Such rows are in one
            group, and have the time of the earliest.
        text_keys: [rows, text columns], with 0 for a short text and for a `recurring` one.
    """

    inputs: Inputs
    labels: NDArray[np.object_]
    tables: Indices
    copies: Indices | None
    near_copies: Indices | None
    groups: Indices | None
    times: Indices | None
    weights: NDArray[np.float64] | None
    text_keys: Hashes
    recurring: RecurringTexts

    @classmethod
    def read(
        cls, tables: list[Table], labels: NDArray[np.object_], card: Card, options: Options
    ) -> "Labelled":
        parts = [InputReader(card).from_table(table) for table in tables]
        inputs = parts[0]
        if len(parts) > 1:
            inputs = Inputs(
                np.vstack([part.numbers for part in parts]),
                np.vstack([part.categories for part in parts]),
            )
        copies, groups, times = repeat_groups(inputs, labels), None, None
        keys, recurring = identifying_keys(text_columns(card, inputs), labels)
        near_copies = near_copy_groups(keys.T, copies)
        if options.group is not None:
            groups = read_groups(tables, options.group)
        if options.time is not None:
            times = read_times(tables, options.time, options.day_first)
            times = lowest_of_copies(times, near_copies)
        weights = None if options.weight is None else _weights(tables, options.weight)
        source = np.repeat(np.arange(len(tables)), list(map(len, tables)))
        groups = joined_groups(groups, near_copies)
        return cls(
            inputs, labels, source, copies, near_copies, groups, times, weights, keys, recurring
        )

    @property
    def once(self) -> Indices:
        """The rows that are no copy of an earlier one."""
        return self.first_rows(self.copies)

    def first_rows(self, groups: Indices | None) -> Indices:
        """Return the first row of each of these groups."""
        if groups is None:
            return np.arange(len(self.labels))
        return np.sort(np.unique(groups, return_index=True)[1])

    def take(self, rows: NDArray[np.bool_]) -> "Labelled":
        kept: dict = {name: x[rows] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, inputs=self.inputs.take(rows), **kept)


def _cells(tables: Sequence[Table], name: str) -> NDArray[np.object_]:
    return np.concatenate([as_text(table.cells.column(table.find(name))) for table in tables])


def read_groups(tables: Sequence[Table], name: str) -> Indices:
    """A number for each group. A row with an empty cell is a group of its own."""
    texts, indices = distinct_categories(from_texts(_cells(tables, name)))
    groups = np.where((texts == "")[indices], len(texts) + np.arange(len(indices)), indices)
    return np.unique(groups, return_inverse=True)[1]


def read_times(tables: Sequence[Table], name: str, day_first: bool | None) -> Indices:
    """Each row's rank in time. A table whose dates do not show their order follows the others."""
    if day_first is None and len(tables) > 1:
        day_first = find_day_first(set(_cells(tables, name)))
    when = np.concatenate([_moments(table, name, day_first) for table in tables])
    return np.unique(when, return_inverse=True)[1]


def _moments(table: Table, name: str, day_first: bool | None) -> NDArray[np.float64]:
    """A number, or else the seconds since 1970."""
    column = Evidence(table, table.find(name), "date", day_first)
    candidates, cells = date.spellings(column), as_text(column.cells)
    is_finite = np.isfinite(column.numbers)
    if is_finite.all() and not (candidates and all(map(candidates[0].reads, column.counts))):
        return column.numbers
    texts, indices = distinct(cells)
    with suppress(ValueError):  # this keeps offsets from UTC and fractions of a second
        stamps = [datetime.fromisoformat(text.removesuffix(" UTC")) for text in texts]
        return np.array([s.replace(tzinfo=s.tzinfo or UTC).timestamp() for s in stamps])[indices]
    readings = [
        each.days(np.array([each.respelt(text) for text in texts], object))[indices]
        for each in candidates
    ]
    unread = np.isnan(readings[0]) if readings else ~is_finite
    if unread.any():
        row = int(unread.argmax())
        raise table.error(
            "a time must be a number, or a date written like the others, "
            f"such as 2024-01-31, got {quoted(cells[row])}.",
            row=row,
            column=name,
        )
    if any(
        (each.argsort(kind="stable") != readings[0].argsort(kind="stable")).any()
        for each in readings
    ):
        raise InputError(
            f"the dates in {quoted(name)} are ambiguous: {quoted(texts[0])} may have its day or "
            "its month first, which changes their order. Give ",
            *(Option("day_first", True), " or ", Option("day_first", False), "."),
        )
    return readings[0] * SECONDS_A_DAY


def _weights(tables: Sequence[Table], name: str) -> NDArray[np.float64]:
    """A table without the column, or an empty cell, has the weight 1."""
    holders = [table for table in tables if fold(name) in map(fold, table.names)] or tables[:1]
    return np.concatenate(
        [
            read_weights(table, name) if any(table is t for t in holders) else np.ones(len(table))
            for table in tables
        ]
    )
