"""The page at /, in Chromium."""

import pytest
from browser import browser_page
from playwright.sync_api import expect
from support import claims, read_csv, write_csv

import demur

ROWS = claims(230, seed=7)


@pytest.fixture(scope="module")
def tab():
    with browser_page() as page:
        yield page


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    expect(tab.locator("#cost-value")).to_have_text("0.20")
    return tab


def shown(page):
    return page.locator(".decision").all_text_contents()


def in_page_words(predictions):
    return ["sent to review" if word == "reject" else word for word in predictions]


def drop(page, path):
    script = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.csv"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(script, list(path.read_bytes()))
    expect(page.locator("#source")).to_contain_text("dropped.csv")


def test_the_slider_flips_decisions_as_the_model_does(page, server, model_path, tmp_path):
    page.set_input_files("#file", write_csv(tmp_path / "rows.csv", ROWS))
    page.click("#more")
    for cost in (0, 0.05, 0.3, 1):
        page.fill("#cost", str(cost))
        decisions = demur.load(model_path).predict(ROWS, cost)
        assert shown(page) == in_page_words(decisions.prediction)
        wrong = decisions.best_guess != [row["outcome"] for row in ROWS]
        risk = (cost * decisions.rejected + (wrong & ~decisions.rejected)).mean()
        assert float(page.locator("#summary dd").last.inner_text()) == pytest.approx(risk, abs=1e-4)
    assert server.http.get("/cost").json()["source"] == "card"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_spreadsheets_file_is_read_as_score_reads_it(page, model_path, tmp_path, encoding):
    rows = [row | {"amount": str(row["amount"]).replace(".", ",")} for row in ROWS[:40]]
    path = write_csv(tmp_path / "rows.csv", rows, delimiter=";", lineterminator="\r\n")
    path.write_bytes(path.read_bytes().decode().encode(encoding))
    demur.score(model_path, path, tmp_path / "scored.csv")
    drop(page, path)
    scored = read_csv(tmp_path / "scored.csv", delimiter=";")
    assert shown(page) == in_page_words(row["prediction"] for row in scored)
    expect(page.locator("tbody")).to_contain_text("île")


def test_a_typed_row_is_decided_and_a_bad_cell_is_named(page, model_path):
    row = {"amount": "150", "age": "", "region": "north", "channel": "1"}
    for name, text in row.items():
        page.fill(f"[data-column={name}]", text)
    page.get_by_role("button", name="Decide").click()
    expected = in_page_words(demur.load(model_path).predict([row]).prediction)
    expect(page.locator(".decision")).to_have_text(expected)
    page.fill("[data-column=age]", "old")
    page.get_by_role("button", name="Decide").click()
    expect(page.get_by_role("alert")).to_contain_text("column 'age': 'old'")
    assert shown(page) == []


def test_a_file_without_a_column_says_which(page, tmp_path):
    drop(page, write_csv(tmp_path / "rows.csv", [{"amount": 1, "age": 2, "channel": "1"}]))
    expect(page.get_by_role("alert")).to_contain_text("'region'")


def test_cells_stay_text_and_nothing_is_asked_of_another_server(page, server, tmp_path):
    requested, markup = [], "<img src=x onerror=alert(1)>"
    page.on("request", lambda request: requested.append(request.url))
    page.reload()
    expect(page.locator("#app")).to_be_visible()
    drop(page, write_csv(tmp_path / "rows.csv", [ROWS[0] | {"region": markup, "age": markup}]))
    expect(page.locator("td.detail")).to_contain_text(f"unreadable: column 'age': '{markup}'")
    assert page.locator("main img").count() == 0
    assert {url.startswith(f"{server.url}/") for url in requested} == {True}
