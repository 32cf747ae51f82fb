"""Which kind each column is taken for, and what its cells then mean."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from support import write_csv

from demur import InputError
from demur._card import kind_of
from demur._kinds import column_of
from demur.train._data.prepare import prepare
from demur.train._options import Options

N = 240
RNG = np.random.default_rng(0)
NOISE, DRAWS = RNG.normal(size=N), RNG.integers(60, size=N)
CLASS_OF_DRAW = RNG.integers(2, size=60)


def day(i):
    return date(2023, 1, 1) + timedelta(int(i))


@pytest.fixture
def prepared(tmp_path):
    def prepared(make, name="x", **options):
        rows = [{name: make(i), "z": NOISE[i], "y": CLASS_OF_DRAW[DRAWS[i]]} for i in range(N)]
        return prepare(write_csv(tmp_path / "t.csv", rows), Options(target="y", **options))

    return prepared


@pytest.mark.parametrize(
    ("make", "cell", "value"),
    [
        (lambda i: f"{i / 3:.2f}%", "83.70%", 83.7),
        (lambda i: f"{12 * (i % 5 + 1)} months", "1 month", 1),
        (lambda i: f"${i * 1000 + 200:,}", "$1,200", 1200),
        (lambda i: f"({i * 3})" if i % 2 else i * 3, "(450)", -450),
        (lambda i: f"{i}.{i:03},50 €", "1.200,5 €", 1200.5),
        (lambda i: f"{i - 20} °C", "\u22124 °C", -4),
        (lambda i: f"USD {i}.25", "USD 3.5", 3.5),
    ],
)
def test_a_number_with_one_unit_or_a_sign_is_a_quantity(prepared, make, cell, value):
    card = prepared(make).card
    assert (kind_of(card, "x"), card.known_categories["x"]) == ("quantity", [])
    assert column_of(card, "x").value(cell) == value


@pytest.mark.parametrize("units", [("{} kg", "{} lb"), ("${}", "€{}"), ("{} m", "{} ms")])
def test_mixed_units_are_never_read_as_one(prepared, units):
    assert "mixed units" in prepared(lambda i: units[i % 2].format(i + 1)).left_out["x"]
    with pytest.raises(InputError, match="mixed units"):
        prepared(lambda i: units[i % 2].format(i + 1), numeric=["x"])


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d", "%Y/%m/%d"],
)
def test_a_date_is_read_as_training_spelt_it_and_as_iso(prepared, spelling):
    card = prepared(lambda i: f"{day(i):{spelling}}").card
    cells = np.array([f"{date(2031, 3, 4):{spelling}}", "2031-03-04T10:00:00Z"], object)
    assert column_of(card, "x").parts(cells)[1:3].tolist() == [[3, 3], [4, 4]]
    assert (card.period.first, card.period.last) == ("2023-01-01", str(day(N - 1)))


def test_the_order_of_day_and_month_is_never_guessed(prepared):
    def make(i):
        return f"{i % 12 + 1:02}/{i % 11 + 1:02}/2024"

    assert "--day-first or --month-first" in prepared(make).left_out["x"]
    with pytest.raises(InputError, match="--day-first or --month-first"):
        prepared(make, date=["x"])
    spellings = [
        prepared(make, day_first=first).card.kinds["x"].spelling for first in (True, False)
    ]
    assert spellings == ["%d/%m/%Y", "%m/%d/%Y"]


def test_a_placeholder_among_dates_is_named_and_counts_as_missing(prepared, caplog):
    card = prepared(lambda i: "open" if i % 3 == 1 else day(i)).card
    assert (kind_of(card, "x"), card.familiar["x"].new_category) == ("date", True)
    assert "line 3, column 'x': 'open' is not a date" in caplog.text


def test_digits_are_a_code_if_their_order_means_nothing_or_their_name_says_so(prepared):
    assert kind_of(prepared(lambda i: 100 + DRAWS[i]).card, "x") == "code"
    assert kind_of(prepared(lambda i: i % 50).card, "x") == "number"
    assert kind_of(prepared(lambda i: i % 50, "agent_id").card, "agent_id") == "code"


def test_mostly_digits_with_a_few_letters_are_codes_and_a_typo_is_not(prepared):
    card = prepared(lambda i: f"V{57 + i}" if i < 4 else [250.01, 428, 414.1][i % 3] + i % 9).card
    assert kind_of(card, "x") == "code" and "V57" in card.known_categories["x"]
    for typo in "4o", "O5", "12..5":
        with pytest.raises(InputError, match="line 9, column 'x'"):
            prepared(lambda i, typo=typo: typo if i == 7 else i % 70)


def test_options_overrule_a_role(prepared):
    assert kind_of(prepared(lambda i: ["red car", "van"][i % 2], text=["x"]).card, "x") == "text"
    assert kind_of(prepared(day, categorical=["x"]).card, "x") == "category"
    with pytest.raises(InputError, match="line 2, column 'x': a date must be"):
        prepared(lambda i: "soon", date=["x"])


def test_a_script_without_spaces_gets_a_notice(prepared, caplog):
    prepared(lambda i: "商品が届いていません" + chr(0x4E00 + i))
    assert "'x' is in a script without spaces" in caplog.text


def test_spellings_of_a_category_are_merged_unless_they_differ_in_case(prepared, caplog):
    card = prepared(lambda i: ["caf\u00e9", "caf\u00e9", "cafe\u0301", "tech", "TECH"][i % 5]).card
    assert card.known_categories["x"] == ["caf\u00e9", "TECH", "tech"]
    assert "differ only in letter case are kept apart: 'TECH', 'tech'" in caplog.text


def test_a_frames_types_give_roles():
    frame = pd.DataFrame({"shop": DRAWS % 4 * 10, "y": DRAWS % 2}).astype({"shop": "category"})
    frame["at"] = pd.date_range("2024-01-01", periods=N, freq="7h", tz="Europe/Paris")
    card = prepare(frame, Options(target="y")).card
    assert [kind_of(card, name) for name in ("shop", "at")] == ["category", "date"]
