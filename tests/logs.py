"""Logs of made-up decisions, for tests that need no model file."""

import numpy as np

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.log.recorder import DecisionColumns, Recorder
from demur.log.writing import append
from demur.policy.policy import Policy
from demur.runtime.decisions import RawDecisions

MODEL = "0123456789abcdef"


def card_with(**fields):
    usual = {
        "target": "outcome",
        "classes": ["pay", "deny"],
        "reject_label": "reject",
        "numbers": ["amount"],
        "categories": ["region"],
        "known_categories": {"region": ["north", "south"]},
        "cost": 0.2,
        "link": "softmax",
    }
    return Card(**{**usual, **fields})


def inputs_of(amounts, regions="north"):
    regions = np.broadcast_to(np.array(regions, object), len(amounts))
    return Inputs(np.array(amounts, float).reshape(-1, 1), regions.reshape(-1, 1))


def entry_of(confidence, *, card=None, model=MODEL, inputs=None, cost=None, kept=None, **options):
    """The best guess is always the first class. By default row n has the amount n, and with
    `id_column="claim"` the ID Cn."""
    card, confidence = card or card_with(), np.array(confidence, np.float32)
    n_rows = len(confidence)
    costs = np.full(n_rows, card.cost if cost is None else cost)
    rejected = confidence <= 1 - costs
    guesses = np.zeros(n_rows, int)
    decided = RawDecisions(guesses, confidence, rejected, rejected.astype(np.int8), {}, costs, None)
    ids = {"claim": [f"C{n}" for n in range(n_rows)]} if options.get("id_column") else {}
    return Recorder(model, Policy.of(card), **options).entry(
        inputs_of(range(n_rows)) if inputs is None else inputs,
        decided.in_words(card),
        kept={**ids, **(kept or {})},
    )


def log(store, confidence, **options):
    """Append decisions, and return the record of each."""
    entry = entry_of(confidence, **options)
    assert append(store, [entry]) == [None]
    return [DecisionColumns(*row) for row in zip(*entry.records, strict=True)]
