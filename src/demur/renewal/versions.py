"""A model's file, and the folder beside it that holds its earlier files and its trials.

A kill at any point leaves a whole model. Every copy is as private as the model itself.
"""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from demur.common.errors import InputError, Option
from demur.common.files import FilePath, open_input, replacing, take_owner
from demur.runtime.runner import Runner


class Versions:
    """Earlier files are called by their order and their hash, as in 0007-5f0c8e1d2b3a4c69.onnx."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self.folder = self.path.with_name(f"{self.path.name}.versions")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run. The system frees the lock of one that is killed."""
        open_input(self.path).close()
        lock = self.folder / ".lock"
        try:
            self.folder.mkdir(exist_ok=True)
            with FileLock(lock):
                for path in self.folder, lock:
                    take_owner(path, self.path)
                yield
        except OSError as error:
            raise InputError(
                f"cannot keep earlier files in {self.folder}: {error.strerror}."
            ) from None

    def check_replaceable(self) -> None:
        """Refuse a read-only file in a linked folder, which is a release and not a working copy."""
        folder = self.path.absolute().parent
        is_read_only = not self.path.stat().st_mode & stat.S_IWUSR
        if is_read_only and folder.is_symlink() and not self.path.is_symlink():
            raise InputError(
                f"{self.path} is a read-only file in {folder.resolve()}, so it is not "
                "replaced. Give ",
                Option("output"),
                " to write its successor elsewhere.",
            )

    def keep(self, live: Runner) -> Path:
        """Keep a copy of the live file for `go_back`, and return its path."""
        earlier = self._earlier()
        if earlier and _hash(earlier[-1]) == live.content_hash:
            return earlier[-1]
        number = _number(earlier[-1]) + 1 if earlier else 1
        return self.write(self.folder / f"{number:04}-{live.content_hash}.onnx", live)

    def install(self, successor: Runner, live: Runner) -> None:
        """Replace `live`, unless someone else has. A link is replaced, and not what it leads to."""
        with replacing(self.path, like=self.path) as file:
            file.write(successor.content)
            file.flush()
            os.fsync(file.fileno())  # now, so that no time passes after the comparison
            if self.path.read_bytes() != live.content:
                raise InputError(
                    f"{self.path} was replaced during this run, so it was left as it is now."
                )

    def write(self, path: Path, model: Runner) -> Path:
        with replacing(path, like=self.path) as file:
            file.write(model.content)
        return path

    def go_back(self, live: Runner) -> Runner:
        """Put the latest earlier file in place again. The live one is kept, marked as undone."""
        earlier = self._earlier()
        while earlier and _hash(earlier[-1]) == live.content_hash:  # no successor took its place
            earlier.pop()
        if not earlier:
            raise InputError(f"there is nothing to undo: {self.folder} holds no earlier file.")
        if _hash(earlier[-1]) != live.card.parent:
            raise InputError(
                f"there is nothing to undo: {self.path} was not made from {earlier[-1]}, so "
                "someone has changed it since the last renewal. Copy that file by hand."
            )
        restored = Runner.open(earlier[-1])
        self.write(self._undone(live.content_hash), live)
        self.install(restored, live)
        for path in self._earlier()[len(earlier) - 1 :]:
            path.unlink()
        return restored

    def was_undone(self, file: str) -> bool:
        return self._undone(file).exists()

    def has_trial(self, file: str) -> bool:
        return self._trial(file).exists()

    def open_trial(self, file: str) -> Runner:
        return Runner.open(self._trial(file))

    def keep_trial(self, model: Runner) -> None:
        self.write(self._trial(model.content_hash), model)

    def drop_trials(self, but: Collection[str]) -> None:
        for path in self.folder.glob("trial-*.onnx"):
            if _hash(path) not in but:
                path.unlink()

    def note_log(self, log: Path) -> None:
        """Note where the log is, so that an undo is put on record even if it does not name it."""
        where = os.path.relpath(log.resolve(), self.folder.resolve())
        with replacing(self.folder / "log", like=self.path) as file:
            file.write(os.fsencode(where))

    def noted_log(self) -> Path | None:
        note = self.folder / "log"
        log = self.folder / os.fsdecode(note.read_bytes()) if note.exists() else None
        return log if log and log.is_file() else None

    def _trial(self, file: str) -> Path:
        return self.folder / f"trial-{file}.onnx"

    def _undone(self, file: str) -> Path:
        return self.folder / f"undone-{file}.onnx"

    def _earlier(self) -> list[Path]:
        found = (path for path in self.folder.glob("*-*.onnx") if path.name.split("-")[0].isdigit())
        return sorted(found, key=_number)


def _number(path: Path) -> int:
    return int(path.name.split("-")[0])


def _hash(path: Path) -> str:
    return path.stem.rpartition("-")[2]
