"""What counts as a familiar value of each column, and why a row is unfamiliar.

The graph makes the decision, from the limits that are learnt here and stored in the card.
"""

import numpy as np

from demur.card.columns import Familiar
from demur.card.schema import Card
from demur.columns.gaps import gaps_of
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of
from demur.common.errors import quoted


def learn_familiar(card: Card, inputs: Inputs) -> dict[str, Familiar]:
    """The limits for each of the card's columns, from clean training rows."""
    columns = zip(columns_of(card), inputs.columns, strict=True)
    return {column.name: column.learn_limits(cells) for column, cells in columns}


def explain_unfamiliar(card: Card, inputs: Inputs, novelty: np.ndarray | None) -> list[str]:
    """For each of these unfamiliar rows, say what is odd about its first odd column or gap."""
    details: dict[int, str] = {}
    for column, cells in zip(columns_of(card), inputs.columns, strict=True):
        is_odd = column.is_odd(cells)
        if novelty is not None and column.name in card.topic_columns:
            is_odd = novelty[:, card.topic_columns.index(column.name)] > 1
        for row in np.flatnonzero(is_odd).tolist():
            if row not in details:
                details[row] = f"column {quoted(column.name)}: {column.why_odd(cells[row])}"
    by_name = dict(zip(card.numbers + card.categories, inputs.columns, strict=True))
    for gap in gaps_of(card):
        details = dict(gap.explain(by_name)) | details
    at_edge = "a value is at the edge of the familiar range"
    return [details.get(row, at_edge) for row in range(len(inputs))]
