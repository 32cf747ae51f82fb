"""`demur.export.rebuild`."""

import numpy as np
import pytest
from support import claims

import demur
from demur import InputError
from demur._card import demur_version
from demur.export import rebuild

CLASSES = ["deny", "inspect", "pay"]
PRICES = [
    {
        "actual": actual,
        "predicted": guess,
        "price": 500 if (actual, guess) == ("deny", "pay") else 20,
    }
    for actual in CLASSES
    for guess in CLASSES
    if actual != guess
]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def test_options_keep_their_values_and_are_not_applied_twice(model_path, out):
    options = {"adapt_to": claims(300, seed=1), "cost_matrix": PRICES, "cost": 0.02}
    first = rebuild(model_path, out, reject_label="review", unfamiliar="accept", **options)
    assert rebuild(out, out, **options).content_hash == first.content_hash
    assert rebuild(out, out, cost=0.01).card == first.card.model_copy(
        update={"cost": 0.01, "parent": first.content_hash}
    )
    assert demur.load(out).predict(claims(1), cost=0).prediction.tolist() == ["review"]


def test_the_training_prior_undoes_an_adjustment(model_path, out):
    model = demur.load(model_path)
    adjusted = rebuild(model, out, prior={"inspect": 0.9}).card
    assert adjusted.adjusted_prior[1] == pytest.approx(0.9)
    ratios = np.array(adjusted.adjusted_prior) / adjusted.class_prior
    assert ratios[0] == pytest.approx(ratios[2])
    trained = dict(zip(CLASSES, model.card.class_prior, strict=True))
    restored = rebuild(out, out, prior=trained)
    assert restored.card.model_copy(update={"parent": None}) == model.card.model_copy(
        update={"demur_version": demur_version()}
    )
    rows = claims(50, seed=1)
    assert (restored.predict(rows).confidence == model.predict(rows).confidence).all()


def test_adapting_finds_the_new_shares_and_lowers_the_risk(model_path, out):
    rows = [
        row
        for i, row in enumerate(claims(9000, seed=2))
        if row["outcome"] == "inspect" or i % 12 == 0
    ]
    unlabelled = [{name: row[name] for name in row if name != "outcome"} for row in rows]
    adapted = rebuild(model_path, out, adapt_to=unlabelled)
    share = np.mean([row["outcome"] == "inspect" for row in rows])
    assert adapted.card.adjusted_prior[1] == pytest.approx(share, abs=0.1)
    (result,) = demur.evaluate(adapted, rows, cost=0.2, against=model_path).costs
    assert result.against.risk_difference_interval[1] < 0


def test_a_matrix_avoids_the_dear_mistake_and_prices_the_risk(model_path, out):
    rows = claims(2000, seed=3)
    priced = rebuild(model_path, out, cost_matrix=PRICES, cost=0.02)
    price = {(row["actual"], row["predicted"]): row["price"] for row in PRICES} | {
        (c, "reject"): 10 for c in CLASSES
    }
    answers = zip(rows, priced.predict(rows).prediction, strict=True)
    bill = np.mean([price.get((row["outcome"], answer), 0) for row, answer in answers])
    (result,) = demur.evaluate(priced, rows, cost=0.02, against=model_path).costs
    assert result.risk * 500 == pytest.approx(bill)
    assert result.against.risk_difference < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost_matrix": PRICES}, "needs --cost"),
        (
            {"cost_matrix": PRICES[1:], "cost": 0.1},
            "missing 1, such as actual 'deny', predicted 'inspect'",
        ),
        ({"cost_matrix": PRICES * 2, "cost": 0.1}, "row 7: .* twice"),
        ({"cost_matrix": [PRICES[0] | {"price": -1}], "cost": 0.1}, "at least 0"),
        ({"cost_matrix": [PRICES[0] | {"predicted": "deny"}], "cost": 0.1}, "price 0"),
        ({"prior": {"denny": 0.5}}, "Did you mean 'deny'"),
        ({"prior": {"deny": 0.7, "pay": 0.6}}, "sum to less than 1"),
        ({"prior": dict.fromkeys(CLASSES, 0.2)}, "sum to 1"),
        ({"prior": {"deny": 0.5}, "adapt_to": claims(5)}, "not both"),
        ({"reject_label": "pay"}, "not a class"),
        ({"cost": 3}, "between 0 and 1"),
    ],
)
def test_a_bad_option_is_refused_and_nothing_is_written(model_path, out, options, message):
    with pytest.raises(InputError, match=message):
        rebuild(model_path, out, **options)
    assert not out.exists()


@pytest.mark.parametrize("options", [{"cost": 0.3}, {"prior": {"pay": 0.5}}])
def test_a_tied_model_keeps_its_cost_and_its_prior(model_with, out, options):
    with pytest.raises(InputError, match="ties it to cost"):
        rebuild(model_with("ova-hinge"), out, **options)
