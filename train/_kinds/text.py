"""Free text: its words, and its pairs of words."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from demur.card.columns import Kind
from demur.columns.kinds.base import Cells
from demur.columns.kinds.text import Text, chunks_of, words_of
from demur.common.errors import InputError, Option, notices, quoted
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.export.graph.kinds.text import write_terms
from demur.train._kinds.base import Derived, Encoder, Evidence, Material, Role, left_out
from demur.train._rows import Indices

MIN_ROWS = 5  # a rarer word could be a name or a number of one person, so it is never stored
_MAX_WORDS = 30_000
_MAX_TERMS = 100_000
_MAX_WEIGHTS = 3_000_000  # terms times classes, over all columns
_MIN_WORDY_CATEGORIES = 30
_FRAGMENT_LENGTHS = (3, 4, 5)
_RARE_MARKS = "«»„\u061f\u061b"  # no separators, but a word is the same with them around it
_TURKISH_LOWER, _TURKISH_UPPER = str.maketrans("Iİ", "\u0131i"), str.maketrans("i", "İ")
_GREEK_CAPITALS = {ord(letter): unicodedata.normalize("NFD", letter)[0] for letter in "ΆΈΉΊΌΎΏ"}
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters, in runs longer than a word.
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{7}")


def recognise(column: Evidence) -> Role | None:
    if column.stated not in (None, "text"):
        return None
    n_distinct, sample = len(column.counts), column.sample
    is_varied = n_distinct > max(20, 0.3 * column.n_filled)
    if (is_varied or column.stated) and sum(map(bool, map(_UNSPACED.search, sample))) > len(
        sample
    ) / 3:
        notices.warning(
            "The column %s is in a script without spaces between its words, and demur finds words "
            "by spaces. To make use of it, put spaces in with a word segmenter.",
            quoted(column.name),
        )
        if not column.stated and n_distinct > 0.9 * column.n_filled:
            return left_out("text without spaces")
    n_words = _mean_words(sample)
    is_text = (n_words >= 5 and n_distinct > 8) or (n_words >= 1.5 and is_varied)
    return Role("categories", Kind(name="text")) if is_text or column.stated else None


def _mean_words(texts: list[str]) -> float:
    """Of words of letters, which the parts of an ID are not."""
    words = (word for text in texts for chunk in chunks_of(text) for word in words_of(chunk))
    return sum(not re.search(r"\d", word) for word in words) / max(len(texts), 1)


@dataclass(frozen=True)
class Words:
    """The terms are the words and then the pairs. Words that are not known are passed over.

    Attributes:
        forms: the term of each spelling of a word.
        pairs: in order, the first word's term times the number of words, plus the second's.
        is_counted: whether the number of words is a feature too.
    """

    levels: ClassVar[None] = None
    names: list[str]
    words: list[str]
    forms: dict[str, int]
    pairs: Indices
    is_counted: bool

    @property
    def n_codes(self) -> list[int]:
        return []

    @property
    def n_terms(self) -> int:
        return len(self.words) + len(self.pairs)

    def encode(self, *columns: Cells) -> Derived:
        n_rows = len(columns[0])
        typed, form, row = _tokens(columns[0])
        word = np.array([self.forms.get(text, -1) for text in typed], np.int64)[form]
        word, row = word[word >= 0], row[word >= 0]
        keys, key_rows = _pairs(word, row, len(self.words))
        at = np.searchsorted(self.pairs, keys)
        is_known = np.append(self.pairs, -1)[at] == keys
        terms = np.concatenate([word, len(self.words) + at[is_known]]).astype(np.int32)
        places = np.concatenate([row, key_rows[is_known]]), terms
        counts = csr_array((np.ones(len(terms), np.float32), places), (n_rows, self.n_terms))
        n_words = np.bincount(row, minlength=n_rows)
        return Derived([np.where(n_words, n_words, np.nan)] * self.is_counted, terms=[counts])

    def write(self, raw: RawColumns) -> DerivedTensors:
        return write_terms(raw, self.names[0], self, is_counted=self.is_counted)

    @cached_property
    def spellings(self) -> csr_array:
        """[terms, fragments], in which each word's row has a length of at most 1."""
        fragments: dict[str, int] = {}
        rows, columns, sizes = [], [], []
        for term, word in enumerate(f" {word} " for word in self.words):
            runs = (word[at : at + n] for n in _FRAGMENT_LENGTHS for at in range(len(word) - n + 1))
            found = [fragments.setdefault(run, len(fragments)) for run in dict.fromkeys(runs)]
            rows += [term] * len(found)
            sizes += [len(found) ** -0.5] * len(found)
            columns += found
        shared = csr_array((sizes, (rows, columns)), (self.n_terms, len(fragments)), np.float32)
        return shared[:, np.bincount(columns) > 1]


def fit(material: Material) -> list[Encoder]:
    """The words of a column of many categories count too, as in the names of jobs or firms."""
    wordy = [
        (column, cells)
        for column, cells in material.columns
        if isinstance(column, Text)
        or (len(column.known) >= _MIN_WORDY_CATEGORIES and _mean_words(column.known[:500]) >= 1.5)
    ]
    n_terms = min(_MAX_TERMS, _MAX_WEIGHTS // len(material.card.classes) // max(len(wordy), 1))
    encoders: list[Encoder] = []
    for column, cells in wordy:
        if words := _learn(column.name, cells, n_terms, is_counted=isinstance(column, Text)):
            encoders.append(words)
        elif isinstance(column, Text):
            notices.warning(
                "No word of %s is in %d rows, so it is of no use.", quoted(column.name), MIN_ROWS
            )
    if not encoders and all(isinstance(column, Text) for column, _ in material.columns):
        raise InputError(
            f"there is only text to learn from, and none of its words is in {MIN_ROWS} rows. Add "
            "rows, or give a column whose cells recur to ",
            Option("categorical"),
            ".",
        )
    return encoders


def _learn(name: str, cells: Cells, n_terms: int, *, is_counted: bool) -> Words | None:
    typed, form, row = _tokens(cells)
    ids: dict[str, int] = {}
    is_turkish = sum("\u0131" in text for text in typed) > len(typed) / 50
    lower, upper = (_TURKISH_LOWER, _TURKISH_UPPER) if is_turkish else ({}, {})
    folded = (unicodedata.normalize("NFC", text).translate(lower).lower() for text in typed)
    folded = (text.strip(_RARE_MARKS) or text for text in folded)
    word_of_form = np.array([ids.setdefault(text, len(ids)) for text in folded], np.int64)
    kept = _commonest(word_of_form[form], row, min(_MAX_WORDS, n_terms * 2 // 3))
    if not len(kept):
        return None
    term = np.full(len(ids), -1)
    term[kept] = np.arange(len(kept))
    words = np.array(list(ids), object)[kept].tolist()
    cases = [_cases(word, upper) for word in words]
    forms = {
        unicodedata.normalize(accents, cased[case]): at
        for case in range(len(cases[0]))
        for accents in ("NFD", "NFC")
        for at, cased in enumerate(cases)
    }
    forms |= {t: at for t, at in zip(typed, term[word_of_form].tolist(), strict=True) if at >= 0}
    word = term[word_of_form][form]
    pairs = _commonest(*_pairs(word[word >= 0], row[word >= 0], len(words)), n_terms - len(words))
    return Words([name], words, forms, np.sort(pairs), is_counted)


def _cases(word: str, upper: dict[int, int]) -> list[str]:
    """The ways to type a word. A later one wins where two words share it."""
    capitals, first = word.translate(upper).upper(), word[0].translate(upper) + word[1:]
    return [capitals.translate(_GREEK_CAPITALS), capitals, first.capitalize(), word]


def _tokens(cells: Cells) -> tuple[list[str], Indices, NDArray[Any]]:
    """The different words as typed. Then, for each word in order, which it is and its row."""
    forms: dict[str, int] = {}
    known: dict[str, list[int]] = {}

    def read(chunk: str) -> list[int]:
        if chunk not in known:
            known[chunk] = [forms.setdefault(word, len(forms)) for word in words_of(chunk)]
        return known[chunk]

    rows = [np.fromiter(chain.from_iterable(map(read, chunks_of(c))), np.int32) for c in cells]
    row = np.repeat(np.arange(len(rows), dtype=np.int32), [len(each) for each in rows])
    return list(forms), np.concatenate([*rows, row[:0]]), row


def _pairs(word: Indices, row: Indices, n_words: int) -> tuple[Indices, Indices]:
    in_one_row = row[:-1] == row[1:]
    return (word[:-1] * n_words + word[1:])[in_one_row], row[1:][in_one_row]


def _commonest(keys: Indices, rows: Indices, limit: int) -> Indices:
    """The keys that the most rows have, and at least MIN_ROWS."""
    n_rows = int(rows.max(initial=0)) + 1
    found = np.sort(keys * n_rows + rows)
    values, counts = np.unique(found[np.diff(found, prepend=-1) > 0] // n_rows, return_counts=True)
    return values[(-counts).argsort(kind="stable")[: min(limit, np.sum(counts >= MIN_ROWS))]]
