"""Workbooks, JSON Lines and Parquet data sets, read and written."""

import datetime
import gzip
import json
import shutil

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import claims, write_csv

import demur
from demur import CsvFormat, InputError
from demur.tables import workbook_output
from demur.tables.cells import as_text
from demur.tables.numbers import read_numbers
from demur.tables.sources import Upload, read_table
from demur.tables.writing import write_rows

ROWS = claims(40, seed=3)
AWKWARD = ["=1+1", "+ve", "'=kept", "'tis", "007", "1.10", "<r>x</r>", 'a,"b"\nc', "_x000D_", "é😀"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_is_read_below_its_title_with_its_types_and_row_numbers(tmp_path):
    day = datetime.datetime(2024, 3, 1)
    rows = [["Claims of May"], [], ["id", "size", "day", "kind"], ["007", 2, day, 1.0]]
    rows += [[], [12345678901, 2.5, day.replace(hour=9), "a"], [8, None, None, True]]
    table = read_table(workbook(tmp_path / "book.xlsx", Claims=rows))
    assert table.cells.to_pydict() == {
        "id": ["007", "12345678901", "8"],
        "size": [2, 2.5, None],
        "day": [day, day.replace(hour=9), None],
        "kind": ["1", "a", "True"],
    }
    assert table.place(1).endswith("book.xlsx, sheet 'Claims', row 6")


def test_the_first_sheet_with_cells_is_read_unless_another_is_named(tmp_path, caplog):
    path = workbook(tmp_path / "book.xlsx", Blank=[], May=[["a"], [1]], June=[["a"], [2]])
    assert read_table(path).cells["a"].to_pylist() == [1]
    assert "not 'June'. `sheet`" in caplog.text
    assert read_table(path, CsvFormat(sheet="june")).cells["a"].to_pylist() == [2]
    with pytest.raises(InputError, match=r"no sheet 'Juno'\. Did you mean 'June'"):
        read_table(path, CsvFormat(sheet="Juno"))
    with pytest.raises(InputError, match="is empty"):
        read_table(path, CsvFormat(sheet="Blank"))


def test_a_stated_decimal_comma_does_not_change_a_typed_number(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Sheet=[["x"], [1.234], ["1,5"], ["NA"]])
    for data in path, [{"x": 1.234}, {"x": "1,5"}, {"x": "NA"}]:
        assert read_numbers(read_table(data, CsvFormat(decimal=",")), 0)[:2].tolist() == [
            1.234,
            1.5,
        ]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda b: b.decode().encode("utf-16")])
def test_json_lines_may_differ_in_their_keys_and_types(pack):
    lines = ['{"a": 1, "b": "x"}', "", '{"b": 2.0, "a": 2.5, "c": [1]}', f'{{"d": {10**20}}}']
    table = read_table(Upload(pack("\r\n".join(lines).encode()), "rows"))
    assert table.cells.to_pydict() == {
        "a": [1, 2.5, None],
        "b": ["x", "2", None],
        "c": [None, "[1]", None],
        "d": [None, None, str(10**20)],
    }
    assert table.place(1) == "rows, line 3"


@pytest.mark.parametrize(
    ("text", "line"), [('{"a": 1}\n{"a": \n', 2), ('{"a": 1}\n\n7\n', 3), ('[{"a": 1}]', 1)]
)
def test_a_line_that_is_no_object_is_named(text, line):
    with pytest.raises(InputError, match=f"rows, line {line}: JSON Lines must have one whole"):
        read_table(Upload(text.encode(), "rows"))


def test_scored_json_lines_keep_each_object_as_typed(model_path, tmp_path):
    line = '{"region":"NA", "amount":3.50e2, "age":null, "channel":"01", "more":{"k":[1]}'
    (tmp_path / "in.jsonl").write_text(line + "}\n")
    demur.score(model_path, tmp_path / "in.jsonl", tmp_path / "out.jsonl", cost=0)
    text = (tmp_path / "out.jsonl").read_text()
    assert text.startswith(line + ',"prediction":"reject"')
    assert json.loads(text)["rejected"] is True


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "xlsx", "jsonl", "jsonl.gz", "parquet"])
def test_what_demur_wrote_reads_back_as_the_same_cells_and_decisions(model_path, tmp_path, suffix):
    rows = [row | {"=note": note} for row, note in zip(ROWS, AWKWARD * 4, strict=True)]
    model, output = demur.load(model_path), tmp_path / f"out.{suffix}"
    demur.score(model, rows, output)
    assert read_table(output).cells["=note"].to_pylist() == AWKWARD * 4
    assert model.predict(output).confidence.tolist() == model.predict(rows).confidence.tolist()


def test_a_scored_workbook_has_numbers_and_no_formulas(model_path, tmp_path):
    row = {"amount": "300,50", "age": "NA", "region": "=1+1", "channel": "01", "id": "12"}
    source = write_csv(tmp_path / "in.csv", [row], delimiter=";")
    demur.score(model_path, source, tmp_path / "out.xlsx", cost=0)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in cells[:5]] == [300.5, None, "=1+1", "01", 12]
    assert (cells[2].data_type, cells[8].value) == ("s", True)


def test_a_column_with_choices_is_text_with_a_drop_down(tmp_path, caplog):
    rows = pa.table({"id": [1], "answer": [""]})
    write_rows(tmp_path / "queue.xlsx", rows, choices={"answer": ["01", "a,b"]})
    sheet, hidden = openpyxl.load_workbook(tmp_path / "queue.xlsx").worksheets
    assert sheet.column_dimensions["B"].number_format == "@"
    assert hidden.title in sheet.data_validations.dataValidation[0].formula1
    assert list(hidden.values) == [("01",), ("a,b",)]
    assert (len(read_table(tmp_path / "queue.xlsx")), caplog.text) == (1, "")


def test_what_a_workbook_cannot_hold_is_refused_and_not_cut(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="32,767 characters in a cell, and row 2 has more in 'a'"):
        write_rows(tmp_path / "out.xlsx", pa.table({"a": ["x" * 40_000]}))
    monkeypatch.setattr(workbook_output, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="at most 3 rows"):
        write_rows(tmp_path / "out.xlsx", pa.table({"a": [1, 2, 3]}))
    assert not list(tmp_path.iterdir())


@pytest.fixture
def data_set(tmp_path):
    folder = tmp_path / "table"
    pd.DataFrame(ROWS).replace({"channel": {"": None}}).to_parquet(
        folder, partition_cols=["region", "channel"]
    )
    shutil.copytree(folder / "region=NA", folder / "_temporary" / "0")
    (folder / "_SUCCESS").touch()
    return folder


def test_a_data_set_has_its_partition_columns_and_no_unfinished_rows(data_set):
    table = read_table(data_set)
    columns = [as_text(table.cells[name]) for name in ("amount", "region", "channel")]
    expected = [(f"{row['amount']:g}", row["region"], row["channel"]) for row in ROWS]
    assert sorted(zip(*columns, strict=True)) == sorted(expected)


def test_a_data_set_is_scored_into_one_file_or_into_a_data_set(model_path, data_set, tmp_path):
    expected = sorted(demur.load(model_path).predict(ROWS).confidence)
    for output in tmp_path / "out.parquet", tmp_path / "out":
        demur.score(model_path, data_set, output)
        scored = read_table(output).cells
        assert sorted(scored["confidence"].to_pylist()) == pytest.approx(expected, abs=1e-6)
        assert set(scored["region"].to_pylist()) == {row["region"] for row in ROWS}
    assert "region" not in pq.read_schema(next((tmp_path / "out").rglob("*.parquet"))).names


def test_a_folder_of_other_files_is_not_one_table(tmp_path):
    write_csv(tmp_path / "a.csv", ROWS)
    with pytest.raises(InputError, match="only if it is a Parquet data set"):
        read_table(tmp_path)
