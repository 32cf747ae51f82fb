"""The public surface. A line of public_names.txt is a promise: add lines, and never remove one."""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import typer

from demur._assess.results import ClassResult, Comparison, CostResult, Evaluation
from demur._assess.tuning import Tuning
from demur._batch.summary import Summary
from demur._card import Familiar, Outcome, Training, Validation
from demur.cli._app import app

MODULES = ["demur", "demur.train", "demur.train.losses", "demur.export", "demur.serve"]
RESULTS = [Summary, Evaluation, CostResult, ClassResult, Comparison, Tuning]
CARD_PARTS = [Validation, Outcome, Training, Familiar]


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
    for record in RESULTS + CARD_PARTS:
        yield from describe(f"<{record.__name__}>", record)
    for name, command in typer.main.get_command(app).commands.items():
        yield from (
            f"demur {name} {flag}" for parameter in command.params for flag in parameter.opts
        )


def test_the_public_names_are_the_pinned_ones():
    pinned = Path(__file__).with_name("public_names.txt").read_text().splitlines()
    assert set(surface()) == set(pinned)
