"""The page at /, in Chromium, through nginx under a path prefix."""

import pytest
from browser import behind_nginx, browser_page, page_of
from playwright.sync_api import expect
from serving import in_process
from support import claims, complaints, read_csv, write_csv

import demur

ROWS = [{"claim": f"C{at:03}"} | row for at, row in enumerate(claims(130, seed=7))]


@pytest.fixture(scope="module")
def address(server):
    with behind_nginx(server.url) as url:
        yield url


@pytest.fixture(scope="module")
def tab():
    expect.set_options(timeout=30_000)
    with browser_page(1280, 800) as page:
        yield page


@pytest.fixture
def page(tab, address):
    tab.goto(address)
    expect(tab.locator("#cost-value")).to_have_text("0.20")
    return tab


def shown(page):
    return page.locator("tbody .decision").all_text_contents()


def in_page_words(predictions):
    return ["sent to review" if word == "reject" else word for word in predictions]


def drop(page, path):
    script = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "dropped.csv"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(script, list(path.read_bytes()))
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


def decide(page, **cells):
    for name, text in cells.items():
        page.fill(f"[data-column={name}]", text)
    page.click("#decide")
    expect(page.locator("#case")).to_have_attribute("aria-busy", "false")


def test_the_slider_flips_decisions_as_the_model_does(page, server, model_path, tmp_path):
    page.set_input_files("#file", write_csv(tmp_path / "rows.csv", ROWS))
    page.click("#more")
    for cost in (0, 0.05, 0.3, 1):
        page.fill("#cost", str(cost))
        assert shown(page) == in_page_words(demur.load(model_path).predict(ROWS, cost).prediction)
        risk = demur.evaluate(model_path, ROWS, cost=cost).costs[0].risk
        expect(page.locator("#summary")).to_contain_text(f"Risk{risk:.4f}")
    page.get_by_role("button", name="Back to 0.20").click()
    assert shown(page) == in_page_words(demur.load(model_path).predict(ROWS).prediction)
    assert server.http.get("/cost").json()["source"] == "card"


def test_the_rejected_rows_are_shown_and_downloaded_with_their_ids(page, model_path, tmp_path):
    drop(page, write_csv(tmp_path / "rows.csv", ROWS))
    page.fill("#cost", "0.1")
    page.check("#only-rejected")
    rejected = demur.load(model_path).predict(ROWS, 0.1).rejected
    ids = [row["claim"] for row, flag in zip(ROWS, rejected, strict=True) if flag]
    assert page.locator("tbody td.id").all_text_contents() == ids
    with page.expect_download() as download:
        page.click("#download-csv")
    assert download.value.suggested_filename == "dropped-rejected.csv"
    assert [row["claim"] for row in read_csv(download.value.path())] == ids


def test_a_spreadsheets_rows_are_read_alike_in_the_table_and_the_form(page, model_path, tmp_path):
    rows = [row | {"amount": str(row["amount"]).replace(".", ",")} for row in ROWS[:20]]
    rows[1]["amount"], rows[2]["amount"] = "93,075", "8.978"
    path = write_csv(tmp_path / "rows.csv", rows, delimiter=";", lineterminator="\r\n")
    path.write_bytes(path.read_bytes().decode().encode("utf-8-sig"))
    demur.score(model_path, path, tmp_path / "scored.csv", bad_rows="reject")
    drop(page, path)
    scored = read_csv(tmp_path / "scored.csv", delimiter=";")
    assert shown(page) == in_page_words(row["prediction"] for row in scored)
    expect(page.locator("tbody")).to_contain_text("île")

    page.locator("#download-xlsx").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("[data-column=amount]")).to_have_value("93.0750")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#fields")).to_contain_text("'8.978' could be 8978 or 8.9780")

    page.click("#show-options")
    page.select_option("[name=decimal]", ",")
    expect(page.locator("tbody")).not_to_contain_text("ambiguous")


def test_a_case_or_an_error_leaves_the_loaded_rows(page, model_path, tmp_path):
    drop(page, write_csv(tmp_path / "rows.csv", ROWS[:9]))
    row = {"amount": "150", "age": "", "region": "nroth", "channel": "1"}
    decide(page, **row)
    expected = in_page_words(demur.load(model_path).predict([row]).prediction)
    expect(page.locator("#result .decision")).to_have_text(expected)
    expect(page.locator("#fields")).to_contain_text("Did you mean 'north'?")

    decide(page, age="old")
    expect(page.locator("[data-column=age][aria-invalid=true]")).to_be_focused()
    expect(page.get_by_label("age", exact=True)).to_have_accessible_description(
        "'old' is not a finite number."
    )
    expect(page.locator("#result")).to_be_hidden()

    drop(page, write_csv(tmp_path / "rows.csv", [{"amount": 1, "age": 2, "channel": "1"}]))
    expect(page.locator("#file-error")).to_contain_text("missing the column 'region'")
    assert len(shown(page)) == 9


def test_waiting_shows_and_a_lost_connection_is_said_in_words(page, tmp_path):
    drop(page, write_csv(tmp_path / "rows.csv", ROWS[:9]))
    held = []
    page.route("**/_table?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/_table?*"):
        page.set_input_files("#file", write_csv(tmp_path / "next.csv", ROWS))
    expect(page.locator("#working")).to_have_text("Deciding next.csv…")
    held[0].abort()
    expect(page.locator("#file-error")).to_contain_text("The server cannot be reached.")
    assert len(shown(page)) == 9


def test_a_page_of_another_model_says_so_and_decides_again(page, server, tmp_path):
    older = server.http.get("/_form").json() | {"version": "older"}
    page.route("**/_form", lambda route: route.fulfill(json=older), times=1)
    page.reload()
    expect(page.locator("#app")).to_be_visible()
    drop(page, write_csv(tmp_path / "rows.csv", ROWS[:9]))
    expect(page.locator("#error")).to_contain_text("has changed since this page loaded")
    page.click("#retry")
    expect(page.locator("tbody tr")).to_have_count(9)


def test_a_file_that_the_proxy_refuses_is_said_in_words(page, tmp_path):
    page.set_input_files("#file", write_csv(tmp_path / "rows.csv", [{"note": "x" * 1_100_000}]))
    expect(page.locator("#file-error")).to_contain_text("The proxy in front of the server refused")


def test_the_example_and_its_reasons_are_in_sight_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 420})
    page.click("#example")
    expect(page.locator("#result li").first).to_contain_text("favours")
    expect(page.locator("#result")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.set_viewport_size({"width": 1280, "height": 800})


def test_a_message_and_its_reason_are_in_sight_without_scrolling_sideways(
    tab, text_model, tmp_path
):
    rows = [{"ticket": f"{at:020}"} | row for at, row in enumerate(complaints(40, seed=2))]
    with in_process(text_model) as server:
        page = page_of(server, tab)
        expect(page.locator("#app")).to_be_visible()
        drop(page, write_csv(tmp_path / "rows.csv", rows))
        page.fill("#cost", "0")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            for cell in ("td.prose", "td.detail .note"):
                box = page.locator(cell).first.bounding_box()
                assert box["x"] + box["width"] <= width - 20
        expect(page.locator("td.prose").first).to_have_text(rows[0]["message"])


def test_cells_stay_text_and_nothing_is_asked_outside_the_prefix(page, address, tmp_path):
    requested, markup = [], "<img src=x onerror=alert(1)>"
    page.on("request", lambda request: requested.append(request.url))
    page.reload()
    expect(page.locator("#app")).to_be_visible()
    row = ROWS[0] | {"region": markup, "age": markup, markup: markup}
    drop(page, write_csv(tmp_path / "rows.csv", [row]))
    expect(page.locator("td.detail")).to_contain_text(f"unreadable: column 'age': '{markup}'")
    expect(page.locator("#notices")).to_contain_text("1 in 'region'")
    page.click("tbody tr")
    expect(page.locator("#fields")).to_contain_text(markup)
    assert page.locator("main img").count() == 0
    assert {url.startswith(address) for url in requested} == {True}
