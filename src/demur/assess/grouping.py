"""Which rows of a table in memory are one observation, for a model that has been trained."""

import numpy as np

from demur.assess.independence import merged_groups, text_hashes
from demur.card.schema import Card
from demur.columns.inputs import InputReader
from demur.columns.near_copies import Indices, joined_groups, near_copy_groups, text_keys
from demur.columns.repeats import repeat_groups
from demur.tables.cells import as_text
from demur.tables.table import Table, fold


def row_groups(card: Card, table: Table) -> Indices:
    """Return a number from 0 for each row, shared by rows that a split or a test must count as one.

    Those are the copies of a row, the rows with the same long text, and the rows with one value in
    the card's group column, if the table has it. No label is read, and days are not joined.
    """
    if not len(table):
        return np.empty(0, np.int64)
    inputs = InputReader(card).from_table(table, keep_unreadable=True)
    named = None
    if card.group is not None and fold(card.group) in map(fold, table.names):
        named = text_hashes(as_text(table.cells.column(table.find(card.group))))
    copies = repeat_groups(inputs, np.zeros(len(inputs)))
    near_copies = near_copy_groups(text_keys(card, inputs).T, copies)
    groups = joined_groups(merged_groups(named, None), near_copies)
    return np.arange(len(table)) if groups is None else groups.astype(np.int64)
