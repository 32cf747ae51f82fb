"""Recognises rows that a model was trained or calibrated on."""

import math
import pickle
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from demur.assess.independence import Hashes, input_hashes
from demur.card.schema import Card
from demur.card.training import Fingerprints, TrainingTexts
from demur.columns.inputs import Inputs
from demur.columns.near_copies import text_keys
from demur.columns.recurring import RecurringTexts
from demur.common.errors import Option, notices
from demur.tables.cells import as_text
from demur.tables.table import Table

_MIN_FINGERPRINTS = 256
_ROWS_A_FINGERPRINT = 32  # so that 200 rows of any training table are nearly always noticed
_LEAST_SEEN_SHARE = 0.01  # of a table's rows. Fewer than that hardly change its figures
_STILL_DISTINCT = 0.99
_CHANCE_MARGIN = 3  # for rows that repeat more often later than they did in training
_MAX_RECURRING = 0.25  # of new rows may repeat a training text, as common questions do


def fingerprints_of(inputs: Inputs, tables: NDArray[np.integer]) -> Fingerprints | None:
    """Of rows that occur once, since a row that repeats by nature will also come again.

    `inputs` holds no copies, and `tables` says which table each row is from. A row that is in two
    tables is still one row, and every table gets its share of the fingerprints. Where
    rounded numbers still tell the rows apart, those are hashed, since saving a table may round it.
    """
    exact, rounded = (_short_hashes(inputs, is_rounded) for is_rounded in (False, True))
    is_rounded = len(np.unique(rounded)) >= _STILL_DISTINCT * len(np.unique(exact))
    every = rounded if is_rounded else exact
    _, first, index = np.unique(every, return_index=True, return_inverse=True)
    every, tables = (x[tables == tables[first][index]] for x in (every, tables))
    hashes, first, counts = np.unique(every, return_index=True, return_counts=True)
    single, source = hashes[counts == 1], tables[first][counts == 1]
    if not len(single):
        return None
    # Good and Turing: the rows seen once have about 2 * (those seen twice) / rows of the mass.
    chance = 2 * (np.count_nonzero(counts == 2) + 1) / len(every) / len(single)
    shares = [single[source == at] for at in np.unique(source)]
    at_least = max(_MIN_FINGERPRINTS // len(shares), 32)
    kept = _as_text(np.concatenate([_sample(some, at_least) for some in shares]))
    return Fingerprints(hashes=kept, chance=float(f"{chance:.2g}"), is_rounded=is_rounded)


def training_texts(keys: Hashes, recurring: RecurringTexts) -> TrainingTexts | None:
    """Return what the card keeps of the training rows' text keys, or None if they have no text."""
    if not keys.size:
        return None
    others = np.unique(keys[keys != 0])
    return TrainingTexts(
        recurring_columns=recurring.columns,
        boilerplate=_as_text(recurring.boilerplate),
        hashes=_as_text(_sample(others, _MIN_FINGERPRINTS)),
        distinct=len(others),
    )


def _sample(sorted_hashes: Hashes, at_least: int) -> Hashes:
    """Return the lowest hashes, which are a random sample of their rows."""
    return sorted_hashes[: max(len(sorted_hashes) // _ROWS_A_FINGERPRINT, at_least)]


def _as_text(hashes: Hashes) -> str:
    return " ".join(f"{value:x}" for value in hashes.tolist())


def _from_text(listed: str) -> Hashes:
    return np.array([int(text, 16) for text in listed.split()], np.uint64)


def _short_hashes(inputs: Inputs, is_rounded: bool) -> Hashes:
    return input_hashes(inputs, is_rounded) >> np.uint64(16)


class TrainingRowsCheck:
    """Finds the whole training table by its hash, or a part by its rows' or texts' fingerprints."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._whole = _WholeTable(card)
        self._prints = card.training.fingerprints if card.training else None
        self._hashes = _from_text(self._prints.hashes if self._prints else "")
        self._is_found, self._n_rows = np.zeros(len(self._hashes), bool), 0
        self._texts = _KnownTexts(card)

    def add(self, inputs: Inputs, table: Table) -> None:
        self._texts.add(inputs)
        inputs = inputs.scored(self._card)
        self._whole.add(inputs, table)
        self._n_rows += len(inputs)
        if self._prints:
            self._is_found |= np.isin(self._hashes, _short_hashes(inputs, self._prints.is_rounded))

    def warn_if_seen(self, origin: str, model: str = "this model") -> bool:
        training = self._card.training
        if self._whole.matches():
            finding = f"is the {'training' if training else 'calibration'} table"
        elif share := self._share_found():
            amount = f"about {share:.0%}" if share >= 0.01 else "some"
            finding = f"holds {amount} of the training rows"
        elif share := self._texts.share_found():
            finding = f"repeats, in about {share:.0%} of its rows, a text from the training rows"
        else:
            return False
        notices.warning(
            "%s %s of %s, so the results are too good and guarantee nothing. Use rows that it has "
            "not seen%s%s.",
            origin,
            finding,
            model,
            *(
                (", such as those that training sets aside with ", Option("holdout"))
                if training
                else ("", "")
            ),
        )
        return True

    def _share_found(self) -> float:
        """Return the share of the training rows that the table holds.

        It is 0 if new rows could match so many by chance, or if they are too few to matter.
        """
        if not (self._prints and self._card.training):
            return 0
        each = -math.expm1(-_CHANCE_MARGIN * self._prints.chance * self._n_rows)
        expected, n_found = each * len(self._hashes), np.count_nonzero(self._is_found)
        share = n_found / len(self._hashes)
        is_beyond_chance = n_found > expected + 4 * expected**0.5 + 2
        matters = share * self._card.training.rows >= _LEAST_SEEN_SHARE * self._n_rows
        return share if is_beyond_chance and matters else 0

    def close(self) -> None:
        self._whole.close()


class _KnownTexts:
    """Estimates the share of rows whose long text was trained on, from the card's sample."""

    def __init__(self, card: Card) -> None:
        self._card = card
        texts = card.training.texts if card.training else None
        self._sample = _from_text(texts.hashes if texts else "")
        self._n_distinct = texts.distinct if texts else 0
        self._is_found = np.zeros(len(self._sample), bool)
        self._n_rows = self._n_matching = 0

    def add(self, inputs: Inputs) -> None:
        if not len(self._sample):
            return
        keys = text_keys(self._card, inputs)
        self._is_found |= np.isin(self._sample, keys)
        self._n_matching += int(np.isin(keys, self._sample).any(axis=1).sum())
        self._n_rows += len(inputs)

    def share_found(self) -> float:
        """0 unless it is clearly more than new rows would repeat by nature."""
        if not (n_found := np.count_nonzero(self._is_found)):
            return 0
        sampled = len(self._sample) / self._n_distinct
        share = self._n_matching / sampled / self._n_rows
        at_least = share * (1 - 2 * math.sqrt((1 - sampled) / n_found))
        return min(share, 1) if at_least > _MAX_RECURRING else 0


class _WholeTable:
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

    def matches(self) -> bool:
        if not (self._max_rows if self._card.training else 1) <= self._n_rows <= self._max_rows:
            return False
        self._parts.seek(0)
        parts = [pickle.load(self._parts) for _ in range(self._n_parts)]
        numbers, categories = map(np.concatenate, zip(*parts, strict=True))
        return Inputs(numbers, categories).content_hash() == self._card.data_hash

    def close(self) -> None:
        self._parts.close()
