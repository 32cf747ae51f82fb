"""The IDs of decisions, the keys of cases, and what is drawn for a case.

A decision's lot is 32 bytes: random ones, or a hash where it must come out the same again. The
first 10 are its ID. All that is drawn for a case follows from its key, which no reviewer sees.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence
from os import urandom

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.common.hashing import mixed

_LOT = np.dtype([("head", "<u2"), ("body", "V6"), ("tail", "<u2"), ("spare", "V22")])
_DIGITS = 20
_ID = re.compile(f"d[0-9a-f]{{{_DIGITS}}}")
_PURPOSES = ("spot check", "order", "second opinion")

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


def is_decision_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def lookup_key(decision_id: str) -> int:
    """The number under which the index holds an ID: 63 of its bits, its tail undoing its head."""
    bits = int(decision_id[1:], 16)
    return (bits >> 16 ^ (bits & 0xFFFF) << 48) >> 1


def lookup_keys(lots: Lots) -> list[int]:
    """The same for each of these lots' IDs."""
    octets = lots.view(np.uint8).reshape(-1, _LOT.itemsize)
    first = octets[:, :8].copy()
    first[:, :2] ^= octets[:, 8:10]
    return (first.view(">u8")[:, 0] >> 1).tolist()


def case_keys(
    target: str, ids: Sequence[str | None], rows: Iterable[str], source: str = ""
) -> NDArray[np.int64]:
    """63 bits that are the same for the same ID and inputs, or without an ID the same inputs from
    the same source. The first 12 come from an ID's stem, which keeps the index's pages together."""
    digests = (
        hashlib.blake2b(f"{target}\0{name or source}\0{row}".encode(), digest_size=8).digest()
        for name, row in zip(ids, rows, strict=True)
    )
    keys = np.frombuffer(b"".join(digests), "<u8") >> np.uint64(1)
    if not any(ids):
        return keys.astype(np.int64)
    stems = np.array([zlib.crc32(name[:-3].encode()) if name else 0 for name in ids], np.uint64)
    together = stems >> np.uint64(20) << np.uint64(51) | keys >> np.uint64(12)
    return np.where([bool(name) for name in ids], together, keys).astype(np.int64)


def draws(keys: ArrayLike, purpose: str) -> NDArray[np.float64]:
    """A number from 0 to 1 for each case. It is drawn once, however often the case is decided."""
    salted = np.asarray(keys, np.int64).astype(np.uint64) + np.uint64(_PURPOSES.index(purpose))
    return (mixed(mixed(salted)) >> np.uint64(11)) / 2.0**53
