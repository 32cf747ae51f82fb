"""Abbreviations of time zones: those that name one zone, and those that name several."""

import re
from collections.abc import Iterable

OFFSETS = {
    **{"EST": "-05", "EDT": "-04", "MDT": "-06", "PDT": "-07"},
    **{"CET": "+01", "CEST": "+02", "EET": "+02", "EEST": "+03", "MSK": "+03"},
    **{"JST": "+09", "KST": "+09", "AEST": "+10", "AEDT": "+11"},
}

AMBIGUOUS = [
    "ADT",  # Atlantic, Arabia
    "AMST",  # Amazon, Armenia
    "AMT",  # Amazon, Armenia
    "AST",  # Atlantic, Arabia
    "BST",  # Britain, Bangladesh, Bougainville
    "CDT",  # Chicago, Cuba
    "CST",  # Chicago, China, Cuba
    "ECT",  # Ecuador, Eastern Caribbean
    "GST",  # the Gulf, South Georgia
    "IST",  # India, Ireland, Israel
    "MST",  # Denver, Malaysia
    "PST",  # Los Angeles, the Philippines
    "SST",  # Samoa, Singapore
    "WST",  # Western Australia, Samoa
]

_NORTH_AMERICA = {"CST": "-06", "CDT": "-05", "MST": "-07", "PST": "-08"}
_BRITAIN = {"BST": "+01"}
# A column with one of the first names is from that region, which settles the others.
_REGIONS = [({"EST", "EDT", "CDT", "MDT", "PDT"}, _NORTH_AMERICA), ({"GMT"}, _BRITAIN)]
DEFAULT_READINGS = _NORTH_AMERICA | _BRITAIN
"""For a model whose card does not say what its training table meant by them."""

NAMES_SEVERAL_ZONES = rf"[^0-9]*[0-9](?:.*[^A-Za-z])?(?i:{'|'.join(AMBIGUOUS)})(?:[^A-Za-z].*)?"
"""A cell with an ambiguous abbreviation, as a pattern for Python and for the graph."""

_NAME = "|".join([*OFFSETS, *AMBIGUOUS, "GMT", "UTC"])
NAME_IN_CELL = re.compile(rf"(?<![A-Za-z])({_NAME})(?![A-Za-z])", re.IGNORECASE)
_OFFSET = r":\d\d(?:\.\d+)? ?(?:GMT|UTC)?(?:Z|[-+]\d[\d:]*)"
_NAME_AFTER_OFFSET = re.compile(rf"({_OFFSET}) \(?(?:{_NAME})\b\)?", re.IGNORECASE)
_NAME_IN_BRACKETS = re.compile(rf" ?[(\[\uff08]({_NAME})[)\]\uff09]$", re.IGNORECASE)


def with_one_zone(text: str) -> str:
    """Drop an abbreviation that only repeats an offset, and take any other out of its brackets."""
    if not NAME_IN_CELL.search(text):
        return text
    text = _NAME_AFTER_OFFSET.sub(r"\1", text)
    return _NAME_IN_BRACKETS.sub(r" \1", text) if ":" in text else text


def learn_readings(texts: Iterable[str]) -> dict[str, str]:
    """Return the offset of each ambiguous abbreviation that a training column settles.

    The offset is empty if it is the column's only zone. It then stands for the column's own clock,
    wherever that is.
    """
    cells = [with_one_zone(text) for text in texts]
    names = {name.upper() for cell in cells for name in NAME_IN_CELL.findall(cell)}
    ambiguous = sorted(names.intersection(AMBIGUOUS))
    if len(names) == 1 and not any(re.search(_OFFSET, cell) for cell in cells):
        return dict.fromkeys(ambiguous, "")
    for witnesses, offsets in _REGIONS:
        if names & witnesses and offsets.keys() >= set(ambiguous):
            return {name: offsets[name] for name in ambiguous}
    return {}
