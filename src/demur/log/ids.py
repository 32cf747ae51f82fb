"""The IDs of decisions, the keys of cases, and what is drawn for a case.

A decision's ID is the first 10 of 32 bytes. They are random, or a hash where scoring again must
give the same ID. Every random choice about a case follows from its key, which no reviewer sees.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence
from os import urandom

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demur.common.hashing import mixed

_ID_BYTES = np.dtype([("head", "<u2"), ("body", "V6"), ("tail", "<u2"), ("spare", "V22")])
_DIGITS = 20
_ID = re.compile(f"d[0-9a-f]{{{_DIGITS}}}")
_PURPOSES = ("spot check", "order", "second opinion", "decoy")

IdBytes = NDArray[np.void]


def random_id_bytes(n_rows: int) -> IdBytes:
    return np.frombuffer(urandom(_ID_BYTES.itemsize * n_rows), _ID_BYTES)


def hashed_id_bytes(names: Sequence[str], contents: Iterable[str]) -> IdBytes:
    """Return the bytes of IDs that are the same for the same name and content.

    Names that differ only in their last three characters get lookup keys that lie together, so
    that logging a large file touches few pages of the index. The IDs do not show it.
    """
    pairs = zip(names, contents, strict=True)
    hashes = (hashlib.sha256(f"{name}\0{content}".encode()).digest() for name, content in pairs)
    id_bytes = np.frombuffer(bytearray().join(hashes), _ID_BYTES)
    stems = np.array([zlib.crc32(name[:-3].encode()) >> 16 for name in names], "<u2")
    id_bytes["head"] = stems ^ id_bytes["tail"]
    return id_bytes


def decision_ids(id_bytes: IdBytes) -> list[str]:
    """Spell the IDs. Their first letter stops a spreadsheet from reading them as numbers."""
    digits = id_bytes.tobytes().hex()
    return ["d" + digits[at : at + _DIGITS] for at in range(0, len(digits), 2 * _ID_BYTES.itemsize)]


def is_decision_id(text: str) -> bool:
    return bool(_ID.fullmatch(text))


def lookup_key(decision_id: str) -> int:
    """Return the 63-bit number under which an ID is indexed.

    XOR with the ID's last two bytes recovers the hash of the name's stem, which
    `hashed_id_bytes` has hidden in the first two.
    """
    bits = int(decision_id[1:], 16)
    return (bits >> 16 ^ (bits & 0xFFFF) << 48) >> 1


def lookup_keys(id_bytes: IdBytes) -> list[int]:
    """Return the `lookup_key` of many IDs at once."""
    octets = id_bytes.view(np.uint8).reshape(-1, _ID_BYTES.itemsize)
    first = octets[:, :8].copy()
    first[:, :2] ^= octets[:, 8:10]
    return (first.view(">u8")[:, 0] >> 1).tolist()


def case_keys(
    target: str, ids: Sequence[str | None], rows: Iterable[str], source: str = ""
) -> NDArray[np.int64]:
    """Return a 63-bit key for each case: a hash of its inputs and its ID, or else its source.

    The first 12 bits come from an ID without its last three characters, so that consecutive IDs
    share the index's pages. Logs store these keys, so the hash must never change.
    """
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
    """Return a uniform number from 0 to 1 for each case, the same whenever it is decided."""
    salted = np.asarray(keys, np.int64).astype(np.uint64) + np.uint64(_PURPOSES.index(purpose))
    return (mixed(mixed(salted)) >> np.uint64(11)) / 2.0**53
