"""What the supervisor and each worker do at their start."""

import atexit
import logging
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from functools import cache
from pathlib import Path

from demur._errors import notices
from demur.serve import _settings
from demur.serve._access import Access, is_loopback
from demur.serve._shared_state import SharedState
from demur.serve._watcher import Watcher
from demur.serve._worker import Worker

_STATE_VARIABLE = "_DEMUR_STATE"
_SERVICE_FOLDER = Path.cwd()  # BentoML imports a service from inside its folder


def start_supervisor() -> None:
    """Check the settings, post the model and keep watching it. Workers inherit the state."""
    os.environ[_STATE_VARIABLE] = str(_new_state().folder)


@cache
def start_worker() -> tuple[Worker, Access]:
    if folder := os.environ.get(_STATE_VARIABLE):
        _log_to_standard_error()
        state = SharedState(Path(folder))
        threading.Thread(target=_stop_when_orphaned, args=[os.getppid()], daemon=True).start()
    else:  # the class is used without BentoML's server
        state = _new_state()
    access = Access(_settings.keys(), bound_to_loopback=is_loopback(_bound_host()))
    return Worker(state, _settings.start_cost()), access


def _new_state() -> SharedState:
    _log_to_standard_error()
    _settings.keys()
    folder = tempfile.mkdtemp(prefix="demur-serve-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    state = SharedState.create(Path(folder))
    watcher = Watcher(_settings.model_path(_SERVICE_FOLDER), _settings.start_cost(), state)
    threading.Thread(target=watcher.watch, daemon=True).start()
    return state


def _log_to_standard_error() -> None:
    notices.disabled = False  # BentoML's set-up of logging disables the loggers that it finds
    if not notices.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        notices.addHandler(handler)
        notices.setLevel(logging.INFO)
        notices.propagate = False


def _bound_host() -> str | None:
    """The address of the listening socket, which BentoML hands to a worker as `--fd`.

    A request's own address would not do: it is loopback for a local caller of any server.
    """
    try:
        descriptor = socket.dup(int(sys.argv[sys.argv.index("--fd") + 1]))
        with socket.socket(fileno=descriptor) as listener:
            return str(listener.getsockname()[0])
    except (ValueError, IndexError, OSError):
        return None


def _stop_when_orphaned(parent: int) -> None:
    """A worker whose supervisor was killed would hold the port, and never see a new model."""
    while os.getppid() == parent:
        time.sleep(1)
    signal.raise_signal(signal.SIGTERM)
