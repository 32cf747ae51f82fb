"""examples/take_over.py runs the whole loop around a function."""

import runpy

import pytest
from support import ROOT, claims, write_csv

import demur


def teacher(row):
    if (row["age"] or 0) > 65:
        return "inspect"
    return "pay" if row["amount"] < 500 else "deny"


def batch(n_rows, seed):
    rows = enumerate(claims(n_rows, seed))
    return [{"id": f"{seed}-{at}", "amount": row["amount"], "age": row["age"]} for at, row in rows]


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(ROOT / "examples" / "take_over.py"))
    history = write_csv("history.csv", [row | {"answer": teacher(row)} for row in batch(100, 0)])
    example["start"](history, "answer", ignore="id", preset="fast")
    return lambda rows, ask: example["classify"](rows, ask, history)


def test_the_model_takes_over_most_calls_and_mostly_agrees(example):
    first, asked = demur.load("model.onnx").content_hash, []

    def ask(row):
        asked.append(row["id"])
        return teacher(row)

    for seed in (1, 2):
        classes = example(rows := batch(300, seed), ask)
        assert len(classes) == 300
        assert sum(classes[row["id"]] != teacher(row) for row in rows) < 30
    assert 0 < len(asked) == len(set(asked)) < 300
    assert demur.load("model.onnx").content_hash != first


def test_a_failed_call_or_an_answer_that_is_no_class_loses_nothing(example):
    def failing(row):
        if int(row["id"].split("-")[1]) % 2:
            raise TimeoutError
        return "As a language model, I would pay."

    rows = batch(200, 1)
    classes = example(rows, failing)
    waiting = [row for row in rows if classes[row["id"]] is None]
    assert 0 < len(waiting) < 100
    example(batch(5, 2), teacher)
    assert example(waiting, failing) == {row["id"]: teacher(row) for row in waiting}
