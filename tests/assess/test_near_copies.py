"""Rows with the same long text are one observation, in every split and every test."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from support import read_csv

import demur
from demur.assess.grouping import row_groups
from demur.cli._demo_tables import read_rows, write_tables
from demur.columns.near_copies import joined_groups, long_text_keys, near_copy_groups
from demur.columns.recurring import identifying_keys
from demur.sklearn._labelled import LabelledArrays
from demur.sklearn._own import _split
from demur.tables.sources import read_table
from demur.train import fit
from demur.train._data.prepare import prepare
from demur.train._folds import folds
from demur.train._settling import settled

BOILERPLATE = "The customer has left no message."


def annotated(n_texts, seed=0, n_annotators=3):
    """Synthetic. The last word tells the class 3 times in 4, and the others tell only the text."""
    rng, rows = np.random.default_rng(seed), []
    for task in range(n_texts):
        words = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 5)) for _ in range(6)]
        is_good = rng.random() < 0.5
        text = " ".join([*words, "good" if is_good == (rng.random() < 0.75) else "poor"])
        rows += [
            {
                "text": text,
                "annotator": f"a{annotator % 3}",
                "customer": f"c{seed}-{task // 4}",
                "day": str(date(2024, 1, 1) + timedelta(task // 5 + 9 * annotator)),
                "seconds": round(rng.uniform(1, 30), 3),
                "y": "keep" if is_good else "drop",
            }
            for annotator in range(n_annotators)
        ]
    return rows


def with_boilerplate(rows):
    return [row | {"text": BOILERPLATE} if at % 9 < 3 else row for at, row in enumerate(rows)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    held_out = tmp_path_factory.mktemp("held") / "held-out.csv"
    rows = with_boilerplate(annotated(240))
    ignored = ["customer", "day"]
    return fit(rows, "y", preset="fast", ignore=ignored, holdout=(0.3, held_out)), held_out


@pytest.mark.parametrize(
    "options", [{}, {"time": "day"}, {"group": "customer"}, {"group": "annotator"}], ids=str
)
def test_no_text_is_on_both_sides_of_the_holdout_or_of_a_fold(tmp_path, options):
    rows = [row | {"annotator": f"a{at * 7 % 40}"} for at, row in enumerate(annotated(200))]
    holdout = 0.3, tmp_path / "held-out.csv"
    prepared = prepare(rows, settled({"target": "y", "holdout": holdout, **options}))
    kept, held = prepared.rows.given(), prepared.held_out.cells.column("text").to_pylist()
    texts = kept.texts[:, 0]
    assert not set(held) & set(texts)
    assert len(held) == pytest.approx(180, abs=45)
    for fold in folds(kept.labels, kept.groups, kept.times, 5, 0):
        assert not set(texts[fold.train]) & set(texts[fold.valid])


def test_validation_and_the_guarantee_are_not_flattered(trained):
    model, held_out = trained
    assert model.card.validation.error_rate > 0.2
    with pytest.raises(demur.InputError, match="cannot certify"):
        demur.tune(model, held_out, max_error=0.1)


def test_boilerplate_is_split_and_counted_like_any_rows(trained):
    model, held_out = trained
    texts = [row["text"] for row in read_csv(held_out)]
    assert texts.count(BOILERPLATE) == pytest.approx(72, abs=25)
    rows = with_boilerplate(annotated(30, seed=1))
    assert demur.evaluate(model, rows).groups == 30 + 20
    assert row_groups(model.card, read_table(rows)).max() + 1 == 30 + 20


def test_an_interval_is_as_wide_as_that_of_one_row_a_text(trained):
    def width(rows):
        return np.ptp(demur.evaluate(trained[0], rows, cost=1).costs[0].risk_interval)

    rows = annotated(100, seed=1, n_annotators=9)
    assert width(rows) == pytest.approx(width(rows[::9]), rel=0.2)


def test_other_annotators_rows_for_the_training_texts_promise_nothing(trained):
    rows = [row | {"seconds": row["seconds"] + 1} for row in annotated(240)]
    with pytest.raises(demur.InputError, match="the model has seen them"):
        demur.tune(trained[0], rows, max_error=0.45)
    few_recur = rows[3:100:9] + annotated(300, seed=1, n_annotators=1)
    assert "too good" not in " ".join(demur.evaluate(trained[0], few_recur).warnings)


def test_a_wrapped_estimator_is_not_calibrated_on_texts_that_it_was_fitted_on():
    frame = pd.DataFrame(annotated(100))
    rows = LabelledArrays.of(frame.drop(columns="y"), frame["y"], None, None)
    fitting, calibrating = _split(rows, 0.3, 0)
    assert not set(frame["text"][fitting]) & set(frame["text"][calibrating])
    assert len(calibrating) == pytest.approx(90, abs=6)


def test_case_and_spacing_are_ignored_and_short_texts_stand_alone():
    texts = ["Where is my parcel today?", " where is  my PARCEL\ntoday?", "thanks", "thanks"]
    texts += ["我的包裹什么时候到"] * 2
    keys = long_text_keys(np.array(texts, object))
    groups = near_copy_groups([keys], None).tolist()
    assert [groups.index(group) for group in groups] == [0, 0, 2, 3, 4, 4]
    assert keys[0] == 0x69A4B32FA270  # model files hold these


def test_a_text_that_training_never_saw_counts_once_however_many_rows_share_it(trained):
    model, candidates = trained[0], annotated(40, seed=2, n_annotators=1)
    assert demur.evaluate(model, candidates, cost=1).costs[0].risk > 0.15
    easy = [row for row in candidates if row["text"].endswith("good") == (row["y"] == "keep")][:5]
    rows = [row | {"seconds": 1 + at / 3} for row in easy for at in range(60)]
    assert demur.evaluate(model, rows).groups == 5
    with pytest.raises(demur.InputError, match="cannot certify"):
        demur.tune(model, rows, max_error=0.1)


def recurs(rows, text, label):
    texts, labels = (np.array([row[name] for row in rows], object) for name in (text, label))
    return identifying_keys({text: texts}, labels)[1].columns == [text]


@pytest.mark.parametrize("n_rows", [500, 6000])
def test_texts_from_templates_recur_by_nature(tmp_path, n_rows):
    write_tables(tmp_path)
    assert recurs(read_rows(tmp_path / "claims.csv")[:n_rows], "description", "outcome")


def test_a_text_recurs_by_nature_if_its_rows_have_unrelated_labels():
    rows = annotated(100, n_annotators=10)
    shuffled = np.random.default_rng(0).permutation([row["y"] for row in rows])
    assert not recurs(rows, "text", "y")
    assert recurs([row | {"y": y} for row, y in zip(rows, shuffled, strict=True)], "text", "y")


def test_groups_that_share_a_text_are_joined_unless_that_chains_the_table():
    customers, texts = np.arange(100) // 2, np.arange(100)
    texts[2] = 1
    joined = joined_groups(customers, texts)
    assert (len(set(joined[:4])), len(set(joined))) == (1, 49)
    chaining = (np.arange(100) + 1) // 2
    joined = joined_groups(customers, chaining)
    assert len(set(joined)) == 50
    assert (joined[1:-1:2] == joined[2::2]).all()


def test_a_quotation_or_a_signature_makes_no_other_text():
    own = "My card has still not arrived"
    texts = [own, f"{own}\n> an earlier note", f"{own}\n--\nAgent 7", f"{own}\nIt was sent in May"]
    keys = long_text_keys(np.array(texts, object))
    assert keys[0] == keys[1] == keys[2] != keys[3]
