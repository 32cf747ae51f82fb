"""Write docs/reference.md from the commands' help: `python docs/write_reference.py`."""

import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from demur.cli._app import build_app
from demur.cli._headings import HelpLine, lines_by_heading

PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Commands

`python docs/write_reference.py` writes this page from `--help`, which also has examples. The exit
status is 2 for bad input and 3 for an alarm."""

Sections = dict[str, list[HelpLine]]


def commands(group: Any, path: str = "demur") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def sections_of(name: str, command: Any) -> Sections:
    context = command.context_class(command)
    return lines_by_heading(name.removeprefix("demur "), command.params, context)


def block(sections: Sections, shared: list[HelpLine]) -> str:
    """Format options under their headings. The `shared` ones are only named."""
    own = [line for lines in sections.values() for line in lines if line not in shared]
    width = max(len(typed) for typed, _ in own)
    indent = "  " if len(sections) > 1 else ""
    text = []
    for heading, lines in sections.items():
        if len(sections) > 1:
            text.append(f"{heading}:")
        text += [f"{indent}{line[0]:{width}}  {line[1]}" for line in lines if line not in shared]
        if flags := [line[0].split()[0] for line in lines if line in shared]:
            text.append(f"{indent}{', '.join(flags)} (shared)")
    return "\n".join(["```text", *text, "```"])


def reference() -> str:
    """Return the page. An unusual option that several commands have is described once."""
    found = dict(commands(get_command(build_app())))
    sections = {name: sections_of(name, command) for name, command in found.items()}
    unusual = [lines for each in sections.values() for lines in list(each.values())[1:]]
    uses = Counter(line for lines in unusual for line in lines)
    shared = [line for line, n_uses in uses.items() if n_uses > 1]
    parts = [OPENING]
    for name, command in found.items():
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        summary = inspect.cleandoc(command.help).partition("\n\n")[0]
        parts += [f"## {' '.join([name, *arguments])}", summary]
        if usual := next(iter(sections[name].values())):
            parts.append(block(sections[name], [line for line in shared if line not in usual]))
    return "\n\n".join([*parts, "## Shared options", block({"Options": shared}, [])]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
