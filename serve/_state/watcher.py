"""Decides which model files may be served, and posts a replaced file for the workers."""

import time
from pathlib import Path

from demur.common.errors import InputError, notices, quoted
from demur.common.files import FilePath
from demur.policy.succession import (
    check_classes,
    check_successor,
    notice_changed_classes,
    notice_changed_policy,
)
from demur.policy.wording import notice_options
from demur.runtime.runner import Runner
from demur.serve._settings import Settings
from demur.serve._state.shared import SharedState

_POLL_SECONDS = 0.2


def open_servable(path: FilePath, settings: Settings) -> Runner:
    """A model that works at the server's cost and, if it takes rows, has decided one."""
    runner = Runner.open(path, threads=1)
    card, policy = runner.card, settings.policy(runner.card)
    if card.columns:
        blank = runner.reader.from_records([dict.fromkeys(card.columns)])
        try:
            runner.decide(blank, policy.cost).in_words(card)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{path} loads but fails on a row: {quoted(error, 300)}.") from None
    return runner


def _tensor_inputs(runner: Runner) -> list[object]:
    nodes = () if runner.card.columns else runner.graph_inputs
    return [(n.name, n.type, [s if isinstance(s, int) else None for s in n.shape]) for n in nodes]


class Watcher:
    """Posts the model at `path` at once, and its successors while `watch` runs.

    Attributes:
        policy: that of the model in force, under the server's options.
    """

    def __init__(self, path: Path, settings: Settings, state: SharedState) -> None:
        self._path, self._settings, self._state = path, settings, state
        self._tried = self._signature()
        runner = open_servable(path, settings)
        self._post(runner)
        self._first, self._first_tensors = self.policy, _tensor_inputs(runner)
        self._first_hash = runner.content_hash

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
        old_hash = self._hash
        old = self.policy.under(cost=self._state.cost(self._state.generation))
        try:
            runner = open_servable(self._path, self._settings)
            if runner.content_hash == old_hash:
                return
            if _tensor_inputs(runner) != self._first_tensors:
                raise InputError("it takes other tensors.")
            check_successor(self._settings.policy(runner.card), self._first)
            served = {self._first_hash: self._first.card, old_hash: old.card}
            check_classes(runner.content_hash, runner.card, served)
            self._post(runner)
        except Exception as error:  # whatever is wrong with this file, the next may be sound
            notices.warning("Refused the new model file: %s Model %s goes on.", error, old_hash)
            self._state.count_refusal()
        else:
            notices.info("Model %s replaces model %s.", self._hash, old_hash)
            notice_changed_classes(self.policy.card, old.card)
            notice_changed_policy(self.policy, old)

    def _post(self, runner: Runner) -> None:
        self._state.post_model(runner.content, runner.card)
        self.policy, self._hash = self._settings.policy(runner.card), runner.content_hash
        notice_options(self.policy)

    def _signature(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
