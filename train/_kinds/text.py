"""Free text: its common words, their pairs, and the fragments of all its words."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from demur.card.columns import Kind
from demur.columns.kinds.base import Cells
from demur.columns.kinds.text import Text, chunks_of
from demur.export.graph.kinds.base import DerivedTensors, RawColumns
from demur.export.graph.kinds.letters import PLACE_VALUES, Alphabet
from demur.export.graph.kinds.letters import Role as Part
from demur.export.graph.kinds.mail import MailParts
from demur.export.graph.kinds.text import ASSUMED_WORDS, FRAGMENT, write_terms
from demur.train._kinds.alphabet import UNSPACED, learn_alphabet
from demur.train._kinds.base import Derived, Encoder, Evidence, Material, Role
from demur.train._kinds.mail import learn_mail_parts, own_texts, with_vocabulary
from demur.train._rows import Indices

MIN_ROWS = 5  # a rarer word could be a name or a number of one person, so it is never stored

Word = tuple[int, ...]
"""The values of its letters."""

_MAX_WORDS = 30_000
_MAX_VARIED_WORDS = 1500
_MAX_TERMS = 130_000
_MAX_BUCKETS = 30_000
_MAX_WEIGHTS = 4_000_000  # terms times classes, over all columns
_MIN_WORDY_CATEGORIES = 30
_WORD = re.compile(rf"{UNSPACED.pattern}|[^\s!-/:-@\[-`{{-~]+")


def recognise(column: Evidence) -> Role | None:
    if column.stated not in (None, "text"):
        return None
    n_distinct, n_words = len(column.counts), _mean_words(column.sample)
    is_varied = n_distinct > max(20, 0.3 * column.n_filled)
    is_text = (n_words >= 5 and n_distinct > 8) or (n_words >= 1.5 and is_varied)
    return Role("categories", Kind(name="text")) if is_text or column.stated else None


def _mean_words(texts: list[str]) -> float:
    """Return the mean number of words in a text, without those that have digits, as an ID has.

    In a script without spaces, a character counts as half a word.
    """
    words = (
        word for text in texts for word in _WORD.findall(text[:5000]) if not re.search(r"\d", word)
    )
    return sum(0.5 if UNSPACED.fullmatch(word) else 1 for word in words) / max(len(texts), 1)


@dataclass(frozen=True)
class Words:
    """The terms are the known words, then their pairs, and then the buckets of fragments.

    A word that is not known counts by its runs of three to five letters. Those are hashed into
    buckets, each of which many share, so the file holds no rare word.

    Attributes:
        words: the term of each known word.
        forms: the term of each chunk that is often typed, and is just one known word.
        pairs: in order, the first word's term times the number of words, plus the second's.
        n_firm: so many of the first words would be known without any one row.
        mail: the parts of a text that are left out, or None if the column holds categories. The
            number of a text's known words is a feature too.
    """

    levels: ClassVar[None] = None

    names: list[str]
    alphabet: Alphabet
    words: dict[Word, int]
    forms: dict[str, int]
    pairs: Indices
    n_buckets: int
    n_firm: int
    mail: MailParts | None

    @property
    def n_codes(self) -> list[int]:
        return []

    @property
    def n_terms(self) -> int:
        return len(self.words) + len(self.pairs) + self.n_buckets

    def encode(self, *columns: Cells) -> Derived:
        cells = columns[0] if self.mail is None else own_texts(columns[0], self.mail)
        found, n_rows = _Found.of(cells, self.alphabet), len(cells)
        word, row = self._terms(found)[found.which], found.rows
        is_known = word >= 0
        keys, key_rows = _pairs(word[is_known], row[is_known], len(self.words))
        at = np.searchsorted(self.pairs, keys)
        is_pair = np.append(self.pairs, -1)[at] == keys
        terms = np.concatenate([word[is_known], len(self.words) + at[is_pair]])
        counts = _counted(
            np.concatenate([row[is_known], key_rows[is_pair]]), terms, n_rows, self.n_terms
        )
        rare, which = np.unique(found.which[~is_known], return_inverse=True)
        fragments = self._fragments([found.words[at] for at in rare])
        counts += _counted(row[~is_known], which, n_rows, len(rare)) @ fragments
        if self.mail is None:
            return Derived(terms=[counts])
        n_words = np.bincount(row[is_known], minlength=n_rows)
        return Derived([np.where(n_words, n_words, np.nan)], terms=[counts], texts=[cells])

    def write(self, raw: RawColumns) -> DerivedTensors:
        return write_terms(raw, self.names[0], self)

    def unknown_shares(self, cells: Cells, *, are_new: bool = False) -> NDArray[np.float64]:
        """Return the share of each text's words that are not known. Unknown numbers do not count.

        New texts get what the graph gives them. Otherwise they are training's own, and each gets
        what it would have got had it not been trained on.
        """
        n_words = len(self.words) if are_new else self.n_firm

        @cache
        def count(chunk: str) -> tuple[int, int]:
            words = self.alphabet.words_with_roles(chunk)
            unknown = [role for word, role in words if self.words.get(word, n_words) >= n_words]
            return len(unknown) - unknown.count(Part.DIGIT), len(words) - len(unknown)

        shares = np.zeros(len(cells))
        for row, cell in enumerate(cells):
            counts = [count(chunk) for chunk in chunks_of(cell)]
            n_odd, n_known = sum(odd for odd, _ in counts), sum(known for _, known in counts)
            shares[row] = n_odd / (n_odd + n_known + ASSUMED_WORDS)
        return shares

    @cached_property
    def spellings(self) -> csr_array:
        """[terms, buckets]: the fragments of each known word, and each bucket as its own."""
        nothing = [()] * len(self.pairs)
        of_words = self._fragments([*self.words, *nothing])[:, -self.n_buckets :]
        lengths = np.sqrt(of_words.power(2).sum(1)).clip(1)
        own = sparse.eye_array(self.n_buckets, dtype=np.float32)
        return sparse.vstack([sparse.diags_array(1 / lengths) @ of_words, own], "csr", np.float32)

    def _terms(self, found: "_Found") -> Indices:
        return np.array([self.words.get(word, -1) for word in found.words], np.int64)

    def _fragments(self, words: list[Word]) -> csr_array:
        """[words, terms]."""
        keys, word = _fragment_keys(words)
        terms = self.n_terms - self.n_buckets + keys % self.n_buckets
        return _counted(word, terms, len(words), self.n_terms)


@dataclass(frozen=True)
class _Found:
    """The words of some cells.

    Attributes:
        words: the different ones.
        which, rows: for each word in order, its index among those and its row.
        of_chunks: the indices of the words of each different chunk.
    """

    words: list[Word]
    which: Indices
    rows: Indices
    of_chunks: dict[str, list[int]]

    @classmethod
    def of(cls, cells: Cells, alphabet: Alphabet) -> "_Found":
        words: dict[Word, int] = {}
        known: dict[str, list[int]] = {}

        def read(chunk: str) -> list[int]:
            if chunk not in known:
                known[chunk] = [words.setdefault(w, len(words)) for w in alphabet.words_of(chunk)]
            return known[chunk]

        each = [np.fromiter(chain.from_iterable(map(read, chunks_of(c))), np.int64) for c in cells]
        rows = np.repeat(np.arange(len(each)), list(map(len, each)))
        return cls(list(words), np.concatenate([*each, rows[:0]]), rows, known)


def fit(material: Material) -> list[Encoder]:
    """The words of a column of many categories count too, as in the names of jobs or firms."""
    wordy = [
        (column, cells)
        for column, cells in material.columns
        if isinstance(column, Text)
        or (len(column.known) >= _MIN_WORDY_CATEGORIES and _mean_words(column.known[:500]) >= 1.5)
    ]
    n_terms = min(_MAX_TERMS, _MAX_WEIGHTS // len(material.card.classes) // max(len(wordy), 1))
    return [
        (_learn_text if isinstance(column, Text) else _learn_words)(column.name, cells, n_terms)
        for column, cells in wordy
    ]


def _learn_text(name: str, cells: Cells, n_terms: int) -> Words:
    mail = learn_mail_parts(cells)
    words = _learn_words(name, own_texts(cells, mail), n_terms)
    common = [form for form, term in words.forms.items() if term < _MAX_VARIED_WORDS]
    return replace(words, mail=with_vocabulary(mail, cells, common))


def _learn_words(name: str, cells: Cells, n_terms: int) -> Words:
    chunks = Counter(chunk for cell in cells for chunk in chunks_of(cell))
    alphabet = learn_alphabet(chunks.elements() if len(chunks) < 5000 else chunks)
    found = _Found.of(cells, alphabet)
    kept, n_rows = _commonest(found.which, found.rows, min(_MAX_WORDS, n_terms // 2))
    term = np.full(len(found.words), -1)
    term[kept] = np.arange(len(kept))
    word = term[found.which]
    n_fragments = len(np.unique(_fragment_keys(found.words)[0]))
    n_buckets = max(min(2 * n_fragments, _MAX_BUCKETS, n_terms - len(kept) * 5 // 4), 1) | 1
    keys, rows = _pairs(word[word >= 0], found.rows[word >= 0], len(kept))
    pairs, _ = _commonest(keys, rows, max(n_terms - len(kept) - n_buckets, len(kept) // 4))
    forms = {
        chunk: int(term[its[0]])
        for chunk, its in found.of_chunks.items()
        if len(its) == 1 and term[its[0]] >= 0 and chunks[chunk] > 1 and len(chunk) < 40
    }
    words = {found.words[at]: new for new, at in enumerate(kept.tolist())}
    forms |= _other_forms(forms, words, alphabet)
    n_firm = int(np.sum(n_rows > MIN_ROWS))
    return Words([name], alphabet, words, forms, np.sort(pairs), n_buckets, n_firm, None)


def _other_forms(
    forms: dict[str, int], words: dict[Word, int], alphabet: Alphabet
) -> dict[str, int]:
    """The commonest words in the other usual ways to type them, which then need no spelling."""
    bare = (form for form, term in forms.items() if term < _MAX_VARIED_WORDS and form.isalpha())
    cased = (each for form in bare for each in (form.lower(), form.capitalize(), form.upper()))
    return {
        form + ending: words[its[0]]
        for form in dict.fromkeys(cased)
        if len(its := alphabet.words_of(form)) == 1 and its[0] in words
        for ending in ("", ",", ".", "?", "!")
    }


def _fragment_keys(words: list[Word]) -> tuple[Indices, Indices]:
    """The key of each fragment of these words, and its word. A 0 stands for either end of a
    word."""
    gap = (0,) * len(FRAGMENT)
    letters = np.fromiter(chain(gap, *(word + gap for word in words)), np.int64)
    owners = np.repeat(np.arange(len(words)), list(map(len, words)))
    at = np.arange(len(owners)) + (owners + 1) * len(gap)
    window = letters[at[:, None] + FRAGMENT]
    keys = (window * PLACE_VALUES[: len(FRAGMENT)]).cumsum(1)[:, 2:]
    is_whole = window[:, 1:4] > 0
    return keys[is_whole], np.repeat(owners, is_whole.sum(1))


def _counted(rows: Indices, columns: Indices, *shape: int) -> csr_array:
    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), places), shape)


def _pairs(word: Indices, row: Indices, n_words: int) -> tuple[Indices, Indices]:
    in_one_row = row[:-1] == row[1:]
    return (word[:-1] * n_words + word[1:])[in_one_row], row[1:][in_one_row]


def _commonest(keys: Indices, rows: Indices, limit: int) -> tuple[Indices, Indices]:
    """The keys that the most rows have, and at least MIN_ROWS, with those numbers of rows."""
    n_rows = int(rows.max(initial=0)) + 1
    found = np.sort(keys * n_rows + rows)
    values, counts = np.unique(found[np.diff(found, prepend=-1) > 0] // n_rows, return_counts=True)
    order = (-counts).argsort(kind="stable")[: min(limit, np.sum(counts >= MIN_ROWS))]
    return values[order], counts[order]
