"""Logs of made-up decisions, for tests that need no model file."""

import time

import numpy as np
import pytest

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.log import ids
from demur.log.recorder import DecisionColumns, Recorder
from demur.log.store import Store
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
    claims = {"claim": [f"C{n}" for n in range(n_rows)]} if options.get("id_column") else {}
    return Recorder(model, Policy.of(card), **options).entry(
        inputs_of(range(n_rows)) if inputs is None else inputs,
        decided.in_words(card),
        kept={**claims, **(kept or {})},
    )


def log(store, confidence, **options):
    """Append decisions, and return the record of each."""
    entry = entry_of(confidence, **options)
    assert append(store, [entry]) == [None]
    return [DecisionColumns(*row) for row in zip(*entry.records, strict=True)]


@pytest.fixture(autouse=True)
def seeded_lots(monkeypatch):
    """Each test draws the same IDs and spot checks every time."""
    monkeypatch.setattr(ids, "urandom", np.random.default_rng(0).bytes)


@pytest.fixture
def store(store_location):
    """An empty log, once in each kind of database."""
    with Store(store_location, create=True) as opened:
        yield opened


@pytest.fixture
def sqlite(tmp_path):
    """An empty log, for what does not depend on the database."""
    with Store(tmp_path / "log.db", create=True) as opened:
        yield opened


class Clock:
    """Stands at noon on Monday, 5 January 2026, until it is moved."""

    now = 1_767_614_400.0

    def pass_days(self, days):
        self.now += days * 86_400


@pytest.fixture
def clock(monkeypatch):
    stopped = Clock()
    monkeypatch.setattr(time, "time", lambda: stopped.now)
    return stopped
