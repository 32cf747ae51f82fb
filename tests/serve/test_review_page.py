"""The page at /review, with 38 classes and its own key, through nginx under a path prefix."""

import json
import re

import httpx
import numpy as np
import pytest
from browser import WORDS_BROKEN_ACROSS_LINES, behind_nginx, browser_page, firefox, page_of
from cards import with_card
from logs import card_with
from playwright.sync_api import expect
from serving import in_process, serving, wait_until
from support import claims as claims_table
from support import read_csv, write_csv

import demur
from demur.export import to_onnx
from demur.log.cases import Case
from demur.log.store import Store
from demur.review import trace
from demur.review.page.hints import _likeliest
from demur.review.page.keys import keys_for
from demur.review.page.turns import Turn, take_turn
from demur.review.queues import claims
from demur.train import fit

CLASSES = [
    *(f"part {rack}{shelf}" for rack in "abcd" for shelf in "rstuvwxyz"),
    "returned_because_it_was_not_recognised_on_arrival",
    "<b>Œil</b> é",
]
KEYS = {"DEMUR_API_KEY": "for clients", "DEMUR_REVIEW_KEY": "for-réviewers"}
LOSE_NEXT_RESPONSE = """() => {
  const real = fetch;
  window.fetch = async (...request) => {
    window.fetch = real;
    await real(...request);
    throw new TypeError("Failed to fetch");
  };
}"""


def parts(n_rows, seed):
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(len(CLASSES), 7)) * 2
    return [
        {"job": f"J{row}", **{f"x{at}": round(x, 2) for at, x in enumerate(point)}, "part": name}
        for row, label in enumerate(rng.integers(len(CLASSES), size=n_rows))
        for point, name in [(centres[label] + rng.normal(size=7), CLASSES[label])]
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With model.onnx, new.csv, and those rows in scored.csv and log.db."""
    path = tmp_path_factory.mktemp("review")
    to_onnx(fit(parts(900, 1), "part", cost=0.2, preset="fast"), path / "model.onnx")
    rows, logging = write_csv(path / "new.csv", parts(120, 2)), {"id_column": "job"}
    logging |= {"log": path / "log.db", "spot_check": 0.5}
    demur.score(path / "model.onnx", rows, path / "scored.csv", **logging)
    return path


@pytest.fixture(scope="module")
def address(folder):
    with (
        serving(folder / "model.onnx", "--log", folder / "log.db", **KEYS) as server,
        behind_nginx(server.url) as url,
    ):
        yield url


@pytest.fixture(scope="module")
def page(address):
    expect.set_options(timeout=30_000)
    with browser_page(1366, 650) as tab:
        tab.clock.install(time=0)
        tab.clock.pause_at(3600)  # so that the page looks again only when a test says
        tab.goto(address + "review/")
        expect(tab.locator("#app")).to_be_hidden()
        tab.fill("#name", "desk 1")
        tab.keyboard.press("Enter")
        tab.fill("#key", KEYS["DEMUR_API_KEY"])
        tab.keyboard.press("Enter")
        expect(tab.locator("#error")).to_contain_text("not the API key")
        tab.fill("#key", KEYS["DEMUR_REVIEW_KEY"])
        tab.click("#retry")
        expect(tab.locator("#choices button")).to_have_count(9)
        yield tab


def turn(address, key=KEYS["DEMUR_REVIEW_KEY"], **body):
    headers = {"Authorization": b"Bearer " + key.encode()}
    return httpx.post(address + "review/next", json=body, headers=headers, trust_env=False)


def case_on(page):
    return page.inner_text("#decision-id")


def pause(page):
    """For longer than a double press takes."""
    page.clock.run_for(450)


def press(page, key):
    """A key that moves on to another case. Gives the case that was there."""
    before = case_on(page)
    pause(page)
    page.keyboard.press(key)
    expect(page.locator("#decision-id")).not_to_have_text(before)
    return before


def answer_of(folder, decision_id):
    return trace(folder / "log.db", decision_id).decisions[0].answer


def test_one_key_answers_skips_or_undoes(page, folder):
    n_left = int(page.inner_text("#left").split()[0])
    third = page.locator("#choices span").nth(2).inner_text()
    answered = press(page, "3")
    assert answer_of(folder, answered) == third
    expect(page.locator("#left")).to_have_text(f"{n_left - 1} left")
    skipped = press(page, "ArrowRight")
    page.reload()
    expect(page.locator("#undo")).to_be_enabled()
    for case in (skipped, answered):
        press(page, "ArrowLeft")
        assert case_on(page) == case
    assert answer_of(folder, answered) is None
    expect(page.locator("#left")).to_have_text(f"{n_left} left")


def test_any_class_is_found_by_typing(page, folder):
    page.keyboard.type("/<B>œil e")
    expect(page.locator("#choices span")).to_have_text([CLASSES[-1]])
    assert answer_of(folder, press(page, "Enter")) == CLASSES[-1]
    case = case_on(page)
    page.keyboard.type("supers")
    assert (case_on(page), page.input_value("#find")) == (case, "supers")
    page.keyboard.press("Escape")
    page.keyboard.type("part b")
    page.keyboard.press("ArrowDown")
    assert answer_of(folder, press(page, "Enter")) == "part bs"


def test_an_answer_that_did_not_arrive_can_be_given_again(page, folder):
    case = case_on(page)
    page.route("**/review/next", lambda route: route.abort())
    pause(page)
    page.keyboard.press("1")
    expect(page.locator("#error")).to_contain_text("Your answer may not have been saved.")
    page.unroute("**/review/next")
    assert press(page, "1") == case
    assert answer_of(folder, case) is not None
    expect(page.locator("#error")).to_be_hidden()


def test_every_class_can_be_browsed_and_none_can_be_answered(page, folder):
    page.click("#all")
    expect(page.locator("#choices button")).to_have_count(38)
    page.click("#all")
    assert answer_of(folder, press(page, "0")) == "none of these"


def test_a_double_press_answers_one_case_and_says_so(page, folder):
    press(page, "2")
    case = case_on(page)
    page.keyboard.press("2")
    expect(page.locator("#notice")).to_contain_text("Too fast: 1 press")
    assert (case_on(page), answer_of(folder, case)) == (case, None)


def test_a_steady_run_of_one_key_answers_every_case(page, folder):
    cases = [press(page, "2") for _ in range(3)]
    assert None not in [answer_of(folder, case) for case in cases]
    expect(page.locator("#notice")).to_be_hidden()


def lose_the_response_to(page, key):
    page.evaluate(LOSE_NEXT_RESPONSE)
    pause(page)
    page.keyboard.press(key)
    expect(page.locator("#error")).to_be_visible()


@pytest.mark.parametrize("second_key", ["5", "ArrowRight"])
def test_a_second_try_replaces_a_lost_answer_and_undo_takes_it_back(page, folder, second_key):
    earlier, case = press(page, "3"), case_on(page)
    fifth = page.locator("#choices span").nth(4).inner_text()
    lose_the_response_to(page, "4")
    press(page, second_key)
    assert answer_of(folder, case) == (fifth if second_key == "5" else None)
    press(page, "ArrowLeft")
    assert (case_on(page), answer_of(folder, case)) == (case, None)
    assert answer_of(folder, earlier) is not None


@pytest.mark.parametrize("was_stored", [False, True])
@pytest.mark.parametrize("second_key", ["5", "ArrowRight"])
def test_a_change_of_mind_during_an_outage_is_kept(page, folder, second_key, was_stored):
    case, fifth = case_on(page), page.locator("#choices span").nth(4).inner_text()
    if was_stored:
        lose_the_response_to(page, "4")
    page.route("**/review/next", lambda route: route.abort())
    for key in "4", second_key:
        page.clock.run_for(500)
        with page.expect_event("requestfailed"):
            page.keyboard.press(key)
        expect(page.locator("#answers")).to_have_attribute("aria-busy", "false")
    page.unroute("**/review/next")
    page.click("#retry")
    expect(page.locator("#error")).to_be_hidden()
    assert answer_of(folder, case) == (fifth if second_key == "5" else None)
    press(page, "ArrowLeft")
    assert (case_on(page), answer_of(folder, case)) == (case, None)


def test_a_lost_answer_is_confirmed_and_counted_once_by_trying_again(page):
    n_answered, case = int(page.inner_text("#done").split()[0]), case_on(page)
    lose_the_response_to(page, "4")
    page.click("#retry")
    expect(page.locator("#done")).to_have_text(f"{n_answered + 1} answered here")
    assert case_on(page) != case


def test_undo_after_a_lost_response_takes_back_that_answer(page, folder):
    earlier, case = press(page, "3"), case_on(page)
    lose_the_response_to(page, "4")
    assert answer_of(folder, case) is not None
    page.click("#undo")
    expect(page.locator("#error")).to_be_hidden()
    assert (answer_of(folder, case), answer_of(folder, earlier) is None) == (None, False)


def test_a_case_that_was_answered_in_another_tab_keeps_that_answer(page, address, folder):
    case = case_on(page)
    turn(address, reviewer="desk 1", action="answer", decision_id=case, answer="part av")
    press(page, "1")
    expect(page.locator("#notice")).to_contain_text("answered this case already")
    assert answer_of(folder, case) == "part av"
    press(page, "ArrowLeft")
    assert (case_on(page), answer_of(folder, case)) == (case, None)


def test_the_page_keeps_its_case_and_notices_when_it_has_gone(page, address):
    case = case_on(page)
    with page.expect_response("**/review/next") as renewal:
        page.clock.run_for(15_000)
    assert renewal.value.json()["case"]["decision_id"] == case
    turn(address, reviewer="desk 1", action="answer", decision_id=case, answer="part av")
    page.clock.run_for(15_000)
    expect(page.locator("#notice")).to_contain_text("answered elsewhere")
    assert case_on(page) != case


def test_skipped_cases_can_be_brought_back(page):
    press(page, "ArrowRight")
    page.get_by_role("button", name=re.compile(r"Bring back \d skipped case")).click()
    expect(page.locator("#unskip")).to_be_hidden()


@pytest.mark.parametrize("size", [(360, 740), (1366, 650)])
def test_no_class_is_cut_off_or_broken_inside_a_word(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    if size[0] > 1000:
        for button in page.locator("#answers button").all():
            expect(button).to_be_in_viewport(ratio=1)
    page.click("#all")
    assert page.evaluate(WORDS_BROKEN_ACROSS_LINES, "#choices span") == []
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]
    page.click("#all")


def test_a_reviewers_name_goes_into_the_log(page, folder):
    page.click("#who")
    page.fill("#name", "desk 4")
    page.keyboard.press("Enter")
    expect(page.locator("#case")).to_be_focused()
    (decision,) = trace(folder / "log.db", press(page, "1")).decisions
    assert decision.answers[-1].by == "desk 4"


def test_reviewers_get_different_cases_and_only_with_their_key(page, address):
    cases = [turn(address, reviewer=name).json()["case"]["decision_id"] for name in "abcdea"]
    assert len({case_on(page), *cases}) == 6
    assert cases[0] == cases[-1]
    assert turn(address, "wrong", reviewer="a").status_code == 401
    assert turn(address, KEYS["DEMUR_API_KEY"], reviewer="a").status_code == 403


def test_an_abandoned_case_comes_back(folder, tmp_path, monkeypatch):
    model, log = demur.load(folder / "model.onnx"), tmp_path / "log.db"
    demur.score(model, parts(1, 3), tmp_path / "scored.csv", cost=0, log=log)
    with Store(log) as store:
        held = take_turn(store, model._runner, Turn("first"))
        nothing = {"case": None, "left": 1, "skipped": 0}
        assert take_turn(store, model._runner, Turn("second")) == nothing
        monkeypatch.setattr(claims, "CLAIM_SECONDS", 0)
        take_turn(store, model._runner, Turn("first"))
        assert take_turn(store, model._runner, Turn("second")) == held


def test_digits_answer_the_classes_that_they_spell(page, model_path, tmp_path):
    model, log = tmp_path / "model.onnx", tmp_path / "log.db"
    with_card(model_path, model, classes=["0", "1", "20"])
    demur.score(model, claims_table(9), tmp_path / "scored.csv", cost=0, log=log)
    with in_process(model, log=str(log)) as server:
        tab = page_of(server, page, "review")
        tab.clock.install()
        tab.fill("#name", "desk 1")
        tab.keyboard.press("Enter")
        expect(tab.locator("#case")).to_be_focused()
        cases = [press(tab, key) for key in "10*"]
        tab.keyboard.type("20")
        cases.append(press(tab, "Enter"))
    answers = [trace(log, case).decisions[0].answer for case in cases]
    assert answers == ["1", "0", "none of these", "20"]


def test_a_reviewer_gets_back_only_their_own_skipped_cases(folder, tmp_path):
    model, log = demur.load(folder / "model.onnx"), tmp_path / "log.db"
    demur.score(model, parts(1, 3), tmp_path / "scored.csv", cost=0, log=log)
    with Store(log) as store:
        for name in ("first", "second"):
            held = take_turn(store, model._runner, Turn(name))
            after = take_turn(store, model._runner, Turn(name, "skip", held["case"]["decision_id"]))
            assert after == {"case": None, "left": 1, "skipped": 1}
        assert take_turn(store, model._runner, Turn("first", "unskip")) == held
        assert take_turn(store, model._runner, Turn("second"))["skipped"] == 1


@pytest.mark.parametrize(
    ("classes", "keys", "key_for_none"),
    [
        (["no", "yes"], "12", "0"),
        (["0", "1"], "01", "*"),
        (["0.0", "1.0"], "01", "*"),
        (["2", "4"], "24", "0"),
        (["-1", "0", "1"], " 01", "*"),
        (["1", "10", "2", "other"], "  23", "0"),
        (["1", "01", "1.5"], "   ", "*"),
        (["class_0", "class_1", "class_2"], "012", "*"),
        (["1 star", "3 stars", "5 stars"], "135", "0"),
        (["36 months", "60 months"], "  ", "0"),
        (["<=50K", ">50K"], "12", "0"),
        (["taxes", "w2", "weather"], "123", "0"),
        (["billing", "refund", "spam", "tier 1", "tier 2"], "34512", "0"),
        (["cancelled", "level 0", "other"], "102", "*"),
        (["COVID-19 stage 0", "COVID-19 stage 1", "COVID-19 stage 2"], "012", "*"),
        (["\uff10", "\uff11"], "01", "*"),
        (["\u0660", "\u0661", "\u0662"], "012", "*"),
        (["False", "True"], "01", "*"),
    ],
)
def test_a_key_stands_for_no_other_class_than_it_spells(classes, keys, key_for_none):
    expected = {key: name for key, name in zip(keys, classes, strict=True) if key != " "}
    assert keys_for(classes, classes) == expected | {key_for_none: "none of these"}


def test_the_key_of_a_class_that_is_not_listed_answers_nothing():
    assert keys_for(["1", "2", "other"], ["2", "other"]).keys() == {"2", "3", "0"}


def test_a_spot_check_and_a_rejection_look_the_same(folder, tmp_path):
    """The same rows are logged as rejections at cost 0, and as spot checks at cost 1."""
    model, seen = demur.load(folder / "model.onnx"), []
    for cost in (0, 1):
        log, cases = tmp_path / f"{cost}.db", []
        demur.score(model, parts(12, 4), tmp_path / "out.csv", cost=cost, log=log, spot_check=1)
        flags = {row["rejected"] for row in read_csv(tmp_path / "out.csv")}
        assert flags == {"false" if cost else "true"}
        with Store(log) as store:
            for reviewer in "abcdefghijkl":
                answer = take_turn(store, model._runner, Turn(reviewer))
                cases.append(re.sub(r'"decision_id": "\w+"', "", json.dumps(answer)))
                assert answer["case"]["listed"] == sorted(answer["case"]["listed"])
                assert len(answer["case"]["listed"]) == 9
                assert sum(field["matters"] for field in answer["case"]["fields"]) == 3
        seen.append(sorted(cases))
    assert seen[0] == seen[1]


def test_a_sure_model_does_not_show_in_which_of_1000_classes_get_a_key():
    classes = [f"{at:03}" for at in range(1000)]
    card, sure = card_with(classes=classes), np.eye(1000, dtype=np.float32)[700]
    keys = [_likeliest(Case(name, {}, card, classes), classes, sure) for name in "ab"]
    assert set(keys[0]) & set(keys[1]) == {"700"}


def test_both_pages_work_in_firefox(address, folder):
    with firefox() as browser:

        def find(selector):
            script = "return document.querySelector(arguments[0])?.checkVisibility()"
            wait_until(lambda: browser.execute_script(script, [selector]))
            return found(selector)[0]

        def found(selector):
            return browser.find_elements("css selector", selector)

        def text(selector):
            """In one call, since the page may replace the element between two."""
            script = "return document.querySelector(arguments[0])?.innerText ?? ''"
            return browser.execute_script(script, [selector])

        browser.navigate(address)
        find("#key").send_keys(KEYS["DEMUR_API_KEY"] + "\ue007")
        find("#example").click()
        wait_until(lambda: "favours" in text("#result li"))
        found("#file")[0].send_keys(str(folder / "new.csv"))
        find("#cost").send_keys("\ue014" * 10)
        find("#only-rejected").click()
        n_rejected = (
            demur.load(folder / "model.onnx").predict(folder / "new.csv", 0.3).rejected.sum()
        )
        wait_until(lambda: len(found("tbody tr")) == n_rejected)
        wait_until(lambda: text(".review dd").split()[:1] == [str(n_rejected)])
        find("tbody tr").send_keys("\ue007")
        wait_until(lambda: text("#result.review .decision") == "sent to review")

        browser.navigate(find("#review").get_property("href"))
        find("#name").send_keys("desk 9\ue007")
        find("#key").send_keys(KEYS["DEMUR_REVIEW_KEY"] + "\ue007")
        case, first = find("#decision-id").text, find("#choices span").text
        find("#case").send_keys("1")
        wait_until(lambda: find("#decision-id").text != case)
        assert trace(folder / "log.db", case).decisions[0].answers[-1].answer == first
        find("#case").send_keys("\ue012")
        wait_until(lambda: find("#decision-id").text == case)
