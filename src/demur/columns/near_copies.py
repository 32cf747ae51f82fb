"""Near-copies: rows that share a long text, such as one message labelled by three people.

They are one observation, whatever their other columns say. A short text, or one that training found
`recurring` in unrelated rows, says nothing about whether two rows are the same case.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds.base import distinct
from demur.common.hashing import Hashes

Indices = NDArray[np.int64]

_QUOTATION_OR_SIGNATURE = re.compile(r"(?m)^[ \t]*(?:>.*|--\s*$(?s:.*))")
_MIN_BYTES = 20  # about four English words, or seven Chinese characters
_MAX_JOINED_SHARE = 0.2  # one fold of five


def long_text_keys(texts: NDArray[np.object_]) -> Hashes:
    """Return a 48-bit hash of each long text, ignoring case and spacing, and 0 for a short one.

    Model files hold some of these, so they must never change.
    """
    different, indices = distinct(texts)
    return np.array([_key(text) for text in different], np.uint64)[indices]


def _key(text: str) -> int:
    """The model may ignore a quotation or a signature, so they count only beside a short text."""
    for part in _QUOTATION_OR_SIGNATURE.sub("", text), text:
        plain = " ".join(part.casefold().split()).encode(errors="replace")
        if len(plain) >= _MIN_BYTES:
            return int.from_bytes(hashlib.blake2b(plain, digest_size=6).digest())
    return 0


def text_columns(card: Card, inputs: Inputs) -> dict[str, NDArray[np.object_]]:
    names = (name for name, kind in card.kinds.items() if kind.name == "text")
    return {name: inputs.categories[:, card.categories.index(name)] for name in names}


def text_keys(card: Card, inputs: Inputs) -> Hashes:
    """Return [rows, text columns] of keys, with 0 where a text is short or recurs by nature."""
    columns, known = text_columns(card, inputs), card.training and card.training.texts
    keys = np.zeros((len(inputs), len(columns)), np.uint64)
    for at, (name, texts) in enumerate(columns.items()):
        if not (known and name in known.recurring_columns):
            keys[:, at] = long_text_keys(texts)
    if known:
        keys[np.isin(keys, known.boilerplate_keys())] = 0
    return keys


def near_copy_groups(columns: Iterable[Hashes], copies: NDArray[Any] | None) -> Indices | None:
    """Return a number for each row, which copies and near-copies share, or None if there are none.

    Args:
        columns: the keys of each text column.
        copies: a number for each row, which its exact copies share.
    """
    shared = [groups for groups in map(_sharing_a_key, columns) if groups is not None]
    joined = copies
    for groups in sorted(shared, key=lambda groups: (np.bincount(groups)[groups] > 1).sum()):
        joined = joined_groups(joined, groups)  # the column that repeats most is never split
    return joined


def _sharing_a_key(keys: Hashes) -> Indices | None:
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_shared = (keys != 0) & (counts > 1)[groups]
    if not is_shared.any():
        return None
    return _numbered(np.where(is_shared, groups, len(counts) + np.arange(len(keys))))


def joined_groups(groups: NDArray[Any] | None, copies: NDArray[Any] | None) -> Indices | None:
    """Return groups that keep together both the rows of a group and the copies of a row.

    Groups that share a copy become one. Where that would chain a large part of the table, as when
    the groups are annotators, the copies move to one of their groups instead.
    """
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    if groups is None or copies is None:
        return copies if groups is None else groups
    n_rows, size = len(groups), groups.max() + copies.max() + 2
    links = coo_array((np.ones(n_rows), (groups, groups.max() + 1 + copies)), (size, size))
    joined = connected_components(links, directed=False)[1][groups]
    limit = max(_MAX_JOINED_SHARE * n_rows, 2 * np.bincount(groups).max())
    is_chained = np.bincount(joined)[joined] > min(limit, n_rows - 1)
    return _numbered(np.where(is_chained, size + lowest_of_copies(groups, copies), joined))


def lowest_of_copies(values: NDArray[Any], copies: NDArray[Any] | None) -> NDArray[Any]:
    """Give each row the lowest value among its copies, such as the earliest time."""
    if copies is None:
        return values
    lowest = np.full(copies.max() + 1, values.max())
    np.minimum.at(lowest, copies, values)
    return lowest[copies]


def _numbered(keys: NDArray[Any]) -> Indices:
    return np.unique(keys, return_inverse=True)[1]
