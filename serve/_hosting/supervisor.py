"""The process that `run` starts: BentoML's supervisor, until standard input is closed."""

import os
import signal
import sys
import threading

from demur.serve._settings import SERVICE


def _stop_at_end_of_input() -> None:
    """The pipe closes when `run` wants a stop, and also when its process is killed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    import bentoml

    bentoml.serve(SERVICE, host=sys.argv[1], port=int(sys.argv[2]), blocking=True)
