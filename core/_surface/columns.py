"""A card's columns, and what is learned of them from rows."""

from demur._explain.typical import learn_typical, seen_range
from demur._familiar import learn_familiar
from demur._kinds import column_of, columns_of, is_raw_text
from demur._kinds.base import UNLIKELY, CardColumn, Cells, distinct
from demur._profile import count_bins, learn_profile, measures
from demur._spellings import learn_spellings

__all__ = [
    "UNLIKELY",
    "CardColumn",
    "Cells",
    "column_of",
    "columns_of",
    "count_bins",
    "distinct",
    "is_raw_text",
    "learn_familiar",
    "learn_profile",
    "learn_spellings",
    "learn_typical",
    "measures",
    "seen_range",
]
