"""`demur.evaluate` and its statistics."""

import numpy as np
import pytest
from scipy.stats import beta
from support import claims

import demur
from demur import InputError
from demur.assess.statistics import (
    Coverage,
    Reliability,
    Sums,
    is_clearly_above,
    paired_interval,
)
from demur.export import rebuild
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


def test_an_interval_covers_a_grouped_rate_only_if_it_knows_the_groups():
    rng, groups = np.random.default_rng(1), np.arange(80).repeat(np.tile([2, 5, 13, 20], 20))
    samples = rng.random((500, len(groups))) < rng.beta(0.2, 1.8, (500, 80))[:, groups]

    def coverage(interval, groups):
        return np.mean([low < 0.1 < high for low, high in (interval(x, groups) for x in samples)])

    assert coverage(mean_interval, None) < 0.7 < 0.92 < coverage(mean_interval, groups) < 0.985

    def paired(values, groups):
        return paired_interval(Sums.of(values, groups))

    assert coverage(paired, None) < 0.7 < 0.88 < coverage(paired, groups)


def test_copied_rows_leave_the_intervals_as_they_were(model_path):
    once, copied = (demur.evaluate(model_path, ROWS * n, cost=0.3) for n in (1, 4))
    assert (once.groups, copied.groups) == (None, 500)
    for name in "risk_interval", "reject_rate_interval", "accepted_accuracy_interval":
        assert getattr(copied.costs[0], name) == pytest.approx(getattr(once.costs[0], name))


def test_a_table_gives_the_same_figures_in_any_number_of_parts(model_path, monkeypatch):
    rows = [row | {"outcome": "appeal"} if at % 97 == 96 else row for at, row in enumerate(ROWS)]
    rows = [row | {"customer": at % 111} for at, row in enumerate(rows)]
    whole = demur.evaluate(model_path, rows, by="region", group="customer")
    monkeypatch.setattr("demur.assess.reading._MAX_PROBABILITIES", 100)
    assert demur.evaluate(model_path, rows, by="region", group="customer") == whole
    assert "training table" in demur.evaluate(model_path, claims(600)).warnings[0]


@pytest.mark.parametrize("container", [list, np.array])
def test_a_cost_for_each_row_is_not_a_grid(model_path, container):
    costs = np.random.default_rng(2).choice([0.05, 0.4], len(ROWS))
    decisions = demur.load(model_path).predict(ROWS, costs)
    wrong = decisions.best_guess != [row["outcome"] for row in ROWS]
    rows = [ROWS[0] | {"outcome": ""}, *ROWS]
    (result,) = demur.evaluate(model_path, rows, cost=container([1, *costs])).costs
    assert result.cost_per_row
    assert result.risk == pytest.approx(np.where(decisions.rejected, costs, wrong).mean())
    with pytest.raises(InputError, match="one for each of 501 rows, got 500"):
        demur.evaluate(model_path, rows, cost=container(costs))


def test_more_labels_than_a_byte_can_number_are_kept_apart(model_path, monkeypatch):
    monkeypatch.setattr("demur.assess.reading._MAX_PROBABILITIES", 300)
    rows = [row | {"outcome": f"label {at:03}"} for at, row in enumerate(ROWS)]
    (result,) = demur.evaluate(model_path, rows, cost=1).costs
    assert [each.wrong for each in result.classes] == [0] * 3 + [1] * 500


def test_a_grid_is_still_a_grid(model_path):
    assert len(demur.evaluate(model_path, ROWS, cost=np.linspace(0, 1, 101)).costs) == 101
    assert len(demur.evaluate(model_path, ROWS[:2], cost=[0.3, 0.1]).costs) == 2
    assert len(demur.evaluate(model_path, ROWS[:2], cost=np.array([0.3, 0.1])).costs) == 1


def test_a_segment_has_the_figures_of_its_own_rows_and_a_bad_one_is_pointed_out(model_path):
    rows = [row | {"desk": "abc"[at % 3]} for at, row in enumerate(ROWS)]
    assert not any(each.worse for each in demur.evaluate(model_path, rows, by="desk").segments)
    rows = [row | {"outcome": "inspect"} if row["desk"] == "b" else row for row in rows]
    segments = demur.evaluate(model_path, rows, by="desk").segments
    assert [(s.name, s.worse) for s in segments] == [("a", []), ("b", ["error", "risk"]), ("c", [])]
    alone = demur.evaluate(model_path, rows[1::3])
    assert (segments[1].costs, segments[1].aurc) == (alone.costs, alone.aurc)


def test_one_mistake_does_not_make_a_segment_clearly_worse():
    rest = Sums.of(np.arange(1000) < 50)
    assert not is_clearly_above(Sums.of(np.array([True])), rest, 0.005)
    assert is_clearly_above(Sums.of(np.arange(100) < 20), rest, 0.005)


def test_a_column_of_too_many_segments_is_refused(model_path):
    with pytest.raises(InputError, match="at most 500 values"):
        demur.evaluate(model_path, claims(600, seed=1), by="amount")


def test_a_broken_guarantee_is_pointed_out(model_path, tmp_path):
    tuning = demur.tune(model_path, ROWS, max_error=0.2)
    tuned = rebuild(model_path, tmp_path / "tuned.onnx", tuning=tuning)
    assert demur.evaluate(tuned, claims(500, seed=8)).warnings == []
    assert "no new test" in demur.evaluate(tuned, ROWS).warnings[0]
    changed = [row | {"outcome": "pay"} for row in ROWS]
    assert "clearly above the guaranteed 20%" in demur.evaluate(tuned, changed).warnings[0]


def test_a_trained_model_needs_no_file_and_its_results_show_in_a_notebook():
    rows = [row | {"outcome": row["outcome"].replace("pay", "<b>pay")} for row in ROWS]
    trained = fit(rows[:200], "outcome", preset="fast")
    shown = demur.evaluate(trained, rows[200:], against=trained)._repr_html_()
    assert "<td>&lt;b&gt;pay</td>" in shown
    assert "<th>accepted accuracy</th>" in shown
    tuning = demur.tune(trained, rows[200:], max_reject=0.2)
    assert f"Cost {tuning.cost:g} rejects" in tuning._repr_html_()


def mean_interval(values, groups=None):
    return Sums.of(values, groups).interval()
