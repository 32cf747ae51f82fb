"""The model and the cost in force, shared by the processes of one server.

The state is a few float64 slots in a memory-mapped file, so a worker can look at it on every
request. Each change is one aligned store, which needs no lock and cannot be left half done by a
process that is killed. Beside it lies a copy of the model, so that a new worker gets the model in
force even while the user's file is broken.
"""

import math
import mmap
from pathlib import Path

_GENERATION, _N_REFUSED, _FIRST_COST = range(3)
# A cost belongs to one generation of the model. So one store both swaps the model and lets the cost
# lapse, and a change that races with a swap cannot land on the new model.
_N_COSTS = 64


class SharedState:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with (folder / "state").open("r+b") as file:
            self._slots = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")

    @classmethod
    def create(cls, folder: Path) -> "SharedState":
        (folder / "state").write_bytes(bytes(8 * (_FIRST_COST + _N_COSTS)))
        return cls(folder)

    @property
    def generation(self) -> int:
        """How many models have been posted."""
        return int(self._slots[_GENERATION])

    @property
    def n_refused(self) -> int:
        return int(self._slots[_N_REFUSED])

    def model(self) -> tuple[int, bytes]:
        """The generation in force, and its model file."""
        while True:
            generation = self.generation
            try:
                return generation, self._copy(generation).read_bytes()
            except FileNotFoundError:
                if generation == self.generation:
                    raise

    def post_model(self, content: bytes) -> None:
        """For the supervisor alone, as is `count_refusal`."""
        old, new = self.generation, self.generation + 1
        self._copy(new).write_bytes(content)
        self.post_cost(new, math.nan)
        self._slots[_GENERATION] = new
        self._copy(old).unlink(missing_ok=True)

    def count_refusal(self) -> None:
        self._slots[_N_REFUSED] += 1

    def cost(self, generation: int) -> float | None:
        cost = self._slots[_FIRST_COST + generation % _N_COSTS]
        return None if math.isnan(cost) else cost

    def post_cost(self, generation: int, cost: float) -> None:
        self._slots[_FIRST_COST + generation % _N_COSTS] = cost

    def _copy(self, generation: int) -> Path:
        return self.folder / f"{generation}.onnx"
