"""Decides which model files may be served, and posts a replaced file on the state."""

import time
from pathlib import Path

from demur._card import Card
from demur._cost import check_cost
from demur._errors import InputError, listed, notices, quoted
from demur._files import FilePath
from demur._runner import Runner
from demur.serve._request import has_cost_column
from demur.serve._shared_state import SharedState

_POLL_SECONDS = 0.2


def open_servable(path: FilePath, cost: float | None) -> Runner:
    """A model that takes rows, works at the server's cost, and has decided one row."""
    runner = Runner.open(path, threads=1)
    card = runner.card
    if card.interface == "tensor":
        raise InputError(
            f"{path} cannot be served: it takes tensors, and the service takes rows of a table. "
            "Embed it, or call demur.load(...).predict from Python with arrays."
        )
    cost = card.cost if cost is None else check_cost(cost, card)
    blank = runner.reader.from_records([dict.fromkeys(card.numbers + card.categories)])
    try:
        runner.decide(blank, cost).in_words(card)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(f"{path} loads but fails on a row: {quoted(error, 300)}.") from None
    return runner


def check_successor(new: Card, first: Card) -> None:
    """Refuse a model that would break a client written for the model that the server began with."""
    columns = {*first.numbers, *first.categories}
    if added := [name for name in new.numbers + new.categories if name not in columns]:
        raise InputError(f"it needs new columns: {listed(added)}.")
    if narrowed := [name for name in new.numbers if name in first.categories]:
        raise InputError(f"it needs numbers in columns that held text: {listed(narrowed)}.")
    if has_cost_column(first) and not has_cost_column(new):
        raise InputError("it lacks the column 'cost', so rows that hold it would be refused.")
    if changed := sorted(set(new.classes) ^ set(first.classes)):
        raise InputError(f"it has other classes: only one model has {listed(changed)}.")
    if new.reject_label != first.reject_label:
        raise InputError(f"it has another word for a rejection: {quoted(new.reject_label)}.")
    if new.cost_is_fixed and not (first.cost_is_fixed and new.cost == first.cost):
        raise InputError(f"it is tied to cost {new.cost:g}, so other costs would be refused.")


class Watcher:
    """Posts the model at `path` at once, and its successors while `watch` runs."""

    def __init__(self, path: Path, cost: float | None, state: SharedState) -> None:
        self._path, self._cost, self._state = path, cost, state
        self._tried = self._signature()
        runner = open_servable(path, cost)
        self._first, self._hash = runner.card, runner.content_hash
        state.post_model(runner.content)

    def watch(self) -> None:
        previous = self._tried
        while True:
            time.sleep(_POLL_SECONDS)
            signature = self._signature()
            # A file that changed since the last look may still be being copied.
            if signature == previous and signature != self._tried:
                self._tried = signature
                self._try_to_swap()
            previous = signature

    def _try_to_swap(self) -> None:
        try:
            runner = open_servable(self._path, self._cost)
            if runner.content_hash == self._hash:
                return
            check_successor(runner.card, self._first)
            self._state.post_model(runner.content)
        except Exception as error:  # whatever is wrong with this file, the next may be sound
            notices.warning("Refused the new model file: %s Model %s goes on.", error, self._hash)
            self._state.count_refusal()
        else:
            notices.info("Model %s replaces model %s.", runner.content_hash, self._hash)
            self._hash = runner.content_hash

    def _signature(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
