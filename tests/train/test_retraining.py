"""Copies of rows, weights, several tables, and training like an earlier model."""

import numpy as np
import pytest
from runtimes import PRICES
from support import claims, read_csv, run_demur, write_csv

import demur
from demur import InputError
from demur.columns.inputs import Inputs
from demur.columns.repeats import repeat_groups
from demur.export import rebuild, to_onnx
from demur.train import fit
from demur.train._data.prepare import prepare
from demur.train.options import Options


def noise(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return [{"a": rng.normal(), "b": rng.normal(), "y": rng.integers(2)} for _ in range(n_rows)]


def n_groups(*columns):
    numbers = np.column_stack(columns).astype(float)
    inputs = Inputs(numbers, np.empty((len(numbers), 0), object))
    groups = repeat_groups(inputs, numbers[:, 0] > numbers[:, 0].mean())
    return None if groups is None else len(set(groups))


def test_copies_are_told_from_rows_that_repeat_by_nature():
    rng = np.random.default_rng(0)
    fine, coarse = rng.normal(size=(2, 300)), rng.integers(3, size=(3, 300))
    oversampled = np.r_[np.arange(300), rng.integers(30, size=200)]
    assert n_groups(*fine) is None
    assert n_groups(*fine[:, oversampled]) == 300
    assert n_groups(*coarse, coarse[0]) is None
    assert n_groups(*np.tile(coarse, 4)) == 300


def test_copies_stay_on_one_side_of_the_folds_and_the_holdout(tmp_path):
    rows, held = noise(100) * 4, tmp_path / "held.csv"
    card = fit(rows, "y", preset="fast", holdout=(0.3, held)).card
    assert card.validation.error_rate > 0.35
    assert len(read_csv(held)) == 4 * len({row["a"] for row in read_csv(held)})


def test_a_row_that_the_table_repeats_is_recalled_and_a_new_one_is_not(tmp_path):
    rng = np.random.default_rng(0)
    rows = [row | {"y": row["a"] + 2 * rng.normal() > 0} for row in noise(400)]
    model = to_onnx(fit(rows[:300] + rows[:100], "y"), tmp_path / "m.onnx")
    seen, new = (
        demur.evaluate(model, some, cost=0.2).costs[0] for some in (rows[:300], rows[300:])
    )
    assert seen.risk < 0.05 and new.risk < 0.25 and model.card.validation.error_rate > 0.25


def test_a_class_of_the_latest_rows_alone_does_not_swap_the_others(tmp_path):
    rows = [{"t": i, "x": i % 2, "y": "a" if i > 110 else "bc"[i % 2]} for i in range(120)]
    trained = fit(rows, "y", preset="fast", time="t", holdout=(0.2, tmp_path / "h.csv"))
    assert list(to_onnx(trained, tmp_path / "m.onnx").predict(rows[:2]).best_guess) == ["b", "c"]


def test_a_weight_counts_as_that_many_rows_and_a_table_without_one_has_1(tmp_path):
    history = write_csv(tmp_path / "a.csv", [row | {"y": 0} for row in noise(400)])
    answers = write_csv(
        tmp_path / "b.csv", [row | {"y": 1, "w": 4} for row in noise(400, 1)], delimiter=";"
    )
    model = to_onnx(fit([history, answers], "y", weight="w", preset="fast"), tmp_path / "m.onnx")
    assert model.predict(noise(100, 2)).probabilities[:, 1].mean() == pytest.approx(0.8, abs=0.03)
    assert model.card.validation.error_rate == pytest.approx(0.2, abs=0.02)
    assert (model.card.numbers, model.card.class_prior) == (["a", "b"], pytest.approx([0.2, 0.8]))


def test_groups_and_times_mean_the_same_in_each_of_several_tables(tmp_path):
    history = [row | {"who": i % 10, "on": f"06/{i + 1}/2023"} for i, row in enumerate(noise(30))]
    later = [row | {"who": f"{i}.0", "on": "12/01/2023"} for i, row in enumerate(noise(10, 1))]
    tables = [write_csv(tmp_path / f"{n}.csv", each) for n, each in enumerate([history, later])]
    assert len(set(prepare(tables, Options(target="y", group="who")).rows.groups)) == 10
    assert set(prepare(tables, Options(target="y", time="on")).rows.times[30:40]) == {30}


def test_like_keeps_the_target_roles_groups_prices_and_options(tmp_path, caplog):
    rows = [row | {"who": at % 40} for at, row in enumerate(claims(200))]
    options = {"categorical": ["age"], "ignore": ["channel"], "group": "who", "seed": 3}
    old = to_onnx(
        fit(rows, "outcome", preset="fast", loss="ova-logistic", **options), tmp_path / "o.onnx"
    )
    old = rebuild(old, tmp_path / "o.onnx", cost_matrix=PRICES, review_price=1)
    answers = [row | {"decision_id": f"d{at}", "weight": 1} for at, row in enumerate(rows[:30])]
    tables = [write_csv(tmp_path / f"{n}.csv", each) for n, each in enumerate([rows, answers])]
    new = to_onnx(fit(tables, like=old), tmp_path / "new.onnx").card
    for key in [
        "target",
        "numbers",
        "categories",
        "group",
        "loss",
        "cost",
        "cost_matrix",
        "review_price",
    ]:
        assert getattr(new, key) == getattr(old.card, key), key
    assert (new.training.preset, new.training.seed, new.parent) == ("fast", 3, old.content_hash)
    assert "`weight='weight'` undoes that selection" in caplog.text
    other = fit(rows, like=old, loss="ce", seed=0, cost=0.3).card
    assert (other.loss, other.training.seed) == ("ce", 0)


def test_prices_set_the_cost():
    rows = claims(100)
    assert fit(rows, "outcome", preset="fast", review_price=5, mistake_price=20).card.cost == 0.25
    card = fit(rows, "outcome", preset="fast", review_price=50, stake_column="amount").card
    assert card.cost == pytest.approx(50 / np.median([row["amount"] for row in rows]), rel=0.01)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (np.zeros(40), {}, r"fit\(X.assign\(label=y\)"),
        (None, {}, "needs `target`"),
        ("y", {"weight": "a"}, "a weight must be a number of at least 0"),
        ("y", {"weight": "w"}, "missing the column 'w'"),
    ],
)
def test_a_call_that_cannot_work_says_what_to_write(target, options, message):
    with pytest.raises(InputError, match=message):
        fit(noise(40), target, **options)


def test_the_holdout_is_kept_if_the_model_cannot_be_written(tmp_path):
    table, held = write_csv(tmp_path / "t.csv", noise(40)), tmp_path / "held.csv"
    held.write_text("earlier")
    options = ["--target", "y", "--preset", "fast", "--holdout", 0.2, held]
    assert (
        "No space left" in run_demur("train", table, *options, "-o", "/dev/full", status=2).stderr
    )
    assert held.read_text() == "earlier"
