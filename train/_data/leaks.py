"""Warns of columns that give the target away, as one does that is filled in after the decision.

A column may give away the whole target, or one class. It does the second if it has a sign that
most rows of that class show, and hardly any others: being filled in, a value, a word or a range.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from demur.card.columns import MISSING_MARKERS
from demur.columns.kinds.base import CardColumn, Cells, distinct
from demur.common.errors import Option, notices, quoted
from demur.train._data.encoding import Encoding
from demur.train._kinds.alphabet import UNSPACED
from demur.train._kinds.base import Material
from demur.train._rows import Indices, Rows

_MAX_ROWS = 20_000
_MAX_CHARACTERS = 2000  # of one text
_MOST, _HALF = 0.9, 0.5  # of a class's rows
_MAX_MISTAKES = 0.05  # as a share of those that a sign unrelated to the class would make
_MAX_MISTAKES_OF_A_RIVAL = 0.25
_MAX_MISTAKES_ON_THE_TARGET = 0.1  # as a share of those of guessing the commonest class
_MIN_ROWS = 8
_MIN_SURPRISE = 16  # minus the log of the chance that so many rows have one class
_WORD = re.compile(rf"{UNSPACED.pattern}|[^\W_]+")


class _Sign(NamedTuple):
    """`how` completes the sentence "The column gives the class away"."""

    label: int
    how: str


@dataclass(frozen=True)
class _Classes:
    labels: Indices
    names: list[str]
    sizes: Indices

    def counts(self, has_sign: NDArray[np.bool_]) -> Indices:
        return np.bincount(self.labels[has_sign], minlength=len(self.names))

    def are_given_away(
        self,
        label: Indices,
        n_right: Indices,
        n_with_sign: Indices,
        min_recall: float | NDArray[np.float64] = _MOST,
        max_mistakes: float = _MAX_MISTAKES,
    ) -> NDArray[np.bool_]:
        """For each sign, whether it gives its class away. `n_right` of its rows have that class."""
        prior = self.sizes[label].clip(1) / len(self.labels)
        return (
            (n_right >= np.maximum(min_recall * self.sizes[label], _MIN_ROWS))
            & (n_with_sign - n_right <= max_mistakes * (1 - prior) * n_with_sign)
            & (-n_right * np.log(prior) > _MIN_SURPRISE)
        )


def warn_of_leaks(material: Material, encoding: Encoding, rows: Rows) -> None:
    """Warn once of each column, or pair of dates, that gives the target or a class away."""
    card, findings = material.card, {}
    labels = material.labels[material.once]
    for name, sign in _class_giveaways(material.columns, labels, card.classes).items():
        findings[quoted(name)] = f"the class {quoted(card.classes[sign.label])} away, {sign.how}"
    names, sources = card.numbers + card.categories, encoding.sources(material.inputs)
    for pair in np.vstack([sources.numbers, sources.codes])[giveaways(rows)]:
        findings[" with ".join(quoted(names[at]) for at in dict.fromkeys(pair))] = "the target away"
    for columns, finding in findings.items():
        notices.warning(
            "The column %s alone nearly gives %s. If it is not known before the decision is made, "
            "it is a leak: leave it out with %s.",
            *(columns, finding, Option("ignore")),
        )


def giveaways(rows: Rows) -> list[int]:
    """The features that alone avoid nine tenths of the mistakes of guessing the commonest class.

    The numbers come first, then the codes. Each row is guessed from other rows only, so a
    column of unique values is no giveaway.
    """
    sample = np.random.default_rng(0).permutation(len(rows.labels))[:_MAX_ROWS]
    labels = rows.labels[sample]
    commonest = np.bincount(labels).argmax()
    baseline = np.sum(labels != commonest)
    if baseline < _MIN_ROWS:
        return []
    half = np.arange(len(labels)) % 2 == 0
    found = []
    for j, column in enumerate([*rows.numbers.T, *rows.codes.T]):
        cells = column[sample] if j >= rows.numbers.shape[1] else _bins(column[sample], rows)
        cells = np.unique(cells, return_inverse=True)[1]
        mistakes = 0
        for train in (half, ~half):
            votes = np.zeros((cells.max() + 1, rows.n_classes), dtype=np.float32)
            votes[:, commonest] = 0.5
            np.add.at(votes, (cells[train], labels[train]), 1)
            mistakes += np.sum(votes.argmax(1)[cells[~train]] != labels[~train])
        if mistakes <= _MAX_MISTAKES_ON_THE_TARGET * baseline:
            found.append(j)
    return found


def _bins(column: NDArray[np.float32], rows: Rows) -> NDArray[np.int64]:
    """A bin for each number, and one for the missing. Few distinct values get a bin each."""
    present = np.sort(column[~np.isnan(column)])
    n_bins = max(min(len(present) // 12, 1000), 2 * rows.n_classes)
    edges = np.unique(present)
    if len(edges) > n_bins:
        edges = present[np.arange(n_bins) * len(present) // n_bins]
    return np.where(np.isnan(column), -1, np.searchsorted(edges, column, side="right"))


def _class_giveaways(
    columns: list[tuple[CardColumn, Cells]], labels: Indices, names: list[str]
) -> dict[str, _Sign]:
    """Return, by column, the first sign that gives a class away."""
    sample = np.random.default_rng(0).permutation(len(labels))[:_MAX_ROWS]
    classes = _Classes(labels[sample], names, np.bincount(labels[sample], minlength=len(names)))
    columns = [(column, cells[sample]) for column, cells in columns]
    measures = {c.name: c.measure(cells) for c, cells in columns if not c.is_prose}
    by_range = _by_range({n: m for n, m in measures.items() if m.dtype != object}, classes)
    found = {}
    for column, cells in columns:
        signs = [*_by_cell(column, cells, classes), *by_range.get(column.name, [])]
        n_given_away = classes.sizes[list({sign.label for sign in signs})].sum()
        # In a table's only column, a word that marks one class is what there is to learn.
        if signs and (len(columns) > 1 or n_given_away > _MOST * len(sample)):
            found[column.name] = signs[0]
    return found


def _by_cell(column: CardColumn, cells: Cells, classes: _Classes) -> Iterator[_Sign]:
    """Yield each class that the cells give away, and how."""
    if cells.dtype == object:
        texts, codes = distinct(cells)
        is_empty = np.array([text in MISSING_MARKERS for text in texts])[codes]
    else:
        codes, is_empty = np.unique(cells, return_inverse=True)[1], np.isnan(cells)
    every_class = np.arange(len(classes.names))
    signs = [
        (~is_empty, _HALF, "by being filled in"),
        (is_empty, _HALF, "by being empty"),
        (codes != np.bincount(codes).argmax(), _MOST, "by its value"),
    ]
    for has_sign, min_recall, how in signs:
        found = classes.are_given_away(
            every_class, classes.counts(has_sign), has_sign.sum(), min_recall
        )
        yield from (_Sign(label, how) for label in np.flatnonzero(found).tolist())
    yield from (_Sign(label, "by its value") for label in _by_value(codes, classes))
    if cells.dtype == object and (column.is_prose or not column.is_raw_text):  # text or categories
        yield from _by_word(texts, codes, classes)


def _by_value(codes: Indices, classes: _Classes) -> list[int]:
    """Return the classes that have values of their own.

    Each half of the rows is guessed from the other, so a column of unique values gives none away.
    """
    labels, n_classes = classes.labels, len(classes.names)
    guesses, half = np.full(len(labels), -1), np.arange(len(labels)) % 2 == 0
    for seen in half, ~half:
        pairs, counts = np.unique(codes[seen] * n_classes + labels[seen], return_counts=True)
        values, of_class = np.divmod(pairs, n_classes)
        is_pure = counts >= _MOST * np.bincount(codes[seen])[values]
        class_of_value = np.full(codes.max() + 1, -1)
        class_of_value[values[is_pure]] = of_class[is_pure]
        guesses[~seen] = class_of_value[codes[~seen]]
    n_guessed = np.bincount(guesses[guesses >= 0], minlength=n_classes)
    found = classes.are_given_away(
        np.arange(n_classes), classes.counts(guesses == labels), n_guessed
    )
    return np.flatnonzero(found).tolist()


def _by_word(texts: list[str], codes: Indices, classes: _Classes) -> Iterator[_Sign]:
    """Yield each class that a word gives away. Its own name needs to be in only half its rows."""
    names = [" ".join(_words_of(name)) for name in classes.names]
    phrases = [name for name in names if " " in name]
    terms = [_terms_of(text, phrases) for text in texts]
    by_row = [terms[code] for code in codes]
    words, word_codes = distinct(np.array(list(chain.from_iterable(by_row)), object))
    labels = np.repeat(classes.labels, list(map(len, by_row)))
    pairs, n_right = np.unique(word_codes * len(names) + labels, return_counts=True)
    word, label = np.divmod(pairs, len(names))
    is_name = np.array(words, object)[word] == np.array(names, object)[label]
    found = classes.are_given_away(
        label, n_right, np.bincount(word_codes)[word], np.where(is_name, _HALF, _MOST)
    )
    for at in np.flatnonzero(found):
        yield _Sign(int(label[at]), f"by the word {quoted(words[word[at]])}")


def _words_of(text: str) -> list[str]:
    return [match[0] for match in _WORD.finditer(text.casefold())]


def _terms_of(text: str, phrases: list[str]) -> list[str]:
    """Return the distinct words at both ends of a text, and those of the phrases that it has."""
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[: _MAX_CHARACTERS // 2]} {text[-_MAX_CHARACTERS // 2 :]}"
    words = _words_of(text)
    spaced = f" {' '.join(words)} "
    return [*dict.fromkeys(words), *(phrase for phrase in phrases if f" {phrase} " in spaced)]


def _by_range(columns: dict[str, NDArray[np.float64]], classes: _Classes) -> dict[str, list[_Sign]]:
    """Return, by column, the classes that have a range of its numbers to themselves.

    A class that stands apart in several columns does so by nature, as a large species does.
    """
    every_class = np.arange(len(classes.names))
    counts = {name: _rows_in_ranges(numbers, classes) for name, numbers in columns.items()}
    n_rivals = sum(
        classes.are_given_away(every_class, *each, max_mistakes=_MAX_MISTAKES_OF_A_RIVAL)
        for each in counts.values()
    )
    found = {
        name: np.flatnonzero(classes.are_given_away(every_class, *each) & (n_rivals == 1))
        for name, each in counts.items()
    }
    return {name: [_Sign(int(at), "by its value") for at in each] for name, each in found.items()}


def _rows_in_ranges(numbers: NDArray[np.float64], classes: _Classes) -> tuple[Indices, Indices]:
    """For the range of the middle 95% of each class, count that class's rows in it, and all."""
    order = np.argsort(numbers)  # missing ones come last
    labels, sizes = classes.labels, classes.sizes
    by_class = numbers[order[np.argsort(labels[order], kind="stable")]]
    starts, trimmed = np.cumsum(sizes) - sizes, sizes // 40
    low = by_class.take(starts + trimmed, mode="clip")
    high = by_class.take(starts + sizes - 1 - trimmed, mode="clip")
    in_order = numbers[order]
    n_inside = np.searchsorted(in_order, high, "right") - np.searchsorted(in_order, low, "left")
    return classes.counts((numbers >= low[labels]) & (numbers <= high[labels])), n_inside
