"""What a workbook says beyond its values, where a header is, and small files that cost much."""

import gzip
import json
import re
import subprocess
import sys
import zipfile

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


HEADER = ["claim", "region", "age", "amount"]
CASES = [[f"C{n}", "north", 30 + n, 100 * n] for n in range(1, 7)]


def calculated(path, rows):
    """A workbook in which every formula has the result 42."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if str(cell).startswith("="):
                    sheet.write_formula(row, column, cell, None, 42)
                else:
                    sheet.write(row, column, cell)
    return path


def edited(path, pattern, replacement=""):
    """A copy of the workbook with a replacement in its sheet's XML."""
    copy = path.with_stem(f"{path.stem}-edited")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            if "worksheets/" in name:
                text, n_replaced = re.subn(pattern, replacement, text)
                assert n_replaced
            new.writestr(name, text)
    return copy


@pytest.mark.parametrize(
    "row",
    [
        ["C7", "south", 50, "=AVERAGE(D2:D7)"],
        ["C7", "south", "=MEDIAN(C2:C7)", "=AVERAGE(D2:D7)"],
        ["C7", None, None, "=ROUND(AVERAGE(D2:D7),0)"],
        ["C7", "south", None, "=SUM(D2:D7)"],
        [7, None, None, "=SUM(D2:D7)"],
        ["C7", "total loss", 50, "=MAX(D2:D7)"],
        ["C7", "south", 50, 700, None, "=SUBTOTAL(9,D2:D8)"],
        ["C7", None, None, None, "=SUBTOTAL(9,D2:D8)"],
        ["=Other!A8", "=Other!B8", "=Other!C8", "=AVERAGE(D2:D7)"],
        ["C7", None, None, "=SUM(B8:C8)"],
    ],
)
def test_a_row_with_values_of_its_own_is_a_case_whatever_its_formulas(tmp_path, caplog, row):
    path = calculated(tmp_path / "a.xlsx", [HEADER, *CASES, row])
    assert read_table(path, expected=HEADER).lines.tolist() == list(range(2, 9))
    assert "totals" not in caplog.text


@pytest.mark.parametrize(
    "row",
    [
        [None, None, None, "=ROUND(SUM(D2:D7),0)"],
        ["Total", None, "=AVERAGE(C2:C7)", "=IFERROR(SUM($D$2:$D$7)/1000,0)"],
        ["All claims", "-", None, '=SUMIF(B2:B7,"north!",D2:D7)'],
        ["north", "Subtotal", None, "=SUBTOTAL(9,D2:D7)"],
        ["Ensemble", None, None, "=SUBTOTAL(109,Claims[amount])"],
        ["Mittelwert", None, None, "=AVERAGE(D2:D7)"],
        ["Highest", None, None, "=MAX(D2:D7)"],
        ["合计", None, None, "=D2+D3+D4+D5+D6+D7"],
        ["Sum:", "=SUM(D:D)"],
        ['="Total of "&COUNTA(A2:A7)', "=D8/C8", "=SUM(C2:C7)", "=SUM(D2:OFFSET(D8,-1,0))"],
    ],
)
def test_a_row_of_formulas_over_other_rows_and_a_label_is_a_total(tmp_path, caplog, row):
    assert rows_of(calculated(tmp_path / "a.xlsx", [HEADER, *CASES, row])) == [HEADER, *CASES]
    assert "totals were passed over: 8" in caplog.text


def test_a_total_that_was_copied_to_the_next_column_is_a_total(tmp_path):
    total = ["Total", None, "=SUM(C2:C7)", "=SUM(D2:D7)"]
    path = calculated(tmp_path / "a.xlsx", [HEADER, *CASES, total])
    path = edited(path, r"<f>(?=SUM\(C)", '<f t="shared" ref="C8:D8" si="0">')
    path = edited(path, r"<f>SUM\(D2:D7\)</f>", '<f t="shared" si="0"/>')
    assert rows_of(path) == [HEADER, *CASES]


def test_a_table_in_which_every_row_is_a_sum_keeps_its_rows(tmp_path):
    sums = [[name, f"=SUM(B2:B{n})"] for n, name in enumerate("cdefg", 3)]
    path = calculated(tmp_path / "a.xlsx", [["shop", "n"], ["a", 1], ["b", 2], *sums])
    assert len(read_table(path)) == 7


@pytest.mark.parametrize("write", [calculated, workbook])
@pytest.mark.parametrize("expected", [(), ["claim"]])
@pytest.mark.parametrize(
    "top",
    [
        [[*HEADER, None, "=SUBTOTAL(9,D2:D7)"]],
        [["Claims", "March", None, "=SUBTOTAL(9,D3:D8)"], HEADER],
        [[None, None, None, "=SUBTOTAL(9,D3:D8)"], HEADER],
    ],
)
def test_a_formula_in_or_above_the_header_changes_no_column(tmp_path, write, expected, top):
    path = write(tmp_path / "a.xlsx", [*top, *CASES])
    assert [row[:4] for row in rows_of(path, expected)] == [HEADER, *CASES]
    table = read_table(path, expected=expected)
    assert not table.faults and not any(table.names[4:])


@pytest.mark.parametrize(
    "left_out",
    [r'(?<=<c) r="\w+"', r'(?<=<row) r="\d+"', r' r="\w+"', r'(?<=<c) r="[BD]\d+"'],
)
def test_rows_and_cells_need_not_state_their_positions(tmp_path, left_out):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0%"})
        sheet.write_row("A1", ["shop", "note", "rate", "n"])
        sheet.write_row("A2", ["a", None, 0.25], percent)
        sheet.write_row("A3", ["b", None, 0.5], percent)
        sheet.write_row("A4", ["Total", None, None], percent)
        sheet.write_formula("D2", "=1/0", None, "#DIV/0!")
        sheet.write_formula("D3", "=NA()", None, "#N/A")
        sheet.write_formula("D4", "=SUM(D2:D3)", None, 3)
    assert rows_of(edited(tmp_path / "a.xlsx", left_out))[1:] == [
        ["a", None, "25%", "#DIV/0!"],
        ["b", None, "50%", "#N/A"],
    ]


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
