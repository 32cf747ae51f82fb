"""Text, dates, quantities and codes, read inside the graph from raw cells."""

from datetime import date, timedelta

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper
from support import complaints

import demur
from demur.card.columns import Kind
from demur.card.schema import Card
from demur.columns.dates.calendars import CALENDARS, CLOCK
from demur.columns.inputs import Inputs
from demur.columns.kinds import column_of
from demur.export import rebuild, to_onnx
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.stage import STRING_OPSET, Stage
from demur.train import fit
from demur.train._kinds.date import DateParts
from demur.train._kinds.quantity import Amount

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
FRESH = complaints(1500, seed=1)


@pytest.fixture(scope="module")
def trained():
    rows = complaints(900)
    for row in rows[:4]:
        row["message"] += " Zanzibar"
    return fit(rows, "team", preset="fast")


@pytest.fixture(scope="module")
def path(trained, tmp_path_factory):
    to_onnx(trained, path := tmp_path_factory.mktemp("kinds") / "model.onnx")
    return path


@pytest.fixture(scope="module")
def model(path):
    return demur.load(path)


def assert_graph_derives_the_same(kind, make_encoder, cells):
    card = Card(
        **{"target": "y", "classes": ["a", "b"], "reject_label": "r", "cost": 0, "link": "softmax"},
        **{"categories": ["x"], "known_categories": {"x": []}, "kinds": {"x": kind}},
    )
    encoder, stage = make_encoder(column_of(card, "x")), Stage("columns", STRING_OPSET)
    derived = encoder.write(RawColumns(stage, card))
    outputs = map(helper.make_empty_tensor_value_info, derived.numbers + derived.codes)
    inputs = [helper.make_tensor_value_info("categories", TensorProto.STRING, [None, 1])]
    graph = helper.make_graph(stage.nodes, "kind", inputs, list(outputs), stage.constants)
    opsets = [helper.make_opsetid("", STRING_OPSET), helper.make_opsetid("ai.onnx.ml", 2)]
    model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for some in np.array(cells, object), np.array([], object):
        expected = encoder.encode(some)
        found = session.run(None, {"categories": some[:, None]})
        np.testing.assert_array_equal(found, expected.numbers + expected.codes)
    return encoder.encode(np.array(cells, object))


@pytest.mark.parametrize("calendar", CALENDARS)
def test_the_graph_reads_every_calendar_and_clock(calendar):
    days = [date(1999, 12, 31), date(2024, 2, 29), date(2031, 10, 4)]
    clocks = [
        "9:05",
        "23:59:58",
        "12:30 AM",
        "1:02:03pm",
        "10:00:00.25+02:00",
        "08:15 UTC",
        "7:01Z",
    ]
    cells = [f"{d:{calendar}} {clock}".strip() for d in days for clock in clocks]
    cells += [f"{days[2]:{calendar}}".upper() or "0:00", "2024-01-31T08:00:09Z", "2024-01-31"]
    junk = ["", "NA", "soon", "2024-02-30", "2024-01-31 25:00", "1/1/1", "9999-12-31"]
    kind = Kind(name="date", spelling=f"{calendar} {CLOCK}".strip())
    ends = np.array([15_000.0, 20_000.0])
    seconds = assert_graph_derives_the_same(
        kind, lambda column: DateParts(column, ends, None), cells + junk
    ).numbers[0]
    assert seconds[:7].tolist() == [32700, 86398, 1800, 46923, 36000, 29700, 25260]
    assert not np.isnan(seconds[: len(cells)]).any() and np.isnan(seconds[len(cells) :]).all()


@pytest.mark.parametrize(
    ("spelling", "decimal", "cells", "values"),
    [
        ("$", ".", ["$1,200", "($4.50)", "-$3", "$-3", "7-", ".5"], [1200, -4.5, -3, -3, -7, 0.5]),
        ("€", ",", ["1.200,5 €", "1\u202f000\u00a0€", "+2,", "\u22128€"], [1200.5, 1000, 2, -8]),
        ("month|months", ".", ["36 months", "1 month", "1,00,000"], [36, 1, 100_000]),
    ],
)
def test_the_graph_reads_quantities(spelling, decimal, cells, values):
    junk = ["", "12 kg", "1..2", "(5", "1e999", "9" * 400, "--1"]
    kind = Kind(name="quantity", spelling=spelling, decimal=decimal)
    derived = assert_graph_derives_the_same(kind, lambda column: Amount(column, None), cells + junk)
    np.testing.assert_array_equal(derived.numbers[0], values + [np.nan] * len(junk))


WORDS = [
    "refund",
    "Parcel",
    "NEVER",
    "arrived",
    "cafe\u0301",
    "won",
    "t",
    "zzz",
    "\U0001f600",
    "NA",
]


@SEEDED
@given(
    st.lists(
        st.lists(st.sampled_from(WORDS * 3 + [*"\n\t\u00a0!,.-'…€4中\u0301\u200d", *" " * 20])).map(
            "".join
        )
    )
)
def test_the_graph_finds_the_words_that_training_does(trained, model, texts):
    texts += [
        "refund " * 1100 + "leaking",
        "parcel," * 20 + "." * 40 + "broken",
        "x" * 300 + ",refund",
    ]
    inputs = model._runner.reader.from_records(FRESH[: len(texts)])
    inputs.categories[:, model.card.categories.index("message")] = texts
    expected = trained._scorer.scores(trained._encoding.encode(inputs)).softmax(1)
    np.testing.assert_allclose(model._runner.decide(inputs, 0.1).probabilities, expected, atol=2e-4)


def test_each_kind_is_used(model):
    assert demur.evaluate(model, FRESH, cost=1).costs[0].risk < 0.12
    assert set(list(model.card.training.influence)[:5]) == {
        *("message", "ordered", "received", "discount", "shop")
    }


def test_capitals_punctuation_and_line_ends_change_nothing(model):
    texts = [
        "my parcel never arrived",
        "MY PARCEL NEVER ARRIVED!",
        "My\r\n(parcel),never\tarrived…",
    ]
    texts[2] = texts[2].replace("…", "... \U0001f620")
    probabilities = model.predict([FRESH[0] | {"message": text} for text in texts]).probabilities
    np.testing.assert_allclose(probabilities, probabilities[[0, 0, 0]], atol=1e-6)


def test_a_row_is_decided_alike_in_any_batch_and_beside_a_huge_cell(model):
    huge = [FRESH[0] | {"message": unit * (10_000_000 // len(unit))} for unit in ("a", "refund, ")]
    together = model.predict([*FRESH[:20], *huge]).confidence[:20]
    alone = [model.predict([row]).confidence[0] for row in FRESH[:20]]
    np.testing.assert_allclose(together, alone, atol=1e-5)


def test_a_word_of_only_a_few_rows_is_not_in_the_file(path):
    assert b"refund" in path.read_bytes() and b"zanzibar" not in path.read_bytes().lower()


EMPTIED = [row | dict.fromkeys(["message", "ordered", "received", "discount"]) for row in FRESH]


def test_empty_texts_dates_and_quantities_give_cautious_decisions(model):
    decisions = model.predict(EMPTIED)
    right = decisions.best_guess == [row["team"] for row in FRESH]
    assert 0.4 < decisions.confidence.mean() < right.mean() + 0.03 and right.mean() > 0.5
    assert "unfamiliar" not in decisions.reason


def test_a_cell_that_is_no_date_or_quantity_is_unfamiliar_and_a_marker_is_missing(model):
    cells = [
        {"ordered": "31/02/2024"},
        {"discount": "5 kg"},
        {"discount": "900%"},
        {"ordered": "NA"},
    ]
    details = model.predict([FRESH[0] | cell for cell in cells]).detail
    assert "is not a date or time written like 31/01/2024 or 2024-01-31" in details[0]
    assert "'5 kg' is not a number in '%'" in details[1]
    assert "900 is outside the familiar range" in details[2] and details[3] == ""


@pytest.mark.parametrize("options", [{}, {"time": "day"}])
def test_a_trend_is_not_extended_to_later_dates(options, tmp_path):
    rng, start = np.random.default_rng(0), date(2020, 1, 1)
    rows = [
        {"day": start + timedelta(i // 2), "x": rng.normal(), "y": rng.random() < 0.2 + i / 3000}
        for i in range(1500)
    ]
    model = to_onnx(fit(rows, "y", preset="fast", **options), tmp_path / "m.onnx")
    soon, far = (model.predict([{"day": f"{year}-06-15", "x": 0}]) for year in (2023, 2051))
    assert far.reason[0] == "uncertain" and far.confidence[0] < 0.8
    assert far.confidence[0] == pytest.approx(soon.confidence[0], abs=1e-6)  # both are Thursdays


@pytest.mark.parametrize("loss", ["ova-logistic", "ova-exponential", "ova-squared", "ova-hinge"])
def test_the_other_losses_read_text_too(loss, tmp_path):
    rows = [{"message": row["message"], "team": row["team"]} for row in complaints(400)]
    model = to_onnx(fit(rows, "team", loss=loss, preset="fast"), tmp_path / "m.onnx")
    assert np.mean(model.predict(FRESH).best_guess == [row["team"] for row in FRESH]) > 0.8


def test_without_strings_the_raw_columns_count_as_missing(model, tmp_path, caplog):
    numeric = rebuild(model, tmp_path / "numeric.onnx", numeric_only=True)
    assert (numeric.card.categories, numeric.card.validation) == (["channel"], None)
    assert "count as missing" in caplog.text and b"refund" not in numeric._runner.content
    expected = model.predict(EMPTIED).confidence
    assert np.allclose(numeric.predict(FRESH).confidence, expected, atol=1e-4)


def test_no_rows_give_no_decisions(model):
    assert (
        len(model._runner.decide(Inputs(np.empty((0, 2)), np.empty((0, 5), object)), 0.1).cost) == 0
    )
