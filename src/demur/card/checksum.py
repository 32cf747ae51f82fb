"""A model file's checksum: its last metadata entry, whose value ends the file.

The last 64 bytes are the SHA-256, in hex, of all the bytes before them. Runtimes ignore the entry.
"""

import hashlib

from demur.common.errors import InputError

CHECKSUM_KEY = "demur.checksum"

_N_DIGITS = 64
_VALUE_START = b"sha256:"


def _field(number: int, size: int) -> bytes:
    """Return the header of a protobuf field of fewer than 128 bytes."""
    return bytes([number << 3 | 2, size])


_KEY = _field(1, len(CHECKSUM_KEY)) + CHECKSUM_KEY.encode()
_VALUE = _field(2, len(_VALUE_START) + _N_DIGITS) + _VALUE_START
_ENTRY = _field(14, len(_KEY + _VALUE) + _N_DIGITS) + _KEY + _VALUE  # of ModelProto.metadata_props


def with_checksum(content: bytes) -> bytes:
    """Return a serialised model, which has no checksum yet, with one at its end."""
    content += _ENTRY
    return content + _digest(content)


def verify_checksum(content: bytes, origin: str) -> None:
    """Refuse a file that has changed since it got a checksum. A file that has none passes."""
    if content[-_N_DIGITS:] == _digest(memoryview(content)[:-_N_DIGITS]):
        return
    # The key and the value are both looked for, so that damage to one is not taken for no checksum.
    if _KEY in content or _VALUE in content[-len(_VALUE) - _N_DIGITS :]:
        raise InputError(
            f"{origin} does not match its checksum: it is damaged, or was edited after demur wrote "
            "it. Copy it again from its source. MLflow keeps it whole with "
            "save_as_external_data=False. If the edit was on purpose, accept it with "
            "`demur export FILE --reseal -o NEW`."
        )


def _digest(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
