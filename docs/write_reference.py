"""Write docs/reference.md from the commands' help: `python docs/write_reference.py`."""

import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from demur.cli._app import build_app

PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Commands

`python docs/write_reference.py` writes this page from `--help`, which also has examples. The exit
status is 2 for bad input and 3 for an alarm."""

Line = tuple[str, str]  # an option as it is typed, and its help


def commands(group: Any, path: str = "demur") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def options(command: Any) -> Iterator[Line]:
    context = command.context_class(command)
    for option in command.params:
        if option.param_type_name == "option":
            yield option.get_help_record(context)


def block(lines: list[Line]) -> str:
    width = max(len(typed) for typed, _ in lines)
    return "\n".join(["```text", *(f"{typed:{width}}  {text}" for typed, text in lines), "```"])


def reference() -> str:
    """An option that several commands describe alike is described once."""
    found = dict(commands(get_command(build_app())))
    uses = Counter(line for command in found.values() for line in options(command))
    shared = [line for line, n_uses in uses.items() if n_uses > 1]
    parts = [OPENING]
    for name, command in found.items():
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        summary = inspect.cleandoc(command.help).partition("\n\n")[0]
        parts += [f"## {' '.join([name, *arguments])}", summary]
        lines = list(options(command))
        if own := [line for line in lines if line not in shared]:
            parts.append(block(own))
        if flags := [f"`{line[0].split()[0].rstrip(',')}`" for line in lines if line in shared]:
            parts.append(f"Shared: {', '.join(flags)}.")
    return "\n\n".join([*parts, "## Shared options", block(shared)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
