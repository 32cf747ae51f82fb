"""`demur.tune`, and the guarantee behind `max_error`."""

import re

import numpy as np
import pytest
from support import claims

import demur
from demur import InputError
from demur._assess.guarantee import Counts, certified_cost
from demur._cost import cost_for_budget, rejects


def test_the_guarantee_is_violated_no_more_often_than_its_level():
    # The hardest case: at every cost the true error is just above the target.
    rng = np.random.default_rng(0)
    n_violations = 0
    for _ in range(1000):
        counts = Counts.of(rng.beta(2, 0.4, 1000).astype(np.float32), rng.random(1000) < 0.1001)
        n_violations += certified_cost(counts, 0.1, 0.05) is not None
    assert n_violations <= 50


def test_the_guarantee_gives_up_little_with_many_rows():
    # With honest confidences, uniform from 0.5 to 1, the error at cost c is c / 2.
    rng = np.random.default_rng(1)
    confidence = rng.uniform(0.5, 1, 50_000).astype(np.float32)
    counts = Counts.of(confidence, rng.random(50_000) > confidence)
    assert 0.17 < certified_cost(counts, 0.1, 0.05) <= 0.2


def test_a_tuned_cost_keeps_its_promise_on_new_rows(model_path):
    tuning = demur.tune(model_path, claims(3000, seed=1), max_error=0.1)
    (result,) = demur.evaluate(model_path, claims(5000, seed=2), cost=tuning.cost).costs
    assert 0.9 < result.accepted_accuracy < 0.95


def test_too_few_rows_are_told_what_they_can_certify_and_how_many_are_needed(model_path):
    rows = claims(200, seed=3)
    with pytest.raises(InputError, match="cannot certify") as raised:
        demur.tune(model_path, rows, max_error=0.05)
    can, more = re.search(
        r"--max-error ([\d.]+\d).* about ([\d,]+) more", str(raised.value)
    ).groups()
    assert demur.tune(model_path, rows, max_error=float(can)).reject_rate < 1
    n_copies = 2 + int(more.replace(",", "")) // 200
    assert demur.tune(model_path, rows * n_copies, max_error=0.05).reject_rate < 1


@pytest.mark.parametrize("budget", [0.001, 0.15, 0.5, 0.999])
def test_a_budget_gets_the_lowest_cost_that_meets_it_even_with_ties(budget):
    confidence = np.random.default_rng(2).uniform(0.3, 1, 400).round(2).astype(np.float32)
    cost = cost_for_budget(confidence, budget)
    assert rejects(confidence, cost).mean() <= budget < rejects(confidence, cost - 1e-6).mean()


def test_a_budget_needs_no_labels_and_unfamiliar_rows_can_exceed_it(model_path):
    rows = [{name: row[name] for name in row if name != "outcome"} for row in claims(200, seed=4)]
    cost = demur.tune(model_path, rows, max_reject=0.15).cost
    assert demur.load(model_path).predict(rows, cost).rejected.sum() == 30
    with pytest.raises(InputError, match=r"50\.0% have confidence 0"):
        demur.tune(model_path, rows + [row | {"age": 1e6} for row in rows], max_reject=0.15)


def test_the_training_table_is_recognised_in_any_order_and_format(model_path, caplog):
    demur.tune(model_path, claims(600, seed=1), max_reject=0.2)
    assert "training table" not in caplog.text
    demur.tune(model_path, claims(600)[::-1], max_reject=0.2)
    assert "training table" in caplog.text


def test_a_tied_model_is_refused(model_with):
    with pytest.raises(InputError, match="no cost to tune"):
        demur.tune(model_with("mpc-logistic"), claims(10), max_reject=0.2)
