"""A file's bytes as blocks of UTF-8."""

import codecs
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from demur.common.errors import InputError, notices

BLOCK_BYTES = 1 << 20
_REST_OF_CELL = re.compile(rb"[^,;\t|\r\n]*")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    rest = _REST_OF_CELL.match(error.object, error.start)
    assert rest
    try:
        return rest[0].decode("cp1252"), rest.end()
    except UnicodeError:
        raise error from None


codecs.register_error("demur-windows-1252", _as_windows_1252)


class DecodedText:
    """Iterates over blocks of UTF-8.

    Unless an encoding is named, a file is UTF-8, or UTF-16 if its byte order mark says so, and a
    cell that is not valid UTF-8 is Windows-1252. So a bad byte changes its own cell and no other.
    `is_utf8` is true for as long as nothing had to be converted.
    """

    def __init__(self, file: BinaryIO, origin: str, encoding: str | None) -> None:
        self._file = file
        self._origin = origin
        self._stated = encoding
        self.is_utf8 = True

    def __iter__(self) -> Iterator[bytes]:
        encoding, n_lines, block = self._stated or "utf-8", 0, b""
        try:
            block = self._file.read(BLOCK_BYTES)
            if not self._stated and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                encoding = "utf-16"
            is_assumed = not self._stated and encoding == "utf-8"
            errors = "demur-windows-1252" if is_assumed else "strict"
            decoder = codecs.getincrementaldecoder(encoding)(errors)
            self.is_utf8 &= codecs.lookup(encoding).name == "utf-8"
            while waiting := decoder.getstate()[0] + block:
                is_plain = is_assumed and waiting.isascii()
                text = block if is_plain else decoder.decode(block, final=not block).encode()
                if is_assumed and self.is_utf8 and not waiting.startswith(text):
                    self._notice(n_lines, waiting, text)
                n_lines += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
                yield text
                block = block and self._file.read(BLOCK_BYTES)
        except UnicodeError as error:
            line = n_lines + 1 + block.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"{self._origin}, line {line}: the text is not valid {encoding}. "
                "If this is a text file, name its encoding with --encoding."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"cannot read {self._origin}: {error}.") from None

    def _notice(self, n_lines_before: int, read: bytes, converted: bytes) -> None:
        self.is_utf8 = False
        lines = zip(read.split(b"\n"), converted.split(b"\n"), strict=False)
        n_same = next(at for at, (before, after) in enumerate(lines) if before != after)
        notices.warning(
            "%s is not all UTF-8, from line %d on. Such cells were read as Windows-1252; "
            "--encoding names one encoding for the whole file.",
            self._origin,
            n_lines_before + 1 + n_same,
        )
