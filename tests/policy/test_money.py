"""Prices in money: the costs that follow from them, and the bill."""

import numpy as np
import pytest
from support import claims, run_demur, write_csv

import demur
from demur import InputError
from demur.assess.statistics import Sums, amount_interval
from demur.export import rebuild
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.savings import expected_savings

ROWS = claims(800, seed=9)
LABELS = np.array([row["outcome"] for row in ROWS])
AMOUNTS = np.array([row["amount"] for row in ROWS])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def bill_of(decisions, review_price, stakes):
    return np.where(
        decisions.rejected, review_price, stakes * (decisions.best_guess != LABELS)
    ).sum()


def test_a_rows_cost_is_the_review_price_over_its_stake_and_at_most_one(model_path):
    policy = Policy.of(demur.load(model_path).card).under(Prices(5, stake_column="value"))
    rows = [{"value": 50}, {"Value": "$1,000.00"}, {"value": 2.5}, {"value": 0}]
    assert policy.costs(rows).tolist() == [0.1, 0.005, 1, 1]
    assert policy.under(cost=0.3).costs(rows) == 0.3
    assert policy.under(Prices(mistake_price=20)).costs(rows) == 0.25
    assert expected_savings(policy, np.float32([0.5]), 0.1, np.array([50.0])).tolist() == [20]


@pytest.mark.parametrize("stake", [-1, None, "", "abc", "inf", 1e307, True])
def test_a_bad_stake_is_an_error_or_an_unreadable_row(model_path, stake):
    policy = Policy.of(demur.load(model_path).card).under(Prices(5, stake_column="value"))
    rows, unreadable = [{"value": 10}, {"value": stake}], {}
    with pytest.raises(InputError, match="row 1, column 'value'"):
        policy.costs(rows)
    assert np.isnan(policy.costs(rows, unreadable)).tolist() == [False, True]
    assert list(unreadable) == [1]


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ({"review_price": 5}, "needs the price of a mistake"),
        ({"mistake_price": 50}, "needs `review_price`"),
        ({"review_price": 5, "mistake_price": 50, "stake_column": "amount"}, "not both"),
        ({"review_price": -5, "mistake_price": 50}, "above 0"),
        ({"review_price": 5, "mistake_price": float("nan")}, "above 0"),
        ({"review_price": 5, "stake_column": "amout"}, "Did you mean 'amount'"),
    ],
)
def test_prices_that_make_no_sense_are_refused(model_path, prices, message):
    with pytest.raises(InputError, match=message):
        demur.evaluate(model_path, ROWS, **prices)


def test_the_bill_is_that_of_the_decisions_at_each_rows_stake(model_path, out):
    model = rebuild(model_path, out, review_price=40, stake_column="amount")
    decisions = model.predict(ROWS, 40 / AMOUNTS)
    evaluation = demur.evaluate(model, ROWS)
    bill = evaluation.costs[0].bill
    assert bill.total == pytest.approx(bill_of(decisions, 40, AMOUNTS))
    assert bill.reviews + bill.mistakes == pytest.approx(bill.total)
    assert bill.review_everything == 40 * len(ROWS)
    assert bill.review_nothing == pytest.approx(AMOUNTS[decisions.best_guess != LABELS].sum())
    assert bill.per_row_interval[0] < bill.total / len(ROWS) < bill.per_row_interval[1]
    at_flat_cost = evaluation.costs[-1]
    assert at_flat_cost.bill.total == pytest.approx(bill_of(model.predict(ROWS, 0.4), 40, AMOUNTS))
    given = demur.evaluate(model_path, ROWS, review_price=40, stake_column="amount")
    assert given.costs[0] == evaluation.costs[0]


def test_stakes_scale_a_cost_matrix_which_otherwise_has_its_own_prices(model_path, out):
    classes = demur.load(model_path).card.classes
    price = {(a, b): 500 if a == "deny" else 100 for a in classes for b in classes if a != b}
    matrix = [{"actual": a, "predicted": b, "price": p} for (a, b), p in price.items()]
    model = rebuild(model_path, out, cost_matrix=matrix, review_price=20)
    assert model.card.cost == 0.04
    guesses = model.predict(ROWS).best_guess
    prices = np.array([price.get(pair, 0) for pair in zip(LABELS, guesses, strict=True)])
    total = demur.evaluate(model, ROWS).costs[0].bill.total
    assert total == pytest.approx(bill_of(model.predict(ROWS), 20, prices))
    total = demur.evaluate(model, ROWS, stake_column="amount").costs[0].bill.total
    decisions = model.predict(ROWS, 20 / AMOUNTS)
    assert total == pytest.approx(bill_of(decisions, 20, AMOUNTS * prices / 500))


def test_a_tuned_threshold_is_billed_at_the_price_and_the_other_model_runs_at_its_own(
    model_path, out
):
    tuned = rebuild(model_path, out, tuning=demur.tune(model_path, ROWS, max_reject=0.1))
    assert tuned.card.cost > 0.3
    new, old = tuned.predict(ROWS), demur.load(model_path).predict(ROWS)
    result = demur.evaluate(tuned, ROWS, against=model_path).costs[0]
    assert (result.cost, result.against.cost) == (tuned.card.cost, 0.2)
    assert result.risk * len(ROWS) == pytest.approx(bill_of(new, 0.2, 1))
    assert result.against.risk * len(ROWS) == pytest.approx(bill_of(old, 0.2, 1))
    assert result.against.changed_decisions == (new.prediction != old.prediction).sum()

    prices = {"review_price": 5, "mistake_price": 50}
    in_money = demur.evaluate(tuned, ROWS, against=model_path, **prices).costs[0]
    old = demur.load(model_path).predict(ROWS, 0.1)
    assert in_money.against.bill_difference == bill_of(new, 5, 50) - bill_of(old, 5, 50)
    assert in_money.bill.total == pytest.approx(bill_of(new, 5, 50))


def test_every_entry_keeps_a_tuned_threshold_under_new_prices(model_path, out, tmp_path):
    tuned = rebuild(model_path, out, tuning=demur.tune(model_path, ROWS, max_reject=0.3))
    prices, n_rejected = (
        {"review_price": 1, "mistake_price": 50},
        tuned.predict(ROWS).rejected.sum(),
    )
    assert tuned.predict(ROWS, **prices).rejected.sum() == n_rejected
    assert demur.score(tuned, ROWS, tmp_path / "s.csv", **prices).rejected.total() == n_rejected
    assert demur.evaluate(tuned, ROWS, **prices).costs[0].reject_rate == n_rejected / len(ROWS)
    assert rebuild(tuned, out, **prices).predict(ROWS).rejected.sum() == n_rejected


def test_a_tied_model_is_billed_at_any_price_but_cannot_follow_it(model_with, out):
    model, prices = demur.load(model_with("ova-hinge")), {"review_price": 5, "mistake_price": 50}
    (result,) = demur.evaluate(model, ROWS, **prices).costs
    assert result.bill.total == pytest.approx(bill_of(model.predict(ROWS), 5, 50))
    for options in prices, {"review_price": 5, "stake_column": "amount"}:
        with pytest.raises(InputError, match="ties it to cost"):
            rebuild(model, out, **options)


def test_the_commands_store_the_prices_and_print_the_bill(model_path, out, tmp_path):
    run_demur("export", model_path, "--review-price", 5, "--mistake-price", 50, "-o", out)
    printed = run_demur(
        "evaluate", out, write_csv(tmp_path / "r.csv", ROWS), "--by", "region"
    ).stdout
    assert f"{bill_of(demur.load(model_path).predict(ROWS, 0.1), 5, 50):,.2f}" in printed
    assert "4,000.00" in printed
    assert "île" in printed


@pytest.mark.parametrize("size", [1, 5])
def test_the_interval_of_a_bill_covers_it_with_skewed_stakes_and_is_no_mere_bound(size):
    rng, groups = np.random.default_rng(0), np.arange(2500) // size
    intervals = []
    for _ in range(400):
        stakes, wrong = rng.lognormal(0, 1, 2500), (rng.random(2500) < 0.05)[groups]
        intervals.append(amount_interval(Sums.of(stakes * wrong, groups), Sums.of(stakes, groups)))
    (low, high), truth = np.transpose(intervals), 0.05 * np.exp(0.5)
    assert 0.92 < np.mean((low < truth) & (truth < high)) < 0.99
    assert np.median(high / low) < 3
    assert amount_interval(Sums.of(np.full(50, 8.0)), Sums.of(np.zeros(50))) == (8, 8)


@pytest.mark.parametrize("prices", [{"stake_column": "amount"}, {"mistake_price": 500}])
def test_a_loose_promise_leaves_the_bill_as_the_prices_make_it(model_path, prices):
    tuning = demur.tune(model_path, ROWS, max_error=0.3, review_price=10, **prices)
    priced = demur.evaluate(model_path, ROWS, review_price=10, **prices)
    assert tuning.bill.total == pytest.approx(priced.costs[0].bill.total)
