"""No case falls out of the queue, and the log knows which ones were passed over."""

import random

import numpy as np
import pytest
from logs import answer, card_with, log
from sqlalchemy import select
from support import claims as claim_rows
from support import read_csv, write_csv

import demur
from demur import review
from demur.log.schema import answers, decisions, passes
from demur.review.queues import claims
from demur.review.queues.team import is_a_team


def amounts(cases):
    return [int(case.row["amount"]) for case in cases]


def pay(store, cases, by=None):
    answer(store, [(case, "pay") for case in cases], by=by)


def passed_over(store):
    """The amount of each case that was passed over, with who did so."""
    query = select(decisions.c.serial - 1, passes.c.reviewer).join_from(
        passes, decisions, passes.c.case_key == decisions.c.case_key
    )
    with store.reading() as connection:
        return sorted(map(tuple, connection.execute(query)))


def rising(n_rows):
    """Confidences at which the rows are rejected, and queued in their order."""
    return np.linspace(0.5, 0.7, n_rows)


def test_a_named_queue_holds_its_cases_for_a_day(store, clock):
    log(store, rising(6))
    assert claims.claim(store, "cy").fields["amount"] == 0
    assert amounts(review.take(store, limit=2, by="ana")) == [1, 2]
    assert amounts(review.take(store, limit=2, by="ben")) == [3, 4]
    assert amounts(review.take(store, limit=2, by="Ana")) == [1, 2]
    assert amounts(review.take(store)) == [5]
    assert claims.claim(store, "dee").fields["amount"] == 5
    clock.pass_days(1)
    assert amounts(review.take(store, by="ben")) == list(range(6))


def test_a_queue_that_cannot_be_written_holds_nothing(sqlite, tmp_path, monkeypatch):
    log(sqlite, [0.5])
    monkeypatch.setattr("demur.review.queues.files.write_rows", None)
    with pytest.raises(TypeError):
        review.queue(sqlite, tmp_path / "queue.csv", by="ana")
    assert review.take(sqlite, by="ben")


@pytest.mark.parametrize("by", ["ana", None])
@pytest.mark.parametrize(
    "edit", [list, lambda rows: [r for r in rows if r["answer"]], lambda rows: rows[::-1]]
)
def test_cases_before_the_last_answer_were_passed_over(sqlite, tmp_path, by, edit):
    log(sqlite, rising(8))
    review.queue(sqlite, sheet := tmp_path / "queue.csv", by=by)
    rows = read_csv(sheet)
    for part, passed in ((0, 2), [1]), ((5,), [1, 3, 4]):
        filled = [row | {"answer": "pay" if at in part else ""} for at, row in enumerate(rows)]
        review.answer(sqlite, write_csv(sheet, edit(filled)), by=by)
        assert passed_over(sqlite) == [(amount, by or "") for amount in passed]
    assert amounts(review.take(sqlite, by=by)) == [6, 7, 1, 3, 4]


def test_a_case_that_was_passed_over_goes_to_someone_else_first(store):
    log(store, [0.9] * 5, spot_check=1)
    skipped, answered, *_ = review.take(store, limit=3, by="ana")
    pay(store, [answered], by="ana")
    log(store, [0.9] * 5, spot_check=1)
    assert review.take(store, limit=1, by="ben") == [skipped]


def test_a_reviewer_who_is_only_behind_passes_nothing_over(sqlite, clock):
    for _ in range(6):
        log(sqlite, [*rising(30), *[0.9] * 10], spot_check=1)
        yesterday = review.take(sqlite)
        clock.pass_days(1)
        log(sqlite, [0.9] * 10, spot_check=1)
        review.take(sqlite)
        pay(sqlite, yesterday[:15], by="ana")
    assert passed_over(sqlite) == []


def test_a_skip_is_a_pass_but_leaving_the_page_and_an_outcome_are_not(store):
    records = log(store, rising(4))
    review.take(store)
    answer(store, [(records[3], "pay")], truth=True)
    claims.skip(store, claims.claim(store, "ana").decision_id, "ana")
    claims.settle(store, claims.claim(store, "ana").decision_id, "pay", "ana")
    claims.claim(store, "ana")
    claims.release(store, "ana")
    assert passed_over(store) == [(0, "ana")]
    assert amounts(review.take(store, by="ben"))[:2] == [0, 2]


def test_an_answer_says_whether_it_was_asked_for(store):
    records = log(store, [0.5, 0.6, 0.7, 0.9])
    review.take(store, limit=1, by="ana")
    claims.claim(store, "ben")
    pay(store, records)
    with store.reading() as connection:
        found = connection.scalars(select(answers.c.was_asked).order_by(answers.c.decision))
        assert list(found) == [True, True, False, False]


def test_looking_at_the_queue_makes_no_team(sqlite):
    pay(sqlite, log(sqlite, [0.5] * 2)[:1], by="ana")
    claims.claim(sqlite, "ben")
    review.take(sqlite, by="cy")
    with sqlite.reading() as connection:
        assert not is_a_team(connection)


def test_a_tie_goes_to_a_third_reviewer_and_to_neither_of_the_two(store):
    (record,) = log(store, [0.5])
    answer(store, [(record, "pay")], by="ana")
    answer(store, [(record, "deny")], by="ben")
    assert [len(review.take(store, by=by)) for by in (None, "ana", "ben", "cy")] == [0, 0, 0, 1]
    answer(store, [(record, "deny")], by="cy")
    assert review.take(store, by="dee") == []


def test_the_cases_of_a_discarded_reviewer_reopen_and_close_when_they_improve(store):
    records = log(store, rising(60))
    answer(store, [(record, "deny") for record in records], by="dee")
    for name in "ana", "ben":
        pay(store, records[:30], by=name)
    (story,) = review.trace(store, records[40].decision_id).decisions
    assert (story.open, story.answer) == (True, None)
    assert review.take(store, by="dee") == []
    assert amounts(review.take(store)) == list(range(30, 60))
    pay(store, records, by="dee")
    assert not review.trace(store, records[40].decision_id).decisions[0].open
    assert len(review.take(store)) < 6  # the random second opinions


def test_a_withdrawn_answer_does_not_keep_a_later_rejection_out(sqlite):
    (record,) = log(sqlite, [0.9], first=0)
    pay(sqlite, [record], by="ana")
    claims.undo(sqlite, record.decision_id, "ana")
    log(sqlite, [0.9], first=0, cost=0.05)
    assert amounts(review.take(sqlite, by="ana")) == [0]


@pytest.mark.parametrize("again", [{"model": "new"}, {}])
def test_forgetting_old_decisions_leaves_a_later_rejection_open(store, clock, again):
    log(store, [0.5], first=0)
    clock.pass_days(10)
    (later,) = log(store, [0.5], first=0, **again)
    review.forget(store, older_than=5)
    log(store, [0.5], first=0, model="newest")
    assert [case.decision_id for case in review.take(store)] == [later.decision_id]


def test_rows_that_overflowed_are_queued_when_they_are_scored_again(model_path, tmp_path):
    data, store = write_csv(tmp_path / "new.csv", claim_rows(300, seed=1)), tmp_path / "log.db"
    demur.score(model_path, data, tmp_path / "scored.csv", log=store, cost=0.02, capacity=5)
    assert len(review.take(store)) == 5
    for _ in range(2):
        demur.score(model_path, data, tmp_path / "scored.csv", log=store, cost=0.02)
    rejected = [row for row in read_csv(tmp_path / "scored.csv") if row["rejected"] == "true"]
    assert {case.decision_id for case in review.take(store)} == {r["decision_id"] for r in rejected}
    assert len(rejected) > 20


def test_an_open_rejection_that_is_drawn_later_waits_in_the_checks_random_order(sqlite):
    log(sqlite, rising(40), first=0)
    log(sqlite, [0.9] * 40, first=0, model="new", spot_check=1)
    found = amounts(review.take(sqlite))
    assert sorted(found) == list(range(40))
    assert abs(np.corrcoef(found, range(40))[0, 1]) < 0.5


def on_the_page(store, limit):
    for _ in range(limit):
        case = claims.claim(store, "ana")
        claims.settle(store, case.decision_id, "pay", "ana")
        yield case


@pytest.mark.parametrize("take", [review.take, on_the_page])
def test_with_stakes_a_small_amount_is_often_no_spot_check(sqlite, take):
    random.seed(0)
    rng, card = np.random.default_rng(0), card_with(review_price=15, stake_column="stake")
    stakes, confidence = rng.lognormal(5, 1, 3000).clip(15), 1 - rng.beta(0.4, 3, 3000) / 2
    kept = {"stake": stakes.tolist()}
    records = log(sqlite, confidence, card=card, cost=15 / stakes, kept=kept, spot_check=0.1)
    row_of = {record.decision_id: row for row, record in enumerate(records)}
    rows = [row_of[case.decision_id] for case in take(sqlite, limit=80)]
    small = [row for row in rows if stakes[row] < 300]
    assert 0.25 < np.mean([records[row].spot_check for row in small]) < 0.7
    assert set(np.argsort([-record.saving for record in records])[:15]) <= set(rows)


def test_old_cases_and_answers_are_read_under_a_classes_new_name(sqlite, tmp_path):
    old = log(sqlite, rising(3), card=card_with(classes=["pay", "deny", "ask"]))
    answer(sqlite, [(old[0], "pay")], by="ana")
    renamed = {"renamed_classes": {"pay": "settle"}, "retired_classes": ["ask"]}
    log(sqlite, [0.9], model="new", card=card_with(classes=["settle", "deny", "ask"], **renamed))
    assert (
        review.take(sqlite)[0].classes == claims.claim(sqlite, "cy").classes == ["settle", "deny"]
    )
    answer(sqlite, zip(old, ["settle", "Pay", "settle"], strict=True), by="ben")
    stories = [review.trace(sqlite, record.decision_id).decisions[0] for record in old]
    assert [story.answer for story in stories] == ["settle"] * 3
    assert [given.answer for given in stories[0].answers] == ["pay", "settle"]
    assert old[0].decision_id not in [case.decision_id for case in review.take(sqlite, by="dee")]
    review.decisions(sqlite, tmp_path / "decisions.csv")
    last = read_csv(tmp_path / "decisions.csv")[2]
    assert [last[n] for n in ("best_guess", "best_guess_now", "verdict")] == [
        "pay",
        *["settle"] * 2,
    ]
