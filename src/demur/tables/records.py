"""Turns a file's bytes into whole records, each with the line on which it starts.

Arrow's own stream reader gives no line numbers, lets an unclosed quote swallow the rest of a
file, and forgets how a row was typed. So we find where records end, and Arrow parses them.
"""

import codecs
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from gzip import GzipFile
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings
from numpy.typing import NDArray

from demur.common.errors import InputError, Option
from demur.tables.arrays import from_slices, to_numpy

BLOCK_BYTES = 1 << 20
MAX_RECORD_BYTES = 16 << 20
_BLANK, _MAX_BLANK_BYTES = b" \t\r\n,;|", 4 << 20


@dataclass(frozen=True)
class Records:
    """Records with their line ends, as one binary array."""

    text: pa.Array
    lines: NDArray[np.int64]

    def split(self, max_rows: int) -> Iterator["Records"]:
        if len(self.lines) <= max_rows:
            yield self
            return
        for start in range(0, len(self.lines), max_rows):
            rows = slice(start, start + max_rows)
            # A copy, since a slice that is sent to a cluster takes the whole buffer along.
            yield Records(pa.concat_arrays([self.text[rows]]), self.lines[rows])


class Utf8Blocks:
    """A file's text, in the encoding that its byte order mark gives, or else in the stated one."""

    def __init__(self, file: BinaryIO, origin: str, stated: str | None) -> None:
        self._file, self._origin = file, origin
        codec = codecs.lookup(stated or "utf-8")
        self._stated = webencodings.Encoding(codec.name, codec)
        self._decoder = webencodings.IncrementalDecoder(self._stated, "strict")

    @property
    def is_plain_utf8(self) -> bool:
        return self._decoder.encoding is self._stated and self._stated.name == "utf-8"

    def __iter__(self) -> Iterator[bytes]:
        line, block, n_blank = 1, b"start", 0
        try:
            while block:
                block = self._file.read(BLOCK_BYTES)
                if text := self._decoder.decode(block, final=not block).encode():
                    if isinstance(self._file, GzipFile):
                        n_blank += len(text) * (len(text.translate(None, _BLANK)) < len(text) / 100)
                    if n_blank > _MAX_BLANK_BYTES:
                        raise InputError(f"{self._origin} unpacks to over 4 MB of blank lines.")
                    yield text
                    line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"the text is not valid {self._decoder.encoding.name}. Name its encoding with ",
                Option("encoding"),
                ". Excel saves CSV as cp1252 in Western Europe and the Americas, cp1250 in Central "
                "Europe, cp1251 for Cyrillic, cp932 in Japan and gbk in China. Or save the file "
                'again as "CSV UTF-8".',
                place=f"{self._origin}, line {line}",
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"cannot read {self._origin}: {error}.") from None


def split_records(
    blocks: Iterable[bytes], delimiter: str | None, origin: str, n_lines_to_skip: int = 0
) -> Iterator[Records]:
    """With no delimiter, quotes mean nothing and each line is a record."""
    pending, line = b"", 1
    for block in chain(blocks, [None]):
        if (is_last := block is None) and not pending:
            return
        data = pending + (b"\n" if block is None else block)  # the last line may have no end
        offsets = _line_offsets(data)
        skipped = min(max(n_lines_to_skip - line + 1, 0), len(offsets) - 1)
        offsets, line = offsets[skipped:], line + skipped
        starts = np.arange(len(offsets))
        if delimiter and b'"' in data:
            starts = _record_starts(data, offsets, delimiter, origin, line, is_last)
        bounds = offsets[starts]
        pending = data[bounds[-1] :]
        too_long = np.diff(bounds, append=len(data)) > MAX_RECORD_BYTES
        if too_long.any():
            raise too_long_error(origin, line + starts[too_long.argmax()])
        if len(bounds) > 1:
            yield Records(from_slices(data, bounds), line + starts[:-1])
        line += int(starts[-1])


def too_long_error(origin: str, line: int) -> InputError:
    return InputError(
        f"the row is longer than the limit of {MAX_RECORD_BYTES >> 20} MB. "
        "Is a quote left unclosed, or is this not a CSV file?",
        place=f"{origin}, line {line}",
    )


def _line_offsets(data: bytes) -> NDArray[np.int32]:
    """0, and the offset after each line end. A CR at the very end may be half of a CRLF."""
    octets = np.frombuffer(data, np.uint8)
    ends = octets == ord("\n")
    if b"\r" in data:
        ends[:-1] |= (octets[:-1] == ord("\r")) & ~ends[1:]
    return np.concatenate([[0], np.flatnonzero(ends) + 1]).astype(np.int32)


def _record_starts(
    data: bytes, offsets: NDArray[np.int32], delimiter: str, origin: str, line: int, is_last: bool
) -> NDArray[np.int64]:
    """The indices of the offsets that are not inside quotes, up to a record that is not whole."""
    mark = rf"\x{ord(delimiter):02x}"
    padding = "" if delimiter == " " else " *"
    # A quote opens a cell only at its start. Text may follow the closing quote, except in a cell
    # of several lines: there it is the sign of one stray quote that another has closed.
    rest = rf'[^{mark}"\r\n][^{mark}\r\n]*'
    bare = rf'[^{mark}" \r\n][^{mark}\r\n]*'
    one_line = rf'{padding}(?:"(?:[^"\r\n]|"")*"(?:{rest})?|{bare})?'
    whole_line = rf"^{one_line}(?:{mark}{one_line})*[\r\n]*$"
    is_whole = pc.match_substring_regex(from_slices(data, offsets), whole_line)

    cell = rf'{padding}(?>"(?:[^"\r\n]++|"")*+"(?:{rest})?|"(?:[^"]++|"")*+"{padding}|{bare}|)'
    record = re.compile(rf"(?>{cell})(?:{mark}(?>{cell}))*+".encode())
    closed = re.compile(rb'"(?:[^"]++|"")*+"')
    is_start = np.ones(len(offsets), bool)
    for first in np.flatnonzero(~to_numpy(is_whole)):
        if not is_start[first]:
            continue
        match = record.match(data, offsets[first], offsets[-1])
        end = match.end() if match else int(offsets[first])
        if data[end] in b"\r\n":
            is_start[first + 1 : np.searchsorted(offsets, end, side="right")] = False
        elif not is_last and data[end] == ord('"') and not closed.match(data, end, offsets[-1]):
            is_start[first + 1 :] = False
            break
        else:
            raise InputError(
                'a quote is opened and left unclosed. Inside a quoted cell, write a quote as "".',
                place=f"{origin}, line {line + first}",
            )
    return np.flatnonzero(is_start)
