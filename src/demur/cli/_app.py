"""The list of commands, and what becomes of an error."""

import io
import logging
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from demur.cli._headings import CommandWithHeadings
from demur.cli._printing import as_flag, say, unless_gone
from demur.common.errors import InputError, MissingExtraError, notices, worded_notice

# Each command, in the order of the help, and the module that has it under that name.
_COMMANDS = {
    "demo": "_demo",
    "train": "_train",
    "score": "_score",
    "evaluate": "_evaluate",
    "tune": "_tune",
    "export": "_export",
    "inspect": "_inspect",
    "serve": "_serve",
    "bento": "_serve",
    "monitor": "_monitor",
    "review": "_review",
    "renew": "_renew",
}


def build_app(only: str | None = None) -> typer.Typer:
    """With every command, or with just the one that is about to run."""
    app = typer.Typer(
        help='A classifier for tables that knows when to say "I don\'t know".',
        epilog="Example: demur train claims.csv --target outcome --cost 0.1 -o model.onnx",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_options)
    for name in [only] if only in _COMMANDS else _COMMANDS:
        command = getattr(import_module(f"demur.cli.{_COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(cls=CommandWithHeadings)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"demur {version('demur')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None: ...


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + worded_notice(record, as_flag))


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
        build_app(next(iter(sys.argv[1:]), None))(prog_name="demur")
    except (InputError, MissingExtraError, OSError) as error:
        say(f"error: {error.worded(as_flag) if isinstance(error, InputError) else error}")
        with unless_gone(sys.stdout):  # it may be what is full
            sys.stdout.flush()
        sys.exit(2)
