"""Finds the long texts that unrelated training rows share, which so make no near-copies."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from demur.columns.near_copies import long_text_keys
from demur.common.hashing import Hashes

_MIN_BOILERPLATE_ROWS, _MIN_BOILERPLATE_SHARE = 20, 0.02
_MAX_COPIES = 50  # more training rows than this share boilerplate, however long the table is
_MAX_BOILERPLATE = 1000
_MAX_TEXTS, _MAX_WORDS = 3000, 40  # from which the chance of a wording is estimated
_WORDING_MARGIN = 150  # pairs of words make a template's texts seem rarer than they are
_MIN_PAIRS, _MIN_KAPPA = 200, 0.1


@dataclass(frozen=True)
class RecurringTexts:
    """The text columns whose texts recur by nature, and the keys of the others' boilerplate."""

    columns: list[str]
    boilerplate: Hashes


def identifying_keys(
    columns: Mapping[str, NDArray[np.object_]], labels: NDArray[Any]
) -> tuple[Hashes, RecurringTexts]:
    """Return [rows, columns] of keys, with 0 where a text is short or recurs by nature."""
    keys, recurring = np.zeros((len(labels), len(columns)), np.uint64), []
    boilerplate = [np.empty(0, np.uint64)]
    for at, (name, texts) in enumerate(columns.items()):
        own = long_text_keys(texts)
        common = _find_boilerplate(own)
        kept = (own != 0) & ~np.isin(own, common)
        if _is_formulaic(texts[kept], own[kept]) or _labels_are_unrelated(own[kept], labels[kept]):
            recurring.append(name)
        else:
            keys[kept, at] = own[kept]
            boilerplate.append(common)
    return keys, RecurringTexts(recurring, np.concatenate(boilerplate))


def _find_boilerplate(keys: Hashes) -> Hashes:
    found, counts = np.unique(keys[keys != 0], return_counts=True)
    limit = np.clip(_MIN_BOILERPLATE_SHARE * len(keys), _MIN_BOILERPLATE_ROWS, _MAX_COPIES)
    commonest = (-counts).argsort(kind="stable")[:_MAX_BOILERPLATE]
    return found[commonest[counts[commonest] > limit]]


def _n_equal_pairs(keys: NDArray[Any]) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _is_formulaic(texts: NDArray[np.object_], keys: Hashes) -> bool:
    """Whether the wording is so predictable, as in templates, that chance explains the repeats.

    A text's chance is that of its pairs of adjacent words, among those of the other texts.
    """
    if len(keys) < 2:
        return False
    different = texts[np.unique(keys, return_index=True)[1][:_MAX_TEXTS]]
    wordings = [list(pairwise(["", *t.casefold().split()[:_MAX_WORDS], ""])) for t in different]
    pairs = Counter(chain.from_iterable(wordings))
    firsts = Counter(first for first, _ in chain.from_iterable(wordings))
    chances = [
        np.prod([(pairs[pair] - 1) / max(firsts[pair[0]] - 1, 1) for pair in wording])
        for wording in wordings
    ]
    n_expected = np.median(chances) * len(keys) * (len(keys) - 1) / 2
    return bool(_WORDING_MARGIN * n_expected > max(_n_equal_pairs(keys), 1))


def _labels_are_unrelated(keys: Hashes, labels: NDArray[Any]) -> bool:
    """Whether rows that share a text agree on the label hardly more often than any two of them."""
    _, texts, counts = np.unique(keys, return_inverse=True, return_counts=True)
    if (n_pairs := _n_equal_pairs(texts)) < _MIN_PAIRS:
        return False
    classes = np.unique(labels, return_inverse=True)[1]
    shares = np.bincount(classes, counts[texts] - 1) / (2 * n_pairs)
    agreement = _n_equal_pairs(texts * len(shares) + classes) / n_pairs
    return bool(agreement - shares @ shares < _MIN_KAPPA * (1 - shares @ shares))
