"""Recognises the table that a model was trained or calibrated on."""

import pickle
from tempfile import SpooledTemporaryFile

import numpy as np

from demur._card import Card
from demur._errors import notices
from demur._inputs import Inputs
from demur._table.cells import as_text
from demur._table.table import Table


class TrainingTableCheck:
    """The card's hash is of whole sorted columns, so rows are set aside while they could match."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._parts = SpooledTemporaryFile(16 << 20)  # noqa: SIM115 - `close` does
        self._n_parts = self._n_rows = 0
        # A wrapped model's validation counts only the rows that its source answered.
        n_validated = card.validation.rows if card.validation else 0
        self._max_rows = card.training.rows if card.training else 2 * n_validated

    def add(self, inputs: Inputs, table: Table) -> None:
        if self._n_rows > self._max_rows:
            return
        names = [name.strip() for name in table.names]
        if self._card.target in names:  # training left out the rows with no label
            inputs = inputs.take(as_text(table.cells.column(names.index(self._card.target))) != "")
        self._n_parts, self._n_rows = self._n_parts + 1, self._n_rows + len(inputs)
        pickle.dump((inputs.numbers, inputs.categories), self._parts)

    def warn_if_seen(self, origin: str) -> None:
        card = self._card
        if not (self._max_rows if card.training else 1) <= self._n_rows <= self._max_rows:
            return
        self._parts.seek(0)
        parts = [pickle.load(self._parts) for _ in range(self._n_parts)]
        numbers, categories = map(np.concatenate, zip(*parts, strict=True))
        if Inputs(numbers, categories).content_hash() == card.data_hash:
            notices.warning(
                "%s is the %s table of this model, so the results are too good and guarantee "
                "nothing. Use rows that it has not seen%s.",
                origin,
                "training" if card.training else "calibration",
                ", such as those from `train --holdout`" if card.training else "",
            )

    def close(self) -> None:
        self._parts.close()
