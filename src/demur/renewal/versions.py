"""A model's earlier files, in a folder beside it. A kill at any point leaves a whole model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from demur.common.errors import InputError
from demur.common.files import FilePath, open_input, replacing
from demur.runtime.runner import Runner


class Versions:
    """The files are called by their order and their hash, as in 0007-5f0c8e1d2b3a4c69.onnx."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self.folder = self.path.with_name(f"{self.path.name}.versions")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for any other run. The system frees the lock of one that is killed."""
        open_input(self.path).close()
        try:
            self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot keep earlier files in {self.folder}: {error.strerror}."
            ) from None
        with FileLock(self.folder / ".lock"):
            yield

    def keep(self, live: Runner) -> Path:
        earlier = self._earlier()
        if earlier and earlier[-1].stem.endswith(live.content_hash):
            return earlier[-1]
        number = _number(earlier[-1]) + 1 if earlier else 1
        return self._write(self.folder / f"{number:04}-{live.content_hash}.onnx", live)

    def install(self, successor: Runner) -> None:
        self._write(self.path, successor)

    def go_back(self, live: Runner) -> Runner:
        """Put the latest earlier file in force again. The live one stays, marked as undone."""
        earlier = self._earlier()
        while earlier and earlier[-1].stem.endswith(live.content_hash):  # a killed run left it
            earlier.pop().unlink()
        if not earlier:
            raise InputError(f"there is nothing to undo: {self.folder} holds no earlier file.")
        restored = Runner.open(earlier[-1])
        self._write(self._undone(live.content_hash), live)
        self.install(restored)
        earlier[-1].unlink()
        return restored

    def was_undone(self, model: str) -> bool:
        return self._undone(model).exists()

    def _undone(self, model: str) -> Path:
        return self.folder / f"undone-{model}.onnx"

    def _earlier(self) -> list[Path]:
        found = (path for path in self.folder.glob("*-*.onnx") if path.name.split("-")[0].isdigit())
        return sorted(found, key=_number)

    def _write(self, path: Path, model: Runner) -> Path:
        with replacing(path) as file:
            file.write(model.content)
        return path


def _number(path: Path) -> int:
    return int(path.name.split("-")[0])
