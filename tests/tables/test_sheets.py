"""What a workbook says beyond its values, where a header is, and small files that cost much."""

import gzip
import json
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
import xlsxwriter

from demur import InputError
from demur.export import to_onnx
from demur.tables.sources import read_table
from demur.train import fit


def workbook(path, rows, formats=(), merged=(), corner=(0, 0)):
    with xlsxwriter.Workbook(path) as book:
        sheet, styles = book.add_worksheet(), [book.add_format({"num_format": f}) for f in formats]
        for cells in merged:
            sheet.merge_range(cells, "")
        for row, cells in enumerate(rows, corner[0]):
            for at, cell in enumerate(cells):
                sheet.write(row, at + corner[1], cell, styles[at] if styles else None)
    return path


def rows_of(path, expected=()):
    table = read_table(path, expected=expected)
    return [table.names, *(list(row.values()) for row in table.cells.to_pylist())]


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_a_number_is_read_as_the_sheet_shows_it(tmp_path, corner):
    rows = [["rate", "account", "zip", "plain"], [0.627, 225, 12345678, 0.5]]
    path = workbook(
        tmp_path / "a.xlsx", rows, ["0.0%", "0000000", "00000\\-0000", '0.0"%"'], corner=corner
    )
    assert rows_of(path)[1] == ["62.7%", "0000225", "01234-5678", 0.5]


def test_percentages_in_a_sheet_suit_a_model_of_fractions_and_one_of_percentages(tmp_path):
    rates = np.random.default_rng(0).random(200).round(3).tolist()
    path = workbook(tmp_path / "new.xlsx", [["rate"], [0.1], [0.9]], ["0.0%"])
    for spelt in (str, lambda rate: f"{100 * rate:.1f}%"):
        trained = fit([{"rate": spelt(r), "y": str(r > 0.5)} for r in rates], "y", preset="fast")
        decided = to_onnx(trained, tmp_path / "model.onnx").predict(path)
        assert decided.prediction.tolist() == ["False", "True"]


def test_a_merged_cell_counts_for_each_of_its_rows_and_totals_are_passed_over(tmp_path):
    rows = [["shop", "n"], ["a", 1], [None, 2], ["b", 3], ["c", 4], ["Total", "=SUM(B2:B5)"]]
    path = workbook(tmp_path / "a.xlsx", rows, merged=["A2:A3"])
    assert rows_of(path) == [["shop", "n"], ["a", 1], ["a", 2], ["b", 3], ["c", 4]]


def test_formulas_without_results_are_refused_only_where_they_are_read(tmp_path):
    rows = [["a", "twice"], [1, "=A2*2"], [2, "=A3*2"]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "empty.xlsx")
    for path in tmp_path / "empty.xlsx", workbook(tmp_path / "zeros.xlsx", rows):
        assert read_table(path).find("a") == 0
        with pytest.raises(InputError, match=r"row 2, column 'twice'.* not been calculated"):
            read_table(path).find("twice")


@pytest.mark.parametrize(
    ("text", "expected", "rows"),
    [
        ("Made by,Desk 4\nFor,March\nx,y\n1,a\n", ["y"], [["x", "y"], ["1", "a"]]),
        ("x,y\na,b\n\ufeffx,y\nc,d\n", ["x"], [["x", "y"], ["a", "b"], ["c", "d"]]),
        (
            "note\nlate; broken\nfine; thanks\n",
            ["note"],
            [["note"], ["late; broken"], ["fine; thanks"]],
        ),
        (
            "y,Sales,\n,net,gross\na,1,2\n",
            ["y"],
            [["y", "Sales net", "Sales gross"], ["a", "1", "2"]],
        ),
        (
            ",A,,B,\ny,n,m,n,m\na,1,2,3,4\n",
            ["y"],
            [["y", "A n", "A m", "B n", "B m"], list("a1234")],
        ),
    ],
)
def test_the_header_is_where_the_expected_names_are(tmp_path, text, expected, rows):
    (tmp_path / "a.csv").write_text(text)
    assert rows_of(tmp_path / "a.csv", expected) == rows


def far_cell(path):
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write("CQ1048576", 1)


COSTLY = {
    "stray cell": far_cell,
    "200 MB of text": lambda path: workbook(path, [["x" * 32_000] * 10] * 2000),
    "blank lines": lambda path: path.write_bytes(gzip.compress(b"x,y\n" + b"\n" * 10**8, 1)),
    "different keys": lambda path: path.write_text(
        "".join(json.dumps({n: 1}) + "\n" for n in range(15_000))
    ),
}


@pytest.mark.parametrize("cause", COSTLY)
def test_a_small_file_that_would_cost_much_is_refused(tmp_path, cause):
    COSTLY[cause](path := tmp_path / "table")
    program = "import sys; from demur.tables.sources import read_table; read_table(sys.argv[1])"
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert "InputError" in result.stderr and cause in result.stderr


def test_an_error_in_a_sheet_is_the_text_that_its_csv_file_would_hold(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("B1", ["n", 1, 2])
        sheet.write_column("C1", ["ratio", "x"])
        sheet.write_formula("C3", "=1/0", None, "#DIV/0!")
    assert rows_of(tmp_path / "a.xlsx") == [["n", "ratio"], [1, "x"], [2, "#DIV/0!"]]


def test_the_sheet_with_the_wanted_columns_is_read_after_a_cover_sheet(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write_column("A1", ["Claims of March", "Draft"])
        book.add_worksheet("Data").write_column("A1", ["Amount", 7])
    assert rows_of(tmp_path / "a.xlsx", ["amount"]) == [["Amount"], [7]]
    assert "only the sheet 'Data' is read, and not 'Notes'" in caplog.text
    assert rows_of(tmp_path / "a.xlsx", ["other"]) == [["Claims of March"], ["Draft"]]
