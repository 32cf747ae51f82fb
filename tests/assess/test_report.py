"""The page that `evaluate(report=)` writes, on a screen and on paper."""

from collections import Counter

import pytest
from browser import WORDS_BROKEN_ACROSS_LINES, browser_page
from cards import with_card
from support import claims

import demur
from demur.export import rebuild
from demur.policy.wording import amount

NAME = "<script>document.title = 'run'</script>"


@pytest.fixture(scope="module")
def report(model_path, tmp_path_factory):
    """The open page and its evaluation, for a tuned model with prices, on its training table."""
    folder = tmp_path_factory.mktemp("report")
    model = with_card(model_path, folder / "model.onnx", classes=["deny", "inspect", NAME])

    def renamed(rows):
        return [
            row | {"outcome": row["outcome"].replace("pay", NAME), "desk": f"<i>{row['region']}"}
            for row in rows
        ]

    prices = {"review_price": 5, "mistake_price": 50}
    tuning = demur.tune(model, renamed(claims(1000, seed=1)), max_error=0.15, **prices)
    tuned, path = rebuild(model, folder / "tuned.onnx", tuning=tuning), folder / "report.html"
    evaluation = demur.evaluate(tuned, renamed(claims(600)), by="desk", against=model, report=path)
    with browser_page(width=680) as page:  # the printable width of A4
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert all(url.startswith(("file:", "data:")) for url in requests)
        yield page, evaluation


def test_users_text_stays_text(report):
    page, _ = report
    assert page.locator("#classes tbody th").last.inner_text() == NAME
    assert page.locator("#segments tbody th").first.inner_text() == "<i>NA"
    assert NAME in page.locator("#confusion tbody th").all_inner_texts()
    assert page.locator("script, i").count() == 0
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3


def test_it_shows_the_money_the_guarantee_and_the_warnings(report):
    page, evaluation = report
    result = evaluation.costs[0]
    assert f"handles {100 * (1 - result.reject_rate):.3g}% of cases" in page.inner_text("h1")
    assert amount(result.bill.total) in page.inner_text("#money .chosen")
    assert "3,000.00" in page.inner_text("#money")
    assert evaluation.guarantee.rows_hash in page.inner_text("#terms")
    assert page.locator("#warnings li").all_inner_texts() == evaluation.warnings
    assert "training table" in evaluation.warnings[0]


def test_every_cost_to_choose_from_is_billed_at_the_same_prices(report):
    page, evaluation = report
    lines = {line.split()[0]: line for line in page.locator("#costs tbody tr").all_inner_texts()}
    for at in evaluation.costs:
        assert amount(at.bill.per_row) in lines[f"{at.cost:g}"].split()


def test_printing_keeps_the_colours_and_every_column(report):
    page, _ = report
    page.emulate_media(media="print")
    adjust = "getComputedStyle(document.querySelector('.bar span')).printColorAdjust"
    assert page.evaluate(adjust) == "exact"
    edges = "[...document.querySelectorAll('table')].map(t => t.getBoundingClientRect().right)"
    assert max(page.evaluate(edges)) <= 680
    assert page.locator("#signature").is_visible()
    page.emulate_media(media="screen")


@pytest.fixture(scope="module")
def weighted(report, model_path, tmp_path_factory):
    """The open page for weighted rows with 60 more labels, and reviewers who make mistakes."""
    rows = claims(600, seed=5)
    for at, row in enumerate(rows):
        row["stands_for"] = 1 + at % 4
        if at < 120:
            row["outcome"] = f"a_label_that_is_much_too_long_for_one_line_of_a_phone_{at % 60}"
    path = tmp_path_factory.mktemp("report") / "report.html"
    prices = {"review_price": 5, "mistake_price": 50, "reviewer_error": 0.1}
    demur.evaluate(model_path, rows, weight="stands_for", report=path, **prices)
    page = report[0].context.browser.new_page()
    page.goto(path.as_uri())
    return page, rows


def test_it_says_that_rows_are_weighted_and_that_reviewers_err(weighted):
    page, _ = weighted
    assert "the 1,500 cases that they stand for" in page.inner_text("header")
    everything = page.locator("#money tr", has_text="Review everything").inner_text()
    assert everything.split()[2:] == ["7,500.00", "7,500.00", "15,000.00", "10.00"]
    assert "mistakes, at 10% of reviews" in page.inner_text("body")
    assert "decided rightly" not in page.inner_text("body")


def test_weighted_counts_add_up_to_what_is_billed(model_path):
    rows = [row | {"stands_for": 1.4} for row in claims(100, seed=5)]
    for at, row in enumerate(rows[:60]):
        row["outcome"] = f"label {at}"
    prices = {"review_price": 1, "mistake_price": 10}
    result = demur.evaluate(model_path, rows, weight="stands_for", cost=1, **prices).costs[0]
    assert sum(each.rows for each in result.classes) == 140
    assert sum(each.wrong for each in result.classes) == round(result.bill.mistakes / 10)


def test_it_lists_the_most_confused_pairs_legibly_on_a_phone(weighted, model_path):
    page, rows = weighted
    decisions, mistakes = demur.load(model_path).predict(rows, cost=0.2), Counter()
    for row, guess, rejected in zip(rows, decisions.best_guess, decisions.rejected, strict=True):
        if guess != row["outcome"] and not rejected:
            mistakes[row["outcome"], guess] += row["stands_for"]
    lines = [line.split("\t") for line in page.locator("#confusion tbody tr").all_inner_texts()]
    assert [int(line[2]) for line in lines] == [n for _, n in mistakes.most_common(12)]
    assert all(mistakes[actual, guess] == int(n) for actual, guess, n, _ in lines)

    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate(WORDS_BROKEN_ACROSS_LINES, "tbody th") == []
    assert page.evaluate("document.querySelector('#confusion').scrollWidth") <= 360
