"""demur: a classifier for tables that knows when to say "I don't know"."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Both libraries report usage unless told not to before their first import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "True")

if TYPE_CHECKING:
    from demur._assess.evaluation import evaluate
    from demur._assess.results import Evaluation, Tuning
    from demur._assess.tuning import tune
    from demur._batch.command import score
    from demur._batch.summary import Summary
    from demur._card import Card
    from demur._decisions import Contribution, Decisions
    from demur._errors import InputError
    from demur._model import Model, load
    from demur._table.dialect import CsvFormat

__all__ = [
    "Card",
    "Contribution",
    "CsvFormat",
    "Decisions",
    "Evaluation",
    "InputError",
    "Model",
    "Summary",
    "Tuning",
    "evaluate",
    "load",
    "score",
    "tune",
]

# Names load on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Card": "_card",
    "Contribution": "_decisions",
    "CsvFormat": "_table.dialect",
    "Decisions": "_decisions",
    "Evaluation": "_assess.results",
    "InputError": "_errors",
    "Model": "_model",
    "Summary": "_batch.summary",
    "Tuning": "_assess.results",
    "evaluate": "_assess.evaluation",
    "load": "_model",
    "score": "_batch.command",
    "tune": "_assess.tuning",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'demur' has no attribute {name!r}")
        return getattr(import_module(f"demur.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
