"""The columns that scoring adds to a table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from demur._card import Card
from demur._decisions import REASONS, RawDecisions

_PREFIX = "demur_"
_PROBABILITY = "probability_"
_ALWAYS = pa.schema(
    [
        ("prediction", pa.string()),
        ("best_guess", pa.string()),
        ("confidence", pa.float32()),
        ("rejected", pa.bool_()),
        ("reason", pa.string()),
        ("detail", pa.string()),
    ]
)
_AUDIT = pa.schema([("cost", pa.float64()), ("model", pa.string())])


class ScoredColumns:
    """`audit` is the model's content hash, if the audit columns are wanted."""

    def __init__(self, card: Card, *, probabilities: bool, audit: str | None) -> None:
        self._card = card
        self._probabilities = probabilities
        self._audit = audit
        self._words = pa.array([*card.classes, card.reject_label])
        self._reasons = pa.array(REASONS)

    def appended_to(self, schema: pa.Schema) -> pa.Schema:
        fields = [*_ALWAYS, *(_AUDIT if self._audit else [])]
        if self._probabilities:
            fields += [pa.field(_PROBABILITY + name, pa.float32()) for name in self._card.classes]
        taken = {name.strip() for name in schema.names}
        while taken & {field.name for field in fields}:
            fields = [field.with_name(_PREFIX + field.name) for field in fields]
        return pa.schema([*schema, *fields])

    def arrays(self, decided: RawDecisions) -> list[pa.Array]:
        """Text comes as dictionary arrays, so that each word is quoted once and not once a row."""
        coded = pa.DictionaryArray.from_arrays
        n_rows = len(decided.rejected)
        word = np.where(decided.rejected, len(self._card.classes), decided.class_index)
        detail = np.zeros(n_rows, np.int32)
        detail[list(decided.details)] = np.arange(len(decided.details)) + 1
        arrays = [
            coded(word, self._words),
            coded(decided.class_index, self._words),
            pa.array(decided.confidence),
            coded(decided.rejected.astype(np.int8), [False, True]),
            coded(decided.reason_index, self._reasons),
            coded(detail, ["", *decided.details.values()]),
        ]
        if self._audit:
            arrays.append(pa.array(decided.cost, mask=np.isnan(decided.cost)))
            arrays.append(coded(np.zeros(n_rows, np.int8), [self._audit]))
        if self._probabilities and decided.probabilities is not None:
            arrays += [pa.array(column) for column in decided.probabilities.T]
        return arrays


def find_scored(names: Sequence[str]) -> list[list[str]]:
    """For each time that this table was scored, the names of the columns that were added."""
    found = []
    for prefix in (_PREFIX * times for times in range(4)):
        always = [prefix + name for name in _ALWAYS.names]
        if set(always[:4]) <= set(names):
            later = names[names.index(always[0]) :]
            added = {*always, *(prefix + name for name in _AUDIT.names)}
            found.append([n for n in later if n in added or n.startswith(prefix + _PROBABILITY)])
    return found
