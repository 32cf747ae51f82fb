"""`demur.evaluate`, its statistics and its report."""

import numpy as np
import pytest
from browser import browser_page
from scipy.stats import beta
from support import claims

import demur
from demur._assess.statistics import Coverage, Reliability, mean_interval
from demur.export import to_onnx
from demur.train import fit

ROWS = claims(500, seed=7)


def test_the_figures_are_those_of_the_graphs_own_decisions(model_path):
    model, labels = demur.load(model_path), np.array([row["outcome"] for row in ROWS])
    evaluation = demur.evaluate(model, ROWS)
    assert [at.cost for at in evaluation.costs] == [0.2, 0.05, 0.1, 0.3, 0.4]
    for at in evaluation.costs:
        decisions = model.predict(ROWS, at.cost)
        rejected, wrong = decisions.rejected, decisions.best_guess != labels
        assert at.risk == pytest.approx(np.where(rejected, at.cost, wrong).mean())
        assert at.accepted_accuracy == pytest.approx(1 - wrong[~rejected].mean())
        assert at.never_reject_risk == pytest.approx(wrong.mean())
        assert at.risk_interval[0] < at.risk < at.risk_interval[1]
        for result in at.classes:
            assert result.rejected == rejected[labels == result.name].sum()
            assert result.wrong == (wrong & ~rejected)[labels == result.name].sum()


def test_rejecting_everything_has_the_cost_as_its_risk_and_no_accuracy(model_path):
    (result,) = demur.evaluate(model_path, [row | {"amount": 1e9} for row in ROWS], cost=0.3).costs
    assert (result.risk, result.accepted_accuracy) == (pytest.approx(0.3), None)


def test_an_unseen_label_is_a_mistake_and_an_empty_one_is_left_out(model_path, caplog):
    rows = [ROWS[0] | {"outcome": label} for label in ("appeal", "")]
    evaluation = demur.evaluate(model_path, rows, cost=1)
    assert (evaluation.rows, evaluation.costs[0].risk) == (1, 1)
    assert "never saw" in caplog.text
    assert "were left out: 1" in caplog.text


def test_a_comparison_counts_the_decisions_that_change(model_with):
    new, old = (demur.load(model_with(loss)) for loss in ("ce", "apc-logistic"))
    (result,) = demur.evaluate(new, ROWS, against=old).costs
    changed = new.predict(ROWS).prediction != old.predict(ROWS).prediction
    assert result.against.changed_decisions == changed.sum() > 0
    assert result.against.risk == demur.evaluate(old, ROWS).costs[0].risk
    assert demur.evaluate(new, ROWS, against=new).costs[0].against.risk_difference_interval == (
        0,
        0,
    )


def test_the_areas_match_a_worked_example_in_any_order_of_ties():
    confidence = np.array([0.9, 0.8, 0.8, 0.6], np.float32)
    for wrong in [0, 1, 0, 1], [0, 0, 1, 1]:
        curve = Coverage.of(confidence, np.array(wrong, bool))
        assert curve.aurc == pytest.approx((0 + 2 / 3 + 1 / 2) / 4)
        assert curve.augrc == pytest.approx(0.5 * 0.125 + 0.25 * 0.375)


def test_calibration_error_is_the_gap_between_claim_and_accuracy():
    claimed, wrong = np.array([0.95] * 4 + [0.5] * 2, np.float32), np.arange(6) % 2 == 0
    assert Reliability.of(claimed, wrong).calibration_error == pytest.approx(0.45 * 4 / 6)


def test_an_interval_is_jeffreys_for_a_rate_and_covers_a_risk():
    assert mean_interval(np.arange(50) < 7) == pytest.approx(beta.ppf([0.025, 0.975], 7.5, 43.5))
    samples = np.random.default_rng(0).choice([0, 0.1, 1], (1000, 300), p=[0.68, 0.3, 0.02])
    assert 0.93 < np.mean([low < 0.05 < high for low, high in map(mean_interval, samples)]) < 0.98


def test_the_report_is_offline_and_keeps_users_text_as_text(tmp_path):
    name = "<script>document.title = 'run'</script>"
    rows = [row | {"outcome": row["outcome"].replace("pay", name)} for row in ROWS]
    model = to_onnx(fit(rows[:250], "outcome", preset="fast"), tmp_path / "model.onnx")
    result = demur.evaluate(model, rows[250:], cost=0.3, report=tmp_path / "report.html").costs[0]
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert f"handles {100 * (1 - result.reject_rate):.3g}% of cases" in page.inner_text("h1")
        assert page.locator("#classes tbody th").first.inner_text() == name
        assert page.locator("#confusion thead th").last.inner_text() == "Review"
        assert page.locator("script").count() == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        assert all(url.startswith(("file:", "data:")) for url in requests)
