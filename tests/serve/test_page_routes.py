"""The server reads the page's cells as `score` does, and its figures are those of `evaluate`."""

import csv
import gzip
import json
from datetime import datetime
from io import BytesIO

import pytest
from cards import with_card
from messages import messages, trained_on_messages
from openpyxl import Workbook, load_workbook
from runtimes import PRICES
from support import claims, read_csv, write_csv

import demur
from demur.card.schema import Guarantee
from demur.export import rebuild
from demur.policy.policy import Policy
from demur.runtime.model import runner_of
from demur.serve._page.case import TypedCase, decide_case
from demur.serve._page.form import describe, field_names
from demur.serve._page.table import decide_table
from demur.serve._page.upload import read_parts, scored_copy
from demur.serve._state.worker import InForce

ROWS = [{"claim": f"{at:04}"} | row for at, row in enumerate(claims(400, seed=7))]
POLICIES = {
    "plain": {},
    "a cost matrix": {"cost_matrix": PRICES, "cost": 0.1},
    "prices": {"review_price": 4, "mistake_price": 30},
    "a threshold apart from its prices": {"review_price": 4, "mistake_price": 30, "cost": 0.237},
    "stakes and a matrix": {"review_price": 60, "stake_column": "amount", "cost_matrix": PRICES},
}


def in_force(model):
    runner = runner_of(model)
    return InForce(1, runner, Policy.of(runner.card), "card", True, [], None, None)


def decided(path, now):
    return decide_table(read_parts(path.read_bytes(), {}, now), now)


def values(figures):
    return {figure.title: float(figure.value.replace(",", "")) for figure in figures}


@pytest.mark.parametrize("policy", POLICIES)
def test_figures_and_downloads_are_those_of_the_commands(policy, model_path, tmp_path):
    model, path = tmp_path / "model.onnx", write_csv(tmp_path / "rows.csv", ROWS)
    rebuild(model_path, model, **POLICIES[policy])
    now = in_force(model)
    table = decided(path, now)
    for step in (None, 5, 30):
        cost = step and step / 100
        shown = values(table["figures_by_step"][step] if step else table["figures"])
        result = demur.evaluate(model, path, cost=cost).costs[0]
        assert shown["Risk"] == pytest.approx(result.risk, abs=6e-5)
        assert shown["Sent to review"] == round(result.reject_rate * len(ROWS))
        assert shown.get("Bill") == (result.bill and pytest.approx(result.bill.total, abs=0.005))

        scored, rejects = tmp_path / "scored.csv", tmp_path / "rejects.csv"
        demur.score(model, path, scored, cost=cost, rejects=rejects)
        query = {"cost": str(cost)} if cost else {}
        assert scored_copy(path.read_bytes(), query, now) == scored.read_bytes()
        only_rejected = scored_copy(path.read_bytes(), query | {"rows": "rejected"}, now)
        assert only_rejected == rejects.read_bytes()
        flags = [step < row["accepted_from"] if step else row["rejected"] for row in table["rows"]]
        assert flags == [row["rejected"] == "true" for row in read_csv(scored)]


def test_the_weights_of_an_exported_file_count_as_in_evaluate(model_path, tmp_path):
    model = rebuild(model_path, tmp_path / "model.onnx", **POLICIES["prices"])
    rows = [row | {"decision_id": at, "weight": 1 + at % 2 * 19} for at, row in enumerate(ROWS)]
    path = write_csv(tmp_path / "answers.csv", rows)
    shown = values(decided(path, in_force(model))["figures"])
    assert shown["Accepted"] + shown["Sent to review"] == pytest.approx(4200)
    assert shown["Bill"] == pytest.approx(demur.evaluate(model, path).costs[0].bill.total)


def test_a_file_that_contradicts_the_guarantee_gets_evaluates_warning(model_path, tmp_path):
    promise = Guarantee(max_error=0.05, confidence=0.95, cost=0.2, rows=900, rows_hash="ab")
    model = with_card(model_path, tmp_path / "model.onnx", guarantee=promise)
    path = write_csv(tmp_path / "rows.csv", [row | {"outcome": "pay"} for row in ROWS])
    (warning,) = decided(path, in_force(model))["guarantee_warnings"]
    assert "clearly above the guaranteed 5%" in warning
    assert warning in demur.evaluate(model, path).warnings


def test_rows_that_evaluate_would_refuse_are_left_out_of_the_figures(model_path, tmp_path):
    now, bad = in_force(model_path), [ROWS[0] | {"age": "old"}, ROWS[1] | {"outcome": ""}]
    mixed = decided(write_csv(tmp_path / "mixed.csv", bad + ROWS[2:]), now)
    assert mixed["figures"] == decided(write_csv(tmp_path / "good.csv", ROWS[2:]), now)["figures"]
    only_bad = decided(write_csv(tmp_path / "bad.csv", bad[:1]), now)
    assert values(only_bad["figures"]) == {"Accepted": 0, "Sent to review": 1}


def test_the_example_fills_in_a_text_and_a_bare_number_is_told_its_unit(tmp_path_factory):
    now = in_force(trained_on_messages(tmp_path_factory))
    cells = {field["name"]: field["example"] for field in describe(now)["fields"]}
    assert cells["message"]
    at = list(cells).index("discount")
    for typed, note in (("0.4", "Read as 0.4%. For 40%, type 40."), ("0.4%", None)):
        answer = decide_case(TypedCase(list((cells | {"discount": typed}).values())), now)
        assert answer["row"]
        assert answer["notes"].get(at) == note


def test_a_target_in_capitals_is_found_and_the_id_is_kept(model_path, tmp_path):
    rows = [{name.upper(): cell for name, cell in row.items()} for row in ROWS[:30]]
    table = decided(write_csv(tmp_path / "rows.csv", rows), in_force(model_path))
    assert (table["id"], table["target"]) == (0, 5)
    assert table["rows"][7]["cells"][0] == "0007"
    assert "Risk" in values(table["figures"])


def test_the_cell_of_an_unknown_category_is_marked(model_path, tmp_path):
    path = write_csv(tmp_path / "rows.csv", [ROWS[0], ROWS[1] | {"region": "nroth"}])
    assert [row["unknown"] for row in decided(path, in_force(model_path))["rows"]] == [[], [3]]


def test_a_stake_that_the_model_does_not_read_is_a_field(model_path, tmp_path):
    rebuild(model_path, tmp_path / "model.onnx", review_price=5, stake_column="value")
    now = in_force(tmp_path / "model.onnx")
    examples = [field["example"] for field in describe(now)["fields"]]
    assert decide_case(TypedCase(cells=[*examples[:4], "50"]), now)["row"]["cost"] == 0.1
    assert list(decide_case(TypedCase(cells=[*examples[:4], "-1"]), now)["errors"]) == [4]


def test_a_guarantee_is_not_shown_at_another_cost(model_path, tmp_path):
    promise = Guarantee(max_error=0.1, confidence=0.95, cost=0.2, rows=900, rows_hash="ab")
    now = in_force(with_card(model_path, tmp_path / "model.onnx", guarantee=promise))
    assert "at most 10%" in describe(now)["policy"]["guarantee"]
    moved = InForce(1, now.runner, now.policy.under(cost=0.3), "put", False, [], None, None)
    assert describe(moved)["policy"]["guarantee"].startswith("None")


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("others", [["150,5", "93,075"], ["150.5", "950"], ["1.200,50", "12"], []])
def test_the_form_reads_a_cell_as_the_file_did(server, tmp_path, delimiter, others):
    amounts = ["8.978", "93,075", *others]
    rows = [ROWS[0] | {"amount": amount} for amount in amounts]
    path = write_csv(tmp_path / "rows.csv", rows, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    table = server.http.post("/_table", content=path.read_bytes()).json()
    for row in table["rows"]:
        answer = server.http.post("/_row", json={"cells": row["typed"]}).json()
        if row["reason"] == "unreadable":
            assert list(answer["errors"]) == ["0"]
        else:
            assert answer["row"]["confidence"] == pytest.approx(row["confidence"], abs=1e-6)
        assert "--" not in json.dumps([row["detail"], answer, table["notices"]])


def test_a_workbooks_dates_and_percentages_mean_the_same_in_the_form(tmp_path_factory, tmp_path):
    now, rows, book = in_force(trained_on_messages(tmp_path_factory)), messages(9, 2), Workbook()
    book.active.append(list(rows[0]))
    for row in rows:
        typed = {
            "discount": float(row["discount"].rstrip("%")) / 100,
            "ordered": datetime.strptime(row["ordered"], "%d/%m/%Y"),
            "town": row["town"].replace("=Lyon", "Nîmes"),
        }
        book.active.append(list((row | typed).values()))
    book.save(tmp_path / "rows.xlsx")
    table = decided(tmp_path / "rows.xlsx", now)
    for row, written in zip(table["rows"], rows, strict=True):
        discount = row["typed"][field_names(now.policy).index("discount")]
        assert float(discount) == float(written["discount"].rstrip("%"))
        typed = TypedCase(row["typed"])
        assert decide_case(typed, now)["row"]["confidence"] == pytest.approx(row["confidence"])


def test_an_opened_row_has_the_date_that_its_file_gave_it(tmp_path_factory, tmp_path):
    now = in_force(trained_on_messages(tmp_path_factory))
    dates = ["02/13/2024", "02/04/2024"]
    rows = [row | {"ordered": date} for row, date in zip(messages(2, 2), dates, strict=True)]
    row = decided(write_csv(tmp_path / "rows.csv", rows), now)["rows"][1]
    assert row["typed"][field_names(now.policy).index("ordered")].startswith("2024-02-04")
    opened = decide_case(TypedCase(row["typed"]), now)["row"]
    assert opened["confidence"] == pytest.approx(row["confidence"])


def test_an_excel_download_keeps_text_as_text(server, tmp_path):
    path = write_csv(tmp_path / "rows.csv", [ROWS[7] | {"note": "=1+1"}])
    response = server.http.post("/_download?suffix=xlsx", content=path.read_bytes())
    cells = load_workbook(BytesIO(response.content)).active[2]
    assert (cells[0].value, cells[6].value, cells[6].data_type) == ("0007", "=1+1", "s")


@pytest.mark.parametrize("route", ["/_table", "/_download"])
def test_a_small_body_that_unpacks_past_the_limit_is_refused(server, route):
    body = gzip.compress(b"amount,age,region,channel\n" + b"150,40,north,1\n" * 3_000_000, 1)
    response = server.http.post(route, content=body)
    assert response.status_code == 400
    assert "at most 10,000 rows" in response.json()["error"]


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("/_row", b'{"cells": ["1"]}', 400),
        ("/_table?version=older", b"a,b\n1,2\n", 409),
        ("/_download?cost=nan", b"amount,age,region,channel\n1,2,a,b\n", 400),
        ("/_download?suffix=exe", b"amount,age,region,channel\n1,2,a,b\n", 400),
    ],
)
def test_a_request_that_the_page_would_not_send_is_refused(server, route, body, status):
    assert server.http.post(route, content=body).status_code == status
