"""The alarm, the figures by period, and drift."""

import itertools
from datetime import date

import numpy as np
import pytest
from logs import answer, card_with, inputs_of, log

from demur import InputError, review
from demur.card.columns import Kind
from demur.card.promises import Guarantee
from demur.columns.profile import learn_profile
from demur.review.account.alarm import THRESHOLD, evidence

PROMISED = card_with(
    guarantee=Guarantee(max_error=0.05, confidence=0.95, cost=0.2, rows=1000, rows_hash="")
)


def check(store, wrong, *, answered=None, **options):
    """Log a spot check for each entry, and answer those that `answered` marks."""
    records = log(store, [0.9] * len(wrong), spot_check=1, **{"card": PROMISED, **options})
    given = [(r.decision_id, "deny" if x else "pay") for r, x in zip(records, wrong, strict=True)]
    answer(store, given if answered is None else itertools.compress(given, answered))
    return records


def checks_to_alarm(wrong):
    sounded = evidence(wrong, 0.05) >= THRESHOLD
    return sounded.argmax() + 1 if sounded.any() else np.inf


@pytest.mark.parametrize("promise", [0.01, 0.05, 0.4])
def test_the_evidence_is_a_fair_bet_while_the_error_is_as_promised(promise):
    outcomes = np.array(list(itertools.product([False, True], repeat=8)))
    chances = np.where(outcomes, promise, 1 - promise).prod(axis=1)
    paths = np.array([evidence(wrong, promise) for wrong in outcomes])
    assert chances @ paths == pytest.approx(1, abs=1e-9)


def test_false_alarms_stay_rare_however_long_it_runs():
    runs = np.random.default_rng(0).random((400, 4000)) < 0.05
    assert np.isfinite([checks_to_alarm(wrong) for wrong in runs]).mean() <= 0.05


@pytest.mark.parametrize(
    ("error", "n_good", "most"),
    [(0.1, 0, 250), (0.2, 0, 50), (0.1, 10_000, 700), (0.2, 10_000, 130)],
)
def test_the_alarm_is_quick_also_after_a_long_good_spell(error, n_good, most):
    runs = np.random.default_rng(1).random((61, n_good + most)) < [0.05] * n_good + [0] * most
    runs[:, n_good:] = np.random.default_rng(2).random((61, most)) < error
    assert np.median([checks_to_alarm(wrong) - n_good for wrong in runs]) <= most


def test_the_promise_is_the_cards_unless_one_is_given(store):
    check(store, np.arange(200) % 5 == 0)
    alarmed = review.monitor(store)
    assert alarmed.alarm
    assert (alarmed.models[0].promise, alarmed.models[0].accepted_error) == (0.05, 0.2)
    assert alarmed.models[0].accepted_error_interval == pytest.approx((0.1483, 0.2636), abs=1e-4)
    assert not review.monitor(store, max_error=0.25).alarm


def test_an_alarm_lasts_until_its_answers_are_corrected(sqlite):
    mistakes = check(sqlite, [True] * 6)
    check(sqlite, [False] * 2000)
    assert review.monitor(sqlite).alarm
    answer(sqlite, [(record.decision_id, "pay") for record in mistakes])
    (model,) = review.monitor(sqlite).models
    assert (model.alarm, [event.kind for event in model.events]) == (False, ["alarm", "corrected"])


def test_answering_only_the_mistakes_raises_no_false_alarm(sqlite):
    wrong = np.arange(1000) % 25 == 24
    check(sqlite, wrong, answered=wrong)
    (model,) = review.monitor(sqlite).models
    assert (model.alarm, model.mistakes, model.unanswered_spot_checks) == (False, 40, 960)


def test_only_spot_checks_count_towards_the_error(sqlite):
    others = log(sqlite, [0.5] * 50 + [0.9] * 50, card=PROMISED, spot_check=0)
    answer(sqlite, [(record.decision_id, "deny") for record in others])
    (model,) = review.monitor(sqlite).models
    assert (model.alarm, model.spot_checks, model.accepted_error) == (False, 0, None)


def test_a_replaced_model_raises_no_alarm_but_one_that_runs_beside_another_does(sqlite, clock):
    def alarms():
        found = review.monitor(sqlite)
        return found.alarm, [model.alarm for model in found.models]

    check(sqlite, [True] * 10, model="bad")
    check(sqlite, [False], model="other", card=card_with(target="fraud"))
    assert alarms() == (True, [True, False])
    check(sqlite, [False], model="good")
    clock.pass_days(30)
    assert alarms() == (True, [True, False, False])
    check(sqlite, [False] * 40, model="good")
    assert alarms() == (False, [True, False, False])
    check(sqlite, [False], model="bad")
    assert alarms() == (True, [True, False, False])
    events = review.monitor(sqlite).models[0].events
    assert [event.kind for event in events] == ["alarm", "retired", "alarm"]


def test_figures_are_given_by_period(store, clock):
    log(store, [0.5, 0.9, 0.9, 0.9], card=PROMISED)
    clock.pass_days(6)
    check(store, [True, False, False, False])
    clock.pass_days(1)
    log(store, [0.5, 0.5], card=PROMISED)
    clock.pass_days(0.5)
    (model,) = review.monitor(store).models
    figures = [
        (p.start, p.decisions, p.reject_rate, p.backlog, p.backlog_age_seconds, p.accepted_error)
        for p in model.periods
    ]
    assert figures == [
        (date(2026, 1, 5), 8, 0.125, 1, 7.5 * 86_400, 0.25),
        (date(2026, 1, 12), 2, 1, 2, 0.5 * 86_400, None),
    ]
    assert (model.decisions, model.backlog) == (10, 3)
    assert len(review.monitor(store, period="day").models[0].periods) == 3
    assert review.monitor(store, period="month").models[0].periods[0].start == date(2026, 1, 1)


def rows_like(seed, n_rows, mean=0.0, north=0.5):
    rng = np.random.default_rng(seed)
    regions = np.where(rng.random(n_rows) < north, "north", "south")
    return inputs_of(rng.normal(mean, size=n_rows), regions.tolist())


def drifts(store, card, weeks, clock):
    for inputs in weeks:
        log(store, [0.9] * len(inputs), card=card, inputs=inputs, id_column="claim")
        clock.pass_days(7)
    (model,) = review.monitor(store).models
    assert model.drifted == model.periods[-1].drifted
    return [[drift.column for drift in period.drifted] for period in model.periods]


def profiled(inputs, **fields):
    return card_with(profile=learn_profile(card_with(**fields), inputs), **fields)


def test_drift_names_the_columns_that_moved_since_training(store, clock):
    weeks = [rows_like(1, 3000, mean=0.6), rows_like(2, 500), rows_like(3, 500, north=0.9)]
    found = drifts(store, profiled(rows_like(0, 2000)), weeks, clock)
    assert found == [["amount"], [], ["region"]]


def test_chance_in_small_periods_is_no_drift(sqlite, clock):
    weeks = [rows_like(seed, 40) for seed in range(1, 41)]
    assert not any(drifts(sqlite, profiled(rows_like(0, 200)), weeks, clock))


def test_an_older_model_drifts_from_its_first_period(sqlite, clock):
    weeks = [
        rows_like(0, 500),
        rows_like(1, 500),
        inputs_of([np.nan] * 100, ["north", "south"] * 50),
    ]
    assert drifts(sqlite, card_with(), weeks, clock) == [[], [], ["amount"]]


@pytest.mark.parametrize(
    ("kind", "trained", "usual", "odd"),
    [
        (Kind(name="date", spelling="%Y-%m-%d"), "2020-01-01", "2026-05-05", ""),
        (Kind(name="text"), "a short note", "another note", "a note that goes on much longer"),
        (Kind(name="quantity", spelling="$"), "$1,200", "1200", "$12"),
    ],
)
def test_each_kind_of_column_drifts_in_its_own_way(sqlite, clock, kind, trained, usual, odd):
    before, *weeks = (inputs_of([1] * 100, text) for text in (trained, usual, odd))
    card = profiled(before, kinds={"region": kind}, known_categories={"region": []})
    assert drifts(sqlite, card, weeks, clock) == [[], ["region"]]


def test_the_report_shows_the_alarm_and_keeps_users_text_as_text(sqlite, tmp_path):
    card = PROMISED.model_copy(update={"target": "<script>"})
    check(sqlite, np.arange(200) % 5 == 0, card=card)
    review.monitor(sqlite, report=tmp_path / "monitor.html")
    page = (tmp_path / "monitor.html").read_text()
    assert "ALARM" in page
    assert "14.8% to 26.4%" in page
    assert "<script>" not in page


def test_an_alarm_goes_on_with_another_file_that_decides_alike(sqlite):
    card = PROMISED.model_copy(update={"data_hash": "same rows"})
    check(sqlite, [True] * 10, model="old", card=card)
    log(sqlite, [0.9] * 100, model="new", card=card.model_copy(update={"reject_label": "ask"}))
    (model,) = review.monitor(sqlite).models
    assert (model.alarm, model.in_use, model.files) == (True, True, ["old", "new"])


def test_an_acknowledged_alarm_ends_on_the_record_until_new_mistakes_raise_it(store):
    check(store, [True] * 10)
    (model,) = review.monitor(store, acknowledge="ana: known fault").models
    assert [(e.kind, e.note) for e in model.events][1] == ("acknowledged", "ana: known fault")
    assert not model.alarm
    with pytest.raises(InputError, match="none is sounding"):
        review.monitor(store, acknowledge="ana")
    check(store, [True] * 10)
    assert review.monitor(store).alarm


def test_a_case_counts_once_and_another_cost_is_outside_the_promise(store):
    for _ in range(20):
        (record,) = log(store, [0.9], first=0, card=PROMISED, spot_check=1, id_column="claim")
    answer(store, [(record, "deny")])
    check(store, [True] * 30, cost=0.4)
    (model,) = review.monitor(store).models
    assert (model.alarm, model.decisions, model.spot_checks) == (False, 31, 1)
    assert model.outside_promise == 30


def test_a_sorted_run_raises_no_alarm(sqlite):
    check(sqlite, np.arange(1000) < 40)
    assert not review.monitor(sqlite).alarm


def test_a_quarter_of_the_checks_is_enough_for_a_true_alarm(sqlite):
    check(sqlite, np.arange(1000) % 5 == 0, answered=np.arange(1000) % 4 == 0)
    assert review.monitor(sqlite).alarm


def test_a_promise_that_nothing_tests_is_not_healthy(sqlite, clock):
    records = log(sqlite, [0.9] * 1000, card=PROMISED)
    assert 25 < sum(record.spot_check for record in records) < 80
    assert review.monitor(sqlite).untested
    answer(sqlite, [(record, "pay") for record in records if record.spot_check])
    assert not review.monitor(sqlite).untested
    clock.pass_days(15)
    log(sqlite, [0.9] * 10, card=PROMISED)
    assert review.monitor(sqlite).untested


def test_a_class_keeps_its_own_promise(sqlite):
    promise = PROMISED.guarantee.model_copy(
        update={"max_error": None, "class_errors": {"pay": 0.01}}
    )
    check(sqlite, np.arange(400) % 20 == 0, card=card_with(guarantee=promise))
    (confusion,) = review.monitor(sqlite).models[0].breach.confusions
    assert (confusion.guess, confusion.answer) == ("pay", "deny")


@pytest.mark.parametrize(
    ("n_wrong", "n_right", "alarm"), [(30, 0, False), (300, 0, True), (100, 900, True)]
)
def test_outcomes_count_as_far_as_they_cannot_have_been_picked(sqlite, n_wrong, n_right, alarm):
    records = log(sqlite, [0.9] * 1000, card=PROMISED, id_column="claim")
    labels = ["deny"] * n_wrong + ["pay"] * n_right
    rows = [{"claim": r.case_id, "outcome": x} for r, x in zip(records, labels, strict=False)]
    review.answer(sqlite, rows, truth=True)
    (model,) = review.monitor(sqlite).models
    assert (model.alarm, model.accepted_error) == (alarm, pytest.approx(0.1) if n_right else None)
    assert model.state == ("broken" if alarm else "not known")
    assert not model.replaced_classes


def test_the_bill_counts_each_review_and_estimates_the_mistakes(sqlite):
    card = card_with(review_price=2, mistake_price=10)
    records = log(sqlite, [0.5] * 10 + [0.9] * 100, card=card, spot_check=1)
    checks = {record.decision_id for record in records[10:]}
    reached = [case for case in review.take(sqlite) if case.decision_id in checks][:50]
    answer(sqlite, zip(reached, ["deny"] * 5 + ["pay"] * 45, strict=True))
    (model,) = review.monitor(sqlite).models
    assert (model.review_bill, model.mistake_bill, model.bill) == (220, 100, 320)


def test_a_jump_in_rejections_or_unknown_words_is_named(sqlite):
    card = card_with(kinds={"region": Kind(name="text")}, known_categories={"region": []})
    for text, confidence in ("my card is lost", 0.9), ("my card is lost", 0.9), ("a red fox", 0.5):
        assert not any(model.jumps for model in review.monitor(sqlite).models)
        inputs = inputs_of(range(200), text)
        log(sqlite, [confidence] * 200, card=card, inputs=inputs, id_column="claim")
    jumps = review.monitor(sqlite).models[0].jumps
    assert [(j.what, j.before, j.now) for j in jumps] == [
        ("reject rate", 0, 1),
        ("unknown words", 0, 1),
    ]


def test_float32_inputs_and_weighted_training_are_no_drift(sqlite, clock):
    amounts = np.tile([0.1, 0.2, 0.7], 200)
    trained, weights = inputs_of([*amounts, *[9] * 2000]), np.repeat([1000.0, 1], [600, 2000])
    card = card_with(profile=learn_profile(card_with(), trained, weights))
    assert drifts(sqlite, card, [inputs_of(amounts.astype(np.float32))], clock) == [[]]
