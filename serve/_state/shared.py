"""The model, the cost in force and the counts, shared by the processes of one server.

They lie in temporary files that have no name, which workers inherit open. So a cleaner of the
temporary folder cannot take them away, and a server that is killed leaves nothing behind.

The numbers are float64 slots in a memory map, so a worker can look at them on every request. Each
change is one aligned store, which needs no lock and cannot be left half done. The model is a copy,
so that a new worker gets the model in force even while the user's file is broken.
"""

import json
import math
import mmap
import os
import tempfile

from demur.card.schema import Card

_GENERATION, _N_REFUSED, _FIRST_COST = range(3)
# A cost belongs to one generation of the model. So one store both swaps the model and lets the cost
# lapse, and a change that races with a swap cannot land on the new model.
_N_COSTS = 64


class SharedState:
    def __init__(self, handle: str) -> None:
        self.handle = handle
        slots, self._counts, self._first_card, self._classes, *self._models = map(
            int, handle.split()
        )
        self._slots = memoryview(_mapped(slots, 8 * (_FIRST_COST + _N_COSTS))).cast("d")

    @classmethod
    def create(cls) -> "SharedState":
        """A new state, which any child process can open with its `handle`."""
        return cls(" ".join(str(_nameless_file()) for _ in range(6)))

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
            content = _read(self._models[generation % 2])
            if generation == self.generation:  # or the next but one may have been written over it
                return generation, content

    def first_card(self) -> Card:
        """Every later model has none but its columns."""
        return Card.model_validate_json(_read(self._first_card))

    def classes(self) -> list[str]:
        """Return the classes of every model that was posted. The list only ever grows."""
        whole_lines = _read(self._classes).split(b"\n")[:-1]
        return list(map(json.loads, whole_lines))

    def post_model(self, content: bytes, card: Card) -> None:
        """For the supervisor alone, as is `count_refusal`."""
        new = self.generation + 1
        if new == 1:
            _write(self._first_card, card.model_dump_json().encode())
        classes = dict.fromkeys([*self.classes(), *card.classes])
        _write(self._classes, "".join(f"{json.dumps(name)}\n" for name in classes).encode())
        _write(self._models[new % 2], content)
        self.post_cost(new, math.nan)
        self._slots[_GENERATION] = new

    def count_refusal(self) -> None:
        self._slots[_N_REFUSED] += 1

    def cost(self, generation: int) -> float | None:
        cost = self._slots[_FIRST_COST + generation % _N_COSTS]
        return None if math.isnan(cost) else cost

    def post_cost(self, generation: int, cost: float) -> None:
        self._slots[_FIRST_COST + generation % _N_COSTS] = cost

    def counts(self, n_bytes: int) -> mmap.mmap:
        """Memory for the metrics, which starts as zeros. Every worker asks for the same size."""
        return _mapped(self._counts, n_bytes)


def _nameless_file() -> int:
    with tempfile.TemporaryFile() as file:
        descriptor = os.dup(file.fileno())
    os.set_inheritable(descriptor, True)
    return descriptor


def _mapped(descriptor: int, n_bytes: int) -> mmap.mmap:
    os.ftruncate(descriptor, n_bytes)
    return mmap.mmap(descriptor, n_bytes)


def _read(descriptor: int) -> bytes:
    """Processes share a file's position, so only the supervisor's `_write` may use it."""
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def _write(descriptor: int, content: bytes) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        file.seek(0)
        file.write(content)
        file.truncate()
