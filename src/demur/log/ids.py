"""Decision IDs, and the draw for a spot check.

A decision's lot is 32 bytes: random ones, or a hash where it must come out the same again. The
first 10 are its ID and the last 4 its draw, so an ID says nothing about a spot check.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence
from os import urandom

import numpy as np
from numpy.typing import NDArray

_LOT = np.dtype(
    [("head", "<u2"), ("body", "V6"), ("tail", "<u2"), ("spare", "V18"), ("draw", "<u4")]
)
_DIGITS = 20
_ID = re.compile(f"d[0-9a-f]{{{_DIGITS}}}")

Lots = NDArray[np.void]


def random_lots(n_rows: int) -> Lots:
    return np.frombuffer(urandom(_LOT.itemsize * n_rows), _LOT)


def stable_lots(names: Sequence[str], contents: Iterable[str]) -> Lots:
    """The same for the same name and content.

    Names that differ only in their last three characters get lookup keys that lie together, so
    that logging a large file touches few pages of the index. The IDs do not show it.
    """
    pairs = zip(names, contents, strict=True)
    hashes = (hashlib.sha256(f"{name}\0{content}".encode()).digest() for name, content in pairs)
    lots = np.frombuffer(bytearray().join(hashes), _LOT)
    stems = np.array([zlib.crc32(name[:-3].encode()) >> 16 for name in names], "<u2")
    lots["head"] = stems ^ lots["tail"]
    return lots


def decision_ids(lots: Lots) -> list[str]:
    """The letter stops a spreadsheet from reading an ID as a number."""
    digits = lots.tobytes().hex()
    return ["d" + digits[at : at + _DIGITS] for at in range(0, len(digits), 2 * _LOT.itemsize)]


def is_drawn(lots: Lots, chance: float) -> NDArray[np.bool_]:
    return lots["draw"] < chance * 2.0**32


def is_decision_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def lookup_key(decision_id: str) -> int:
    """The number under which the index holds an ID: 63 of its bits, its tail undoing its head."""
    bits = int(decision_id[1:], 16)
    return (bits >> 16 ^ (bits & 0xFFFF) << 48) >> 1
