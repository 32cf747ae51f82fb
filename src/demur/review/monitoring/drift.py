"""Which columns no longer look as they did."""

import json
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from demur.card.columns import Profile
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.profile import count_bins, learn_profile, measures
from demur.log.schema import decisions
from demur.log.store import in_batches
from demur.review.monitoring.histories import History
from demur.review.monitoring.results import Drift

_SAMPLE_ROWS = 2000
_MAX_LOOK_UPS = 20_000
_MIN_ROWS = 30
_MIN_SCORE = 0.1
_FALSE_FINDINGS = 0.01  # of periods, with all columns together


def drifts_by_period(connection: Connection, periods: Iterable[History]) -> list[list[Drift]]:
    """Return the drifted columns of each period, for the file that decided last in it."""
    found, first_profiles = [], dict[str, Profile]()
    for period in (each.of_last_file() for each in periods):
        card, n_decisions = period.card, max(period.total("decisions"), 1)
        inputs = _sample_inputs(connection, period.model, card, period.serials, n_decisions)
        if not (card.profile or first_profiles) and len(inputs):
            first_profiles = learn_profile(card, inputs)
        found.append(drifted(card, card.profile or first_profiles, inputs))
    return found


def _sample_inputs(
    connection: Connection, model: str, card: Card, serials: range, n_decisions: int
) -> Inputs:
    """Return a random few of the model's `n_decisions` decisions, among these `serials`."""
    n_look_ups = min(_SAMPLE_ROWS * len(serials) // n_decisions, len(serials), _MAX_LOOK_UPS)
    drawn = np.random.default_rng(0).choice(len(serials), n_look_ups, replace=False) + serials.start
    query = select(*decisions.c["model", "inputs", "reason", "is_repeat"])
    rows = [
        json.loads(row.inputs)
        for some in in_batches(drawn.tolist())
        for row in connection.execute(query.where(decisions.c.serial.in_(some)))
        if row.model == model and row.inputs and row.reason != "unreadable" and not row.is_repeat
    ]
    n_numbers = len(card.numbers)
    cells = np.array(rows, object).reshape(len(rows), n_numbers + len(card.categories))
    return Inputs(cells[:, :n_numbers].astype(np.float64), cells[:, n_numbers:])


def drifted(card: Card, profiles: Mapping[str, Profile], inputs: Inputs) -> list[Drift]:
    """The columns whose change is both large and more than chance, the largest first."""
    found = []
    for name, values in measures(card, inputs).items():
        profile = profiles.get(name)
        if profile is None or min(profile.rows, len(values)) < _MIN_ROWS:
            continue
        counts = np.array(
            [np.multiply(profile.shares, profile.rows), count_bins(profile, values)], float
        )
        counts = counts[:, counts.sum(axis=0) > 0]
        score = _stability_index(counts)
        if score >= _MIN_SCORE and _is_significant(counts, _FALSE_FINDINGS / len(profiles)):
            found.append(Drift(column=name, score=round(score, 3)))
    return sorted(found, key=lambda drift: -drift.score)


def _stability_index(counts: NDArray[np.float64]) -> float:
    """The population stability index of [2, bins] counts, with half a row added to each."""
    before, after = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    return float((after - before) @ np.log(after / before))


def _is_significant(counts: NDArray[np.float64], level: float) -> bool:
    """Pearson's chi-squared test, against Laurent and Massart's bound on its tail."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom, surprise = counts.shape[1] - 1, -np.log(level)
    limit = freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise
    return bool(((counts - expected) ** 2 / expected).sum() > limit)
