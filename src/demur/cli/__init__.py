"""The `demur` command. Each sub-command parses options, calls one library function and prints."""

from demur.cli._app import main

__all__ = ["main"]
