"""A model file applies its whole policy by itself, and agrees with `Policy` on every row."""

import json
import sys

import numpy as np
import onnxruntime
import pytest
from runtimes import assert_results_agree, run_example
from support import ROOT, claims

import demur
from demur.export import rebuild
from demur.export.graph.saving import with_card
from demur.policy.changes import has_same_costs
from demur.policy.cost import rejects
from demur.policy.policy import Policy
from demur.policy.prices import Prices
from demur.policy.promises import Aim
from demur.policy.threshold import Capped, Tuned
from demur.runtime.model import Model, runner_of

VALUES = np.random.default_rng(0).lognormal(5, 1.5, 300).round(2)
ROWS = [row | {"value": float(v)} for row, v in zip(claims(300, seed=4), VALUES, strict=True)]


def embedded(model, rows, cost=None, output="rejected"):
    """What a program gets that builds its inputs from the card, and knows nothing of the policy."""
    session = onnxruntime.InferenceSession(runner_of(model).content)
    card = json.loads(session.get_modelmeta().custom_metadata_map["demur"])
    numbers = np.array([[row[name] for name in card["numbers"]] for row in rows], float)
    texts = [[row[name] for name in card["categories"]] for row in rows]
    feed = {"numbers": numbers, "categories": np.array(texts, object)}
    if card["interface"] == "numeric":
        known = [card["known_categories"][name] for name in card["categories"]]
        codes = [
            [names.index(text) if text else np.nan for names, text in zip(known, row, strict=True)]
            for row in texts
        ]
        feed = {"features": np.float32(np.hstack([numbers, codes]))}
    feed["cost"] = np.float32([card["cost"] if cost is None else cost])
    return session.run([output], feed)[0]


def random_policy(card, rng):
    def share():
        return round(rng.uniform(0.02, 0.7), 3)

    money = [{}, {"mistake_price": 200}, {"stake_column": "amount"}, {"stake_column": "value"}]
    prices = money[rng.integers(4)]
    prices |= {"review_price": 100 * share()} if prices else {}
    prices |= {"reviewer_error": share() / 4} if rng.random() < 0.5 else {}
    card = card.replace(accept_only=["pay", "deny"] if rng.random() < 0.3 else [])
    policy = Policy.of(card).under(Prices(**prices), share() if rng.random() < 0.25 else None)
    if picked := [None, Capped, Tuned][rng.integers(3)]:
        class_costs = {name: share() for name in card.classes if rng.random() < 0.3}
        policy = policy.tuned(picked(share()), class_costs)
    return policy.promising(aim=Aim(0.1)) if picked or rng.random() < 0.3 else policy


@pytest.mark.parametrize("seed", range(60))
def test_the_cards_cost_gives_any_policy(model_path, seed):
    trained = runner_of(model_path)
    policy = random_policy(trained.card, np.random.default_rng(seed))
    model = Model(with_card(trained, policy.to_card()))
    decided = model.predict(ROWS)

    class_costs = [policy.class_costs.get(name, 1) for name in decided.best_guess]
    expected = rejects(decided.confidence, np.minimum(policy.costs(ROWS), class_costs))
    expected |= ~np.isin(decided.best_guess, policy.card.accept_only or policy.card.classes)
    assert (decided.rejected == expected).all()
    assert (embedded(model, ROWS) == expected).all()
    assert has_same_costs(Policy.of(model.card), policy)


@pytest.fixture(scope="module")
def staked(model_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("staked") / "model.onnx"
    rebuild(model_path, path, review_price=30, stake_column="value", always_review=["age < 21"])
    return path


def test_the_program_of_the_last_release_still_passes_each_rows_cost(staked, tmp_path):
    program = [sys.executable, ROOT / "tests" / "fixtures" / "released" / "decide_0_2.py"]
    tuned = tmp_path / "tuned.onnx"
    rebuild(staked, tuned, tuning=demur.tune(staked, ROWS, max_error=0.15))
    for model, cost in (staked, None), (tuned, None), (staked, 0.3):
        assert_results_agree(model, ROWS, cost, run_example(program, model, ROWS, cost, tmp_path))


def test_a_given_cost_is_one_threshold_and_needs_no_stake(staked):
    model = demur.load(staked)
    for cost in model.card.cost, 0.3:
        decided = model.predict(claims(300, seed=4), cost)
        free = decided.reason != "rule"
        assert (decided.rejected == rejects(decided.confidence, cost))[free].all()
    assert (embedded(model, ROWS, 0.3) == decided.rejected).all()


def test_the_graph_rejects_a_row_with_a_bad_stake(staked):
    sure = ROWS[int(np.flatnonzero(~embedded(staked, ROWS))[0])]
    rows = [sure | {"value": stake} for stake in (0, None, -1, np.inf, 1e200)]
    assert embedded(staked, rows).tolist() == [False, True, True, True, True]


def test_the_graph_reads_a_stake_that_the_model_takes_as_a_category(model_path, tmp_path):
    model = rebuild(model_path, tmp_path / "m.onnx", review_price=0.5, stake_column="channel")
    rows = [ROWS[0] | {"channel": stake} for stake in ("1", "01", "2.5", "1,000", "")]
    assert embedded(model, rows, output="row_cost") == pytest.approx([0.5, 0.5, 0.2, 0.0005, 0])


def test_a_file_whose_opset_was_raised_loads_without_a_warning(staked, tmp_path, capfd):
    ruled = runner_of(rebuild(staked, tmp_path / "m.onnx", always_review=["region == north"]))
    tuned = with_card(ruled, Policy.of(ruled.card).tuned(Capped(0.3), {"pay": 0.1}).to_card())
    for model in ruled, tuned:
        onnxruntime.InferenceSession(model.content)
    assert capfd.readouterr().err == ""


def test_a_numeric_file_reads_the_stake_too(staked, tmp_path):
    numeric, decided = rebuild(staked, tmp_path / "n.onnx", numeric_only=True), demur.load(staked)
    expected = decided.predict(ROWS)
    assert embedded(numeric, ROWS, output="row_cost") == pytest.approx(expected.cost, rel=1e-5)
    assert (numeric.predict(ROWS).rejected == expected.rejected).all()


def test_a_stake_that_is_no_longer_in_force_is_no_longer_an_input(staked, tmp_path):
    assert demur.load(staked).card.numbers == ["amount", "age", "value"]
    assert rebuild(staked, tmp_path / "m.onnx", cost=0.3).card.numbers == ["amount", "age"]


def test_steering_never_accepts_more_than_the_prices(staked):
    policy = Policy.of(runner_of(staked).card)
    for cost in 0.05, 1.0:
        steered = policy.steered(cost)
        assert (steered.costs(ROWS) == np.minimum(policy.costs(ROWS), cost)).all()
