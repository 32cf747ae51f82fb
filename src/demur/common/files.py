"""Reading and writing files so that a failure has a clear message and loses nothing."""

import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from demur.common.errors import InputError

FilePath = str | os.PathLike[str]


def open_input(path: FilePath) -> io.BufferedReader:
    try:
        return Path(path).open("rb")
    except FileNotFoundError:
        raise InputError(f"cannot read {path}: the file does not exist.") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


def check_output(path: FilePath, others: Iterable[object] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or is one of the `others`."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder.")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist.")
    for other in (Path(other) for other in others if isinstance(other, str | os.PathLike)):
        linked = target.exists() and other.exists() and target.samefile(other)
        if linked or target.resolve() == other.resolve():
            raise InputError(
                f"the output {path} is the same file as {other}, an input or another output. "
                "Choose another name."
            )


def take_owner(path: Path, original: Path) -> None:
    """Give a file the owner and group of another, as far as this user may."""
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            status = original.stat()
            os.chown(path, status.st_uid, status.st_gid)


@contextmanager
def replacing(path: FilePath, *, like: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it has been written whole.

    Args:
        like: a file whose permissions and owner it gets. A link at `path` is then itself replaced.
            By default a link is followed, and the file that is there keeps its own.
    """
    check_output(path)
    target = Path(path) if like else Path(path).resolve()
    original = like or target
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        if Path(path).exists() and not Path(path).is_file():  # a device or a pipe
            with Path(path).open("wb") as file:
                yield file
            return
        with partial.open("xb") as file:
            if original.exists():
                shutil.copymode(original, partial)
                take_owner(partial, original)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from None
    finally:
        if partial.exists():
            partial.unlink()
