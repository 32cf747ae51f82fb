"""The names that the manual shows. A line leaves public_names.txt only with an upgrade step in
CHANGELOG.md. `python tests/test_public_names.py` adds the new ones."""

import dataclasses
import inspect
import re
import typing
from importlib import import_module
from pathlib import Path

import typer
from pages import PAGES
from pydantic import BaseModel

from demur.cli._app import build_app

PINNED = Path(__file__).with_name("public_names.txt")
MODULES = ["demur", "demur.train", "demur.train.losses", "demur.export", "demur.serve"]
MODULES += ["demur.review", "demur.sklearn"]


def words_shown():
    """Each word in the manual's code. A flag stands for its Python keyword too."""
    manual = "\n".join(page.read_text() for page in PAGES if page.name != "architecture.md")
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", code)
    return {*re.findall(r"\w+", code), *flags, *(f.lstrip("-").replace("-", "_") for f in flags)}


def describe(name, thing, shown):
    """Lines for a public thing, and for those of its arguments and members that are shown."""
    yield name
    if isinstance(thing, property):
        thing = record_in(inspect.signature(thing.fget).return_annotation)
    if inspect.isfunction(thing):
        yield from arguments(name, thing, shown)
    elif inspect.isclass(thing):
        for member, value in members(thing):
            if member in shown and not member.startswith("_"):
                yield from describe(f"{name}.{member}", value, shown)


def arguments(name, function, shown):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.kind is each.VAR_KEYWORD:  # Unpack of a TypedDict
            keywords = (k for o in typing.get_args(each.annotation) for k in o.__annotations__)
            yield from (f"{name}(*: {keyword})" for keyword in keywords if keyword in shown)
        elif each.kind is not each.KEYWORD_ONLY:
            yield f"{name}({position}: {each.name}{default})"
        elif each.name in shown:
            yield f"{name}(*: {each.name})"


def members(kind):
    if issubclass(kind, BaseModel):
        return [(name, record_in(field.annotation)) for name, field in kind.model_fields.items()]
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return (vars(kind) | {field.name: None for field in fields}).items()


def record_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(record_in, typing.get_args(annotation))), None)


def flags(prefix, group, shown):
    for name, command in group.commands.items():
        for each in command.params:
            yield from (
                f"{prefix} {name} {f}" for f in each.opts + each.secondary_opts if f in shown
            )
        if hasattr(command, "commands"):
            yield from flags(f"{prefix} {name}", command, shown)


def surface():
    shown = words_shown()
    for module in map(import_module, MODULES):
        for name in shown.intersection(module.__all__):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name), shown)
    yield from flags("demur", typer.main.get_command(build_app()), shown)


def test_the_names_that_the_manual_shows_are_the_pinned_ones():
    assert set(surface()) == set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    lines = {*surface(), *PINNED.read_text().splitlines()}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
