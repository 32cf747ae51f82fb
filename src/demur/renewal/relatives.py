"""Which rows are so alike that a model which trains on one must not be tested on another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from demur.assess.grouping import row_groups
from demur.assess.independence import input_hashes, text_hashes
from demur.card.schema import Card
from demur.columns.inputs import InputReader
from demur.columns.kinds import column_of
from demur.columns.kinds.date import Date
from demur.columns.near_copies import lowest_of_copies, text_keys
from demur.common.hashing import Hashes, mixed
from demur.renewal.rows import LoggedRows
from demur.review.account.cases import Mask
from demur.tables.cells import as_text
from demur.tables.sources import read_table
from demur.tables.table import Table, fold

_N_FOLDS = 3
_NEARLY_ALL = 0.9


def days_of(card: Card, table: Table) -> NDArray[np.int64] | None:
    """Return each row's day in the card's date column, or None if that is not an input."""
    if card.period is None or card.period.column not in card.categories:
        return None
    column = column_of(card, card.period.column)
    assert isinstance(column, Date)
    inputs = InputReader(card).from_table(table, keep_unreadable=True)
    days = column.parts(inputs.categories[:, card.categories.index(column.name)])[0]
    return np.nan_to_num(days).astype(np.int64)


def one_third(card: Card, rows: LoggedRows) -> Mask:
    """Return about a third of the rows: whole groups, and whole days where those matter."""
    table = read_table(rows.table)
    units = row_groups(card, table)
    if _days_matter(card):
        days = days_of(card, table)
        units = lowest_of_copies(rows.days if days is None else days, units)
    distinct, unit = np.unique(units, return_inverse=True)
    shuffled = mixed(np.arange(len(distinct), dtype=np.uint64)).argsort().argsort()
    return shuffled[unit] % _N_FOLDS == 0


def related_to(card: Card, held: LoggedRows, tables: Sequence[Table]) -> list[Mask]:
    """Return which rows of each table share an ID, inputs, long text, group or day with `held`."""
    held_table = read_table(held.table)
    columns = [name for name in held_table.names if _holds_ids(held_table, name, held)]
    columns += [card.group] if card.group else []
    held_keys = _keys(card, held_table, columns)
    if len(np.unique(held_keys["inputs"])) < _NEARLY_ALL * len(held):
        del held_keys["inputs"]  # they repeat by nature, and so identify no case
    found = []
    for table in tables:
        keys, is_related = _keys(card, table, columns), np.zeros(len(table), bool)
        for kind in held_keys.keys() & keys.keys():
            is_related |= (keys[kind] != 0) & np.isin(keys[kind], held_keys[kind])
        found.append(is_related)
    return found


def _days_matter(card: Card) -> bool:
    return card.period is not None and bool(card.period.matters or card.period.day_correlation)


def _holds_ids(table: Table, name: str, rows: LoggedRows) -> bool:
    cells = as_text(table.cells.column(table.names.index(name)))
    return any(rows.ids) and bool((cells == rows.ids).all())


def _keys(card: Card, table: Table, columns: list[str]) -> dict[str, Hashes]:
    """Return each kind of key that the table has. 0 is no key."""
    inputs = InputReader(card).from_table(table, keep_unreadable=True)
    keys = {"inputs": input_hashes(inputs.scored(card))}
    keys |= {f"text {at}": each for at, each in enumerate(text_keys(card, inputs).T)}
    for name in columns:
        if fold(name) in map(fold, table.names):
            keys[f"column {name}"] = text_hashes(as_text(table.cells.column(table.find(name))))
    if _days_matter(card) and (days := days_of(card, table)) is not None:
        keys["day"] = days.astype(np.uint64)
    return keys
