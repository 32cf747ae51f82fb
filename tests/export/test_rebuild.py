"""`demur.export.rebuild`."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from cards import with_card
from onnx import TensorProto, helper
from support import claims

import demur
from demur import InputError
from demur.card.schema import demur_version
from demur.export import rebuild
from demur.export.graph.saving import sealed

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
    assert rebuild(out, out, cost=0.01).card == first.card.replace(
        cost=0.01, parent=first.content_hash, lineage=[first.card.parent]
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
    assert restored.card.replace(parent=None, lineage=[]) == model.card.model_copy(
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
        ({"cost_matrix": PRICES}, "needs `cost`"),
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


@pytest.fixture(scope="module")
def tuned(model_path, tmp_path_factory):
    targets = {"max_error": 0.15, "max_reject": 0.6, "shortlist": 0.9}
    tuning = demur.tune(model_path, claims(1000, seed=4), **targets)
    return rebuild(model_path, tmp_path_factory.mktemp("tuned") / "tuned.onnx", tuning=tuning)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prior": {"pay": 0.5}}, "the prior"),
        ({"adapt_to": claims(300, seed=1)}, "the prior"),
        ({"cost_matrix": PRICES, "cost": 0.1}, "the cost matrix"),
        ({"unfamiliar": "accept"}, "unfamiliar rows"),
        ({"cost": 0.45}, "the cost in force"),
    ],
)
def test_a_change_that_voids_the_promises_removes_them_and_says_so(
    tuned, out, caplog, options, cause
):
    card = rebuild(tuned, out, **options).card
    assert (card.guarantee, card.max_reject, card.shortlist) == (None, None, None)
    assert "Removed the guarantee and review budget and shortlist" in caplog.text
    assert cause in caplog.text


def test_a_change_that_decides_the_same_keeps_the_promises(tuned, out, caplog):
    prices = {"review_price": 5, "stake_column": "amount", "cost": tuned.card.cost}
    changed = rebuild(tuned, out, reject_label="ask", unfamiliar="reject", reseal=True, **prices)
    assert changed.card.guarantee == tuned.card.guarantee is not None
    rows = claims(100, seed=5)
    assert (changed.predict(rows).rejected == tuned.predict(rows).rejected).all()
    assert not caplog.text


def test_a_tuning_is_only_for_the_model_as_it_was_tuned(model_path, tuned, out):
    tuning = demur.tune(model_path, claims(100, seed=4), max_reject=0.2)
    with pytest.raises(InputError, match="this tuning is for the model"):
        rebuild(tuned, out, tuning=tuning)
    with pytest.raises(InputError, match="would be void, because the prior"):
        rebuild(model_path, out, tuning=tuning, prior={"pay": 0.5})


def test_resealing_an_edited_file_voids_its_promises(tuned, out):
    graph = onnx.load_from_string(tuned._runner.content)
    graph.doc_string = "edited"
    onnx.save(graph, out)
    with pytest.raises(InputError, match="reseal"):
        rebuild(out, out)
    assert rebuild(out, out, reseal=True).card.guarantee is None
    assert demur.load(out).card.cost == tuned.card.cost


def with_output(model_path, path, source):
    """A copy that has the output `extra`, and card keys, that demur does not know."""
    model = onnx.load(model_path)
    model.graph.node.append(helper.make_node("Neg", [source(model.graph)], ["extra"]))
    model.graph.output.append(helper.make_tensor_value_info("extra", TensorProto.FLOAT, ["rows"]))
    (entry,) = (entry for entry in model.metadata_props if entry.key == "demur")
    card = json.loads(entry.value) | {"owner": {"team": ["risk"]}}
    card["training"]["ticket"] = card["validation"]["costs"][0]["note"] = 7
    entry.value = json.dumps(card)
    path.write_bytes(sealed(model))


def test_unknown_card_keys_and_outputs_are_kept(model_path, out):
    with_output(model_path, out, lambda _: "confidence")
    rebuild(out, out, prior={"pay": 0.5})
    rebuild(out, out, tuning=demur.tune(out, claims(100, seed=4), max_reject=0.2))
    session = onnxruntime.InferenceSession(out)
    card = json.loads(session.get_modelmeta().custom_metadata_map["demur"])
    assert card["owner"] == {"team": ["risk"]}
    assert card["training"]["ticket"] == card["validation"]["costs"][0]["note"] == 7
    row = {"numbers": [[300.0, 30.0]], "categories": [["north", "1"]], "cost": [0.1]}
    confidence, extra = session.run(["confidence", "extra"], row)
    assert extra == -confidence < 0
    rebuild(out, out, numeric_only=True)
    assert onnxruntime.InferenceSession(out).get_outputs()[-1].name == "extra"


def test_an_output_that_cannot_be_kept_is_refused(model_path, out):
    def inside_the_rejector(graph):
        return next(node.input[2] for node in graph.node if node.output == ["confidence"])

    with_output(model_path, out, inside_the_rejector)
    before = out.read_bytes()
    with pytest.raises(InputError, match="outputs that demur does not know, 'extra'"):
        rebuild(out, out, prior={"pay": 0.5})
    assert out.read_bytes() == before


def test_an_adaptation_of_biased_probabilities_is_refused_without_labels(model_path, tmp_path, out):
    # As with class weights: the scores assume other shares than the card has.
    biased = with_card(model_path, tmp_path / "biased.onnx", class_prior=[0.495, 0.01, 0.495])
    rows = [{name: row[name] for name in row if name != "outcome"} for row in claims(2000, seed=6)]
    with pytest.raises(InputError, match="do not fit its rows: they imply"):
        rebuild(biased, out, adapt_to=rows)
    assert not out.exists()


def test_an_adaptation_that_its_labels_contradict_is_refused(model_path, out):
    # Ages have drifted, and the classes have not followed.
    rows = [row | {"age": 65 + at % 15} for at, row in enumerate(claims(1000, seed=7))]
    with pytest.raises(InputError, match="do not fit its rows"):
        rebuild(model_path, out, adapt_to=rows)
