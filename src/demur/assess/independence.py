"""Which rows of a table are separate observations, from a 64-bit hash of each row and group."""

import hashlib
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.columns.inputs import Inputs
from demur.columns.kinds.base import distinct
from demur.columns.repeats import repeat_groups
from demur.common.hashing import Hashes, mixed

Numbers = NDArray[np.int32]

_MAX_KEPT_CELLS = 1_000_000
_ROUNDED_BITS = 12


def text_hashes(texts: NDArray[np.object_]) -> Hashes:
    """The same in every process. The empty text has 0."""
    different, indices = distinct(texts)
    digests = (
        hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() if text else bytes(8)
        for text in different
    )
    return np.frombuffer(b"".join(digests), "<u8")[indices]


def input_hashes(inputs: Inputs, is_rounded: bool = False) -> Hashes:
    """Model files hold some of these, so they must never change."""
    numbers = map(_rounded, inputs.numbers.T) if is_rounded else inputs.numbers.T
    return _row_hashes(len(inputs), numbers, map(text_hashes, inputs.categories.T))


def _rounded(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Round to nearly four digits. In binary, no decimal such as 12.35 lies just on an edge."""
    fraction, exponent = np.frexp(numbers)
    return np.ldexp(np.round(fraction * 2**_ROUNDED_BITS), exponent - _ROUNDED_BITS)


def _row_hashes(
    n_rows: int, numbers: Iterable[NDArray[np.float64]], texts: Iterable[Hashes]
) -> Hashes:
    bits = (np.where(np.isnan(each), np.inf, each + 0.0).view(np.uint64) for each in numbers)
    hashes = np.zeros(n_rows, np.uint64)
    for column in chain(bits, texts):
        hashes = mixed(hashes ^ column)
    return hashes


class RowHasher:
    """Hashes a table part by part, and keeps its first rows, to see how it repeats."""

    def __init__(self) -> None:
        self._first: list[tuple[NDArray[Any], Hashes]] = []
        self._n_cells = 0

    def hashes(self, inputs: Inputs, labels: NDArray[np.object_]) -> Hashes:
        texts = np.column_stack([text_hashes(column) for column in (*inputs.categories.T, labels)])
        if self._n_cells < _MAX_KEPT_CELLS:
            self._first.append((inputs.numbers, texts))
            self._n_cells += inputs.numbers.size + texts.size
        return _row_hashes(len(inputs), inputs.numbers.T, texts.T)

    def copies(self, hashes: Hashes) -> Numbers | None:
        """A number for each row, which only copies share. None if there are none.

        Equal rows count as copies unless they repeat by nature among the first rows.
        """
        if _is_first(np.sort(hashes)).all():
            return None
        numbers, texts = map(np.concatenate, zip(*self._first, strict=True))
        among_first = repeat_groups(Inputs(numbers, texts[:, :-1]), texts[:, -1])
        if len(texts) == len(hashes):
            return None if among_first is None else among_first.astype(np.int32)

        pattern = numbered(hashes)
        first = pattern[: len(texts)]
        if among_first is not None:
            first = first[np.unique(among_first, return_index=True)[1]]
        counts = np.bincount(pattern)
        is_natural = np.bincount(first, minlength=len(counts)) > 1
        if is_natural.any() and (factor := np.gcd.reduce(counts)) > 1:
            # The whole table may be there several times, one after the other.
            rank = np.empty(len(hashes), np.int32)
            rank[pattern.argsort(kind="stable")] = np.arange(len(hashes), dtype=np.int32)
            return numbered(np.where(is_natural[pattern], len(counts) + rank // factor, pattern))
        own = len(counts) + np.arange(len(hashes), dtype=np.int32)
        copies = numbered(np.where(is_natural[pattern], own, pattern))
        return None if copies.max() + 1 == len(hashes) else copies


def _is_first(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    return np.append(True, ordered[1:] != ordered[:-1])


def numbered(keys: NDArray[Any]) -> Numbers:
    """Each key's place among the distinct keys, in half the memory of `np.unique`."""
    order = keys.argsort()
    is_first = _is_first(keys[order])
    numbers = np.empty(len(keys), np.int32)
    numbers[order] = is_first.cumsum(dtype=np.int32) - 1
    return numbers


def merged_groups(named: Hashes | None, copies: Numbers | None) -> Numbers | None:
    """Rows of one name are a group, and a group that is a copy of another is one with it.

    Groups that share only some rows stay apart, or a few common rows would chain them all.
    """
    if named is None or not named.any():
        return copies
    groups = numbered(named)
    unnamed = np.flatnonzero(named == 0)
    groups[unnamed] = groups.max() + 1 + np.arange(len(unnamed))
    if copies is not None:
        contents = np.zeros(groups.max() + 1, np.uint64)
        np.add.at(contents, groups, mixed(copies.astype(np.uint64)))
        groups = numbered(contents)[groups]
    groups = numbered(groups)
    return None if groups.max() + 1 == len(groups) else groups


def one_of_each(groups: NDArray[Any], hashes: Hashes) -> NDArray[np.intp]:
    """A row drawn from each group, by a fixed seed, whatever the order of the rows."""
    order = np.lexsort((hashes, groups))
    starts = np.flatnonzero(_is_first(groups[order]))
    return order[starts + np.random.default_rng(0).integers(np.diff(starts, append=len(groups)))]


def table_hash(hashes: Hashes) -> str:
    """The same for the same labelled rows, whatever the file's format and their order."""
    return hashlib.sha256(np.sort(hashes).astype("<u8", copy=False).data).hexdigest()[:16]
