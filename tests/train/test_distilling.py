from dataclasses import replace

import numpy as np
import pytest
import torch

from demur.export import to_onnx
from demur.train import _blending, _side_by_side, fit
from demur.train._blending import fit_blend
from demur.train._presets import BINNED, PRESETS, STUDENT
from demur.train._rows import Rows
from demur.train._scorers.forest import ForestRecipe
from demur.train._scorers.network import student
from demur.train._scorers.network.training import NetworkRecipe

N_ROWS = 5100
FOREST = ForestRecipe(n_trees=30)


def patches(n_rows, seed):
    """Two classes in a chequered pattern, and the chance of the second."""
    rng = np.random.default_rng(seed)
    numbers = rng.uniform(-2, 2, (n_rows, 2)).astype(np.float32)
    chance = 1 / (1 + np.exp(-5 * np.sin(2 * numbers).prod(1)))
    labels = (rng.random(n_rows) < chance).astype(np.int64)
    return Rows(numbers, np.empty((n_rows, 0), np.int64), (), labels, 2), chance


@pytest.fixture
def teach_for(monkeypatch):
    """Make the standard preset a forest alone, whose student takes so many steps."""

    def set_steps(n_steps, recipe=FOREST):
        small = replace(STUDENT, widths=(32, 32), max_steps=n_steps)
        preset = replace(PRESETS["standard"], recipes=(recipe,), student=small)
        monkeypatch.setitem(_blending.PRESETS, "standard", preset)
        monkeypatch.setattr(student, "_N_VARIATIONS", 20_000)

    return set_steps


def fitted(rows, progress=lambda _: None, loss="ce"):
    options = {"loss": loss, "cost": 0.2, "beta": None, "preset": "standard", "seed": 0}
    with _side_by_side.torch_threads(1):
        return fit_blend(rows, device=torch.device("cpu"), progress=progress, **options)


def error_of(validated):
    rows, chance = patches(2000, seed=1)
    return np.abs(validated.scorer.scores(rows).softmax(1)[:, 1].numpy() - chance).mean()


def test_a_student_that_is_as_good_is_shipped_and_one_that_is_not_is_dropped(teach_for):
    rows, shares = patches(N_ROWS, seed=0)[0], []
    teach_for(3)
    blend = fitted(rows)
    assert blend.choices["student_excess"] > 0.2 and "shipped" not in blend.choices

    teach_for(300)
    taught = fitted(rows, shares.append)
    assert taught.choices["shipped"] == "student"
    assert error_of(taught) < error_of(blend) < 0.15
    assert taught.scorer.members[0].work < blend.scorer.members[0].work / 10
    assert np.array_equal(taught.validation_scores, blend.validation_scores)
    assert shares == sorted(shares)


def test_the_student_on_trial_learns_nothing_of_the_rows_that_judge_it(teach_for, monkeypatch):
    """The labels are noise, so only a leak could give either of the two any skill there."""
    rows = patches(N_ROWS, seed=0)[0]
    rows = replace(rows, labels=np.random.default_rng(1).integers(2, size=N_ROWS))
    accuracies = []

    def measure(student, teacher, task):
        unseen = task.folds[-1].valid
        for scorer in student, teacher:
            guesses = scorer.scores(rows.at(unseen)).argmax(1).numpy()
            accuracies.append(np.mean(guesses == rows.labels[unseen]))
        return 1.0

    teach_for(100)
    monkeypatch.setattr("demur.train._distilling._excess", measure)
    fitted(rows)
    assert len(accuracies) == 2 and max(accuracies) < 0.55


def test_there_is_no_student_of_a_small_table_another_loss_or_a_blend_without_a_forest(teach_for):
    rows = patches(N_ROWS, seed=0)[0]
    teach_for(300)
    assert "student_excess" not in fitted(patches(2000, seed=0)[0]).choices
    assert "student_excess" not in fitted(rows, loss="ova-logistic").choices
    teach_for(300, NetworkRecipe(replace(BINNED, widths=(8, 8), max_steps=40)))
    assert "student_excess" not in fitted(rows).choices


def test_a_students_file_has_no_trees_and_takes_missing_cells_and_new_categories(
    teach_for, tmp_path
):
    rows, rng = patches(N_ROWS, seed=0)[0], np.random.default_rng(2)
    table = [
        {"a": float(a), "b": None if rng.random() < 0.05 else float(b), "label": int(label)}
        | {"shop": f"shop {rng.zipf(1.3) % 90}"}
        for (a, b), label in zip(rows.numbers, rows.labels, strict=True)
    ]
    teach_for(300)
    trained = fit(table, "label", categorical=["shop"])
    assert trained.card.training.choices["shipped"] == "student"
    model = to_onnx(trained, path := tmp_path / "model.onnx")
    assert b"TreeEnsemble" not in path.read_bytes()
    clear, unclear = model.predict(
        [{"a": 0.8, "b": 0.8, "shop": "shop 1"}, {"a": 0.8, "b": None, "shop": "shop 1"}]
    ).confidence
    assert clear > 0.85 and unclear < 0.75
    new_shop = model.predict([{"a": 0.8, "b": -0.8, "shop": "another"}])
    assert new_shop.best_guess.tolist() == ["0"]
