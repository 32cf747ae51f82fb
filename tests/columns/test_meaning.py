"""One value has one meaning, however it arrives, and no number is misread in silence."""

import unicodedata
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from demur import Card, CsvFormat, InputError
from demur.card.columns import Familiar, Kind
from demur.columns.inputs import InputReader
from demur.columns.spellings import learn_spellings
from demur.tables.cells import Vocabulary, as_text
from demur.tables.labels import read_labels
from demur.tables.numbers import read_numbers
from demur.tables.sources import Upload, open_table, read_table
from demur.tables.writing import write_rows

BAD = np.inf
DECOMPOSED = unicodedata.normalize("NFD", "île")


def table(text, **stated):
    return read_table(Upload(text.encode(), "the file"), CsvFormat(**stated))


def card_with(**keys):
    return Card(target="y", classes=["a", "b"], reject_label="no", cost=0.1, link="softmax", **keys)


def reader_trained_on(text, numbers=(), known=None, **stated):
    known = known or {}
    card = card_with(numbers=list(numbers), categories=list(known), known_categories=known)
    return InputReader(card.model_copy(update=learn_spellings(card, table(text, **stated))))


@pytest.mark.parametrize(
    ("text", "expected", "warns"),
    [
        ("x,k\n5.668,a\n1.250,b\n", [5.668, 1.25], False),
        ("x;k\n5.668;1,5\n0.5;2,5\n", [5.668, 0.5], False),
        ("x;k\n5,668;1.5\n0,5;2.5\n", [5.668, 0.5], False),
        ("x\tk\n5.668\t1.5\n1.250.000\t2.5\n", [5668, 1_250_000], False),
        ('x,k\n"5,668",a\n"1,234.50",b\n', [5668, 1234.5], False),
        ('x,k\n"$5,668",a\n($12),b\n', [5668, -12], False),
        ("x;k\n5.668;1.5\n950;2.5\n", [BAD, 950], False),
        ("x;k\n5,668;1,5\n950;2,5\n", [BAD, 950], False),
        ("x\tk\n5.668\ta\n950\tb\n", [BAD, 950], False),
        ("x\tk\n5.668\ta\n1.250\tb\n", [5.668, 1.25], True),
        ("x;k\n5,668;1,5\n1,250;2,5\n", [5.668, 1.25], True),
    ],
)
def test_three_digits_after_a_mark_follow_their_own_column(caplog, text, expected, warns):
    assert read_numbers(table(text), 0).tolist() == expected
    assert ("`decimal`" in caplog.text) == warns


@pytest.mark.parametrize(("last", "first"), [("0.5", 5.668), ("1.250.000", 5668)])
def test_a_cell_far_down_a_long_column_still_shows_its_marks(last, first):
    text = "x\tk\n" + "5.668\ta\n" * 150_000 + f"{last}\tb\n"
    assert read_numbers(table(text), 0)[0] == first


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("last", "is_refused"), [("7.5", False), ('"7.250,5"', True)])
def test_a_long_file_is_refused_if_a_later_part_refutes_a_guessed_mark(last, is_refused, step):
    text = "x,k\n" + "228.203,a\n" * 150_000 + f"{last},b\n"
    with open_table(Upload(text.encode(), "the file")) as source:
        *parts, final = (part([]) for part in source.parts)
    is_last = np.arange(len(final)) == len(final) - 1
    refusal = pytest.raises(InputError, match="others show that it is ','")
    with refusal if is_refused else nullcontext():
        for part in [*parts, final.filter(is_last)][::step]:
            assert read_numbers(part, 0)[0] in (228.203, 7.5, 7250.5)


@pytest.mark.parametrize(
    ("training", "text", "expected"),
    [
        ("x,k\n200,a\n9000,b\n", "x\tk\n5.668\t1.5\n", BAD),
        ("x,k\n200,a\n9000,b\n", "x,k\n5.668,1.5\n", BAD),
        ("x,k\n200,a\n9000,b\n", "x;k\n5,668;1,5\n", BAD),
        ("x,k\n200,a\n9000,b\n", "x,k\n512.345,a\n", 512.345),
        ("x,k\n0.5,a\n9.5,b\n", "x;k\n5.668;a\n", 5.668),
        ("x;k\n0,5;a\n9,5;b\n", "x;k\n5,668;a\n", 5.668),
        ("x;k\n0,5;a\n9000,5;b\n", "x;k\n5,668;1.5\n", 5.668),
        ("x;k\n200;a\n9.000,5;b\n", "x;k\n5.668;1.5\n", 5668),
        ('x,k\n200,a\n"9,000.5",b\n', 'x,k\n"5,668",a\n', 5668),
    ],
)
def test_they_follow_the_training_file_and_not_another_column(caplog, training, text, expected):
    inputs = reader_trained_on(training, ["x"]).from_table(table(text), keep_unreadable=True)
    assert (inputs.numbers[0, 0], caplog.text) == (expected, "")


def test_a_mark_that_was_stated_for_training_is_remembered():
    reader = reader_trained_on("x;k\n200;a\n9.000;b\n", ["x"], decimal=",")
    assert reader.from_table(table("x\tk\n5.668\ta\n")).numbers.tolist() == [[5668]]


def test_an_older_card_has_its_familiar_range_to_go_by():
    card = card_with(numbers=["x"], familiar={"x": Familiar(low=-8600, high=17800)})
    inputs = InputReader(card).from_table(table("x,k\n5.668,a\n"), keep_unreadable=True)
    assert "ambiguous" in inputs.unreadable[0]


def test_each_bad_cell_is_kept_as_typed():
    reader, rows = reader_trained_on("a,b\n1,2\n", ["a", "b"]), [{"a": "12..5", "b": "n/k"}]
    for read, data in (reader.from_records, rows), (reader.from_table, read_table(rows)):
        assert read(data, keep_unreadable=True).bad_cells == {(0, 0): "12..5", (0, 1): "n/k"}


def test_true_is_1_only_in_a_column_that_held_nothing_but_0_and_1():
    reader = reader_trained_on("flag,age\n0,1\n1,40\n", ["flag", "age"])
    for rows in table("flag,age\nTRUE,true\nfalse,3\n"), read_table([{"flag": True, "age": True}]):
        assert reader.from_table(rows, keep_unreadable=True).numbers[0].tolist() == [1, BAD]


@pytest.mark.parametrize(
    ("known", "values", "expected"),
    [
        (["True", "False"], ["TRUE", "true", "1", "1.0", 1, 1.0, True, np.True_], "True"),
        (["0", "1"], ["False", "FALSE", False, "0.0"], "0"),
        (["0", "1", "2"], ["True"], "True"),
        (["01", "1"], ["1.0", 1, 1.0], "1"),
        (["01", "2"], [1], "01"),
        (["01", "2"], ["1"], "1"),
        (["0.1", "0.2"], [np.float32(0.1), float(np.float32(0.1))], "0.1"),
        (["île"], [DECOMPOSED, "île".encode()], "île"),
        (["+ve"], ["'+ve"], "+ve"),
        (["'+ve"], ["+ve"], "'+ve"),
    ],
)
def test_a_category_is_found_in_any_spelling_of_its_value(known, values, expected):
    assert {Vocabulary(known).text(value) for value in values} == {expected}


def test_typed_columns_read_as_the_text_that_they_stand_for():
    assert as_text(pa.array([0.1, None], pa.float32())).tolist() == ["0.1", ""]
    assert as_text(pa.array(["é".encode()], pa.binary())).tolist() == ["é"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1.0", "1.0", "1", "0.0", "01"], ["1", "1", "1", "0.0", "01"]),
        (["TRUE", "True", "True", "1", "0"], ["True"] * 4 + ["0"]),
        (["île", DECOMPOSED, "île", "ÎLE"], ["île"] * 3 + ["ÎLE"]),
    ],
)
def test_spellings_of_one_label_are_one_class(labels, expected):
    assert read_labels(table("\n".join(["y", *labels])), "y")[0].tolist() == expected


def test_a_word_that_pandas_made_nan_is_the_word_again(caplog):
    reader = reader_trained_on("c,k\nNULL,1\na,1\n", known={"c": ["NULL", "a"]})
    frame = pd.DataFrame({"c": [np.nan, "a"]})
    assert reader.from_table(read_table(frame)).categories.tolist() == [["NULL"], ["a"]]
    assert reader.from_records(frame.to_dict("records")).categories.tolist() == [["NULL"], ["a"]]
    assert reader.from_table(table("c,k\n,1\n")).categories.tolist() == [[""]]
    assert "keep_default_na=False" in caplog.text


def test_nan_stays_missing_where_training_had_both_the_word_and_empty_cells(caplog):
    reader = reader_trained_on("c,k\nNone,1\n,1\n", known={"c": ["None"]})
    assert reader.from_table(read_table(pd.DataFrame({"c": [np.nan]}))).categories[0, 0] == ""
    assert "NaN in 'c' was taken for missing" in caplog.text


def test_the_word_is_missing_where_pandas_had_taken_it_out_of_the_training_rows():
    reader = reader_trained_on("c,k\n,1\na,1\n", known={"c": ["a"]})
    inputs = reader.from_table(table("c,k\nNULL,1\n"))
    assert (inputs.categories[0, 0], inputs.unknown) == ("", {})


def test_the_fraction_behind_a_spreadsheets_percentage_is_that_percentage(tmp_path, caplog):
    card = card_with(
        categories=["rate"],
        known_categories={"rate": []},
        kinds={"rate": Kind(name="quantity", spelling="%")},
        familiar={"rate": Familiar(low=-100, high=200)},
    )

    def read(data):
        return InputReader(card).from_table(read_table(data)).categories[:, 0].tolist()

    assert (read(pa.table({"rate": [83.7, 0.5]})), caplog.text) == (["83.7", "0.5"], "")
    write_rows(tmp_path / "book.xlsx", fractions := pa.table({"rate": [0.837, 0.07]}))
    assert (read(tmp_path / "book.xlsx"), read(fractions)) == (["83.7", "7"], ["0.837", "0.07"])
    assert "read as 50%" in caplog.text and "read as 0.5%" in caplog.text


@pytest.mark.parametrize(
    ("trained", "others", "expected"),
    [
        ("%Y-%m-%d", ["25/04/2023"], "2023-04-02 10:30:00"),
        ("%Y-%m-%d", ["4/25/23"], "2023-02-04 10:30:00"),
        ("%d/%m/%Y", ["04/25/2023"], "2023-02-04 10:30:00"),
        ("%d/%m/%Y", ["04/25/2023", "25/04/2023"], "02/04/2023 10:30 (mixed orders?)"),
        ("%Y-%m-%d", [], "02/04/2023 10:30 (day or month first?)"),
    ],
)
def test_the_order_of_day_and_month_follows_the_column(trained, others, expected):
    kinds = {"day": Kind(name="date", spelling=trained)}
    reader = InputReader(card_with(categories=["day"], known_categories={"day": []}, kinds=kinds))
    cells = ["02/04/2023 10:30", *others]
    for rows in table("\n".join(["day", *cells])), read_table(pa.table({"day": cells})):
        assert reader.from_table(rows).categories[0, 0] == expected


def test_a_frame_keeps_its_named_index_and_says_which_columns_are_categories(tmp_path):
    frame = pd.DataFrame({"ref": ["r1", "r2"], "shop": pd.Categorical([10, 20]), "x": [1, 2]})
    frame.to_parquet(tmp_path / "frame.parquet")
    for data in frame, frame.set_index("ref"), tmp_path / "frame.parquet":
        read = read_table(data)
        assert (read.names, read.categorical) == (["ref", "shop", "x"], {"shop"})
