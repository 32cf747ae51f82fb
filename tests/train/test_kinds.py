"""Which kind each column is taken for, and what its cells then mean."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from support import write_csv

from demur import InputError
from demur.columns.kinds import column_of
from demur.export import to_onnx
from demur.train import fit
from demur.train._data.prepare import prepare
from demur.train.options import Options

N = 240
RNG = np.random.default_rng(0)
NOISE, DRAWS = RNG.normal(size=N), RNG.integers(60, size=N)
CLASS_OF_DRAW = RNG.integers(2, size=60)


def kind_of(card, name):
    return column_of(card, name).kind.name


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
        (lambda i: f"Rs. {i * 1000 + 200:,}", "Rs. 1,20,000", 120_000),
        (lambda i: f"{i} sq ft", "850 sq ft", 850),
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
    cells = np.array([f"{date(2031, 3, 4):{spelling}}", "2031-03-04T10:00:00"], object)
    assert column_of(card, "x").parts(cells)[1:3].tolist() == [[3, 3], [4, 4]]
    assert (card.period.first, card.period.last) == ("2023-01-01", str(day(N - 1)))


def test_the_order_of_day_and_month_is_never_guessed(prepared, caplog):
    def make(i):
        return f"{i % 12 + 1:02}/{i % 11 + 1:02}/2024"

    assert "day or the month first" in prepared(make).left_out["x"]
    assert "`day_first=True` or `day_first=False`" in caplog.text
    with pytest.raises(InputError, match="`day_first=True` or `day_first=False`"):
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


def test_spellings_of_a_category_are_merged_unless_they_differ_in_case(prepared, caplog):
    card = prepared(lambda i: ["caf\u00e9", "caf\u00e9", "cafe\u0301", "tech", "TECH"][i % 5]).card
    assert card.known_categories["x"] == ["caf\u00e9", "TECH", "tech"]
    assert "differ only in letter case are kept apart: 'TECH', 'tech'" in caplog.text


def test_a_frames_types_give_roles():
    frame = pd.DataFrame({"shop": DRAWS % 4 * 10, "y": DRAWS % 2}).astype({"shop": "category"})
    frame["at"] = pd.date_range("2024-01-01", periods=N, freq="7h", tz="Europe/Paris")
    card = prepare(frame, Options(target="y")).card
    assert [kind_of(card, name) for name in ("shop", "at")] == ["category", "date"]


@pytest.mark.parametrize(
    "make",
    [
        lambda i: f"{DRAWS[i] // 3 + 1}{'ABC'[DRAWS[i] % 3]}",
        lambda i: f"{DRAWS[i]}{['th', 'st', 'nd', 'rd'][DRAWS[i] % 4]}",
        lambda i: f"{2000 + i % 13}-{i % 13 + 1:02}",
    ],
)
def test_seats_floors_and_seasons_are_categories(prepared, make, caplog):
    card = prepared(lambda i: make(N - 1 - i)).card  # reversed, so that it gives no class away
    assert card.known_categories["x"] and "'x'" not in caplog.text


@pytest.mark.parametrize("spellings", [("{} MB", "{} GB"), ("${}.5K", "${}.5M")])
def test_amounts_that_cannot_be_read_as_one_are_categories_if_they_recur(
    prepared, spellings, caplog
):
    card = prepared(lambda i: spellings[i % 2].format(DRAWS[i])).card
    assert kind_of(card, "x") == "category" and "'x' is read as categories" in caplog.text
    assert "x" in prepared(lambda i: spellings[i % 2].format(i)).left_out


def test_a_doubtful_reading_is_never_silent(prepared, caplog):
    caplog.set_level("INFO", "demur")
    prepared(lambda i: f"€{i + 1}.200")
    assert "could group thousands" in caplog.text
    prepared(lambda i: f"{date(1940 + i % 66, 1 + i % 12, 1 + i % 28):%d/%m/%y}")
    assert "are read as 1940 to 2005" in caplog.text


@pytest.mark.parametrize(
    "spellings",
    [
        ["%m/%d/%Y 10:05 AM EST"],
        [
            "%Y-%m-%d 10:05:00,123",
            "%Y-%m-%d 10:05:00 CEST",
            "%Y-%m-%d 10:05:00+02",
            "%Y-%m-%d 08:24:00+00:19:32",
        ],
        ["%a %b %d 10:05:00 %Y"],
        ["%d%b%Y:10:05:00"],
        ["%Y年%m月%d日 10:05"],
        ["%Y-%m-%d 10:05", "%Y-%m-%d 10:05", "%d/%m/%Y 10:05"],
    ],
)
def test_timestamps_are_read_as_programs_write_them(prepared, spellings):
    found = prepared(lambda i: f"{day(i):{spellings[i % len(spellings)]}}")
    days, _, _, seconds = column_of(found.card, "x").parts(found.sample.categories[:, 0])
    assert days.tolist() == list(range(19358, 19358 + N)) and set(seconds) == {36300}


def test_a_date_after_training_is_in_the_last_period_also_before_1970(prepared):
    (parts,) = prepared(lambda i: day(i % 3 - 30_000)).encoding.encoders
    last, later = parts.encode(np.array([str(day(2 - 30_000)), "1969-01-01"], object)).numbers[-1]
    assert last == later


@pytest.mark.parametrize("spelling", ["{} months", "{}:30", "a claim of the kind {}"])
def test_without_strings_cells_that_recur_are_categories(prepared, spelling):
    def make(i):
        return spelling.format(i % 12)

    for options in {}, {"like": prepared(make).card}:
        assert len(prepared(make, numeric_only=True, **options).card.known_categories["x"]) == 12
    assert "cannot read a date" in prepared(day, numeric_only=True).left_out["x"]


@pytest.mark.parametrize(
    ("typed", "other"),
    [
        ("iade k\u0131r\u0131k", "İADE KIRIK"),
        ("İade KIRIK k\u0131sa", "iade k\u0131r\u0131k KISA"),
        ("δέμα λάθος", "ΔΕΜΑ ΛΑΘΟΣ"),
        ("«Заказ» потерян", "заказ ПОТЕРЯН"),
        ("أين الطلب\u061f", "أين الطلب"),
    ],
)
def test_a_word_is_one_word_in_the_capitals_and_marks_of_its_language(prepared, typed, other):
    (words,) = prepared(lambda i: typed, text=["x"]).encoding.encoders
    first, second = words.encode(np.array([typed, other], object)).terms[0].toarray()
    assert first.tolist() == second.tolist()


def test_on_a_small_table_what_is_unknown_is_unfamiliar_only_in_a_column_that_matters(tmp_path):
    rng = np.random.default_rng(0)
    cells = zip(rng.choice(list("abcd"), 200), rng.choice(list("xyz"), 200), strict=True)
    rows = [{"city": city, "desk": desk, "y": str(city == "a")} for city, desk in cells]
    model = to_onnx(fit(rows, "y", preset="fast"), tmp_path / "model.onnx")
    new = [{"city": "e", "desk": "x"}, {"city": "", "desk": "x"}, {"city": "b", "desk": "new"}]
    assert model.predict(new).reason.tolist() == ["unfamiliar", "unfamiliar", ""]


def test_amounts_that_recur_are_no_codes():
    rng = np.random.default_rng(0)
    levels, teams = rng.integers(200, size=3000), rng.integers(2, size=200)
    rows = [
        {"net": n * 7.25, "Gross sales": n * 30, "agent": n, "z": rng.normal(), "y": teams[n]}
        for n in levels.tolist()
    ]
    assert list(prepare(rows, Options("y", shuffle=True)).card.kinds) == ["agent"]
