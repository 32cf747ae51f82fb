"""What the supervisor and each worker do at their start."""

import gc
import logging
import os
import signal
import threading
import time
from functools import cache
from pathlib import Path

from demur.common.cpus import usable_cpus
from demur.common.errors import InputError, notices
from demur.serve._hosting import internals
from demur.serve._http.access import Access, is_loopback
from demur.serve._settings import MODEL_NAME, Settings
from demur.serve._state.metrics import Metrics
from demur.serve._state.shared import SharedState
from demur.serve._state.watcher import Watcher
from demur.serve._state.worker import Worker, log_of

_STATE_VARIABLE = "_DEMUR_STATE"
_SERVICE_FOLDER = Path.cwd()  # BentoML imports a service from inside its folder


def start_supervisor() -> None:
    """Check the settings, post the model and keep watching it. Workers inherit the state."""
    settings = Settings.read()  # here a relative path is still from the user's own folder
    os.environ.update({**settings.as_variables(), _STATE_VARIABLE: _new_state(settings).handle})
    internals.repeat_stop_signals()
    if settings.workers > (n_cpus := usable_cpus()):
        notices.warning(
            "%d workers will take turns: this process may use only %d of the processors.",
            *(settings.workers, n_cpus),
        )


@cache
def start_worker() -> tuple[Worker, Access]:
    settings = Settings.read()
    if handle := os.environ.get(_STATE_VARIABLE):
        _log_to_standard_error()
        state = SharedState(handle)
        threading.Thread(target=_stop_when_orphaned, args=[os.getppid()], daemon=True).start()
    else:  # the class is used without BentoML's server
        state = _new_state(settings)
    access = Access(settings, bound_to_loopback=is_loopback(internals.bound_host()))
    metrics = Metrics(state, *internals.worker_position(settings.workers))
    worker = Worker(state, metrics, settings)
    if handle:
        gc.freeze()  # or each full collection would stall requests, to look at every library again
    return worker, access


def _new_state(settings: Settings) -> SharedState:
    _log_to_standard_error()
    state = SharedState.create()
    watcher = Watcher(_model_path(), settings, state)
    if log := log_of(settings):  # now, when a wrong address is better told than waited on
        log.create(watcher.policy)
    threading.Thread(target=watcher.watch, daemon=True).start()
    return state


def _model_path() -> Path:
    """`DEMUR_MODEL`, or else the model in the service's own folder, where a bento has it."""
    if named := os.environ.get("DEMUR_MODEL"):
        return Path(named).absolute()  # not resolved: a link may be pointed at another model
    if not (path := _SERVICE_FOLDER / MODEL_NAME).exists():
        raise InputError(f"set DEMUR_MODEL to the model file: {path.parent} has no {MODEL_NAME}.")
    return path


def _log_to_standard_error() -> None:
    notices.disabled = False  # BentoML's set-up of logging disables the loggers that it finds
    if not notices.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        notices.addHandler(handler)
        notices.setLevel(logging.INFO)
        notices.propagate = False


def _stop_when_orphaned(parent: int) -> None:
    """A worker whose supervisor was killed would hold the port, and never see a new model."""
    while os.getppid() == parent:
        time.sleep(1)
    signal.raise_signal(signal.SIGTERM)
