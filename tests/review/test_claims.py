"""Reviewers who take one case at a time."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest
from logs import log

from demur import InputError, review
from demur.review.queues.claims import claim, count_open, settle, skip, undo


def test_reviewers_never_get_the_same_case(store):
    records = log(store, [0.5] * 30 + [0.9] * 30, spot_check=0.5)

    def work(reviewer):
        seen = []
        while case := claim(store, reviewer):
            seen.append(case.decision_id)
            settle(store, case.decision_id, "pay", reviewer)
        return seen

    with ThreadPoolExecutor(4) as pool:
        seen = [name for names in pool.map(work, "abcd") for name in names]
    assert set(seen) == {r.decision_id for r in records if r.rejected or r.spot_check}
    assert len(seen) - len(set(seen)) < 8  # the random second opinions
    assert count_open(store, "a") == 0


def test_a_reviewer_keeps_a_case_until_they_abandon_it(store, clock):
    log(store, [0.7, 0.5])
    first = claim(store, "ana")
    assert first.fields == {"amount": 1, "region": "north"}
    assert claim(store, "ana") == first
    second = claim(store, "ben")
    assert second != first
    assert claim(store, "cy") is None
    clock.now += 400
    claim(store, "ben")
    clock.now += 400
    assert claim(store, "cy") == first
    assert claim(store, "dee") is None
    settle(store, first.decision_id, "pay", "cy")
    with pytest.raises(InputError, match="that answer stands"):
        settle(store, first.decision_id, "deny", " Cy")
    with pytest.raises(InputError, match="needs a name"):
        claim(store, " ")


def test_a_skipped_case_goes_to_others_and_later_comes_back(store, clock):
    log(store, [0.5])
    case = claim(store, "ana")
    skip(store, case.decision_id, "ana")
    assert claim(store, "ana") is None
    assert claim(store, "ben") == case
    with pytest.raises(InputError, match="another reviewer"):
        undo(store, case.decision_id, "ana")
    clock.now += 3601
    assert claim(store, "ana") == case


def test_undo_withdraws_an_answer_by_a_new_entry(store):
    log(store, [0.5, 0.6])
    first = claim(store, "ana")
    settle(store, first.decision_id, "deny", "ana")
    second = claim(store, "ana")
    with pytest.raises(InputError, match="nothing to undo"):
        undo(store, first.decision_id, "ben")
    assert undo(store, first.decision_id, "ana") == first
    assert (count_open(store, "ana"), claim(store, "ana"), claim(store, "ben")) == (
        2,
        first,
        second,
    )
    settle(store, first.decision_id, "pay", "ana")
    (decision,) = review.trace(store, first.decision_id).decisions
    assert [given.answer for given in decision.answers] == ["deny", None, "pay"]


def test_a_case_holds_nothing_that_the_model_said(sqlite):
    log(sqlite, [0.9], spot_check=1)
    case = claim(sqlite, "ana")
    assert [field.name for field in fields(case)] == ["decision_id", "fields", "card", "classes"]
    assert list(case.fields) == ["amount", "region"]


def test_spot_checks_come_among_the_rejections_at_their_rate(sqlite):
    random.seed(0)
    log(sqlite, [0.5] * 600 + [0.9] * 200, spot_check=1)
    amounts = []
    for _ in range(120):
        case = claim(sqlite, "ana")
        amounts.append(case.fields["amount"])
        settle(sqlite, case.decision_id, "pay", "ana")
    spot_checks = [amount for amount in amounts if amount >= 600]
    assert 18 <= len(spot_checks) <= 42
    assert 0.25 < np.mean(np.diff(spot_checks) > 0) < 0.75
