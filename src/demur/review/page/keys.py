"""Which key gives which answer on the review page.

A key never stands for another class than the one that it spells. With the classes 0 and 1, key 1
answers "1". With the classes 1 to 12 it answers nothing and starts a search, because it may be the
first half of "12".
"""

import re
import unicodedata
from collections import defaultdict

from demur.review.answers.classes import NONE_OF_THESE

_DIGITS = "123456789"
_KEYS_FOR_NONE = "0*"
_NUMBER = r"[0-9]+(?:[.,][0-9]+)?"
_LEADING_NUMBER = re.compile(rf"[-\u2212.]?{_NUMBER}")
_NUMBER_AS_A_WORD = re.compile(rf"(?<![A-Za-z0-9]){_NUMBER}(?![A-Za-z0-9])")
_TRUTH_VALUES = {"false": "0", "true": "1"}
_ONE_DIGIT = re.compile(r"0*([0-9])(?:[.,]0+)?")


def keys_for(classes: list[str], listed: list[str]) -> dict[str, str]:
    """Return the answer that each key gives. Only the `listed` classes, which are shown, get keys.

    A class that is numbered with one digit gets that digit. Classes without a number share the
    digits that begin no class's number. "None of these" gets 0, or * if 0 begins a class.
    """
    numbers = _numbers_of(classes)
    begun_by = defaultdict[str, set[str]](set)
    for name in classes:
        number = numbers.get(name, "")
        for first_character in (name[:1], number[:1], number.lstrip("0")[:1]):
            begun_by[first_character].add(name)

    keys = {}
    free_digits = [digit for digit in _DIGITS if not begun_by[digit]]
    for name in listed:
        spelt = _ONE_DIGIT.fullmatch(numbers.get(name, ""))
        if spelt and begun_by[spelt[1]] == {name}:
            keys[spelt[1]] = name
        elif free_digits and not spelt and not _LEADING_NUMBER.match(_in_plain_digits(name)):
            keys[free_digits.pop(0)] = name
    if key := next((key for key in _KEYS_FOR_NONE if not begun_by[key]), None):
        keys[key] = NONE_OF_THESE
    return keys


def _numbers_of(classes: list[str]) -> dict[str, str]:
    """Return the number by which a reviewer would know each class that has one.

    A number that touches letters, as in "W2", counts only if most names have a number.
    """
    spelt = {name: _in_plain_digits(name) for name in classes}
    inside = {name: found for name in classes if (found := re.findall(_NUMBER, spelt[name]))}
    if 2 * len(inside) < len(classes):
        inside = {
            name: found for name in inside if (found := _NUMBER_AS_A_WORD.findall(spelt[name]))
        }

    def first_that_tells(numbers: list[str]) -> str:
        """Pass over a number that all these classes have, as the 19 in "COVID-19 stage 2"."""
        telling = (n for n in numbers if not all(n in others for others in inside.values()))
        return next(telling, numbers[-1])

    leading = {name: start[0] for name in classes if (start := _LEADING_NUMBER.match(spelt[name]))}
    return {name: first_that_tells(numbers) for name, numbers in inside.items()} | leading


def _in_plain_digits(name: str) -> str:
    """Return a name with the digits of any script as 0 to 9, and false and true as 0 and 1."""
    plain = "".join(str(unicodedata.digit(character, character)) for character in name)
    return _TRUTH_VALUES.get(name.lower(), plain)
