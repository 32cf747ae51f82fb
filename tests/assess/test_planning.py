"""A test that is planned from validation rows certifies more, and stays valid whatever they say."""

from dataclasses import replace

import numpy as np
import pytest
from cards import with_card
from scipy.stats import binom
from support import claims

import demur
from demur.assess.boundary import crossing_chance, fit_boundary, meets
from demur.assess.forecast import Forecast, curve_of, validation_curve
from demur.assess.guarantee import Counts, certified_cost, counts_of
from demur.assess.planning import Planner
from demur.assess.rows import MeasuredRows
from demur.export import rebuild


def honest(rng, n_rows):
    """Confidences are uniform from 0.5 to 1, so the error at cost c is c / 2."""
    confidence = rng.uniform(0.5, 1, n_rows).astype(np.float32)
    return confidence, rng.random(n_rows) > confidence


def certified(rows, max_error, forecast):
    counts = replace(Counts.of(*rows), forecast=forecast)
    return certified_cost(counts, max_error, 0.05) or 0


def test_the_crossing_chance_is_that_of_simulated_walks():
    assert crossing_chance(np.array([29]), 0.1) == pytest.approx(0.9**29)
    assert crossing_chance(np.array([45, 45]), 0.1) == pytest.approx(binom.cdf(1, 46, 0.1))
    boundary = fit_boundary(np.ones(12), 0.1, 0.05)
    n_wrong = (np.random.default_rng(0).random((20_000, 250)) < 0.1).cumsum(axis=1)
    simulated = meets(boundary, np.arange(1, 251), n_wrong).any(axis=1).mean()
    assert simulated == pytest.approx(crossing_chance(boundary, 0.1), abs=0.005)
    assert 0.045 < crossing_chance(boundary, 0.1) <= 0.05


@pytest.mark.parametrize("is_rough", [False, True])
def test_the_allowances_add_up_to_the_level(is_rough):
    forecast = Forecast(curve_of(*honest(np.random.default_rng(0), 500)), is_rough=is_rough)
    assert Planner(forecast, 1000, 0.1, 0.05).allowances().sum() == pytest.approx(0.05)


@pytest.mark.parametrize(("n_rows", "needs_boundary"), [(200, True), (2000, False)])
def test_a_hopeful_forecast_makes_no_more_false_guarantees_than_the_level(n_rows, needs_boundary):
    # The hardest case: at every cost the true error is just above the target.
    rng = np.random.default_rng(1)
    forecast = Forecast(curve_of(*honest(rng, 2000)))
    assert Planner(forecast, n_rows, 0.1, 0.05).needs_boundary() == needs_boundary
    draws = ((honest(rng, n_rows)[0], rng.random(n_rows) < 0.1001) for _ in range(500))
    n_false = sum(certified(rows, 0.1, forecast) > 0 for rows in draws)
    assert 0 < n_false <= binom.ppf(0.99, 500, 0.05)


def test_a_plan_accepts_far_more_from_a_few_hundred_rows():
    rng = np.random.default_rng(2)
    forecast, draws = Forecast(curve_of(*honest(rng, 1000))), [honest(rng, 400) for _ in range(60)]
    planned, even = (np.mean([certified(r, 0.1, f) for r in draws]) for f in (forecast, None))
    assert planned > 1.5 * even > 0


@pytest.mark.parametrize(
    ("rows_a_day", "is_planned", "counts_days"),
    [(2, True, False), (30, True, True), (200, False, False)],
)
def test_a_plan_allows_for_large_days_that_were_not_found_alike(
    rows_a_day, is_planned, counts_days
):
    confidence, wrong = honest(np.random.default_rng(3), 600)
    rows = MeasuredRows(
        names=["a", "b"],
        actual=wrong,
        guess=np.zeros(600, int),
        confidence=confidence,
        unfamiliar=np.zeros(600, bool),
        hashes=np.arange(600, dtype=np.uint64),
        days=np.arange(600) // rows_a_day,
        segment_names=[],
    )
    counts = counts_of(rows, Forecast(curve_of(confidence, wrong)))
    assert (counts.forecast is not None, counts.n_usable < 600) == (is_planned, counts_days)
    assert counts_of(rows).n_usable == 600


def test_the_card_holds_the_curves_of_validation(model_path):
    validation = demur.load(model_path).card.validation
    curve, at = validation.curve, next(each for each in validation.costs if each.cost == 0.2)
    accepted = np.interp(0.2, curve.costs, curve.accepted)
    assert accepted == pytest.approx(validation.rows * (1 - at.reject_rate), abs=15)
    assert curve.wrong[-1] == pytest.approx(validation.rows * validation.error_rate, abs=3)
    assert sum(each.wrong[-1] for each in validation.class_curves.values()) == curve.wrong[-1]


@pytest.mark.parametrize("max_error", ["0.0001", "pay=0.0001"])
def test_tune_plans_from_the_card_and_needs_no_plan(model_path, tmp_path, max_error):
    validation = demur.load(model_path).card.validation
    no_curves = validation.model_copy(update={"curve": None, "class_curves": {}})
    unplanned = with_card(model_path, tmp_path / "unplanned.onnx", validation=no_curves)

    def lowest(model):
        with pytest.raises(demur.InputError) as raised:
            demur.tune(model, claims(300, seed=5), max_error=max_error)
        return raised.value.can_certify

    assert lowest(model_path) < lowest(unplanned) < 0.3


def test_a_changed_confidence_is_tested_without_the_plan(model_path, tmp_path):
    shifted = rebuild(model_path, tmp_path / "shifted.onnx", prior={"pay": 0.9})
    assert validation_curve(demur.load(model_path).card, None) is not None
    assert validation_curve(shifted.card, None) is None
