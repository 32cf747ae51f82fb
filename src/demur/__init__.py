"""demur: a classifier for tables that knows when to say "I don't know"."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These libraries call their makers unless told not to before their first import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "True")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")

if TYPE_CHECKING:
    from demur.assess.evaluation import evaluate
    from demur.assess.results import Evaluation, Tuning
    from demur.assess.tuning import tune
    from demur.batch.command import score
    from demur.batch.summary import Summary
    from demur.card.schema import Card
    from demur.common.errors import InputError
    from demur.renewal.command import renew
    from demur.renewal.result import Renewal
    from demur.runtime.decisions import Contribution, Decisions
    from demur.runtime.model import Model, load
    from demur.tables.dialect import CsvFormat

__all__ = [
    "Card",
    "Contribution",
    "CsvFormat",
    "Decisions",
    "Evaluation",
    "InputError",
    "Model",
    "Renewal",
    "Summary",
    "Tuning",
    "evaluate",
    "load",
    "renew",
    "score",
    "tune",
]

# Names load on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "Card": "card.schema",
    "Contribution": "runtime.decisions",
    "CsvFormat": "tables.dialect",
    "Decisions": "runtime.decisions",
    "Evaluation": "assess.results",
    "InputError": "common.errors",
    "Model": "runtime.model",
    "Renewal": "renewal.result",
    "Summary": "batch.summary",
    "Tuning": "assess.results",
    "evaluate": "assess.evaluation",
    "load": "runtime.model",
    "renew": "renewal.command",
    "score": "batch.command",
    "tune": "assess.tuning",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'demur' has no attribute {name!r}")
        return getattr(import_module(f"demur.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
