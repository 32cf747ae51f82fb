"""A file's bytes as blocks of UTF-8."""

import codecs
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from demur._errors import InputError

BLOCK_BYTES = 1 << 20
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


class Text:
    """Iterates over blocks of UTF-8. `encoding` is None for as long as the file is plain ASCII."""

    def __init__(self, file: BinaryIO, origin: str, encoding: str | None) -> None:
        self._file = file
        self._origin = origin
        self.encoding = encoding

    def __iter__(self) -> Iterator[bytes]:
        decoder = None
        n_lines = 0
        try:
            while block := self._file.read(BLOCK_BYTES):
                if not self.encoding and not block.isascii():
                    block += self._file.read(3)  # the rest of a character that the block cuts
                    self.encoding = self._detect(block)
                if self.encoding:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    block = decoder.decode(block).encode()
                n_lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
                yield block
            if decoder:
                decoder.decode(b"", final=True)
        except UnicodeError as error:
            line = n_lines + 1 + block.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"{self._origin}, line {line}: the text is not valid {self.encoding}. "
                "Name the file's encoding with --encoding, such as --encoding cp1252."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"cannot read {self._origin}: {error}.") from None

    def _detect(self, block: bytes) -> str:
        import chardet

        found = chardet.detect(block, max_bytes=len(block), include_encodings=_ENCODINGS)
        if not found["encoding"]:
            raise InputError(
                f"{self._origin} is not text in UTF-8, UTF-16 or Windows-1252. "
                "If it is a CSV file, name its encoding with --encoding."
            )
        return found["encoding"]
