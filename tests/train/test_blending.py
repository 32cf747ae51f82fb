from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from demur.card.links import LINKS
from demur.train import _side_by_side
from demur.train._blending import _shares, fit_blend
from demur.train._calibration import Criterion
from demur.train._folds import Fold
from demur.train._objectives import OBJECTIVES, accepts, best_guess, probabilities
from demur.train._presets import PRESETS
from demur.train._rows import Rows
from demur.train._scorers.base import Fitted, Task
from demur.train._scorers.network import descent


def rows_of(numbers, labels, **extra):
    no_codes = np.empty((len(labels), 0), dtype=np.int64)
    return Rows(numbers.astype(np.float32), no_codes, (), labels, int(labels.max()) + 1, **extra)


def blobs(n_rows, seed=0, distance=2.0):
    """Three Gaussian classes, and their true probabilities."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % 3
    numbers = distance * np.eye(3)[labels] + rng.normal(size=(n_rows, 3))
    return rows_of(numbers, labels), torch.tensor(distance * numbers).softmax(1)


def fitted(rows, **options):
    defaults = {"loss": "ce", "cost": 0.2, "beta": None, "preset": "fast", "seed": 0}
    defaults |= {"device": torch.device("cpu"), "progress": lambda _: None}
    with _side_by_side.torch_threads(1):
        return fit_blend(rows, **defaults | options)


def scores_of(scorer, rows):
    return scorer.scorer.scores(rows)


@pytest.mark.parametrize("loss", LINKS)
def test_every_loss_comes_near_the_bayes_risk(loss):
    test, truth = blobs(6000, seed=1)
    scores = scores_of(fitted(blobs(1500)[0], loss=loss), test)
    wrong = 1 - truth[torch.arange(6000), best_guess(LINKS[loss], scores)]
    risk = torch.where(accepts(LINKS[loss], scores, 0.2), wrong, 0.2).mean()
    slack = 1.4 if LINKS[loss] == "rejector" else 1.2  # no beta calibrates three classes
    assert risk < slack * (1 - truth.amax(1)).clamp(max=0.2).mean()


def test_the_standard_ensemble_estimates_the_true_probabilities():
    test, truth = blobs(2000, seed=1)
    scores = scores_of(fitted(blobs(600)[0], preset="standard"), test)
    assert (scores.softmax(1) - truth).abs().mean() < 0.04


@pytest.mark.parametrize("loss", ["ce", "ova-logistic", "ova-squared"])
def test_noise_gets_the_confidence_of_the_commonest_class(loss):
    rng = np.random.default_rng(0)
    labels = (np.arange(600) < 30).astype(np.int64)
    train, test = (rows_of(rng.normal(size=(600, 8)), labels) for _ in range(2))
    confidence = probabilities(LINKS[loss], scores_of(fitted(train, loss=loss), test)).amax(1)
    assert (confidence - 0.95).abs().mean() < 0.02


def test_a_tiny_separable_table_gets_no_runaway_temperature():
    rows, _ = blobs(30, distance=20)
    scorer = fitted(rows)
    assert (scorer.validation_scores.argmax(1) == rows.labels).all()
    assert scorer.scorer.shares.sum() < 1.5


def test_a_class_of_one_row_and_constant_or_empty_columns_train():
    rows, _ = blobs(30)
    numbers = np.column_stack([rows.numbers, np.zeros(30), np.full(30, np.nan)])
    rows = rows_of(numbers, np.append(rows.labels[1:], 3))
    scorer = fitted(rows, preset="standard")
    assert scores_of(scorer, rows).isfinite().all()
    assert scorer.validation_rows.tolist() == list(range(30))


def test_the_seed_alone_decides_and_global_state_is_untouched():
    rows, _ = blobs(60)
    state, n_threads = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (scores_of(fitted(rows, seed=seed), rows) for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state()) and n_threads == torch.get_num_threads()


def test_validation_picks_a_beta_and_progress_only_rises():
    shares = []
    scorer = fitted(blobs(90)[0], loss="apc-logistic", progress=shares.append)
    candidates = OBJECTIVES["apc-logistic"].betas(3, 0.2).values()
    assert min(abs(scorer.choices["beta"] - beta) for beta in candidates) < 1e-6
    assert shares == sorted(shares) and shares[-1] == 1


def test_groups_stop_validation_from_rewarding_memory():
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 10
    rows = rows_of(rng.normal(size=(40, 10))[groups], groups % 2)
    leaky, honest = (fitted(each) for each in (rows, replace(rows, groups=groups)))
    assert np.mean(leaky.validation_scores.argmax(1) != rows.labels) < 0.05
    assert np.mean(honest.validation_scores.argmax(1) != rows.labels) > 0.25


def test_a_class_that_only_the_latest_rows_hold_is_learnt_and_counted_as_missed():
    rows, _ = blobs(300, distance=6)
    times = np.where(rows.labels == 2, 300, np.arange(300))
    scorer = fitted(replace(rows, times=times), preset="standard")
    latest = rows.labels[scorer.validation_rows] == 2
    assert (scorer.validation_scores.argmax(1)[latest] != 2).all()
    assert np.mean(scores_of(scorer, rows).argmax(1).numpy() == rows.labels) > 0.95


def test_categories_beyond_the_indicators_are_learnt():
    codes = np.arange(3000)[:, None] % 150 + 2
    labels = np.random.default_rng(0).integers(2, size=152)[codes[:, 0]]
    rows = Rows(np.empty((3000, 0), np.float32), codes, (152,), labels, 2)
    assert np.mean(fitted(rows).validation_scores.argmax(1) == labels) > 0.98


def test_a_few_useful_columns_are_found_among_hundreds():
    rows, truth = blobs(300)
    junk = np.random.default_rng(1).normal(size=(300, 700))
    scorer = fitted(rows_of(np.column_stack([junk, rows.numbers]), rows.labels))
    assert np.mean(scorer.validation_scores.argmax(1) == truth.argmax(1).numpy()) > 0.85


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_either_precision_estimates_the_true_probabilities(monkeypatch, dtype):
    asked = []
    monkeypatch.setattr(descent, "_product_dtype", lambda device: asked.append(device) or dtype)
    test, truth = blobs(2000, seed=1)
    assert (scores_of(fitted(blobs(600)[0]), test).softmax(1) - truth).abs().mean() < 0.04
    assert asked


def test_trees_are_kept_for_sharp_rules_and_the_number_of_cores_changes_nothing(monkeypatch):
    numbers = np.random.default_rng(0).lognormal(size=(800, 12))
    rows = rows_of(numbers, ((numbers[:, 0] > 1) & (numbers[:, 1] < 2) | (numbers[:, 2] > 3)) * 1)
    results = []
    for n_cores in 1, 3:
        monkeypatch.setattr(_side_by_side, "usable_cpus", lambda n_cores=n_cores: n_cores)
        results.append(fitted(rows, preset="standard"))
    assert results[0].choices["share_boosted"] > 0.5
    assert np.array_equal(*(result.validation_scores for result in results))


@pytest.mark.parametrize(
    ("work", "least_work", "stays"),
    [(3e5, 1.5e5, True), (3e6, 1.5e5, False), (3e6, 3e6, True)],
    ids=["within the budget", "far past it", "beside long texts"],
)
def test_a_small_gain_pays_for_a_small_share_of_the_scoring_time(work, least_work, stays):
    rows, truth = blobs(20_000)
    exact = truth.log().float()
    noisy = exact + 0.3 * torch.randn(exact.shape, generator=torch.Generator().manual_seed(0))
    task = Task(
        rows=rows,
        folds=[Fold(np.arange(0), np.arange(len(rows)))],
        n_refits=0,
        criterion=Criterion(OBJECTIVES["ce"], 0.2, 0.0),
        offset=torch.zeros(3),
        seed=0,
        device=torch.device("cpu"),
        least_work=least_work,
    )
    fits = {
        "quick": Fitted(SimpleNamespace(work=0, recalls=False), noisy),
        "slow": Fitted(SimpleNamespace(work=work, recalls=False), exact),
    }
    assert ("slow" in _shares(task, fits, PRESETS["standard"])) == stays
