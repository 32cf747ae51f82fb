"""The account, on made-up logs whose truth is known."""

import numpy as np
import pytest
from logs import answer, card_with, inputs_of, log
from support import read_csv

from demur import InputError, review
from demur.card.promises import Guarantee
from demur.review.account.estimate import wilson

GUARANTEE = Guarantee(max_error=0.05, confidence=0.95, cost=0.2, rows=1000, rows_hash="")
PROMISED = card_with(guarantee=GUARANTEE)


def decide(store, wrong, **options):
    """Log an accepted case for each entry. Return each one's true class by its decision ID."""
    options = {"card": PROMISED, "spot_check": 1} | options
    records = log(store, [0.9] * len(wrong), **options)
    return {r.decision_id: "deny" if x else "pay" for r, x in zip(records, wrong, strict=True)}


def work(store, truth, by=None, limit=None, say=lambda label: label):
    """Take a queue and answer it. A case for which `say` gives None is left empty."""
    ids = [case.decision_id for case in review.take(store, by=by, limit=limit)]
    answer(store, [(id, label) for id in ids if (label := say(truth[id]))], by=by)


def slipping(rng, share):
    other = {"pay": "deny", "deny": "pay"}
    return lambda label: other[label] if rng.random() < share else label


def store_outcomes(store, truth, only=("pay", "deny")):
    answer(store, [pair for pair in truth.items() if pair[1] in only], truth=True)


def account(store, **options):
    return review.monitor(store, drift=False, **options).accounts[0]


def every(n_cases, nth):
    return np.arange(n_cases) % nth == 0


def covers(found, error):
    return found.interval[0] <= error <= found.interval[1]


def test_the_interval_holds_the_error_also_with_few_mistakes():
    for error, n_cases in (0.01, 40), (0.05, 20), (0.3, 200):
        n_wrong = np.random.default_rng(0).binomial(n_cases, error, 2000)
        rates = [wilson(each / n_cases, n_cases) for each in n_wrong]
        assert 0.95 <= np.mean([rate.low <= error <= rate.high for rate in rates]) < 1


def test_a_few_checks_do_not_test_a_promise(sqlite):
    truth = decide(sqlite, [False] * 100)
    work(sqlite, truth, limit=10)
    assert (account(sqlite).state, account(sqlite).doubt) == ("not known", "too few")
    work(sqlite, truth, limit=10)
    assert review.monitor(sqlite).status == 0


def test_good_old_checks_do_not_vouch_for_a_promise_while_new_ones_are_bad(sqlite):
    work(sqlite, decide(sqlite, every(400, 40)))
    assert account(sqlite).state == "holds"
    for _ in range(22):  # in short runs, so that their random order matters little
        work(sqlite, decide(sqlite, every(8, 8)))
    assert (account(sqlite).state, account(sqlite).doubt) == ("not known", "suspect")
    work(sqlite, decide(sqlite, every(400, 40)))
    assert account(sqlite).state == "holds"


def test_checks_that_nobody_reached_are_missing_by_chance(sqlite):
    work(sqlite, decide(sqlite, every(1000, 5)), limit=250)
    found = account(sqlite)
    assert (found.state, found.missing.not_reached, found.missing.passed_over) == ("broken", 750, 0)
    assert covers(found, 0.2) and found.interval[1] < 0.3


def test_checks_that_were_passed_over_count_both_ways(sqlite):
    truth = decide(sqlite, every(500, 5))
    work(sqlite, truth, by="ana", say=lambda label: label if label == "pay" else None)
    found = account(sqlite)
    assert (found.state, found.doubt, found.error) == ("not known", "passed over", None)
    assert found.interval[0] < 0.01 and 0.2 < found.interval[1] < 0.25
    work(sqlite, truth, by="ben")
    assert covers(account(sqlite), 0.2) and account(sqlite).state != "holds"


def test_runs_that_nobody_has_checked_end_up_in_doubt(sqlite):
    work(sqlite, decide(sqlite, [False] * 300))
    decide(sqlite, [True] * 100)
    assert account(sqlite).state == "holds"
    decide(sqlite, [True] * 400)
    assert account(sqlite).doubt == "unanswered"


def test_a_run_with_a_backlog_weighs_as_much_as_one_without(sqlite):
    work(sqlite, decide(sqlite, [False] * 1000))
    work(sqlite, decide(sqlite, [True] * 1000), limit=100)
    assert account(sqlite).error == pytest.approx(0.5)


@pytest.mark.parametrize(("error", "state"), [(0.02, "holds"), (0.17, "broken")])
def test_second_opinions_tell_the_reviewers_mistakes_from_the_models(sqlite, error, state):
    rng = np.random.default_rng(0)
    truth = decide(sqlite, rng.random(3000) < error)
    for name in "ana", "ben":
        work(sqlite, truth, by=name, limit=1500 if name == "ana" else 800, say=slipping(rng, 0.1))
    found = account(sqlite)
    assert found.missing.second_opinions > 50
    assert (found.state, found.error) == (state, pytest.approx(error, abs=0.025))


def test_without_second_opinions_a_teams_disputes_settle_nothing(sqlite):
    rng = np.random.default_rng(0)
    truth = decide(sqlite, [False] * 600)
    taken = {name: review.take(sqlite, by=name, limit=300) for name in ("ana", "ben")}
    for name, cases in taken.items():
        answer(sqlite, [(c, slipping(rng, 0.15)(truth[c.decision_id])) for c in cases], by=name)
    found = account(sqlite)
    assert (found.state, found.doubt) == ("not known", "second opinions")
    assert covers(found, 0) and covers(found, 0.15)


def test_a_new_reviewer_ends_no_alarm_until_the_answers_do(sqlite):
    rng = np.random.default_rng(0)
    truth = decide(sqlite, [False] * 400)
    work(sqlite, truth, by="ana", say=slipping(rng, 0.2))
    assert review.monitor(sqlite).alarm
    answer(sqlite, [(record, "pay") for record in log(sqlite, [0.5] * 20, card=PROMISED)], by="ben")
    assert review.monitor(sqlite).alarm
    work(sqlite, truth, by="ben")
    (model,) = review.monitor(sqlite).models
    assert [event.kind for event in model.events] == ["alarm", "corrected"]


def test_complaints_that_close_checks_before_reviewers_come_bias_nothing(sqlite):
    truth = decide(sqlite, every(4000, 25), spot_check=0.5)
    store_outcomes(sqlite, truth, only=["deny"])
    work(sqlite, truth, limit=200)
    found = account(sqlite)
    assert (found.state, found.error) == ("holds", pytest.approx(0.04))


def test_good_news_alone_only_bounds_the_error(sqlite):
    truth = decide(sqlite, every(1000, 10), spot_check=0)
    store_outcomes(sqlite, truth, only=["pay"])
    found = account(sqlite)
    assert (found.doubt, found.error, found.missing.outcomes) == ("outcomes", None, 100)
    assert covers(found, 0) and covers(found, 0.1)
    store_outcomes(sqlite, truth)
    assert (account(sqlite).state, account(sqlite).error) == ("broken", 0.1)


def test_complete_outcomes_of_earlier_runs_test_a_promise_without_checks(sqlite):
    for _ in range(3):
        store_outcomes(sqlite, decide(sqlite, every(500, 50), spot_check=0))
    decide(sqlite, every(500, 50), spot_check=0)
    assert account(sqlite).state == "holds"


@pytest.mark.parametrize("seed", range(4))
def test_the_breach_begins_with_the_first_bad_run(sqlite, clock, seed):
    rng = np.random.default_rng(seed)
    for error in 0.04, 0.04, 0.04, 0.2, 0.2:
        work(sqlite, decide(sqlite, rng.random(150) < error))
        clock.pass_days(1)
    breach = account(sqlite).breach
    assert str(breach.since) == "2026-01-08"
    assert review.trace(sqlite, breach.examples[0]).decisions[0].answer == "deny"


def by_region(store, card):
    regions = ["north", "south", "east", "east"] * 200
    wrong = [region == "south" and at % 16 == 1 for at, region in enumerate(regions)]
    work(store, decide(store, wrong, card=card, inputs=inputs_of(range(800), regions)))


def test_by_gives_each_values_account_and_names_the_worse_one(store, tmp_path):
    by_region(store, card_with(steered_error=0.1))
    monitoring = review.monitor(store, by="region", report=tmp_path / "report.html")
    found = [(s.value, s.accepted, s.state, s.is_worse) for s in monitoring.models[0].segments]
    assert found == [
        ("east", 400, "holds", False),
        ("north", 200, "holds", False),
        ("south", 200, "broken", True),
    ]
    assert monitoring.status == 0
    assert "clearly worse" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="no accepted case has 'age'"):
        review.monitor(store, by="age")


def test_a_promise_for_each_segment_is_broken_by_one(sqlite):
    promised = GUARANTEE.replace(max_error=0.1, by="region", segments=["north", "south"])
    by_region(sqlite, card_with(guarantee=promised))
    monitoring = review.monitor(sqlite)
    states = {account.promise.value: account.state for account in monitoring.accounts}
    assert states == {None: "holds", "north": "holds", "south": "broken"}
    assert monitoring.next_command.startswith("demur renew MODEL --log ")


def test_a_name_that_has_replaced_a_class_is_given_with_its_command(sqlite):
    decide(sqlite, [False] * 40)
    answer(sqlite, [(case, "paid out") for case in review.take(sqlite)], new_classes=["paid out"])
    command = review.monitor(sqlite).next_command
    assert command == "demur export MODEL --rename-class 'pay=paid out' -o MODEL"


def test_what_only_looks_like_a_merge_gets_a_challenger_and_no_renaming(sqlite):
    card = PROMISED.replace(classes=["pay", "deny", "refer"])
    work(sqlite, decide(sqlite, [True] * 40, card=card))
    monitoring = review.monitor(sqlite)
    assert [each.new for each in monitoring.models[0].replaced_classes] == ["deny"]
    assert monitoring.next_command.startswith("demur renew MODEL --log ")


def test_an_export_says_what_share_of_cases_it_does_not_stand_for(sqlite, tmp_path):
    records = log(sqlite, [0.5] * 100 + [0.9] * 300, card=PROMISED, spot_check=1)
    truth = {record.decision_id: "pay" for record in records}
    answer(sqlite, [(c, "pay") for c in review.take(sqlite) if c.row["amount"] >= 40])
    review.export(sqlite, path := tmp_path / "answers.csv")
    assert {row["demur_unrepresented"] for row in read_csv(path)} == {"0.1"}
    work(sqlite, truth)
    log(sqlite, [0.5] * 100 + [0.9] * 300, card=PROMISED, spot_check=1)  # nobody has begun on it
    review.export(sqlite, path)
    assert "demur_unrepresented" not in read_csv(path)[0]


def test_days_of_unanswered_checks_end_up_in_doubt(sqlite, clock):
    work(sqlite, decide(sqlite, [False] * 300))
    states = []
    for _ in range(5):
        clock.pass_days(1)
        decide(sqlite, [True] * 10)
        states.append(account(sqlite).state)
    assert states == ["holds"] * 4 + ["not known"]


def test_an_export_does_not_stand_for_a_run_beside_it_that_had_no_checks(sqlite, clock, tmp_path):
    work(sqlite, decide(sqlite, [False] * 300))
    decide(sqlite, [True] * 100, spot_check=0)
    review.export(sqlite, path := tmp_path / "answers.csv")
    assert read_csv(path)[0]["demur_unrepresented"] == "0.25"


def test_a_class_promise_is_watched_under_the_classes_later_name(sqlite):
    promised = card_with(guarantee=GUARANTEE.replace(max_error=None, class_errors={"pay": 0.05}))
    work(sqlite, decide(sqlite, every(200, 4), card=promised))
    renamed = card_with(classes=["paid", "deny"], renamed_classes={"pay": "paid"})
    log(sqlite, [0.9], card=renamed, model="renamed")
    assert (account(sqlite).state, account(sqlite).error) == ("broken", 0.25)


@pytest.mark.parametrize(
    ("options", "doubt"), [({"cost": 0.4}, "another cost"), ({"spot_check": 0}, "no spot checks")]
)
def test_a_segment_that_nothing_checks_is_not_known(sqlite, clock, options, doubt):
    card = card_with(guarantee=GUARANTEE.replace(by="region", segments=["north", "south"]))
    work(sqlite, decide(sqlite, [False] * 60, card=card, inputs=inputs_of(range(60), "south")))
    clock.pass_days(30)
    work(sqlite, decide(sqlite, [False] * 300, card=card))
    decide(sqlite, [True] * 60, card=card, inputs=inputs_of(range(60, 120), "south"), **options)
    assert [each.doubt for each in review.monitor(sqlite).accounts] == [None, None, doubt]


def test_one_rejected_row_tests_nothing(sqlite):
    log(sqlite, [0.5], card=PROMISED)
    assert account(sqlite).state == "not known"
    log(sqlite, [0.5] * 200, card=PROMISED)
    assert account(sqlite).state == "holds"


def test_runs_without_checks_widen_the_interval(sqlite):
    work(sqlite, decide(sqlite, [False] * 500))
    decide(sqlite, [True] * 500, spot_check=0)
    (model,) = review.monitor(sqlite).models
    assert model.accepted_error is None and covers(account(sqlite), 0.5)


def test_a_merge_that_was_only_tried_excuses_no_mistake(sqlite):
    classes = ["pay", "deny", "hold"]
    work(sqlite, decide(sqlite, every(200, 4), card=PROMISED.replace(classes=classes)))
    merged = card_with(classes=["pay", "hold"], renamed_classes={"deny": "pay"})
    log(sqlite, [0.9] * 5, card=merged, model="merged")
    assert review.monitor(sqlite).alarm
    log(sqlite, [0.9] * 300, card=merged, model="merged")
    assert not review.monitor(sqlite).alarm
