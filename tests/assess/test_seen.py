"""Rows that a model was trained on are recognised, and certify nothing."""

from contextlib import closing

import numpy as np
import pytest
from support import claims, run_demur, write_csv

import demur
from demur.assess.independence import input_hashes
from demur.assess.seen import TrainingRowsCheck, fingerprints_of
from demur.columns.inputs import Inputs
from demur.tables.sources import read_table
from demur.train import fit

TRAINED, NEW = claims(600), claims(2000, seed=1)


@pytest.mark.parametrize(
    "promise", [{"max_error": 0.3}, {"max_error": "pay=0.3"}, {"shortlist": 0.9}], ids=str
)
@pytest.mark.parametrize(
    "rows", [TRAINED, TRAINED[:300], NEW + TRAINED, NEW[:500] + TRAINED[200:400]], ids=len
)
def test_a_table_with_training_rows_promises_nothing(model_path, rows, promise):
    with pytest.raises(demur.InputError, match="the model has seen them"):
        demur.tune(model_path, rows, **promise)


def test_new_rows_are_certified(model_path, caplog):
    assert demur.tune(model_path, NEW, max_error=0.3).guarantee.rows == len(NEW)
    assert "too good" not in caplog.text


def test_the_command_says_how_much_was_seen_and_writes_no_file(model_path, tmp_path):
    table = write_csv(tmp_path / "all.csv", NEW + TRAINED)
    tuned = tmp_path / "tuned.onnx"
    result = run_demur("tune", model_path, table, "--max-error", "0.3", "-o", tuned, status=2)
    assert "holds about 100% of the training rows" in result.stderr
    assert not result.stdout
    assert not tuned.exists()


def test_held_out_rows_are_new_until_a_retraining_takes_them_in(tmp_path):
    held_out = tmp_path / "held-out.csv"
    first = fit(TRAINED, "outcome", preset="fast", holdout=(0.3, held_out))
    assert not demur.evaluate(first, held_out).warnings
    assert "training rows of this model" in demur.evaluate(first, TRAINED).warnings[0]
    second = fit([TRAINED, NEW[:200]], like=first)
    assert "training rows of this model" in demur.evaluate(second, held_out).warnings[0]
    (warning,) = demur.evaluate(first, held_out, against=second).warnings
    assert "training rows of the other model" in warning


@pytest.mark.parametrize("n_values", [3, 8, 30])
def test_rows_that_repeat_by_nature_are_not_taken_for_training_rows(n_values):
    def draw(n_rows, seed):
        cells = np.random.default_rng(seed).zipf(1.5, (n_rows, 3)) % n_values
        return [
            {"a": f"a{a}", "b": f"b{b}", "c": f"c{c}", "y": a % 2} for a, b, c in cells.tolist()
        ]

    model = fit(draw(500, 0), "y", preset="fast")
    for n_rows in (100, 5000):
        assert "too good" not in " ".join(demur.evaluate(model, draw(n_rows, 1)).warnings)


def test_a_rows_fingerprint_is_the_one_that_stored_files_hold():
    inputs = Inputs(np.array([[1.5, np.nan]]), np.array([["café", ""]], object))
    assert fingerprints_of(inputs, np.zeros(len(inputs), int)).hashes == "1935872cd07d"
    near = Inputs(inputs.numbers + 1e-6, inputs.categories)
    assert input_hashes(near, is_rounded=True) == input_hashes(inputs) != input_hashes(near)


@pytest.mark.parametrize("saved", [np.float32, "{:.6g}".format, "{:.10f}".format])
def test_training_rows_are_known_after_their_numbers_were_rounded(saved):
    numbers = np.random.default_rng(0).normal(size=(400, 3)).tolist()
    rows = [{"a": a, "b": b, "c": round(100 * c, 2), "y": a > 0} for a, b, c in numbers]
    model = fit(rows, "y", preset="fast")
    resaved = [row | {name: float(saved(row[name])) for name in "abc"} for row in rows[:200]]
    with pytest.raises(demur.InputError, match="the model has seen them"):
        demur.tune(model, resaved, max_error=0.3)


def test_rows_that_differ_only_in_late_digits_keep_their_exact_fingerprints():
    inputs = Inputs(1e9 + np.arange(300.0)[:, None], np.empty((300, 0), object))
    prints = fingerprints_of(inputs, np.zeros(len(inputs), int))
    assert not prints.is_rounded and len(prints.hashes.split()) == 256


def test_a_few_hundred_rows_of_a_large_training_table_are_noticed(model_path):
    card, rng = demur.load(model_path).card, np.random.default_rng(0)

    def draw(n_rows):
        categories = np.full((n_rows, len(card.categories)), "a", object)
        return Inputs(rng.random((n_rows, len(card.numbers))), categories)

    trained = draw(100_000)
    prints = fingerprints_of(trained, np.zeros(len(trained), int))
    training = card.training.model_copy(update={"rows": len(trained), "fingerprints": prints})
    card = card.replace(training=training)

    def is_noticed(*parts):
        with closing(TrainingRowsCheck(card)) as check:
            for part in parts:
                check.add(part, read_table([{"id": 1}]))
            return check.warn_if_seen("the table")

    parts = [trained.take(np.arange(start, start + 400)) for start in range(0, 8000, 400)]
    assert all(is_noticed(part, draw(600)) for part in parts)
    assert not is_noticed(draw(1000))
    assert not is_noticed(parts[0], draw(100_000))
