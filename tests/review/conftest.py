import time

import numpy as np
import pytest
from postgres import postgres, store_location  # noqa: F401

from demur.log import ids as _ids
from demur.log.store import Store


@pytest.fixture(autouse=True)
def seeded_lots(monkeypatch):
    """Each test draws the same IDs and spot checks every time."""
    monkeypatch.setattr(_ids, "urandom", np.random.default_rng(0).bytes)


@pytest.fixture
def store(store_location):  # noqa: F811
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
