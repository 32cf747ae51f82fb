"""A few whole worlds. `benchmarks/worlds.py` plays hundreds, and replays any seed."""

import pytest
from world.figures import SILENCE
from world.stories import play


@pytest.mark.parametrize("seed", range(3))
def test_every_statement_is_true_on_every_day(seed):
    assert not play(seed).get(SILENCE)
