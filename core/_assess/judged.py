"""A model's answers for a table, set against the table's labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur._card import Card
from demur._decisions import RawDecisions
from demur._errors import listed, notices
from demur._inputs import notice_unknown
from demur._labels import read_labels
from demur._runner import Runner
from demur._table.cells import Vocabulary, as_text
from demur._table.table import Table


@dataclass(frozen=True)
class Judged:
    """One entry for each labelled row.

    Attributes:
        names: the model's classes, and then any label that it never saw.
        actual: indices into `names`.
        price: of the best guess, over the price of the dearest mistake.
    """

    decided: RawDecisions
    names: list[str]
    actual: NDArray[np.int64]
    wrong: NDArray[np.bool_]
    price: NDArray[np.float64]


def decide_table(runner: Runner, table: Table) -> RawDecisions:
    """At the default cost. The confidence gives the decisions at any other."""
    inputs = runner.reader.from_table(table)
    notice_unknown(inputs.unknown)
    # Training left out the rows with no label.
    labels = [
        table.cells.column(at)
        for at, name in enumerate(table.names)
        if name.strip() == runner.card.target
    ]
    labelled = inputs.take(as_text(labels[0]) != "") if labels else inputs
    if labelled.content_hash() == runner.card.data_hash:
        notices.warning(
            "%s is the %s table of this model, so the results are too good and guarantee "
            "nothing. Use rows that it has not seen%s.",
            table.origin,
            "training" if runner.card.training else "calibration",
            ", such as those from `train --holdout`" if runner.card.training else "",
        )
    return runner.decide(inputs, runner.card.cost)


def judge(runner: Runner, table: Table, target: str, pricing: Card) -> Judged:
    """`pricing` is the card whose cost matrix applies, so that two models can share one."""
    card = runner.card
    labels, labelled = read_labels(table, target, Vocabulary(card.classes))
    decided = decide_table(runner, table.filter(labelled))
    unseen = sorted(set(labels[labelled]) - set(card.classes))
    names = card.classes + unseen
    index = {name: at for at, name in enumerate(names)}
    actual = np.array([index[label] for label in labels[labelled]], np.int64)
    is_unseen = actual >= len(card.classes)
    if unseen:
        notices.warning(
            "Labels that the model never saw count as mistakes where accepted: %s, in %s rows.",
            listed(unseen),
            f"{is_unseen.sum():,}",
        )
    wrong = actual != decided.class_index
    price = wrong.astype(np.float64)
    if pricing.cost_matrix:
        # A class that the matrix lacks is in a last row and column, at the dearest price.
        prices = np.pad(
            pricing.cost_matrix / np.max(pricing.cost_matrix), (0, 1), constant_values=1
        )
        position = {name: at for at, name in enumerate(pricing.classes)}
        at = np.array([position.get(name, -1) for name in names])
        price *= prices[at[actual], at[decided.class_index]]
    return Judged(decided, names, actual, wrong, price)
