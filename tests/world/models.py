"""The model files with which a world may start. Each is made once in a process."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from world.cases import CLASSES, draw_cases

import demur
from demur.export import rebuild
from demur.train import fit

PROMISE = 0.08

_TRAINING = {
    "plain": {"ignore": ["id", "customer", "date"]},
    "few rows": {"ignore": ["id", "customer", "date"]},
    "memorises": {"ignore": ["id", "date"], "text": ["customer"]},
    "groups": {"ignore": ["id", "date"], "group": "customer"},
    "dates": {"ignore": ["id", "customer"], "time": "date"},
}
_MATRIX = [
    {"actual": actual, "predicted": guess, "price": 20 if guess == "pay" else 12}
    for actual in CLASSES
    for guess in CLASSES
    if actual != guess
]
_GUARANTEE = {"max_error": PROMISE}

# How the model is trained, then the options of `rebuild`, and then those of `tune`.
POLICIES = {
    "no promise": ("plain", {}, {}),
    "budget": ("plain", {}, {"max_reject": 0.25}),
    "guarantee": ("plain", {}, _GUARANTEE),
    "prices": ("plain", {"review_price": 2, "mistake_price": 10}, _GUARANTEE),
    "stakes": ("plain", {"review_price": 5, "stake_column": "amount"}, _GUARANTEE),
    "rules": ("plain", {"always_review": ["amount > 35"], "accept_only": CLASSES[:2]}, _GUARANTEE),
    "prior": ("plain", {"prior": {"pay": 0.4, "deny": 0.3, "hold": 0.3}}, _GUARANTEE),
    "matrix": ("plain", {"cost_matrix": _MATRIX, "review_price": 4}, _GUARANTEE),
    "shortlist": ("plain", {}, _GUARANTEE | {"shortlist": 0.9}),
    "class promise": ("plain", {}, {"max_error": {None: 0.12, "deny": 0.06}}),
    "segment promises": ("plain", {}, _GUARANTEE | {"by": "region"}),
    "few rows": ("few rows", {}, _GUARANTEE),
    "memorises": ("memorises", {"unfamiliar": "accept"}, {}),
    "groups": ("groups", {}, _GUARANTEE),
    "dates": ("dates", {}, _GUARANTEE),
}


def labelled(cases):
    """Return the columns that a team would have in its own table."""
    return cases.drop(columns=["usual", "is_hard"])


@cache
def history():
    """Return the table on which every model is trained."""
    days = np.arange(-600, 0) // 10 - 60
    return labelled(draw_cases(np.random.default_rng(1), 600, day=days, first=10**6))


@cache
def held_out():
    days = np.arange(-6000, 0) // 100
    return labelled(draw_cases(np.random.default_rng(2), 6000, day=days, first=2 * 10**6))


@cache
def model_file(policy):
    """Return the bytes of a model with one of the `POLICIES`."""
    training, options, targets = POLICIES[policy]
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        model = rebuild(_trained(training), path, **options)
        if targets:
            rebuild(model, path, tuning=demur.tune(model, held_out(), **targets))
        return path.read_bytes()


@cache
def _trained(training):
    rows = history().head(40) if training == "few rows" else history()
    return fit(rows, "label", preset="fast", cost=0.25, **_TRAINING[training])
