"""The apostrophe that keeps a spreadsheet from running a cell, put on and taken off again."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demur.tables.arrays import first_bytes, from_numpy, scalar

# A cell that has apostrophes of its own gets one more, so that it too reads back as it was.
_FORMULA = r"^'*(\s*[=@]|\s*[-+]\s*\S|[\t\r])"
_SIGNED_NUMBER = "^'*\\s*[-+][$€£¥]? ?[.,]?\\d[\\d.,' \u00a0\u202f]*([eE][-+]?\\d+)?[%$€£¥]?\\s*$"
_MAY_START = np.array([chr(byte) in "'=@+- \t\n\f\r" for byte in range(256)])


def formulas(text: pa.Array) -> pa.Array:
    """Which cells a spreadsheet would run."""
    if not _MAY_START[first_bytes(text)].any():  # ten times as fast as the pattern
        return from_numpy(np.zeros(len(text), bool))
    suspects = pc.match_substring_regex(text, _FORMULA)
    if not suspects.true_count:
        return suspects
    return pc.and_not(suspects, pc.match_substring_regex(text, _SIGNED_NUMBER))


def defused(text: pa.Array) -> pa.Array:
    if not (found := formulas(text)).true_count:
        return text
    return pc.if_else(found, pc.binary_join_element_wise(scalar("'"), text, scalar("")), text)


def restored(text: pa.Array) -> pa.Array:
    if not (marked := pc.starts_with(text, "'")).true_count:
        return text
    return pc.if_else(pc.and_(marked, formulas(text)), pc.utf8_slice_codeunits(text, 1), text)
