"""The columns that scoring adds to a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.policy.shortlist import SEPARATOR
from demur.runtime.decisions import REASONS, Contribution, RawDecisions
from demur.tables.arrays import from_numpy, from_texts

_PREFIX = "demur_"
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
_ADDED = "|".join(
    [*_ALWAYS.names, "shortlist", r"because_\d+", "decision_id", *_AUDIT.names, "probability_.*"]
)


@dataclass(frozen=True, kw_only=True)
class ScoredColumns:
    """`audit` is the model's content hash, if the audit columns are wanted."""

    probabilities: bool
    n_reasons: int
    audit: str | None
    logged: bool

    def appended_to(self, schema: pa.Schema, card: Card) -> pa.Schema:
        texts = ["shortlist"] if card.shortlist else []
        texts += [f"because_{rank + 1}" for rank in range(self.n_reasons)]
        if self.logged:
            texts.append("decision_id")
        fields = [*_ALWAYS, *(pa.field(name, pa.string()) for name in texts)]
        fields += _AUDIT if self.audit else []
        if self.probabilities:
            fields += [pa.field(f"probability_{name}", pa.float32()) for name in card.classes]
        taken = {name.strip() for name in schema.names}
        while taken & {field.name for field in fields}:
            fields = [field.with_name(_PREFIX + field.name) for field in fields]
        return pa.schema([*schema, *fields])

    def arrays(
        self,
        card: Card,
        decided: RawDecisions,
        because: list[list[Contribution]] | None,
        ids: Sequence[str] | None,
    ) -> list[pa.Array]:
        n_rows, words = len(decided.rejected), from_texts([*card.classes, card.reject_label])
        detail = np.zeros(n_rows, np.int32)
        detail[list(decided.details)] = np.arange(len(decided.details)) + 1
        arrays = [
            _coded(np.where(decided.rejected, len(card.classes), decided.class_index), words),
            _coded(decided.class_index, words),
            from_numpy(decided.confidence),
            _coded(decided.rejected.astype(np.int8), from_numpy(np.array([False, True]))),
            _coded(decided.reason_index, from_texts(REASONS)),
            _coded(detail, from_texts(["", *decided.details.values()])),
        ]
        if card.shortlist and (lists := decided.in_words(card).shortlist) is not None:
            arrays.append(from_texts(map(SEPARATOR.join, lists)))
        for rank in range(self.n_reasons):
            arrays.append(from_texts(str(row[rank]) if row[rank:] else "" for row in because or ()))
        if ids is not None:
            arrays.append(from_texts(ids))
        if self.audit:
            arrays.append(from_numpy(decided.cost, np.isnan(decided.cost)))
            arrays.append(_coded(np.zeros(n_rows, np.int8), from_texts([self.audit])))
        if self.probabilities and decided.probabilities is not None:
            arrays += map(from_numpy, np.ascontiguousarray(decided.probabilities.T))
        return arrays


def _coded(indices: NDArray[np.integer], values: pa.Array) -> pa.Array:
    """As a dictionary array, so that each word is quoted once and not once a row."""
    return pa.DictionaryArray.from_arrays(from_numpy(indices), values)


def find_scored(names: Sequence[str]) -> list[list[str]]:
    """For each time that this table was scored, the names of the columns that were added."""
    found = []
    for prefix in (_PREFIX * times for times in range(4)):
        if {prefix + name for name in _ALWAYS.names[:4]} <= set(names):
            later = names[names.index(prefix + "prediction") :]
            found.append([name for name in later if re.fullmatch(f"{prefix}({_ADDED})", name)])
    return found
