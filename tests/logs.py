"""Logs of made-up decisions, for tests that need no model file."""

import time

import numpy as np
import pytest

from demur import review
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.log import ids
from demur.log.recorder import DecisionColumns, Recorder
from demur.log.schema import decisions
from demur.log.store import Store, next_serial
from demur.log.writing import Run, append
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


def entry_of(
    confidence, *, first=0, card=None, model=MODEL, inputs=None, cost=None, kept=None, **options
):
    """The best guess is always the first class. By default row n has the amount `first` + n, and
    with `id_column="claim"` the ID Cn."""
    card, confidence = card or card_with(), np.array(confidence, np.float32)
    n_rows = len(confidence)
    costs = np.full(n_rows, card.cost if cost is None else cost)
    rejected = confidence <= 1 - costs
    guesses = np.zeros(n_rows, int)
    decided = RawDecisions(guesses, confidence, rejected, rejected.astype(np.int8), {}, costs, None)
    claims = (
        {"claim": [f"C{n}" for n in range(first, first + n_rows)]}
        if options.get("id_column")
        else {}
    )
    return Recorder(model, Policy.of(card), **options).entry(
        inputs_of(range(first, first + n_rows)) if inputs is None else inputs,
        decided.in_words(card),
        kept={**claims, **(kept or {})},
        by_file_policy=costs == card.cost,
    )


def log(store, confidence, **options):
    """Append decisions as one run, and return the record of each. By default its cases are new."""
    with store.reading() as connection:
        entry = entry_of(confidence, **{"first": next_serial(connection, decisions) - 1, **options})
    assert append(store, [entry], Run()) == [None]
    return [DecisionColumns(*row) for row in zip(*entry.records, strict=True)]


def answer(store, pairs, by=None, **options):
    """Store pairs of a record or an ID, and a class."""
    rows = [{"decision_id": getattr(a, "decision_id", a), "answer": b} for a, b in pairs]
    return review.answer(store, rows, by=by, **options) if rows else None


@pytest.fixture(autouse=True)
def seeded_ids(monkeypatch):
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
