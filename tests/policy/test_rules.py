"""Rules that demand a review, reviewers who err, and a capacity."""

import json

import numpy as np
import onnxruntime
import pytest
from support import claims, complaints, read_csv, run_demur, write_csv

import demur
from demur import InputError, review
from demur.export import rebuild
from demur.train import fit

ROWS = [
    row | {"limit": at, "desk": "vip" if at % 7 == 0 else f"d{at}"}
    for at, row in enumerate(claims(300, seed=4))
]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


@pytest.mark.parametrize("numeric_only", [False, True])
@pytest.mark.parametrize(
    ("rule", "applies"),
    [
        ("amount > 700", lambda row: row["amount"] > 700),
        ("Age<=30", lambda row: row["age"] is None or row["age"] <= 30),
        ("region == 'île'", lambda row: row["region"] == "île"),
        ('channel != "01"', lambda row: row["channel"] != "01"),
        ("limit >= 250", lambda row: row["limit"] >= 250),
        ("desk = vip", lambda row: row["desk"] == "vip"),
        ("desk == VIP", lambda row: row["desk"] == "vip"),
    ],
)
def test_a_rule_rejects_its_rows_at_any_cost(model_path, out, rule, applies, numeric_only):
    ruled = rebuild(model_path, out, always_review=[rule], numeric_only=numeric_only)
    decided, plain = ruled.predict(ROWS, 1), demur.load(model_path).predict(ROWS, 1)
    expected = np.array(list(map(applies, ROWS)))
    assert (decided.rejected == expected).all()
    assert set(decided.reason[expected]) == {"rule"}
    assert set(decided.detail[expected]) == {str(ruled.card.always_review[0])}
    assert decided.confidence == pytest.approx(plain.confidence, abs=1e-4)
    assert (decided.rejected == ~(decided.confidence > 1 - decided.cost)).all()
    assert ruled.card.format == 2

    again = rebuild(out, out, always_review=[]).card
    assert (again.format, again.numbers) == (1, ["amount", "age"])


@pytest.mark.parametrize("numeric_only", [False, True])
@pytest.mark.parametrize(
    ("rule", "reviewed", "accepted"),
    [
        (
            "vip == yes",
            ["Yes", "YES", " yes\u00a0", "y", "TRUE", True, 1, "1.0"],
            ["no", "", "eyes", "don't"],
        ),
        ("vip == New York", ["new  york", "NEW_YORK", "NewYork", "New-York."], ["York", "Newark"]),
        ("vip == Köln", ["KOLN", "Ko\u0308ln", "\uff2b\uff4f\uff4c\uff4e"], ["Kiel"]),
        ("vip == STRASSE", ["Straße"], ["Strase"]),
        ("vip == щит", ["ЩИТ"], ["щи"]),
        ("vip == 01234", ["1234", 1234, "1234.00"], ["12340", "12.34"]),
        ("vip == A-", ["a-"], ["A", "A+"]),
        ("vip == 1-2", ["1-2"], ["12"]),
        ("vip == ''", ["", None, "NULL"], ["x"]),
        ("vip == IR,KP", ["IR", "kp", "DE; IR"], ["DE", "IRL", ""]),
        ("vip == ['IR', 'KP']", ["IR", "KP"], ["DE"]),
        (
            "vip == IR",
            ["{IR,DE}", "{DE,IR}", "DE/IR", "DE\nIR", "DE IR", "(IR)", "DE-IR", "DE\u3001ir"],
            ["IRL", "{DE,IRL}", "AIR FR", "éIR", "IRÉ", "щIR", "IR2"],
        ),
        ("vip == approved", ["not approved"], ["unapproved"]),
        ("vip == A", ["B/A", "['A', 'B']", "(a)", "A."], ["A+", "A-, B", "AB"]),
        ("vip == 7", ["{3,7}", "3 7", "7.0/3"], ["7.5", "0.7", "-7", "17"]),
        ("vip == IR\uff0cKP\u3001SY\uff1bCU", ["IR", "KP", "SY", "CU"], ["DE"]),
        ("vip == \uff08IR\uff0cKP\uff09", ["IR", "KP"], ["DE"]),
        ("vip == IR or KP", ["IR", "KP"], ["or"]),
        ("vip == 'Smith, J'", ["smith, j"], ["Smith"]),
        ("vip == O'Neil", ["ONeil", "O\u2019Neil"], ["Neil"]),
        ("vip != DE,FR", ["IR", "", "de?"], ["DE", " FR"]),
    ],
)
def test_a_row_that_plausibly_meets_a_rule_goes_to_review(
    model_path, out, rule, reviewed, accepted, numeric_only
):
    ruled = rebuild(model_path, out, always_review=[rule], numeric_only=numeric_only)
    decided = ruled.predict([ROWS[0] | {"vip": cell} for cell in reviewed + accepted], 1)
    assert decided.reason.tolist() == ["rule"] * len(reviewed) + [""] * len(accepted)


def test_the_graph_alone_takes_other_spellings_of_a_category_that_it_learnt(model_path, out):
    rebuild(model_path, out, always_review=["region == north south", "channel == 1"])
    cells = [[" NORTH ", "01"], ["South", "01"], ["NA", "1"], ["NA", "01"]]
    feed = {"numbers": [[300.0, 30.0]] * 4, "categories": cells, "cost": [1.0]}
    assert onnxruntime.InferenceSession(out).run(["rule"], feed)[0].tolist() == [0, 1, 2, -1]


def test_numbers_and_accepted_classes_can_be_lists(model_path, out):
    rows = [ROWS[0] | {"age": age} for age in (30, 40, 50)]
    ruled = rebuild(model_path, out, always_review=["age != 30, 40"])
    assert ruled.predict(rows, 1).detail.tolist() == ["", "", "age != 30, 40"]
    assert rebuild(out, out, accept_only=["pay, deny"]).card.accept_only == ["deny", "pay"]


def test_a_rule_reads_a_quantity_and_travels_with_like(tmp_path, out):
    rows = [row | {"claim": f"C{at}"} for at, row in enumerate(complaints(300))]
    trained = fit(rows, "team", preset="fast")
    rules = ["discount > 30%", "claim == C7"]
    rebuild(trained, out, always_review=rules, accept_only=["billing", "repair"])
    again = fit(rows, like=out, output=tmp_path / "again.onnx")
    decided = demur.load(tmp_path / "again.onnx").predict(rows, 1, explain=1)
    is_large = np.array([float(row["discount"][:-1]) > 30 for row in rows])
    expected = is_large | (decided.best_guess == "delivery") | (np.arange(300) == 7)
    assert (decided.rejected == expected).all()
    assert "accept only billing, repair" in decided.detail
    assert list(map(str, again.card.always_review)) == ["discount > 30", "claim == C7"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("amount", "one comparison"),
        ("amount > 5 and age < 3", "one comparison"),
        ("amount > __import__('os')", "with a number"),
        ("amount > 50,000", "thousands marks"),
        ("age == 30,5", "decimal point"),
        ("country == IR KP", "a list with commas"),
        ("country == IR/KP", "a list with commas"),
        ("country == IR\uff0fKP", "a list with commas"),
        ("amount == 50\uff0c000", "with a number"),
        ("region > north", "not numeric"),
        ("region == North", "Did you mean 'north'"),
        ("outcome == pay", "that new rows have"),
    ],
)
def test_a_bad_rule_is_refused(model_path, out, rule, message):
    with pytest.raises(InputError, match=message):
        rebuild(model_path, out, always_review=[rule])


def test_the_graph_alone_applies_the_reviewers_error_and_the_rules(model_path, out):
    model = rebuild(model_path, out, cost=0.1, reviewer_error=0.2, accept_only=["pay"])
    decided = model.predict(ROWS)
    assert (decided.rejected == (decided.confidence <= 0.7) | (decided.best_guess != "pay")).all()
    inputs = model._runner.reader.from_records(ROWS)
    feed = {"numbers": inputs.numbers, "categories": inputs.categories, "cost": np.float32([0.1])}
    (rejected,) = onnxruntime.InferenceSession(out).run(["rejected"], feed)
    assert (rejected == decided.rejected).all()
    perfect = model.predict(ROWS, reviewer_error=0)
    assert (perfect.rejected == (decided.confidence <= 0.9) | (decided.best_guess != "pay")).all()


def test_the_bill_counts_the_reviewers_mistakes(model_path):
    prices = {"review_price": 10, "stake_column": "amount", "reviewer_error": 0.1}
    decided = demur.load(model_path).predict(ROWS, **prices)
    stakes, labels = (np.array([row[key] for row in ROWS]) for key in ("amount", "outcome"))
    assert (decided.rejected == (1 - decided.confidence >= 10 / stakes + 0.1)).all()
    each = np.where(decided.rejected, 10 + 0.1 * stakes, stakes * (decided.best_guess != labels))
    assert demur.evaluate(model_path, ROWS, **prices).costs[0].bill.total == pytest.approx(
        each.sum()
    )


def test_a_capacity_keeps_the_rules_rows_and_then_those_that_save_most(model_path, out, tmp_path):
    rebuild(model_path, out, review_price=20, stake_column="amount", always_review=["limit < 10"])
    data = write_csv(tmp_path / "rows.csv", ROWS)
    free = read_csv(run_demur("score", out, data).stdout)
    rows = read_csv(run_demur("score", out, "-", "--capacity", 40, input=data.read_text()).stdout)
    doubtful = [row for row in free if row["reason"] == "uncertain"]
    doubtful.sort(key=lambda row: -float(row["amount"]) * (1 - float(row["confidence"])))
    kept = {row["limit"] for row in [*free[:10], *doubtful[:30]]}
    assert {row["limit"] for row in rows if row["rejected"] == "true"} == kept
    overflow = [row for row in rows if row["reason"] == "overflow"]
    assert len(overflow) == len(doubtful) - 30
    assert all(row["prediction"] == row["best_guess"] for row in overflow)
    with pytest.raises(InputError, match="10 rows must be reviewed"):
        demur.score(out, data, tmp_path / "scored.csv", capacity=9)


def test_a_capacity_counts_the_spot_checks_and_overflow_is_outside_the_guarantee(
    model_path, out, tmp_path
):
    rebuild(model_path, out, tuning=demur.tune(model_path, claims(1500, seed=1), max_error=0.1))
    log, scored = tmp_path / "log.db", tmp_path / "scored.csv"
    summary = demur.score(out, ROWS, scored, capacity=50, log=log, spot_check=0.5)
    (model,) = review.monitor(log).models
    assert model.backlog == 50
    assert 10 < model.unanswered_spot_checks < 40
    assert summary.outside_guarantee == summary.overflow == model.outside_promise > 0
    overflow = next(row for row in read_csv(scored) if row["reason"] == "overflow")
    assert review.trace(log, overflow["decision_id"]).decisions[0].guaranteed is False


def test_the_command_prints_json_when_it_cannot_certify(model_path, tmp_path):
    data = write_csv(tmp_path / "rows.csv", ROWS)
    result = run_demur("tune", model_path, data, "--max-error", "pay=0.01", "--json", status=2)
    answer = json.loads(result.stdout)
    assert answer["guarantee"] is None
    assert f"--max-error pay={answer['can_certify']}" in answer["error"]


@pytest.mark.parametrize("numeric_only", [False, True])
def test_a_phrase_that_training_knew_as_another_category_meets_no_rule(out, numeric_only):
    regions = ["north", "north east", "north/south", "south"]
    rows = [row | {"region": regions[at % 4]} for at, row in enumerate(claims(200))]
    fit(rows, "outcome", preset="fast", output=out)
    ruled = rebuild(out, out, always_review=["region == north"], numeric_only=numeric_only)
    assert ruled.predict(rows[:4], 1).reason.tolist() == ["rule", "", "rule", ""]
