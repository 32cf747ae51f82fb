"""Second opinions, verdicts, and how often each reviewer is wrong."""

import numpy as np
import pytest
from logs import answer, card_with, log
from support import read_csv

from demur import review


def offered(store, tmp_path, by):
    review.queue(store, path := tmp_path / f"{by}.csv", by=by)
    return [row["decision_id"] for row in read_csv(path)]


def figures(store):
    (model,) = review.monitor(store).models
    return model.spot_checks, model.mistakes, model.disputed_spot_checks


def test_a_disputed_spot_check_goes_to_another_reviewer(store, tmp_path):
    records = log(store, [0.9] * 3, spot_check=1)
    answer(store, [(record, "deny") for record in records], by="Ana")
    assert figures(store) == (3, 3, 0)
    assert len(offered(store, tmp_path, "ben")) == 3
    assert (offered(store, tmp_path, "ana"), figures(store)) == ([], (3, 3, 0))
    answer(store, zip(records, ["deny", "pay"], strict=False), by="ben")
    assert figures(store) == (3, 2, 1)
    assert answer(store, [(records[0], "pay")], by="ana ").corrected == 1
    assert figures(store) == (3, 1, 1)


def test_one_answer_stands_when_no_second_comes_in_time(sqlite, tmp_path, clock):
    answer(sqlite, [(record, "deny") for record in log(sqlite, [0.9], spot_check=1)], by="ana")
    assert offered(sqlite, tmp_path, "ben")
    clock.pass_days(8)
    assert (figures(sqlite), offered(sqlite, tmp_path, "ben")) == ((1, 1, 0), [])


def test_a_small_share_of_all_cases_gets_a_second_opinion(sqlite, tmp_path):
    answer(sqlite, [(record, "pay") for record in log(sqlite, [0.5] * 1000)], by="ana")
    assert review.queue(sqlite, tmp_path / "queue.csv").backlog == 0
    assert 25 < len(offered(sqlite, tmp_path, "ben")) < 80


def test_reviewers_are_measured_and_a_guesser_is_left_out(sqlite, tmp_path):
    rng, classes = np.random.default_rng(0), np.array(["pay", "deny", "ask", "wait"])
    records = log(sqlite, [0.5] * 600, card=card_with(classes=list(classes)))
    truth, errors = rng.integers(4, size=600), {"ana": 0.05, "ben": 0.2, "cy": 0.1, "dee": 0.95}
    for name, error in errors.items():
        said = (truth + rng.integers(1, 4, 600) * (rng.random(600) < error)) % 4
        answer(sqlite, zip(records, classes[said], strict=True), by=name)
    monitoring = review.monitor(sqlite)
    assert {r.name: r.error for r in monitoring.reviewers} == pytest.approx(errors, abs=0.04)
    assert [r.name for r in monitoring.reviewers if r.is_guessing] == ["dee"]
    assert monitoring.reviewer_error == pytest.approx(0.325, abs=0.02)
    review.export(sqlite, tmp_path / "answers.csv")
    rows = read_csv(tmp_path / "answers.csv")
    assert np.mean([row["outcome"] for row in rows] == classes[truth]) > 0.97
    assert not any("dee" in row["answered_by"] for row in rows)


def test_none_of_these_is_a_mistake_that_is_named_and_not_trained_on(sqlite, tmp_path):
    records = log(sqlite, [0.9] * 2, spot_check=1, id_column="claim")
    answer(sqlite, zip(records, ["None of these", "pay"], strict=True))
    (model,) = review.monitor(sqlite).models
    (other,) = model.other_answers
    assert (model.mistakes, other.answer, other.examples) == (1, "none of these", ["C0"])
    assert review.export(sqlite, tmp_path / "answers.csv") == 1
