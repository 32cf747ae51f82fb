"""The programs in examples/ decide as demur does."""

import json
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sources
from browser import browser_page
from encoders import model_with_everything
from messages import RAW_CELLS, awkward_messages, messages, trained_on_messages, with_each
from playwright.sync_api import expect
from runtimes import EXAMPLES, assert_results_agree, awkward_claims, give_up, run_example
from support import ROOT, claims, read_csv, write_csv

import demur
from demur.export import rebuild, wrap


def need_package(name):
    if not (EXAMPLES / "node_modules" / name).is_dir():
        give_up(f"{name} is not installed. Run `npm ci --ignore-scripts` in examples/.")


@pytest.fixture(params=["python", "node"])
def program(request):
    if request.param == "python":
        return [sys.executable, EXAMPLES / "decide.py"]
    if not shutil.which("node"):
        give_up("Node is not installed.")
    need_package("onnxruntime-node")
    return ["node", EXAMPLES / "decide.js"]


@pytest.mark.parametrize("cost", [None, 0.05])
def test_a_program_agrees_at_the_cards_cost_and_at_another(program, cost, model_path, tmp_path):
    rows = awkward_claims()
    results = run_example(program, model_path, rows, cost, tmp_path)
    assert_results_agree(model_path, rows, cost, results)


def test_a_cost_meant_as_a_percentage_rejects_every_row(program, model_path, tmp_path):
    results = run_example(program, model_path, awkward_claims(), 10, tmp_path)
    assert {result["prediction"] for result in results} == {"reject"}


def test_a_program_runs_a_wrapped_pipeline(program, tmp_path):
    source, path = sources.export(sources.pipeline, tmp_path), tmp_path / "model.onnx"
    wrap(source.path, path, calibration=source.rows(600, 2), target="outcome")
    rows = [row | {"amount (EUR)": row["amount"]} for row in awkward_claims()]
    assert_results_agree(path, rows, 0.2, run_example(program, path, rows, 0.2, tmp_path))


def test_a_program_reads_numbers_and_booleans_as_their_categories(program, tmp_path):
    def table(n_rows, seed):
        frame = sources.mixed(n_rows, seed)
        return frame.assign(
            region=(frame.outcome == "pay").map(str).astype(object),
            channel=(frame.outcome == "deny").map({True: "1", False: "2.0"}).astype(object),
        )

    source, path = sources.pipeline(tmp_path / "source.onnx", table), tmp_path / "model.onnx"
    wrap(source.path, path, calibration=table(600, 2), target="outcome")
    rows = [
        {"amount (EUR)": 120, "age": 40, "region": region, "channel": channel}
        for region, channel in ((True, 2), (False, 1.0), (False, 3))
    ]
    results = run_example(program, path, rows, 1, tmp_path)
    assert [result["rejected"] for result in results] == [False, False, True]
    assert_results_agree(path, rows, 1, results)


@pytest.fixture(scope="module")
def messages_model(tmp_path_factory):
    return trained_on_messages(tmp_path_factory)


def test_a_program_reads_awkward_cells_as_score_does(program, messages_model, tmp_path):
    rows = awkward_messages()
    results = run_example(program, messages_model, rows, None, tmp_path)
    assert_results_agree(messages_model, rows, None, results)
    texts = [{k: "" if cell is None else str(cell) for k, cell in row.items()} for row in rows]
    results = run_example(program, messages_model, texts, None, tmp_path)
    demur.score(messages_model, write_csv(tmp_path / "rows.csv", texts), tmp_path / "scored.csv")
    confidences = [float(row["confidence"]) for row in read_csv(tmp_path / "scored.csv")]
    assert [row["confidence"] for row in results] == pytest.approx(confidences, abs=1e-5)


def test_a_program_takes_an_empty_text_but_no_absent_column(program, messages_model, tmp_path):
    rows = [row | {"message": "", "ordered": ""} for row in messages(100, seed=3)]
    results = run_example(program, messages_model, rows, 0.4, tmp_path)
    assert_results_agree(messages_model, rows, 0.4, results)
    del rows[0]["message"]
    with pytest.raises(AssertionError, match="message"):
        run_example(program, messages_model, rows, 0.4, tmp_path)


def test_a_program_takes_each_rows_cost_from_its_stake(program, model_path, tmp_path):
    model, rows = tmp_path / "model.onnx", claims(200, seed=3)
    rebuild(model_path, model, review_price=110, stake_column="amount")
    results = run_example(program, model, rows, None, tmp_path)
    assert_results_agree(model, rows, [min(1, 110 / row["amount"]) for row in rows], results)


def test_a_program_refuses_an_older_file_with_stakes_until_it_is_exported(program, tmp_path):
    old = ROOT / "tests" / "fixtures" / "format-2-text" / "text-model.onnx"
    rows, new = read_csv(old.with_name("rows.csv")), tmp_path / "model.onnx"
    with pytest.raises(AssertionError, match="demur export"):
        run_example(program, old, rows, None, tmp_path)
    rebuild(old, new)
    assert_results_agree(old, rows, None, run_example(program, new, rows, None, tmp_path))


@pytest.mark.parametrize("kind", ["mpnet", "xlm-roberta"])
def test_a_program_agrees_on_a_text_model_and_rules(program, kind, tmp_path_factory, tmp_path):
    model, rows = model_with_everything(tmp_path_factory, kind)
    assert_results_agree(model, rows, None, run_example(program, model, rows, None, tmp_path))


def test_the_released_program_runs_a_model_with_text_and_dates(messages_model, tmp_path):
    program = [sys.executable, ROOT / "tests" / "fixtures" / "released" / "decide.py"]
    rows = messages(100, seed=3) + with_each(messages(3, seed=4), RAW_CELLS)
    results = run_example(program, messages_model, rows, None, tmp_path)
    assert_results_agree(messages_model, rows, None, results)


@pytest.fixture(scope="module")
def page():
    need_package("onnxruntime-web")
    handler, requested = partial(SimpleHTTPRequestHandler, directory=EXAMPLES), []
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser_page() as tab:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        tab.on("request", lambda request: requested.append(request.url))
        tab.goto(address)
        yield tab
        server.shutdown()
    assert all(url.startswith(address) for url in requested)


def wait_for_status(page, text):
    expect(page.locator("#status")).to_contain_text(text, timeout=60_000)


def results_on(page, rows, cost):
    page.fill("#rows", json.dumps(rows))
    page.fill("#cost", str(cost))
    wait_for_status(page, f"of {len(rows)} rejected at cost {cost}.")
    cells = page.locator("#results tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return [
        {"prediction": p, "rejected": r == "true", "best_guess": g, "confidence": float(c)}
        for p, r, g, c in cells
    ]


def test_the_page_agrees_and_switches_the_cost(page, model_path, claims_csv, tmp_path):
    model, rows = tmp_path / "model.onnx", awkward_claims()
    rebuild(model_path, model, reject_label="<b>ask</b>")
    page.set_input_files("#model", claims_csv)
    wait_for_status(page, "not a demur model")
    page.set_input_files("#model", model)
    wait_for_status(page, "of 1 rejected at cost 0.2.")
    for cost in (0.2, 0.05):
        assert_results_agree(model, rows, cost, results_on(page, rows, cost))
    page.fill("#rows", json.dumps([rows[0] | {"age": "4l"}]))
    wait_for_status(page, "age must be a number")


def test_the_page_reads_awkward_cells_as_demur_does(page, messages_model):
    rows = awkward_messages()
    page.set_input_files("#model", messages_model)
    wait_for_status(page, "of 1 rejected at cost 0.15.")
    assert_results_agree(messages_model, rows, 0.1, results_on(page, rows, 0.1))


def test_the_page_agrees_on_a_text_model_and_rules(page, tmp_path_factory):
    model, rows = model_with_everything(tmp_path_factory, "xlm-roberta")
    page.set_input_files("#model", model)
    wait_for_status(page, "of 1 rejected")
    assert_results_agree(model, rows, 0.3, results_on(page, rows, 0.3))


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (EXAMPLES / "package-lock.json").read_text()
