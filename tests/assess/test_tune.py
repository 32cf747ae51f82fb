"""`demur.tune`, and the guarantee behind `max_error`."""

import json
import re

import numpy as np
import pytest
from cards import with_card
from scipy.stats import binom
from support import claims, run_demur, write_csv

import demur
from demur import InputError
from demur.assess.guarantee import GRID, Counts, certified_cost, counts_of, growth_needed
from demur.assess.independence import RowHasher, merged_groups, one_of_each
from demur.assess.rows import MeasuredRows
from demur.columns.inputs import Inputs
from demur.export import rebuild
from demur.policy.cost import cost_for_budget, rejects
from demur.policy.shortlist import calibrate_shortlist

ROWS = claims(3000, seed=1)


def decided(confidence, wrong, **more):
    return MeasuredRows(
        names=["a", "b"],
        actual=wrong.astype(int),
        guess=np.zeros(len(wrong), int),
        confidence=confidence.astype(np.float32),
        unfamiliar=np.zeros(len(wrong), bool),
        hashes=np.arange(len(wrong), dtype=np.uint64),
        **{"segment_names": [], **more},
    )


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
    tuning = demur.tune(model_path, ROWS, max_error=0.1)
    (result,) = demur.evaluate(model_path, claims(5000, seed=2), cost=tuning.cost).costs
    assert 0.9 < result.accepted_accuracy < 0.95


def test_too_few_rows_are_told_what_they_can_certify_and_how_many_are_needed(model_path):
    rows = claims(100, seed=3)
    with pytest.raises(InputError, match="cannot certify") as raised:
        demur.tune(model_path, rows, max_error=0.05)
    can, more = re.search(
        r"`max_error=([\d.]+\d).* about ([\d,]+) more", str(raised.value)
    ).groups()
    assert demur.tune(model_path, rows, max_error=float(can)).reject_rate < 1
    n_needed = len(rows) + int(more.replace(",", ""))
    assert n_needed > len(rows)
    assert demur.tune(model_path, claims(10 * n_needed, seed=3), max_error=0.05).guarantee


def test_rows_without_a_mistake_must_grow_until_their_test_can_pass():
    # 0.95^123 is the first power below 0.05 / 27, and growth is tried in steps of 10%.
    counts = Counts.of(np.ones(100, np.float32), np.zeros(100, bool))
    assert growth_needed(counts, 0.05, 0.05) == pytest.approx(1.1**3)


@pytest.mark.parametrize("budget", [0.01, 0.15, 0.5, 0.999])
def test_a_budget_gets_the_lowest_cost_that_meets_it_even_with_ties(budget):
    confidence = np.random.default_rng(2).uniform(0.3, 1, 400).round(2).astype(np.float32)
    cost = cost_for_budget(confidence, budget)
    n_rejected, n_if_lower = (rejects(confidence, at).sum() for at in (cost, cost - 1e-6))
    assert (n_rejected + 1) / 401 <= budget < (n_if_lower + 1) / 401


@pytest.mark.parametrize(("n_groups", "size", "budget"), [(100, 1, 0.01), (25, 4, 0.05)])
def test_a_budget_is_kept_on_new_rows(n_groups, size, budget):
    # A uniform confidence is rejected with probability 1 - cost.
    draws = np.random.default_rng(3).random((2000, n_groups), np.float32).repeat(size, axis=1)
    costs = np.array([cost_for_budget(confidence, budget, size) for confidence in draws])
    assert np.mean(1 - costs) == pytest.approx(1 / (n_groups + 1), rel=0.1)


def test_too_few_rows_for_a_budget_reject_nothing(caplog):
    assert cost_for_budget(np.linspace(0.5, 1, 50, dtype=np.float32), 0.01) == 1
    assert "at least 99 independent rows" in caplog.text


def test_a_budget_needs_no_labels_and_unfamiliar_rows_can_exceed_it(model_path):
    rows = [{name: row[name] for name in row if name != "outcome"} for row in claims(200, seed=4)]
    cost = demur.tune(model_path, rows, max_reject=0.15).cost
    assert demur.load(model_path).predict(rows, cost).rejected.sum() == 29
    with pytest.raises(InputError, match=r"50\.0% are rejected at any cost"):
        demur.tune(model_path, rows + [row | {"age": 1e6} for row in rows], max_reject=0.15)


def test_the_training_table_is_recognised_in_any_order_and_format(model_path, caplog):
    demur.tune(model_path, claims(600, seed=1), max_reject=0.2)
    assert "training table" not in caplog.text
    demur.tune(model_path, claims(600)[::-1], max_reject=0.2)
    assert "training table" in caplog.text


def test_a_tied_model_is_refused(model_with):
    with pytest.raises(InputError, match="no cost to tune"):
        demur.tune(model_with("mpc-logistic"), claims(10), max_reject=0.2)


@pytest.mark.parametrize(("n_wrong", "n_needed"), [(0, 60), (3, 119)])
def test_the_bound_is_the_exact_binomial_one(n_wrong, n_needed):
    # The fewest rows for which P(at most n_wrong mistakes at a rate of 10%) <= 0.05 / 27.
    def cost_with(n_rows):
        return certified_cost(
            Counts.of(np.full(n_rows, 0.2, np.float32), np.arange(n_rows) < n_wrong), 0.1, 0.05
        )

    assert binom.cdf(n_wrong, n_needed, 0.1) <= 0.05 / 27 < binom.cdf(n_wrong, n_needed - 1, 0.1)
    assert (cost_with(n_needed - 1), cost_with(n_needed)) == (None, GRID[-1])


def test_the_guarantee_holds_for_grouped_rows_only_if_it_knows_the_groups():
    # A customer's rows are all right or all wrong, and the true error is above the target.
    rng, groups = np.random.default_rng(4), np.arange(100).repeat(10)
    n_blind = n_aware = 0
    for _ in range(300):
        confidence, wrong = rng.beta(2, 0.4, 100)[groups], (rng.random(100) < 0.101)[groups]
        n_blind += certified_cost(counts_of(decided(confidence, wrong)), 0.1, 0.05) is not None
        counts = counts_of(decided(confidence, wrong, groups=groups))
        n_aware += certified_cost(counts, 0.1, 0.05) is not None
    assert n_aware <= 15 < 60 < n_blind


def test_one_large_bad_group_is_not_hidden_by_the_draw():
    groups = np.append(np.arange(200), np.full(100, 200))
    counts = counts_of(decided(np.full(300, 0.9), groups == 200, groups=groups))
    assert certified_cost(counts, 0.1, 0.05) is None


def test_the_draw_takes_one_row_of_each_group_in_any_order():
    rng = np.random.default_rng(5)
    groups, hashes = rng.integers(50, size=400), rng.permutation(400).astype(np.uint64)
    drawn = one_of_each(groups, hashes)
    assert groups[drawn].tolist() == sorted(set(groups))
    assert (hashes[::-1][one_of_each(groups[::-1], hashes[::-1])] == hashes[drawn]).all()


def test_a_copied_group_counts_once_and_rows_without_a_group_stand_alone():
    named = np.array([7, 7, 8, 8, 9, 9, 0, 0, 0], np.uint64)
    groups = merged_groups(named, np.array([0, 1, 1, 0, 1, 2, 3, 4, 4])).tolist()
    assert [groups.index(group) for group in groups] == [0, 0, 0, 0, 4, 4, 6, 7, 7]


def test_copied_rows_certify_what_they_do_once(model_path, caplog):
    once = demur.tune(model_path, ROWS[:600], max_error=0.15)
    copied = demur.tune(model_path, ROWS[:600] * 4, max_error=0.15)
    assert (copied.cost, copied.guarantee.groups) == (once.cost, 600)
    assert "1,800 of 2,400" in caplog.text


@pytest.mark.parametrize("n_kept_cells", [1000, 10**6])
@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize("n_values", [5, 10**9])
def test_rows_that_repeat_by_nature_count_and_copies_do_not(
    monkeypatch, n_kept_cells, n_copies, n_values
):
    monkeypatch.setattr("demur.assess.independence._MAX_KEPT_CELLS", n_kept_cells)
    values = np.random.default_rng(6).integers(n_values, size=(2000, 2)).astype(float)
    hasher, labels = RowHasher(), np.full(500, "a", object)
    parts = [Inputs(part, np.empty((500, 0), object)) for part in np.split(values, 4) * n_copies]
    copies = hasher.copies(np.concatenate([hasher.hashes(part, labels) for part in parts]))
    assert (2000 * n_copies if copies is None else len(set(copies))) == 2000


def test_the_training_group_is_used_and_its_absence_is_said(model_path, tmp_path, caplog):
    model = with_card(model_path, tmp_path / "grouped.onnx", group="customer")
    rows = [row | {"customer": at // 5} for at, row in enumerate(ROWS)]
    promise = demur.tune(model, rows, max_error=0.15).guarantee
    assert (promise.group, promise.groups, promise.rows) == ("customer", 600, 3000)
    assert promise.cost < demur.tune(model, ROWS, max_error=0.15).cost
    assert "trained with the group 'customer'" in caplog.text
    with pytest.raises(InputError, match="missing the column 'client'"):
        demur.tune(model, rows, max_error=0.15, group="client")


def test_one_cost_is_certified_in_every_segment_and_small_ones_are_named(model_path, caplog):
    rows = [row | {"desk": "old" if (row["age"] or 0) > 55 else "young"} for row in ROWS]
    rows[0] |= {"desk": "tiny"}
    overall, tuning = (demur.tune(model_path, rows, max_error=0.15, by=by) for by in (None, "desk"))
    assert tuning.cost < overall.cost
    assert tuning.guarantee.segments == ["old", "young"]
    assert tuning.guarantee.small_segments == ["tiny"]
    assert "for a promise of their own: 'tiny'" in caplog.text

    def worst_error(cost):
        segments = demur.evaluate(model_path, rows[1:], cost=cost, by="desk").segments
        return max(1 - segment.costs[0].accepted_accuracy for segment in segments)

    assert worst_error(tuning.cost) < 0.15 < worst_error(overall.cost)


def test_a_segment_that_blocks_the_guarantee_is_named(model_path):
    rows = [row | {"desk": "main"} for row in ROWS[:1000]]
    rows += [row | {"desk": "side"} for row in ROWS[1000:1040]]
    rows += [row | {"desk": "lost", "outcome": "inspect", "age": 20} for row in ROWS[2000:2200]]
    with pytest.raises(InputError, match=r"few rows: 'side' \(40 rows\).*mistakes: 'lost'"):
        demur.tune(model_path, rows, max_error=0.15, by="desk")


def test_two_targets_that_conflict_are_told_what_can_be_met(model_path):
    with pytest.raises(InputError, match="no cost meets both") as raised:
        demur.tune(model_path, ROWS, max_error=0.08, max_reject=0.1)
    budget, error = re.search(
        r"needs `max_reject=(\S+)`,.*_error=(\S+)`\.$", str(raised.value)
    ).groups()
    assert demur.tune(model_path, ROWS, max_error=0.08, max_reject=float(budget)).guarantee
    assert demur.tune(model_path, ROWS, max_error=float(error), max_reject=0.1).reject_rate <= 0.1


def test_a_shortlist_takes_the_conformal_rank():
    of_truth = np.arange(1, 100, dtype=np.float32) / 100
    assert calibrate_shortlist(of_truth, 0.95, 0.1).min_probability == pytest.approx(0.05)
    assert calibrate_shortlist(of_truth[:98], 0.95, 0.1).min_probability == pytest.approx(0.04)
    with pytest.raises(InputError, match="at least 19 independent rejected rows"):
        calibrate_shortlist(of_truth[:18], 0.95, 0.1)
    with pytest.raises(InputError, match="never saw"):
        calibrate_shortlist(np.where(of_truth < 0.2, -1, of_truth), 0.95, 0.1)


def test_a_shortlist_covers_new_rejected_rows_at_its_rate(model_path, tmp_path):
    tuning = demur.tune(model_path, ROWS, shortlist=0.9)
    model, rows = rebuild(model_path, tmp_path / "m.onnx", tuning=tuning), claims(3000, seed=2)
    assert (model.card.cost, model.card.review_cost) == (0.2, None)
    decisions = model.predict(rows)
    lists = decisions.shortlist[decisions.rejected]
    labels = np.array([row["outcome"] for row in rows])[decisions.rejected]
    coverage = np.mean([label in listed for label, listed in zip(labels, lists, strict=True)])
    assert coverage == pytest.approx(0.9, abs=0.03)
    measured = demur.evaluate(model, rows).costs[0].shortlist
    assert measured.coverage == pytest.approx(coverage)
    assert measured.mean_size == pytest.approx(np.mean([len(listed) for listed in lists]))
    assert measured.mean_size < 2.5


def test_the_command_writes_what_it_promised_into_the_file(model_path, tmp_path):
    rows, tuned = write_csv(tmp_path / "rows.csv", ROWS), tmp_path / "tuned.onnx"
    options = "--max-error", 0.15, "--by", "region", "--review-price", 5, "--mistake-price", 50
    printed = json.loads(
        run_demur("tune", model_path, rows, *options, "--json", "-o", tuned).stdout
    )
    card = demur.load(tuned).card
    assert card.guarantee.model_dump() == printed["guarantee"]
    assert (card.cost, card.review_cost) == (printed["cost"], 0.1)
    assert card.parent == demur.load(model_path).content_hash
    same_rows = demur.tune(model_path, ROWS[::-1], max_error=0.15).guarantee
    assert same_rows.rows_hash == card.guarantee.rows_hash
    assert demur.evaluate(tuned, rows).costs[0].bill.total == printed["bill"]["total"]


def test_looking_at_another_cost_decides_ties_as_the_graph_does(model_path):
    model, rows = demur.load(model_path), ROWS[:200]
    confidence = model.predict(rows).confidence
    costs = (1 - confidence).astype(float)
    rejected = model.predict(rows, costs).rejected
    assert rejected[confidence >= 0.5].all()
    assert (rejects(confidence, costs) == rejected).all()


def test_what_could_be_certified_instead_keeps_to_the_budget(model_path):
    with pytest.raises(InputError, match="within the budget") as raised:
        demur.tune(model_path, ROWS, max_error=0.001, max_reject=0.05)
    error = float(re.search(r"can certify `max_error=(\S+)`", str(raised.value))[1])
    assert demur.tune(model_path, ROWS, max_error=error, max_reject=0.05).reject_rate <= 0.05


def test_unfamiliar_rows_are_blamed_and_not_mistakes(model_path, caplog):
    with pytest.raises(InputError, match="all have confidence 0"):
        demur.tune(model_path, [row | {"age": 1e6} for row in ROWS[:300]], max_error=0.1)
    assert re.search(r"100.0% of the rows are unfamiliar.*'age'", caplog.text)
