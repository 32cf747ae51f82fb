"""A guarantee beside stakes, for one class, on dated rows and on weighted ones."""

from datetime import date, timedelta

import numpy as np
import pytest
from serving import in_process
from support import claims, read_csv, write_csv

import demur
from demur import InputError
from demur.export import rebuild
from demur.train import fit

ROWS = claims(3000, seed=1)


def tuned(model, path, rows=ROWS, **options):
    return rebuild(model, path, tuning=demur.tune(model, rows, **options))


@pytest.mark.parametrize(
    "prices",
    [
        {"review_price": 40, "stake_column": "amount"},
        {"review_price": 5, "mistake_price": 100},
        {"review_price": 5, "stake_column": "amount", "reviewer_error": 0.1},
    ],
)
@pytest.mark.parametrize("max_error", [0.06, 0.3])
def test_a_guarantee_only_makes_a_priced_policy_stricter(model_path, tmp_path, prices, max_error):
    priced = rebuild(model_path, tmp_path / "priced.onnx", **prices)
    model = tuned(priced, tmp_path / "tuned.onnx", max_error=max_error)
    before, after = priced.predict(ROWS), model.predict(ROWS)
    assert (after.rejected == before.rejected | (after.confidence <= 1 - model.card.cost)).all()
    first = demur.evaluate(model, ROWS).costs[0]
    assert first.reject_rate == pytest.approx(after.rejected.mean())
    assert 1 - first.accepted_accuracy < max_error
    assert model.card.format == (2 if "stake_column" in prices else 1)


def test_like_keeps_no_tuned_cost(model_path, claims_csv, tmp_path):
    model = tuned(model_path, tmp_path / "tuned.onnx", max_error=0.06)
    assert model.card.cost != fit(claims_csv, like=model).card.cost == 0.2


def test_a_target_that_the_commonest_class_meets_loosens_nothing(tmp_path, caplog):
    x = np.random.default_rng(0).normal(size=(4000, 2))
    rows = [{"x": a, "kind": "fraud" if a + b / 2 > 2.3 else "fine"} for a, b in x]
    trained = fit(rows[:2000], "kind", cost=0.1, preset="fast")
    assert demur.tune(trained, rows[2000:], max_error=0.05).cost == 0.1
    assert "Always answering 'fine' would meet this target" in caplog.text


@pytest.mark.parametrize("max_error", [{"pay": 0.05}, [0.12, "pay=0.05"], ["deny=0.2", "pay=0.05"]])
def test_a_class_gets_its_own_cost_in_the_graph(model_path, tmp_path, max_error):
    model = tuned(model_path, tmp_path / "tuned.onnx", max_error=max_error)
    decided, card = model.predict(ROWS), model.card
    costs = [min(card.cost, card.class_costs.get(guess, 1)) for guess in decided.best_guess]
    assert decided.cost == pytest.approx(costs)
    assert (decided.rejected == (decided.confidence <= 1 - decided.cost)).all()
    classes = {each.name: each for each in demur.evaluate(model, ROWS).costs[0].classes}
    assert classes["pay"].precision > 0.95
    assert classes["pay"].accepted_as == (decided.prediction == "pay").sum() > 100
    assert card.guarantee.class_errors["pay"] == 0.05
    void = rebuild(model, tmp_path / "void.onnx", prior={"pay": 0.5}).card
    assert void.class_costs == model.card.class_costs
    assert void.steered_class_errors == model.card.guarantee.class_errors
    assert rebuild(model, tmp_path / "void.onnx", cost=0.31).card.class_costs == {}


def test_the_summary_and_the_response_say_whether_the_guarantee_covers_a_row(model_path, tmp_path):
    model = tuned(model_path, path := tmp_path / "tuned.onnx", max_error=0.1)
    rows = [ROWS[0] | {"c": cost} for cost in (model.card.cost, 0.9)]
    assert demur.score(model, rows, tmp_path / "out.csv", cost_column="c").outside_guarantee == 1
    with in_process(path) as server:

        def covered(**options):
            return [each["guaranteed"] for each in server.predict(ROWS[:2], **options)["results"]]

        assert (covered(), covered(cost=[model.card.cost, 0.9])) == ([True] * 2, [True, False])
        assert server.http.put("/cost", json={"cost": 0.9}).json()["guaranteed"] is False
        assert covered() == [False, False]


def test_rows_in_two_training_tables_are_still_recognised(caplog):
    history = claims(600)
    answers = [row | {"outcome": "pay"} for row in history[:60]] + history[60:400]
    trained = fit([history, answers], "outcome", preset="fast")
    for seen in history, history[:400]:
        with pytest.raises(InputError, match="the model has seen them"):
            demur.tune(trained, seen, max_error=0.3, shortlist=0.8)


def test_the_weights_of_exported_answers_undo_their_selection(model_path):
    rejected = demur.load(model_path).predict(ROWS).rejected
    answered = [
        row | {"decision_id": f"d{at}", "weight": 1 if rejected[at] else 10}
        for at, row in enumerate(ROWS)
        if rejected[at] or at % 10 == 0
    ]
    whole, weighted = (demur.evaluate(model_path, rows) for rows in (ROWS, answered))
    assert weighted.weight == "weight"
    assert weighted.costs[0].reject_rate == pytest.approx(whole.costs[0].reject_rate, abs=0.03)
    assert weighted.aurc == pytest.approx(whole.aurc, abs=0.03)
    cost = demur.tune(model_path, answered, max_reject=0.3).cost
    assert demur.load(model_path).predict(ROWS, cost).rejected.mean() == pytest.approx(
        0.3, abs=0.05
    )
    assert demur.tune(model_path, answered, max_error=0.25).guarantee.rows < 400


def dated(kind):
    rng, rows = np.random.default_rng(0), []
    for day in range(150):
        shift = {"days": 2 * rng.normal(), "time": 4 * day / 150 - 2, None: 0}[kind]
        for x, noise in rng.normal(size=(20, 2)):
            label = "yes" if x + shift + 0.3 * noise > 0 else "no"
            rows.append({"filed": str(date(2024, 1, 1) + timedelta(day)), "x": x, "label": label})
    return rows


@pytest.mark.parametrize("kind", [None, "days", "time"])
def test_training_finds_out_whether_dates_matter(tmp_path, kind):
    rows, held = dated(kind), tmp_path / "held.csv"
    trained = fit(
        write_csv(tmp_path / "rows.csv", rows), "label", preset="fast", holdout=(0.3, held)
    )
    assert trained.card.period.matters == kind
    days = {row["filed"] for row in read_csv(held)}
    assert len(days) == (pytest.approx(45, abs=2) if kind else pytest.approx(150, abs=2))
    assert (min(days) > trained.card.period.last) == (kind == "time")
    if kind == "days":
        with pytest.raises(InputError, match="days that each have their own error"):
            demur.tune(trained, held, max_error=0.1)
        assert fit(rows, "label", preset="fast", shuffle=True).card.validation.split == "random"
