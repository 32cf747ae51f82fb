"""`fit` on the tables that users really have."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import VEHICLE, claims, read_csv, write_csv

import demur
from demur import InputError
from demur.export import to_onnx
from demur.train import fit

ROWS = claims(120)


@pytest.fixture
def train(tmp_path):
    def train(rows, target="outcome", **options):
        source = write_csv(tmp_path / "train.csv", rows) if isinstance(rows, list) else rows
        return to_onnx(fit(source, target, **{"preset": "fast"} | options), tmp_path / "model.onnx")

    return train


def with_column(name, make):
    return [row | {name: make(i)} for i, row in enumerate(ROWS)]


def test_the_seed_decides_the_file(train):
    hashes = [train(ROWS, seed=seed).content_hash for seed in (1, 1, 2)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_awkward_classes_come_back_as_typed(train, caplog):
    names = ["reject", "-1", "None", "NA", "01", "1", "é"]
    model = train([{"x": f"k{i % 7}", "outcome": names[i % 7]} for i in range(140)])
    rows = [{"x": f"k{i}"} for i in range(7)]
    assert model.predict(rows).prediction.tolist() == names
    assert model.predict(rows, cost=0).prediction[0] == "abstain"
    assert "called 'abstain'" in caplog.text


def test_a_rare_class_and_empty_targets_get_notices(train, caplog):
    labels = ["a", "b"] * 50 + ["c", "", ""]
    model = train([row | {"outcome": label} for row, label in zip(ROWS, labels, strict=False)])
    assert (model.card.classes, model.card.training.rows) == (["a", "b", "c"], 101)
    assert "predicted: 'c'" in caplog.text
    assert "were left out: 2" in caplog.text


def test_columns_of_no_use_are_left_out_unless_given_a_role(train):
    rows = [
        row
        | {
            "n": i + 1,
            "ref": f"C-{i * 7919:06}",
            "customer_id": 5000 + i * 37 % 101,
            "site": "A",
            "blank": "",
            "index": i * 7 % 120,
            "ticket": 100_000 + i,
        }
        for i, row in enumerate(ROWS)
    ]
    card = train(rows).card
    assert (card.numbers, card.categories) == (["amount", "age"], ["region", "channel"])
    assert list(card.training.left_out.values()) == [
        *("a row number", "an ID", "an ID", "constant", "empty", *["a row number"] * 2)
    ]
    card = train(rows, numeric=["n"], categorical=["ref", "age"], ignore=["amount"]).card
    assert (card.numbers, card.categories) == (["n"], ["age", "region", "channel", "ref"])


def test_a_scored_file_trains_without_demurs_columns(train, model_path, tmp_path, caplog):
    queue = tmp_path / "queue.csv"
    demur.score(
        model_path, ROWS, tmp_path / "all.csv", rejects=queue, audit=True, probabilities=True
    )
    card = train(queue).card
    assert card.numbers + card.categories == ["amount", "age", "region", "channel"]
    assert "100% of the labelled rows are ones that a model rejected" in caplog.text


def test_a_column_that_gives_the_target_away_is_named(train, caplog):
    card = train(with_column("paid", lambda i: ROWS[i]["outcome"].upper())).card
    assert "'paid' alone nearly gives the target away" in caplog.text
    assert next(iter(card.training.influence)) == "paid"


def test_missing_markers_keep_a_column_numeric_and_levels_do_not(train, caplog):
    rows = with_column("size", lambda i: ["?", "NA", ""][i % 3] if i % 10 == 0 else i % 17 / 2)
    card = train(
        [row | {"kids": "3+" if i % 20 == 0 else i % 3} for i, row in enumerate(rows)]
    ).card
    assert ("size" in card.numbers, "kids" in card.categories) == (True, True)
    assert "line 2, column 'kids': '3+'" in caplog.text


def test_a_number_that_is_seldom_missing_leaves_doubt_unless_its_gaps_tell_the_class(train):
    rng = np.random.default_rng(0)
    table = [
        {"x": x, "noise": noise, "outcome": "usual" if abs(x) < 0.7 else "extreme"}
        for x, noise in rng.normal(size=(1500, 2)).tolist()
    ]
    new = [{"x": None, "noise": noise} for noise in np.linspace(-2, 2, 21).tolist()]

    def with_gaps(n_usual, n_extreme):
        usual, extreme = ([r for r in table if r["outcome"] == c] for c in ("usual", "extreme"))
        gaps = [row | {"x": None} for row in usual[:n_usual] + extreme[:n_extreme]]
        return train(gaps + usual[n_usual:] + extreme[n_extreme:]).predict(new)

    by_chance, telling = with_gaps(5, 1), with_gaps(0, 60)
    assert by_chance.confidence.max() < 0.7
    assert set(telling.best_guess) == {"extreme"} and telling.confidence.min() > 0.8


def test_large_numbers_that_differ_little_are_learnt(train):
    rows = [{"t": 1_700_000_000 + i * 7 % 51, "outcome": i * 7 % 51 > 25} for i in range(204)]
    model = train(rows)
    assert model.predict([{"t": 1_700_000_020}, {"t": 1_700_000_031}]).prediction.tolist() == [
        "False",
        "True",
    ]
    assert model.card.needs_float64 == ["t"]


def test_names_that_differ_only_in_case_are_two_columns(train):
    assert {"Skew.Maxis", "Skew.maxis"} < set(train(VEHICLE, "label").card.numbers)


def test_max_reject_picks_the_default_cost(train):
    card = train(ROWS, max_reject=0.25).card
    (rate,) = (at.reject_rate for at in card.validation.costs if at.cost == card.cost)
    assert rate == pytest.approx(29 / 120)  # (29 + 1) / (120 + 1) is the most within the budget


def test_a_holdout_follows_the_groups_or_the_time(train, tmp_path):
    held = tmp_path / "held.csv"
    card = train(with_column("who", lambda i: f"c{i % 20}"), group="who", holdout=(0.25, held)).card
    assert (card.training.rows, card.validation.split) == (90, "group")
    assert len({row["who"] for row in read_csv(held)}) == 5

    def day(i):
        return f"{date(2024, 1, 1) + timedelta(119 - i):%d/%m/%Y}"

    card = train(with_column("day", day), time="day", holdout=(0.25, held)).card
    assert [row["day"] for row in read_csv(held)] == [day(i) for i in range(30)]
    assert demur.evaluate(tmp_path / "model.onnx", held).rows == 30


def test_a_data_frames_holdout_is_understood(tmp_path, caplog):
    frame = pl.DataFrame(ROWS).with_columns(
        big=pl.col("amount") > 500, outcome=pl.col("outcome") == "pay"
    )
    model = to_onnx(
        fit(frame, "outcome", preset="fast", holdout=(0.3, tmp_path / "h.csv")), tmp_path / "m.onnx"
    )
    assert demur.evaluate(model, tmp_path / "h.csv").costs[0].never_reject_risk < 0.4
    assert "not seen" not in caplog.text


def test_validation_counts_unfamiliar_rows_and_expects_categories_that_keep_coming(train, caplog):
    rows = [
        row | {"t": i, "month": f"m{i // 100}", "meter": 1.01**i}
        for i, row in enumerate(claims(1000))
    ]
    card = train(rows, time="t").card
    assert (card.familiar["month"].new_category, card.familiar["region"].new_category) == (
        True,
        False,
    )
    assert card.validation.costs[-1].reject_rate > 0.5
    assert "unfamiliar in the column 'meter'" in caplog.text


def test_the_training_table_is_recognised_though_it_has_unlabelled_rows(train, caplog):
    rows = [ROWS[0] | {"outcome": ""}, *ROWS[1:]]
    model = train(rows)
    demur.tune(model, rows, max_reject=0.5)
    demur.evaluate(model, rows)
    assert caplog.text.count("is the training table") == 2


def test_a_stray_zero_or_bound_never_silently_makes_a_column_categorical(train, caplog):
    rows = with_column("n", lambda i: "07" if i == 5 else i * 37 % 91)
    card = train([row | {"dose": "<0.1" if i % 3 else i / 7} for i, row in enumerate(rows)]).card
    assert "n" in card.numbers
    assert "column 'dose': '<0.1'" in caplog.text


def test_a_class_that_appears_only_after_the_holdout_begins_is_not_learnt(train, tmp_path):
    rows = [
        row | {"t": i, "outcome": "appeal" if i > 110 else row["outcome"]}
        for i, row in enumerate(ROWS)
    ]
    assert train(rows, time="t", holdout=(0.2, tmp_path / "h.csv")).card.classes == [
        "deny",
        "inspect",
        "pay",
    ]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (with_column("outcome", lambda i: "a"), {}, "only one class"),
        (with_column("outcome", lambda i: np.sqrt(i)), {}, "looks like regression"),
        ([{"n": i, "outcome": i % 2} for i in range(30)], {}, "no usable column"),
        (ROWS, {"target": "outcom"}, "Did you mean 'outcome'"),
        (
            with_column("x", lambda i: "12..5" if i == 7 else i / 3),
            {},
            r"line 9, column 'x': '12\.\.5'",
        ),
        (with_column("x", lambda i: f"1,{i + 100}"), {}, "ambiguous.*decimal"),
        (ROWS, {"numeric": ["region"]}, "line 2, column 'region'"),
        (ROWS, {"numeric": ["age"], "ignore": ["age"]}, "one role"),
        (with_column("d", lambda i: f"{i % 9 + 1}/{i % 7 + 1}/2024"), {"time": "d"}, "ambiguous"),
        (
            with_column("d", lambda i: "soon" if i == 3 else "2024-01-31"),
            {"time": "d"},
            "line 5.*'soon'",
        ),
        (ROWS, {"cost": 5}, "between 0 and 1, got 5"),
        (ROWS, {"cost": 0.1, "max_reject": 0.1}, "not both"),
        (ROWS, {"loss": "ova-logistc"}, "Did you mean 'ova-logistic'"),
        (ROWS, {"loss": "apc-logistic", "max_reject": 0.1}, "one cost"),
        (ROWS, {"beta": "acc"}, "APC and MPC"),
        (ROWS, {"loss": "mpc-logistic", "beta": "best"}, "one of acc, rej, mean"),
        *[
            (ROWS, {"loss": "mpc-logistic", "beta": b}, "above 0")
            for b in (0, -1.0, np.nan, np.inf)
        ],
    ],
)
def test_a_table_or_option_that_cannot_work_is_refused(train, rows, options, message):
    with pytest.raises(InputError, match=message):
        train(rows, **options)


def test_a_file_without_a_proper_header_or_rows_is_refused(train, tmp_path):
    header, rows = write_csv(tmp_path / "t.csv", ROWS).read_text().split("\n", 1)
    for text, target, message in [
        (rows, "outcome", "`names="),
        (rows, ROWS[0]["outcome"], "`names="),
        (header, "outcome", "no rows"),
        (header.replace("age", "amount") + "\n" + rows, "outcome", "'amount' twice"),
    ]:
        (tmp_path / "t.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            train(tmp_path / "t.csv", target)


def test_columns_may_be_numbered():
    frame = pd.DataFrame([[row["amount"], i % 9, row["outcome"], 1] for i, row in enumerate(ROWS)])
    card = fit(frame, np.int64(2), group=1, weight=3, numeric=0, preset="fast").card
    assert (card.target, card.group, card.numbers) == ("2", "1", ["0"])
