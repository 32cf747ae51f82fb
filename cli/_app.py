"""The list of commands, and what becomes of an error."""

import io
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from demur._errors import InputError, MissingExtraError, notices
from demur.cli._demo import demo
from demur.cli._evaluate import evaluate
from demur.cli._export import export
from demur.cli._inspect import inspect
from demur.cli._monitor import monitor
from demur.cli._printing import say, unless_gone
from demur.cli._review import review
from demur.cli._score import score
from demur.cli._serve import bento, serve
from demur.cli._train import train
from demur.cli._tune import tune

app = typer.Typer(
    help='A classifier for tables that knows when to say "I don\'t know".',
    epilog="Example: demur train claims.csv --target outcome --cost 0.1 -o model.onnx",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (demo, train, score, evaluate, tune, export, inspect, serve, bento, monitor):
    app.command()(command)
app.add_typer(review, name="review")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"demur {version('demur')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage())


def _leave(number: int, _frame: object) -> None:
    """By an exception, so that a half-written file is removed."""
    sys.exit(128 + number)


def main() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed: a file would take its number, and get its text
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale's encoding may lack a label's characters, as in a redirect on Windows.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    notices.addHandler(_NoticeHandler())
    notices.setLevel(logging.INFO)
    notices.propagate = False
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:  # nohup
            signal.signal(stop, _leave)
    try:
        app(prog_name="demur")
    except (InputError, MissingExtraError, OSError) as error:
        say(f"error: {error}")
        with unless_gone(sys.stdout):  # it may be what is full
            sys.stdout.flush()
        sys.exit(2)
