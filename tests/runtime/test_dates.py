"""A date is read in the one way that fits its table and training, or else never accepted."""

from datetime import datetime, timedelta, timezone

import numpy as np
import onnxruntime
import pytest

from demur import CsvFormat, load
from demur.card.columns import Familiar, Kind
from demur.columns.kinds.date import Date
from demur.export import to_onnx
from demur.tables.sources import read_table
from demur.train import fit
from demur.train._data.prepare import prepare
from demur.train.options import Options


def read(cells, spelling="%Y-%m-%d", years=(2022, 2024), zone="", zone_names=(), **stated):
    """Each cell's moment, or else why its row is unfamiliar."""
    zone_names = None if zone_names is None else dict(zone_names)
    kind = Kind(name="date", spelling=spelling, years=years, zone=zone, zone_names=zone_names)
    column = Date("x", kind, [], Familiar())
    texts = column.read_values(cells, read_table([{"x": "a"}], CsvFormat(**stated)))
    moments = map(column.moment, texts)
    return [
        f"{moment.at(column.offset):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        if moment
        else column.why_odd(text)
        for text, moment in zip(texts, moments, strict=True)
    ]


@pytest.mark.parametrize(
    "cell",
    [
        *("5-Mär-24", "5. März 2024", "5 mars 2024", "5 de marzo de 2024", "mar, 5 mar 2024"),
        *("Dienstag, 5. März 2024", "5 марта 2024 г.", "05-mrt-2024", "2024. 03. 05.", "45356"),  # noqa: RUF001
        *("2024年3月5日", "2024. március 5.", "5 marca 2024", "March 5th, 2024", "05MAR2024"),
        *(
            "1709596800000",
            "2024-03-05T00:00:00.000Z",
            "24/03/05",
            "terça-feira, 5 de março de 2024",
        ),
    ],
)
def test_the_spellings_of_many_countries_and_programs(cell):
    assert read([cell]) == ["2024-03-05"]


@pytest.mark.parametrize(
    "cell",
    [
        *("05-MAR-24 02.05.00.000000 PM", "Mar  5 2024  2:05PM", "20240305T140500", "45356.586806"),
        *("2024. 3. 5. 오후 2:05", "5 March 2024 at 14:05", "2024-03-05 14:05:00,123"),
    ],
)
def test_clocks_as_databases_write_them(cell):
    assert read([cell], "%Y-%m-%d %H:%M:%S") == ["2024-03-05 14:05"]


def test_a_year_of_two_digits_gets_the_century_of_training():
    assert read(["07-Oct-52", "07-Oct-03"], years=(1940, 2005)) == ["1952-10-07", "2003-10-07"]
    assert "Write it with four" in read(["07-Oct-15"], years=(1890, 2020))[0]
    assert "Write it with four" in read(["24/03/05"], "%d/%m/%y")[0]


def test_a_day_that_does_not_exist_is_no_date():
    leap, *others = read(["02/29/2024", "02/29/2023", "2023-02-29", "1900-02-29"], "%m/%d/%Y")
    assert leap == "2024-02-29" and all("is not a date" in each for each in others)


def test_an_order_comes_from_the_column_the_user_or_training_and_is_never_guessed():
    assert read(["03/05/2024", "13/05/2024"])[0] == "2024-05-03"
    assert read(["03/05/2024"], day_first=False) == ["2024-03-05"]
    assert read(["03/05/2024"], "%d/%m/%Y", day_first=False) == ["2024-03-05"]
    assert read(["03/05/2024", "05/05/2024"], "%d/%m/%Y") == ["2024-05-03", "2024-05-05"]
    assert "day or its month first" in read(["03/05/2024"])[0]
    mixed = read(["03/05/2024", "13/05/2024", "05/14/2024"], "%d/%m/%Y")
    assert "both orders" in mixed[0] and mixed[1:] == ["2024-05-13", "2024-05-14"]


def test_dates_that_a_spreadsheet_has_half_converted_are_in_doubt():
    found = read(
        [datetime(2024, 1, 9), datetime(2024, 3, 2), "15/03/2024", "28/01/2024", "19/01/2024"]
    )
    assert all("swapped" in each for each in found[:2]) and found[2] == "2024-03-15"


def test_an_offset_is_in_doubt_where_training_had_none():
    assert "offset from UTC" in read(["2024-03-05T14:05:00Z"], "%Y-%m-%d %H:%M:%S")[0]


IN_UTC = {"spelling": "%Y-%m-%d %H:%M:%S", "zone": "+00:00"}
IN_SEVERAL_ZONES = [
    *(f"2024-03-05 14:05 {name}" for name in ["CST", "cst", "IST", "BST", "PST", "CDT", "AST"]),
    *("2024年3月5日 14:05 CST", "Tue Mar 05 14:05:00 CST 2024", "2024-03-05 14:05 (IST)"),
    "2024-03-05 14:05CST",
]


def test_an_abbreviation_of_several_zones_is_in_doubt_unless_an_offset_settles_it():
    assert all("several zones share" in each for each in read(IN_SEVERAL_ZONES, **IN_UTC))
    settled = ["2024-03-05 22:05:00 +0800 CST", "Tue Mar 05 2024 22:05:00 GMT+0800 (CST)"]
    settled += ["2024-03-05 09:05 EST", "2024-03-05 23:05 (JST)"]
    assert set(read(settled, **IN_UTC)) == {"2024-03-05 14:05"}


def test_a_stored_model_reads_abbreviations_as_it_did():
    found = read(["2024-03-05 08:05 CST", "2024-03-05 15:05 BST"], **IN_UTC, zone_names=None)
    assert found == ["2024-03-05 14:05"] * 2


@pytest.mark.parametrize(
    ("zones", "readings"),
    [
        (["CST"], {"CST": ""}),
        (["CST", "CDT"], {"CST": "-06", "CDT": "-05"}),
        (["GMT", "BST"], {"BST": "+01"}),
        (["EST", "PST"], {"PST": "-08"}),
        (["CST", "PST"], None),
        (["CST", "+08:00"], None),
        (["IST", "EST"], None),
    ],
)
def test_training_settles_an_abbreviation_only_by_its_own_column(caplog, zones, readings):
    rows = [
        {"at": f"{at:%Y-%m-%d %H:%M} {zones[n % len(zones)]}", "x": n % 7, "y": n % 2}
        for n, at in enumerate(moments(60))
    ]
    card = prepare(rows, Options(target="y")).card
    if readings is None:
        assert "at" not in card.categories and "several zones share" in caplog.text
    else:
        assert card.kinds["at"].zone_names == readings
        cells = [row["at"] for row in rows] + ["2024-03-05 14:05 IST"]
        *own, other = read(cells, **card.kinds["at"].model_dump(exclude={"name", "decimal"}))
        assert all(each.startswith("202") for each in own) and "several zones" in other


def moments(n_rows):
    start = datetime(2023, 1, 1, tzinfo=timezone(timedelta(hours=-5)))
    return [
        start + timedelta(minutes=int(n))
        for n in np.random.default_rng(0).integers(10**6, size=n_rows)
    ]


def test_one_instant_gets_one_decision_in_the_graph_itself(tmp_path):
    rows = [{"at": at.isoformat(), "y": str(at.hour < 9 or at.day < 3)} for at in moments(600)]
    to_onnx(fit(rows, "y", preset="fast"), path := tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(path)
    instants = [
        *moments(50),
        *(datetime.fromisoformat(f"2023-{d}-05:00") for d in ("12-31T23:30", "03-01T00:10")),
    ]
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (-300, 0, 330, -660, 840)]
    texts = [
        [at.astimezone(zone).isoformat().replace("+00:00", "Z")]
        for zone in zones
        for at in instants
    ]
    feed = {"categories": np.array(texts, object), "cost": np.float32([0.1])}
    confidence = session.run(["confidence"], feed)[0].reshape(len(zones), -1)
    assert confidence.min() > 0.4
    np.testing.assert_allclose(confidence, confidence[[0] * len(zones)], atol=1e-6)


@pytest.fixture(scope="module")
def two_dates_path(tmp_path_factory):
    """Training had a stray cell too, so that strays count as missing."""
    rows = [
        {
            "due": f"{at:%Y-%m-%d}",
            "paid": f"{at + timedelta(n % 9):%Y-%m-%d}",
            "y": str(at.month > 4),
        }
        for n, at in enumerate(moments(400))
    ]
    rows[0]["due"] = "open"
    path = tmp_path_factory.mktemp("dates") / "model.onnx"
    to_onnx(fit(rows, "y", preset="fast"), path)
    return path


@pytest.fixture(scope="module")
def two_dates(two_dates_path):
    return load(two_dates_path)


def test_another_column_settles_the_order_and_a_doubt_is_never_missing(two_dates, tmp_path):
    row = {"due": "03/08/2024", "paid": "13/08/2024"}
    (tmp_path / "day.csv").write_text("due,paid\n03/08/2024,13/08/2024\n")
    plain = two_dates.predict([{"due": "2024-08-03", "paid": "2024-08-13"}]).confidence
    assert (
        two_dates.predict([row]).confidence
        == two_dates.predict(tmp_path / "day.csv").confidence
        == plain
    )
    doubtful = two_dates.predict([row | {"paid": "2024-08-13"}, {"due": "open", "paid": ""}], 1)
    assert doubtful.reason.tolist() == ["unfamiliar", ""]


def unfamiliar_in_graph(model_path, rows):
    feed = {"categories": np.array(rows, object), "cost": np.float32([0.1])}
    return onnxruntime.InferenceSession(model_path).run(["unfamiliar"], feed)[0].tolist()


def test_an_abbreviation_of_several_zones_is_never_missing_in_the_graph(two_dates, two_dates_path):
    rows = [[due, ""] for due in [*IN_SEVERAL_ZONES, "open", "2 lists", "2024-03-05"]]
    expected = [True] * len(IN_SEVERAL_ZONES) + [False] * 3
    decided = two_dates.predict([{"due": due, "paid": paid} for due, paid in rows])
    assert (decided.reason == "unfamiliar").tolist() == expected
    assert unfamiliar_in_graph(two_dates_path, rows) == expected
    assert "several zones share" in decided.detail[0]


def test_a_gap_far_outside_trainings_is_unfamiliar_and_later_dates_are_not(
    two_dates, two_dates_path
):
    """Training's gaps are 0 to 8 days."""
    cases = {
        ("2042-03-05", "2024-03-09"): True,
        ("2024-03-05", "2042-03-09"): True,
        ("2024-03-05", "2024-03-22"): True,
        ("2024-03-05", "2024-03-21"): False,
        ("2024-03-05", "2024-02-26"): False,
        ("2024-03-05", "2024-02-25"): True,
        ("2042-03-05", "2042-03-09"): False,
        ("2042-03-05", ""): False,
        ("open", "2042-03-09"): False,
    }
    decided = two_dates.predict([{"due": due, "paid": paid} for due, paid in cases])
    assert (decided.reason == "unfamiliar").tolist() == list(cases.values())
    assert unfamiliar_in_graph(two_dates_path, list(cases)) == list(cases.values())
    assert decided.detail[0] == (
        "columns 'due' and 'paid': -6,570 days from the first to the second is outside "
        "the familiar range, -8 to 16"
    )


def test_the_graph_of_two_dates_loads_without_a_warning(two_dates_path, capfd):
    onnxruntime.InferenceSession(two_dates_path)
    assert capfd.readouterr().err == ""


def test_a_mistyped_year_in_training_does_not_widen_the_gap_and_counts_as_rejected():
    rows = [
        {"due": f"{at:%Y-%m-%d}", "paid": f"{at + timedelta(30):%d %b %Y}", "y": n % 2}
        for n, at in enumerate(moments(1100))
    ]
    rows[7]["due"] = "2042-01-01"
    prepared = prepare(rows, Options(target="y", shuffle=True))
    assert prepared.card.familiar["paid"].days_after == {"due": (23, 37)}
    assert np.flatnonzero(prepared.guard.unfamiliar_rows).tolist() == [7]


@pytest.mark.parametrize(
    ("spelling", "years"),
    [("%y-%m-%d", (2023, 2024)), ("%d-%m-%y", (2023, 2024)), ("%m/%d/%y", (2023, 2024))],
)
def test_training_finds_which_end_the_year_is_at(spelling, years):
    rows = [{"at": f"{at:{spelling}}", "y": str(at.month > 6)} for at in moments(200)]
    kind = fit(rows, "y", preset="fast").card.kinds["at"]
    assert (kind.spelling, kind.years) == (spelling, years)


def test_a_column_that_is_nearly_dates_is_named(caplog):
    rows = [
        {
            "at": f"{at:%d/%m/%Y}" if n % 2 else f"{at.day} Thermidor {at.year}",
            "x": n % 7,
            "y": str(n % 3),
        }
        for n, at in enumerate(moments(200))
    ]
    fit(rows, "y", preset="fast")
    assert "'at' looks like dates" in caplog.text


def test_a_duration_is_a_number_however_it_is_written(tmp_path):
    waits = [timedelta(hours=h) for h in np.random.default_rng(0).uniform(0, 60, 300).round(2)]
    rows = [{"wait": wait, "y": "late" if wait.days else "ok"} for wait in waits]
    model = to_onnx(fit(rows, "y", preset="fast"), tmp_path / "model.onnx")
    spelt = [timedelta(hours=34), "34:00:00", "1 day, 10:00:00", "1 days 10:00:00", "P1DT10H"]
    decided = model.predict([{"wait": each} for each in spelt])
    assert set(decided.prediction) == {"late"} and len(set(decided.confidence)) == 1
