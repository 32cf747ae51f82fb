"""Review by a program, with no file."""

import pytest
from logs import answer, log

from demur import review


def amounts(cases):
    return [case.row["amount"] for case in cases]


def test_a_program_takes_cases_and_answers_them_in_memory(store):
    records = log(store, [0.5, 0.9, 0.6], id_column="claim")
    first, second = review.take(store)
    row = {"claim": "C0", "amount": 0, "region": "north"}
    assert first == review.OpenCase(records[0].decision_id, row, ["pay", "deny"])
    answer(store, [(first, "deny")])
    assert review.take(store) == [second]


def test_a_failed_call_or_an_answer_that_is_no_class_leaves_only_its_case_open(sqlite, caplog):
    records = log(sqlite, [0.5] * 5)
    replies = {0: "Pay", 2: "I think so", 3: None, 4: "none of these"}
    done = review.answer_with(sqlite, lambda row: replies[row["amount"]], by="a model")
    assert (done.answered, list(done.failed)) == (2, [r.decision_id for r in records[1:4]])
    assert done.failed[records[1].decision_id] == "KeyError: 1.0"
    assert "stay open: 3" in caplog.text
    (story,) = review.trace(sqlite, records[0].decision_id).decisions
    assert (story.answer, story.answers[0].by) == ("pay", "a model")
    assert amounts(review.take(sqlite, by="ana"))[:3] == [1, 2, 3]


def test_an_interrupted_run_keeps_the_answers_that_it_got(sqlite):
    log(sqlite, [0.5] * 4)

    def reviewer(row):
        if row["amount"] == 2:
            raise KeyboardInterrupt
        return "pay"

    with pytest.raises(KeyboardInterrupt):
        review.answer_with(sqlite, reviewer, by="a model")
    assert amounts(review.take(sqlite)) == [2, 3]
