"""Review through files: queue, answer, trace, forget and export."""

import sqlite3
import time
from contextlib import closing

import numpy as np
import openpyxl
import pytest
from logs import answer, card_with, inputs_of, log
from support import read_csv, write_csv

from demur import InputError, review
from demur.log.store import Store
from demur.review import Answered


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "queue.csv"


def queued(store, path, **options):
    review.queue(store, path, **options)
    return read_csv(path)


def answer_all(store, records, label="pay"):
    return answer(store, [(record, label) for record in records])


def test_the_queue_has_the_inputs_and_nothing_that_the_model_said(store, sheet):
    records = log(store, [0.7, 0.9, 0.5, 0.6], id_column="claim")
    rows = queued(store, sheet)
    assert [row["claim"] for row in rows] == ["C2", "C3", "C0"]
    assert list(rows[0].items()) == [
        ("decision_id", records[2].decision_id),
        *[("claim", "C2"), ("amount", "2"), ("region", "north"), ("answer", "")],
    ]


def test_the_review_that_saves_most_money_comes_first(sqlite, sheet):
    card = card_with(review_price=10, stake_column="stake")
    stakes = np.array([40, 1000, 100])  # a review saves 10, 90 and 20
    log(sqlite, [0.5, 0.9, 0.7], card=card, cost=10 / stakes, kept={"stake": stakes.tolist()})
    assert [row["stake"] for row in queued(sqlite, sheet)] == ["1000", "100", "40"]


def test_a_cost_of_each_rows_own_orders_the_queue_too(sqlite, sheet):
    log(sqlite, [0.5, 0.9, 0.7], cost=[0.25, 0.01, 0.1])
    assert [row["amount"] for row in queued(sqlite, sheet)] == ["1", "2", "0"]


def test_spot_checks_are_drawn_at_their_rate_whatever_the_confidence(sqlite):
    records = log(sqlite, np.linspace(0.81, 1, 20_000), spot_check=0.1)
    drawn = np.array([record.spot_check for record in records])
    assert drawn.reshape(4, -1).mean(axis=1) == pytest.approx(0.1, abs=0.015)
    assert {record.chance for record in records} == {0.1}
    first_digits = {record.decision_id[1] for record in records if record.spot_check}
    assert len(first_digits) == 16


def test_a_short_queue_has_its_share_of_spot_checks_in_no_pattern(store, sheet):
    log(store, [*np.linspace(0.5, 0.7, 300), *[0.9] * 100], spot_check=1)
    rows = queued(store, sheet, limit=80)
    amounts = np.array([int(row["amount"]) for row in rows])
    assert amounts[amounts < 300].tolist() == list(range(60))
    spot_checks = amounts[amounts >= 300].tolist()
    assert len(spot_checks) == 20
    assert spot_checks != sorted(spot_checks) != list(range(300, 320))
    places = np.flatnonzero(amounts >= 300)
    assert len(set(np.diff(places))) > 3
    assert places[0] < 25 < 55 < places[-1]
    assert queued(store, sheet, limit=80) == rows


def test_answers_close_cases_and_a_correction_is_a_new_entry(store, sheet, tmp_path):
    log(store, [0.5, 0.6, 0.7], id_column="claim")
    rows = queued(store, sheet)
    rows[0]["answer"], rows[1]["answer"] = "pay", "deny"
    assert review.answer(store, write_csv(sheet, rows)) == Answered(2, 0, 0)
    rows[1]["answer"] = "pay"
    assert review.answer(store, write_csv(sheet, rows)) == Answered(0, 1, 1)
    assert [row["claim"] for row in queued(store, sheet)] == ["C2"]
    (story,) = review.trace(store, "C1").decisions
    assert [(a.answer, a.by) for a in story.answers] == [
        ("deny", "queue.csv"),
        ("pay", "queue.csv"),
    ]
    assert (story.answer, story.open, story.prediction) == ("pay", False, "reject")
    assert review.trace(store, rows[1]["decision_id"]).decisions == [story]


def test_bad_answers_are_named_by_line_and_nothing_is_stored(sqlite, sheet):
    log(sqlite, [0.5] * 4)
    rows = [{**row, "answer": "pay"} for row in queued(sqlite, sheet)]
    rows[1]["answer"], rows[2]["decision_id"] = "denny", "d404"
    with pytest.raises(InputError) as raised:
        review.answer(sqlite, write_csv(sheet, [*rows, {**rows[0], "answer": "deny"}]))
    wrong_class, wrong_id, twice = str(raised.value).splitlines()
    assert "line 3: the answer 'denny' is not a class. Did you mean 'deny'?" in wrong_class
    assert "line 4" in wrong_id
    assert "'d404'" in wrong_id
    assert "line 6" in twice
    assert review.monitor(sqlite).models[0].backlog == 4
    assert review.answer(sqlite, rows[:2], new_classes=["denny"]).new == 2


@pytest.mark.parametrize(
    ("classes", "saved", "meant"),
    [
        (["pay", "deny"], " Pay ", "pay"),
        (["01", "02"], "1", "01"),
        (["01", "1"], "1", "1"),
        (["01", "1"], "'01", "01"),
        (["1.50", "2"], "1,5", "1.50"),
        (["true", "false"], "TRUE", "true"),
        (["10%", "20%"], "0.1", "10%"),
        (["=a", "NA"], "'=a", "=a"),
        (["=a", "NA"], "NA", "NA"),
        (["é", "e"], "e\u0301", "é"),
    ],
)
def test_an_answer_survives_a_spreadsheet(sqlite, sheet, classes, saved, meant):
    (record,) = log(sqlite, [0.5], card=card_with(classes=classes))
    text = f"Decision_ID;amount;Answer\r\n{record.decision_id.upper()};0,0;{saved}\r\n;;\r\n"
    sheet.write_text(text, "utf-8-sig", newline="")
    review.answer(sqlite, sheet)
    assert review.trace(sqlite, record.decision_id).decisions[0].answer == meant


def test_a_workbook_goes_out_and_comes_back(sqlite, tmp_path):
    card, path = card_with(classes=["01", "1"]), tmp_path / "queue.xlsx"
    records = log(sqlite, [0.5, 0.6], card=card, inputs=inputs_of([1, 2], "=1+1"))
    review.queue(sqlite, path)
    book = openpyxl.load_workbook(path)
    assert (book.active["C2"].value, book.active["C2"].data_type) == ("=1+1", "s")
    assert book.active.column_dimensions["D"].number_format == "@"
    book.active["D2"], book.active["D3"] = "01", 1
    book.save(path)
    review.answer(sqlite, path)
    assert [review.trace(sqlite, r.decision_id).decisions[0].answer for r in records] == ["01", "1"]


def test_an_input_called_answer_is_not_taken_for_one(sqlite, sheet):
    card = card_with(categories=["answer"], known_categories={"answer": ["pay"]})
    log(sqlite, [0.5, 0.6], card=card, inputs=inputs_of([1, 2], "pay"))
    rows = queued(sqlite, sheet)
    rows[0]["demur_answer"] = "deny"
    assert review.answer(sqlite, write_csv(sheet, rows)).new == 1


def test_a_queue_never_replaces_typed_answers_or_the_log(sqlite, sheet):
    log(sqlite, [0.5])
    write_csv(sheet, [{**row, "answer": "pay"} for row in queued(sqlite, sheet)])
    with pytest.raises(InputError, match="holds answers that are not in the log"):
        review.queue(sqlite, sheet)
    with pytest.raises(InputError, match="same file"):
        review.queue(sqlite, sqlite.name)
    review.answer(sqlite, sheet)
    assert queued(sqlite, sheet) == []


def test_your_own_id_answers_each_decision_of_that_case(store):
    for model in ("old", "new"):
        log(store, [0.5], first=0, model=model, id_column="claim")
    assert answer(store, [("C0", "deny")], by="claims system").new == 1
    stories = review.trace(store, "C0").decisions
    assert [(story.model, story.answer) for story in stories] == [("old", "deny"), ("new", "deny")]


def test_forgetting_erases_inputs_and_keeps_the_counts(store, clock, sheet):
    old = log(store, [0.5, 0.6, 0.9], spot_check=1)
    answer_all(store, old[1:], "deny")
    clock.pass_days(31)
    log(store, [0.5, 0.6], first=0, id_column="claim")
    assert review.forget(store, older_than=30) == 3
    with pytest.raises(InputError, match="Nothing was erased"):
        review.forget(store, ["C1", "C9"])
    assert (review.forget(store, ["C0"]), review.forget(store, ["C0"])) == (1, 0)
    (story,) = review.trace(store, "C0").decisions
    assert (story.inputs, story.rejected, story.forgotten.day) == (None, True, 5)
    assert [row["claim"] for row in queued(store, sheet)] == ["C1"]
    (model,) = review.monitor(store).models
    assert (model.decisions, model.rejected, model.spot_checks, model.mistakes) == (5, 4, 1, 1)
    with pytest.raises(InputError, match="no answered case"):
        review.export(store, sheet)


def test_what_is_forgotten_is_in_none_of_sqlites_files(sqlite, tmp_path):
    regions = [f"secret-{n}-" + "x" * n * 40 for n in range(300)]
    records = log(sqlite, [0.5] * 300, inputs=inputs_of(range(300), regions))
    review.forget(sqlite, [records[n].decision_id for n in (3, 250)])
    content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    found = [n for n in (3, 4, 249, 250) if f"secret-{n}-".encode() in content]
    assert found == [4, 249]


def test_exported_weights_undo_the_selection(store, sheet):
    records = log(store, [0.5] * 100 + [0.9] * 2000, spot_check=0.1, id_column="claim")
    answer_all(store, [r for r in records if r.rejected], "deny")
    answer_all(store, [r for r in records if r.spot_check], "pay")
    n_rows = review.export(store, sheet)
    rows = read_csv(sheet)
    assert list(rows[0]) == [
        "decision_id",
        "claim",
        "amount",
        "region",
        "outcome",
        "weight",
        "answered_by",
        "answered_at",
    ]
    assert {(row["outcome"], row["weight"]) for row in rows} == {("deny", "1"), ("pay", "10")}
    assert len(rows) == n_rows
    assert sum(float(row["weight"]) for row in rows) == pytest.approx(2100, rel=0.15)

    answer_all(store, records)  # another system knows every label, so nothing was selected
    assert review.export(store, sheet) == 2100
    assert {row["weight"] for row in read_csv(sheet)} == {"1"}


def test_export_joins_models_and_says_what_no_weight_can_mend(sqlite, sheet, caplog):
    heavy = card_with(numbers=["weight"], group="customer")
    records = log(sqlite, [0.5, 0.5]) + log(
        sqlite, [0.5], card=heavy, model="new", kept={"customer": ["007"]}
    )
    answer_all(sqlite, records[1:])
    review.export(sqlite, sheet)
    first, second = read_csv(sheet)
    assert (first["amount"], first["weight"], first["demur_weight"]) == ("1", "", "1")
    assert (second["amount"], second["weight"], second["customer"]) == ("", "2", "007")
    assert second["answered_by"] == "the table"
    assert "Cases still open: 1" in caplog.text
    assert "Every answer is to a rejection" in caplog.text


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("north,", "north,pay, I think"),
        lambda text: text.replace("answer", "verdict"),
        lambda text: text.replace("answer", "answer,note").replace("north,", "north,,ask Bo"),
        lambda text: text.replace("north,", "north,deny"),
    ],
)
def test_a_queue_replaces_only_a_file_that_holds_nothing_new(sqlite, sheet, edit):
    records = log(sqlite, [0.5])
    review.queue(sqlite, sheet)
    answer_all(sqlite, records)
    sheet.write_text(typed := edit(sheet.read_text()))
    with pytest.raises(InputError, match="choose another name"):
        review.queue(sqlite, sheet)
    assert sheet.read_text() == typed


@pytest.mark.parametrize("name", ["queue.csv", "queue.xlsx"])
def test_no_logged_cell_makes_a_queue_unreadable(sqlite, tmp_path, name):
    log(
        sqlite, [0.5] * 3, inputs=inputs_of(range(3), ["a\0b", "x" * 38_000, "\U0001f600" * 20_000])
    )
    for _ in range(2):
        assert review.queue(sqlite, tmp_path / name).cases == 3
    assert review.answer(sqlite, tmp_path / name) == Answered(0, 0, 0)


def test_a_case_is_opened_once_and_a_higher_chance_draws_the_difference(store, sheet):
    confidence = [0.5] * 10 + [0.9] * 990
    for model, cost in ("a", 0.2), ("a", 0.3), ("b", 0.2):
        log(store, confidence, first=0, model=model, cost=cost, spot_check=0.1)
    few = {row["amount"] for row in queued(store, sheet)}
    assert len(few) == review.queue(store, sheet).cases == pytest.approx(109, abs=30)
    answer(store, [(row["decision_id"], "pay") for row in queued(store, sheet)])
    log(store, confidence, first=0, model="a", spot_check=0.3)
    more = queued(store, sheet)
    assert len(more) == pytest.approx(198, abs=40)
    assert few.isdisjoint(row["amount"] for row in more)
    answer(store, [(row["decision_id"], "pay") for row in more])
    assert review.export(store, sheet) == len(few) + len(more)
    assert {row["weight"] for row in read_csv(sheet)} == {"1", "3.333333"}


def test_behind_with_the_queue_the_newest_spot_checks_get_half_of_it(sqlite, sheet, clock):
    answer_all(sqlite, log(sqlite, [0.5] * 300 + [0.9] * 30, spot_check=1)[:50])
    clock.pass_days(1)
    log(sqlite, [0.5] * 300 + [0.9] * 30, spot_check=1)
    amounts = [int(row["amount"]) for row in queued(sqlite, sheet, limit=60)]
    assert sum(amount >= 630 for amount in amounts) == 30


def test_forgetting_a_decision_erases_its_whole_case(store):
    (first,), _ = (log(store, [0.5], first=0, model=model) for model in "ab")
    assert review.forget(store, first.decision_id) == 2


def test_forgetting_beside_a_reader_blocks_no_writer_and_does_not_claim_success(
    sqlite, monkeypatch
):
    (record,) = log(sqlite, [0.5])
    with closing(sqlite3.connect(sqlite.name)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM demur_decisions")
        with Store(sqlite.name, patience=0) as writer:
            monkeypatch.setattr(time, "sleep", lambda _: writer.ping())
            with pytest.raises(InputError, match="still on disk"):
                review.forget(sqlite, record.decision_id)
    assert review.forget(sqlite, record.decision_id) == 0
