"""Reads a cost matrix: the price of each kind of mistake."""

import numpy as np

from demur.common.errors import InputError, quoted
from demur.export._prior import class_position
from demur.tables.cells import Vocabulary, as_text, cell_text
from demur.tables.numbers import as_numbers
from demur.tables.sources import Data, read_table
from demur.tables.table import find_columns


def read_prices(data: Data, classes: list[str]) -> list[list[float]]:
    """prices[actual][predicted], in the table's own units."""
    table = read_table(data)
    positions = find_columns(["actual", "predicted", "price"], table.names, table.origin)
    *pair_columns, price_column = (table.cells.column(at) for at in positions)
    pairs = zip(*(as_text(column, Vocabulary(classes)) for column in pair_columns), strict=True)
    values = as_numbers(price_column, table.dialect)

    prices = np.full((len(classes), len(classes)), np.nan)
    for row, (pair, price) in enumerate(zip(pairs, values, strict=True)):
        place = f"{table.place(row)}: "
        actual, predicted = (class_position(name, classes, place) for name in pair)
        if not 0 <= price < np.inf:
            got = quoted(cell_text(price_column[row].as_py()))
            raise InputError(f"{place}a price must be a plain number of at least 0, got {got}.")
        if actual == predicted and price:
            raise InputError(f"{place}a right answer must have price 0, got {price:g}.")
        if not np.isnan(prices[actual, predicted]):
            raise InputError(
                f"{place}the pair {quoted(pair[0])}, {quoted(pair[1])} is there twice."
            )
        prices[actual, predicted] = price

    np.fill_diagonal(prices, 0)
    unlisted = np.argwhere(np.isnan(prices))
    if len(unlisted):
        actual, predicted = unlisted[0]
        raise InputError(
            f"{table.origin} must give every mistake a price, but is missing {len(unlisted):,}, "
            f"such as actual {quoted(classes[actual])}, predicted {quoted(classes[predicted])}."
        )
    if not prices.any():
        raise InputError(f"{table.origin} must give some mistake a price above 0.")
    return prices.tolist()
