"""Plain numbers. The graph's encoder stage scales them, so they need no encoder of their own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demur.train._kinds.base import ID_NAME, Evidence, Role, left_out

_MIN_SERIAL_ROWS = 60
_MAX_EXACT = 2.0**53


def recognise(column: Evidence) -> Role | None:
    if column.stated:
        return Role("numbers") if column.stated == "numeric" else None
    numbers = column.numbers
    present = numbers[~np.isnan(numbers)]
    if np.isinf(present).any() or _are_names(column):
        return None
    if not len(present):
        return left_out("empty")
    if len(present) == len(numbers) and present.min() == present.max():
        return left_out("constant")
    if len(present) < 8 or (present % 1).any():
        return Role("numbers")
    # Rows may have been taken out, so a count can start late and have gaps.
    is_dense = np.ptp(present) < 1.5 * len(present)
    share = len(np.unique(present)) / len(present)
    counts_up = len(present) >= _MIN_SERIAL_ROWS and (np.diff(present) > 0).mean() > 0.95
    if is_dense and share == 1 and (0 <= present.min() <= 5 or counts_up):
        return left_out("a row number")
    ends_in_id = column.name.lower().endswith("id") and share == 1 and is_dense  # not "paid"
    if ends_in_id or (ID_NAME.search(column.name) and share > 0.8):
        return left_out("an ID")
    return Role("numbers")


def _are_names(column: Evidence) -> bool:
    """Whole numbers with too many digits for a float, or with leading zeros that are no slips."""
    numbers, cells = column.numbers[~np.isnan(column.numbers)], column.cells
    if not pa.types.is_string(cells.type) or (numbers % 1).any() or (numbers < 0).any():
        return False
    digits = pc.utf8_trim_whitespace(cells.filter(pc.match_substring_regex(cells, r"\d")))
    is_regular = len(pc.utf8_length(digits).unique()) == 1
    n_padded = pc.match_substring_regex(digits, r"^0\d+$").true_count
    is_long = numbers.min(initial=np.inf) > _MAX_EXACT and len(column.counts) < 0.5 * len(numbers)
    return n_padded > len(numbers) / 50 or (is_regular and bool(n_padded or is_long))
