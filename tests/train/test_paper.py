from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper

from demur.export.graph.stage import IR_VERSION, OPSET, Stage
from demur.train._objectives import HINGE_THRESHOLDS, OBJECTIVES, accepts, best_guess
from demur.train._paper.preset import MAX_CODES, fit_paper
from demur.train._paper.protocol import (
    WEIGHT_DECAYS,
    Candidate,
    PaperSettings,
    choose,
    train_candidates,
)
from demur.train._rows import Rows, Tensors

CANDIDATES = [Candidate(1e-7, 0.1, 2.0), Candidate(1e-4, 0.2, 5.0), Candidate(0.1, 0.4, 3.0)]


def blobs(n_rows=300):
    """Three classes, with missing values, a constant, an empty column and two kinds of category."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=n_rows)
    signal = rng.normal(4 * np.eye(3)[labels]) * [1, 1000, 0.001] + 50
    signal[rng.random(signal.shape) < 0.02] = np.nan
    numbers = np.column_stack([signal, np.ones(n_rows), np.full(n_rows, np.nan)])
    codes = np.column_stack([rng.integers(5, size=n_rows), rng.integers(3000, size=n_rows)])
    return Rows(numbers.astype(np.float32), codes, (5, 3000), labels, 3)


def fit(rows, loss="ce", beta=None, seed=0, progress=lambda _: None):
    cpu = torch.device("cpu")
    return fit_paper(rows, loss=loss, cost=0.2, beta=beta, seed=seed, device=cpu, progress=progress)


def scores_of(scorer, numbers, codes):
    return scorer.scorer(torch.tensor(numbers), torch.tensor(codes))


def small_stack(loss, n_epochs, seeds=(0, 1), batch_size=40, learning_rate=0.01):
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    inputs = torch.stack([torch.randn(40, 5, generator=each) for each in generators])
    labels = inputs[..., :3].argmax(-1)
    stack = train_candidates(
        inputs,
        labels,
        n_classes=3,
        objective=OBJECTIVES[loss],
        candidates=CANDIDATES,
        seeds=seeds,
        settings=PaperSettings(7, n_epochs, batch_size, learning_rate),
    )
    return stack, inputs, labels


@pytest.mark.parametrize("loss", OBJECTIVES)
def test_a_stack_member_gets_the_gradients_of_a_lone_network(loss):
    stack, inputs, labels = small_stack(loss, n_epochs=1, learning_rate=0)
    gradients = small_stack(loss, n_epochs=0)[0]
    gradients.load_state_dict({name: each.grad for name, each in stack.named_parameters()})
    for trial, index in np.ndindex(2, len(CANDIDATES)):
        lone, candidate = stack.member(trial, index), CANDIDATES[index]
        per_row = OBJECTIVES[loss].per_row(
            lone(inputs[trial]), labels[trial], candidate.cost, candidate.beta
        )
        penalty = sum(each.square().sum() for each in lone.parameters()) / 2
        (per_row.mean() + candidate.weight_decay * penalty).backward()
        torch.testing.assert_close(
            list(gradients.member(trial, index).parameters()),
            [each.grad for each in lone.parameters()],
        )


def test_a_stack_member_ends_where_torchs_own_amsgrad_takes_a_lone_network():
    start, inputs, labels = small_stack("apc-logistic", n_epochs=0)
    end = small_stack("apc-logistic", n_epochs=30)[0]
    for index, candidate in enumerate(CANDIDATES):
        lone = start.member(1, index)
        optimizer = torch.optim.Adam(
            lone.parameters(), lr=0.01, weight_decay=candidate.weight_decay, amsgrad=True
        )
        for _ in range(30):
            optimizer.zero_grad()
            OBJECTIVES["apc-logistic"].per_row(
                lone(inputs[1]), labels[1], candidate.cost, candidate.beta
            ).mean().backward()
            optimizer.step()
        torch.testing.assert_close(end.member(1, index).state_dict(), lone.state_dict())


def test_a_trial_does_not_depend_on_the_trials_stacked_with_it():
    together = small_stack("ce", n_epochs=5, seeds=[0, 1], batch_size=16)[0]
    alone = small_stack("ce", n_epochs=5, seeds=[1], batch_size=16)[0]
    torch.testing.assert_close(together.member(1, 2).state_dict(), alone.member(0, 2).state_dict())


def test_validation_picks_the_network_and_hinge_threshold_with_least_risk():
    scores, labels = torch.tensor([[0.9, -1], [-1, 0.7], [0.2, -1]]), torch.tensor([0, 1, 1])
    networks = [lambda x: x.flip(1), lambda x: x]
    assert choose(networks, "hinge", scores, labels, 0.2) == (1, 0.5)


@pytest.mark.parametrize("loss", OBJECTIVES)
def test_every_loss_learns_to_beat_rejecting_everything(loss):
    rows, link = blobs(), OBJECTIVES[loss].link
    rows = replace(rows, codes=rows.codes[:, :1], n_codes=(5,))
    scorer = fit(rows, loss)
    held = scorer.validation_rows
    scores = scores_of(scorer, rows.numbers[held], rows.codes[held])
    np.testing.assert_allclose(scorer.validation_scores, scores, atol=1e-5)
    wrong = best_guess(link, scores).numpy() != rows.labels[held]
    assert np.where(accepts(link, scores, 0.2), wrong, 0.2).mean() < 0.1
    assert len(held) == 60
    assert scorer.choices["weight_decay"] in WEIGHT_DECAYS
    if link == "hinge":
        assert scorer.choices["tau"] in HINGE_THRESHOLDS
    if link == "rejector":
        assert scorer.choices["beta"] in OBJECTIVES[loss].betas(3, 0.2).values()


@pytest.mark.parametrize(("beta", "expected"), [("rej", 3.2), (7.5, 7.5)])
def test_beta_can_be_fixed_by_name_or_number(beta, expected):
    assert fit(blobs(30), "apc-logistic", beta).choices["beta"] == pytest.approx(expected)


def test_the_seed_alone_decides_the_result_and_torchs_random_state_is_left_alone():
    state, shares = torch.get_rng_state(), []
    first = fit(blobs(30), progress=shares.append).validation_scores
    assert np.array_equal(first, fit(blobs(30)).validation_scores)
    assert not np.array_equal(first, fit(blobs(30), seed=1).validation_scores)
    assert torch.get_rng_state().equal(state)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_validation_rows_are_the_latest_when_there_are_times():
    scorer = fit(replace(blobs(50), times=np.arange(50)))
    assert scorer.validation_rows.tolist() == list(range(40, 50))


def test_rare_categories_count_as_unknown_so_that_the_network_stays_narrow():
    rows = blobs(30)
    scorer = fit(rows)
    scores = scores_of(scorer, rows.numbers[[0, 0, 0]], [[2, 0], [2, MAX_CODES], [2, 2]])
    assert scorer.scorer.hidden.in_features == 5 + 5 + MAX_CODES
    torch.testing.assert_close(scores[0], scores[1])
    assert not scores[0].allclose(scores[2])


@pytest.mark.parametrize(("n_numbers", "n_categories"), [(5, 2), (5, 0), (0, 2)])
def test_the_onnx_form_gives_the_networks_scores_for_any_number_of_rows(n_numbers, n_categories):
    rows = blobs(100)
    numbers, codes = rows.numbers[:, :n_numbers], rows.codes[:, :n_categories]
    rows = replace(rows, numbers=numbers, codes=codes, n_codes=rows.n_codes[:n_categories])
    scorer = fit(rows, "ova-hinge")
    arrays = {"values": np.nan_to_num(numbers), "missing": np.isnan(numbers), "codes": codes}
    feed = {name: array for name, array in arrays.items() if array.size}

    stage = Stage("scorer")
    names = [name if name in feed else None for name in arrays]
    output = scorer.scorer.write(stage, Tensors(*names))
    describe = helper.make_tensor_value_info
    inputs = [
        describe(name, helper.np_dtype_to_tensor_dtype(array.dtype), ["rows", array.shape[1]])
        for name, array in feed.items()
    ]
    outputs = [describe(output, TensorProto.FLOAT, ["rows", 3])]
    graph = helper.make_graph(stage.nodes, "scorer", inputs, outputs, stage.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    session = onnxruntime.InferenceSession(model.SerializeToString())

    for n_rows in (100, 1, 0):
        (scores,) = session.run(None, {name: array[:n_rows] for name, array in feed.items()})
        expected = scores_of(scorer, numbers[:n_rows], codes[:n_rows])
        assert scores.shape == (n_rows, 3)
        np.testing.assert_allclose(scores, expected, atol=1e-5)
