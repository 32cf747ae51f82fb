"""Categories. The graph's encoder stage looks them up, so they need no encoder of their own."""

from collections import defaultdict

from demur.common.errors import listed, notices, quoted
from demur.train._kinds.base import ID_NAME, Encoder, Evidence, Material, Role, left_out


def recognise(column: Evidence) -> Role:
    """Takes every column that no other kind has."""
    if not column.stated:
        if column.is_constant:
            return left_out("constant")
        share = 0.8 if ID_NAME.search(column.name) else 0.9
        if len(column.counts) > max(8, share * column.n_filled):
            return left_out("an ID")
    return Role("categories")


def fit(material: Material) -> list[Encoder]:
    for column, _ in material.columns:
        spellings = defaultdict(list)
        for text in column.known:
            spellings[text.casefold()].append(text)
        if alike := [text for texts in spellings.values() if len(texts) > 1 for text in texts]:
            notices.warning(
                "Categories of %s that differ only in letter case are kept apart: %s.",
                quoted(column.name),
                listed(alike),
            )
    return []
