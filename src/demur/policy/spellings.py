"""The spellings in which a cell meets a rule such as `vip == yes`.

A rule exists to be safe, so a cell meets it if it plausibly means the rule's value. The patterns
are for both Python and the graph.
"""

import re
import unicodedata
from collections import defaultdict
from functools import cache
from itertools import chain

from demur.columns.kinds.category import Category
from demur.columns.patterns import any_of
from demur.tables.cells import NULL_WORDS

_YES = ("yes", "y", "true", "t", "1")
_NO = ("no", "n", "false", "f", "0")
_SPACES = "\\s\u00a0\u200b\u202f\u3000\ufeff"
_AROUND = f"[{_SPACES}\"'\\[\\]]*"
_BETWEEN_LETTERS = f"[{_SPACES}_.'\u2019\u2013-]*"
# Spaces and punctuation are spelt out, since \W and \s mean less to the graph than to Python.
_SEPARATORS = (
    r'\x00-"$-&(-*,/:-@\[-\^`{-\xa9\xab-\xb1\xb6\xb7\xbb\xbf\xd7'
    "\u060c\u061b\u2000-\u200b\u2013-\u2018\u201a-\u206f\u2190-\u2bff"
    "\u3000-\u3003\u3008-\u301f\u30fb\ufe50-\ufe6b\ufeff"
    "\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65"
)
_JOINERS = "#'+._\u2010-\u2012\u2019\u2212\\-"
_ACCENTS = "[\u0300-\u036f]*"
_DECORATED_LETTERS = range(0xC0, 0x250), range(0x1E00, 0x1F00), range(0xFF01, 0xFF5F)
_LISTING = re.compile("[,;/|&+\n\uff0c\u3001\uff1b]")
_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.(\d*?)0*)?")
_PIECE = re.compile(f"(?s)ss|(?<=[^\\W_]){_BETWEEN_LETTERS[:-1]}+(?=[^\\W_])|.")


def plausible_spellings(value: str, column: Category) -> str:
    """Return a pattern for the cells of this column that may stand for `value`.

    It allows any case, accents, spaces and punctuation between letters, other words for yes, no
    or missing, other forms of a number, and a cell that has the value among other words.
    """
    words = _synonyms(value, column)
    if not value:
        forms = "|".join(_pattern(word, column) for word in words)
        return f"(?is){_AROUND}(?:{forms}){_AROUND}"
    listed = "|".join(_among_others(word, column) for word in words)
    is_lost_word = value in NULL_WORDS and not column.had_empty  # programs turn NA into a blank
    return f"(?is){listed}|" if is_lost_word else f"(?is){listed}"


def other_categories(value: str, column: Category) -> list[str]:
    """Return the categories that have `value` in a phrase, and that training knew as their own.

    Such are "North East" for North and "not paid" for paid. A category that is a list is not.
    """
    if not (value and column.is_scored):
        return []
    anywhere = re.compile(plausible_spellings(value, column))
    forms = "|".join(_pattern(word, column) for word in _synonyms(value, column))
    alone = re.compile(f"(?is)\\W*(?:{forms})\\W*")
    phrases = [text for text in column.known if not _LISTING.search(text)]
    return [text for text in phrases if anywhere.fullmatch(text) and not alone.fullmatch(text)]


def _among_others(word: str, column: Category) -> str:
    """Return a pattern for the cells in which `word` stands whole, between spaces or punctuation.

    A joiner makes a number or a single letter into something else, as in 1.5, -1, A+ and don't.
    """
    is_short = len(word) == 1 or _NUMBER.fullmatch(word)
    edge = f"[{_SEPARATORS}]" if is_short else f"[{_SEPARATORS}{_JOINERS}]"
    return f"(?:.*{edge})?'*(?:{_pattern(word, column)})[.'\u2019]*(?:{edge}.*)?"


def _synonyms(value: str, column: Category) -> list[str]:
    if not value:
        return ["", *sorted(NULL_WORDS.difference(column.known))]
    flags = {*_YES, *_NO, *map(str.casefold, NULL_WORDS)}
    may_be_flag = not column.is_scored or {text.casefold() for text in column.known} <= flags
    for words in _YES, _NO:
        if may_be_flag and value.casefold() in words:
            return list(words)
    return [value]


def _pattern(word: str, column: Category) -> str:
    if number := _NUMBER.fullmatch(word):
        sign, whole, fraction = number.groups("")
        same = [text for text in column.known if _number_parts(text) == (sign, whole, fraction)]
        if not (column.is_scored and len(same) > 1):  # or else training tells 01 from 1
            decimals = f"[.,]{fraction}0*" if fraction else "(?:[.,]0+)?"
            return f"{sign or '[+]?'}0*{whole}{decimals}"
    pieces = _PIECE.findall(_without_accents(word.casefold()))
    pattern = ""
    for before, piece, after in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
        is_gap = bool(before and after and re.fullmatch(_BETWEEN_LETTERS, piece))
        if is_gap and not (before.isdigit() and after.isdigit()):
            pattern += _BETWEEN_LETTERS
            continue
        if before.isalnum() and piece.isalnum() and not (before + piece).isdigit():
            pattern += _BETWEEN_LETTERS
        pattern += any_of([piece, *_variants().get(piece, [])]) + _ACCENTS
    return f"{any_of([word])}|{pattern}"


def _number_parts(text: str) -> tuple[str, ...] | None:
    number = _NUMBER.fullmatch(text)
    return number.groups("") if number else None


def _without_accents(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text)))


@cache
def _variants() -> dict[str, list[str]]:
    """Return the accented and full-width forms of each plain character."""
    variants = defaultdict(list, {"ss": ["\u00df"], "i": ["\u0131", "\u0130"]})
    for character in map(chr, chain(*_DECORATED_LETTERS)):
        if (plain := _without_accents(character)) != character and not character.isupper():
            variants[plain].append(character)
    return variants
