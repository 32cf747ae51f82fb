"""Renaming, merging and retiring classes."""

import numpy as np
import pytest
from support import claims, run_demur

import demur
from demur import InputError
from demur.export import rebuild
from demur.policy.changes import fingerprint
from demur.train import fit

ROWS = claims(400, seed=5)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def test_a_pure_rename_keeps_every_decision_and_promise(model_path, out, caplog):
    tuning = demur.tune(model_path, claims(1500, seed=1), max_error=["pay=0.12"], shortlist=0.9)
    before = rebuild(model_path, out, tuning=tuning)
    rebuild(before, out, rename_class={"pay": "settle"})
    after = rebuild(out, out, rename_class={"settle": "approve"})
    assert after.card.classes == ["deny", "inspect", "approve"]
    assert after.card.guarantee == tuning.guarantee.replace(class_errors={"approve": 0.12})
    assert after.card.shortlist == tuning.shortlist
    assert after.card.current_class("pay") == after.card.current_class("settle") == "approve"
    assert fingerprint(after.card) == fingerprint(before.card)
    assert (after.predict(ROWS).rejected == before.predict(ROWS).rejected).all()
    risk = demur.evaluate(before, ROWS).costs[0].risk
    for one, other in (after, before), (before, after):
        result = demur.evaluate(one, ROWS, against=other).costs[0]
        assert (result.risk, result.against.risk) == (risk, risk)
    assert not caplog.text


@pytest.mark.parametrize("numeric_only", [False, True])
def test_a_merged_class_has_the_sum_of_the_probabilities(model_path, out, numeric_only):
    merged = rebuild(model_path, out, rename_class={"deny": "pay"}, numeric_only=numeric_only)
    deny, inspect, pay = demur.load(model_path).predict(ROWS).probabilities.T
    decided = merged.predict(ROWS)
    assert decided.probabilities == pytest.approx(np.c_[inspect, deny + pay], abs=1e-4)
    assert (decided.best_guess == np.where(inspect > 0.5, "inspect", "pay")).all()
    assert sum(merged.card.class_prior) == pytest.approx(1)
    labels = np.array([row["outcome"].replace("deny", "pay") for row in ROWS])
    assert demur.evaluate(merged, ROWS, cost=1).costs[0].risk == np.mean(
        labels != decided.best_guess
    )


def test_a_tied_model_merges_its_guesses(model_with, out):
    before = demur.load(model_with("ova-hinge")).predict(ROWS)
    after = rebuild(model_with("ova-hinge"), out, rename_class={"deny": "pay"}).predict(ROWS)
    assert after.prediction.tolist() == [name.replace("deny", "pay") for name in before.prediction]


def test_a_retired_guess_is_reviewed_and_the_next_training_drops_it(model_path, out, caplog):
    options = "--retire-class", "inspect", "--rename-class", "pay=<=50K"
    assert "'pay' is now '<=50K'" in run_demur("export", model_path, *options, "-o", out).stdout
    decided = demur.load(out).predict(ROWS, 1)
    assert (decided.rejected == (decided.best_guess == "inspect")).all()
    assert set(decided.detail[decided.rejected]) == {"the best guess is a retired class"}

    trained = fit(ROWS, like=out)
    n_kept = sum(row["outcome"] != "inspect" for row in ROWS)
    assert (trained.card.classes, trained.card.training.rows) == (["<=50K", "deny"], n_kept)
    assert f"Rows of a retired class were left out: {len(ROWS) - n_kept}." in caplog.text
    assert (trained.card.current_class("pay"), trained.card.retired_classes) == (
        "<=50K",
        ["inspect"],
    )
    assert demur.evaluate(trained, ROWS).rows == n_kept


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename_class": {"denny": "no"}}, "Did you mean 'deny'"),
        ({"rename_class": {"deny": "reject"}}, "word for a rejection"),
        ({"rename_class": {"deny": "inspect", "inspect": "deny"}}, "both old and new"),
        ({"rename_class": {"deny": "pay"}}, "was another class's"),
        ({"rename_class": {"deny": "settle", "inspect": "settle"}}, "needs two classes"),
        ({"retire_class": ["deny", "inspect", "settle"]}, "at least one class"),
    ],
)
def test_a_change_that_would_confuse_classes_is_refused(model_path, out, options, message):
    rebuild(model_path, out, rename_class={"pay": "settle"})
    with pytest.raises(InputError, match=message):
        rebuild(out, out, **options)
