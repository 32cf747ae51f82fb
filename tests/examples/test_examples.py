"""The programs in examples/ decide as demur does, on a model with categories and gaps."""

import json
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sources
from browser import browser_page
from playwright.sync_api import expect
from runtimes import EXAMPLES, assert_results_agree, awkward_claims, give_up, run_example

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


@pytest.fixture
def page_address():
    need_package("onnxruntime-web")
    handler = partial(SimpleHTTPRequestHandler, directory=EXAMPLES)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_page_agrees_and_switches_the_cost(page_address, model_path, claims_csv, tmp_path):
    model, rows, requested = tmp_path / "model.onnx", awkward_claims(), []
    rebuild(model_path, model, reject_label="<b>ask</b>")
    with browser_page() as page:
        page.on("request", lambda request: requested.append(request.url))
        page.goto(page_address)
        status = expect(page.locator("#status"))
        page.set_input_files("#model", claims_csv)
        status.to_contain_text("not a demur model", timeout=60_000)
        page.set_input_files("#model", model)
        status.to_contain_text("of 1 rejected at cost 0.2.", timeout=60_000)

        page.fill("#rows", json.dumps(rows))
        for cost in (0.2, 0.05):
            page.fill("#cost", str(cost))
            status.to_contain_text(f"of {len(rows)} rejected at cost {cost}.", timeout=60_000)
            cells = page.locator("#results tr").evaluate_all(
                "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
            )
            results = [
                {"prediction": p, "rejected": r == "true", "best_guess": g, "confidence": float(c)}
                for p, r, g, c in cells
            ]
            assert_results_agree(model, rows, cost, results)

        page.fill("#rows", json.dumps([rows[0] | {"age": "4l"}]))
        status.to_contain_text("age must be a number", timeout=60_000)
    assert all(url.startswith(page_address) for url in requested)


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (EXAMPLES / "package-lock.json").read_text()
