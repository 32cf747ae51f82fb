"""The public surface. A line of public_names.txt is a promise: add lines, and never remove one."""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import typer
from pydantic import BaseModel

from demur import Summary
from demur.cli._app import app

MODULES = ["demur", "demur.train", "demur.train.losses", "demur.export", "demur.serve"]
MODULES += ["demur.review", "demur.sklearn"]
# The records inside results and cards, which programs read without importing them.
RECORDS = [Summary] + [
    record
    for module in map(
        import_module, ["demur.card.schema", "demur.assess.results", "demur.review._results"]
    )
    for name, record in vars(module).items()
    if inspect.isclass(record)
    and issubclass(record, BaseModel)
    and name not in ("Card", "BaseModel")
    if not name.startswith("_") and name not in ("LogResult", "LogFigures", "Figures")
]


def describe(name, thing):
    yield name
    if inspect.isfunction(thing):
        for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
            where = "*" if parameter.kind is parameter.KEYWORD_ONLY else position
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield f"{name}({where}: {parameter.name}{default})"
    elif hasattr(thing, "model_fields"):
        yield from (f"{name}.{field}" for field in thing.model_fields)
    elif inspect.isclass(thing):
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        for member, value in (vars(thing) | {field.name: None for field in fields}).items():
            if not member.startswith("_"):
                yield from describe(f"{name}.{member}", value)


def surface():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    for record in RECORDS:
        yield from describe(f"<{record.__name__}>", record)
    yield from flags("demur", typer.main.get_command(app))


def flags(prefix, group):
    for name, command in group.commands.items():
        for parameter in command.params:
            yield from (f"{prefix} {name} {f}" for f in parameter.opts + parameter.secondary_opts)
        if hasattr(command, "commands"):
            yield from flags(f"{prefix} {name}", command)


def test_the_public_names_are_the_pinned_ones():
    pinned = Path(__file__).with_name("public_names.txt").read_text().splitlines()
    assert set(surface()) == set(pinned)
