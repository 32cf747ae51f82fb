"""Real exports from scikit-learn, LightGBM, XGBoost and torch."""

import shutil

import numpy as np
import onnx
import pytest
import sources
import torch
from support import read_csv, run_demur

import demur
from demur import InputError
from demur.export import rebuild, wrap
from demur.export.graph.stage import opset_of

MAKERS = [
    sources.forest,
    sources.binary_forest,
    sources.forest_without_zipmap,
    sources.tree,
    sources.linear_svm,
    sources.binary_svm,
    sources.float64_regression,
    sources.pipeline,
    sources.odd_pipeline,
    sources.lightgbm,
    sources.binary_lightgbm,
    sources.xgboost,
    sources.binary_xgboost,
    sources.torch_network,
    sources.torch_single_logit,
]
each_source = pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.__name__)


@pytest.mark.parametrize("maker", [maker for maker in MAKERS if maker != sources.linear_svm])
def test_every_best_guess_is_the_librarys_own(maker, source_from, wrapped_from):
    source = source_from(maker)
    rows = source.rows(1500, 3)
    decisions = demur.load(wrapped_from(maker)).predict(rows)
    assert decisions.best_guess.tolist() == source.guess(rows).tolist()
    assert set(decisions.reason) <= {"", "uncertain"}


def test_a_source_that_needs_a_bias_makes_fewer_mistakes_with_it(source_from, wrapped_from):
    source = source_from(sources.linear_svm)
    rows = source.rows(3000, 3)
    guesses = demur.load(wrapped_from(sources.linear_svm)).predict(rows).best_guess
    assert np.mean(guesses != rows.outcome) < np.mean(source.guess(rows) != rows.outcome)


@each_source
def test_the_confidence_is_about_the_accuracy_on_new_rows(maker, source_from, wrapped_from):
    rows = source_from(maker).rows(3000, 3)
    decisions = demur.load(wrapped_from(maker)).predict(rows)
    accuracy = np.mean(decisions.best_guess == rows.outcome)
    assert decisions.confidence.mean() == pytest.approx(accuracy, abs=0.05)


@each_source
def test_the_opset_is_kept_from_17_on_and_else_upgraded(maker, source_from, wrapped_from):
    imports = onnx.load(source_from(maker).path).opset_import
    theirs = max((entry.version for entry in imports if not entry.domain), default=0)
    assert opset_of(onnx.load(wrapped_from(maker))) == max(theirs, 17)


@each_source
def test_no_rows_give_no_decisions(maker, source_from, wrapped_from):
    rows = source_from(maker).rows(5, 3)
    assert len(demur.load(wrapped_from(maker)).predict(rows[:0])) == 0


@pytest.mark.parametrize("maker", [sources.lightgbm, sources.tree], ids=["lightgbm", "tree"])
def test_calibration_lowers_the_risk_of_an_overconfident_source(
    maker, source_from, wrapped_from, tmp_path, caplog
):
    source = source_from(maker)
    unchecked = wrap(source.path, tmp_path / "model.onnx", columns=sources.NUMBERS)
    assert "confidence is unchecked" in caplog.text
    assert (unchecked.card.class_prior, unchecked.card.validation) == (None, None)
    rows = source.rows(3000, 3)

    def risk(model):
        decisions = model.predict(rows, cost=0.05)
        return np.where(decisions.rejected, 0.05, decisions.best_guess != rows.outcome).mean()

    assert risk(demur.load(wrapped_from(maker))) < risk(unchecked)


def test_probabilities_of_exactly_0_and_1_pass_unchanged_without_calibration(source_from, tmp_path):
    source = source_from(sources.tree)
    model = wrap(source.path, tmp_path / "model.onnx", columns=sources.NUMBERS)
    decisions = model.predict(source.rows(100, 3), cost=0.001)
    assert not decisions.rejected.any()
    assert np.allclose(np.sort(decisions.probabilities), [0, 0, 1], atol=1e-9)


def test_a_pipeline_gets_the_tables_own_column_names(wrapped_from):
    card = demur.load(wrapped_from(sources.pipeline)).card
    assert (card.numbers, card.categories) == (["amount (EUR)", "age"], ["region", "channel"])
    assert (card.interface, card.target, card.classes) == ("table", "outcome", sources.CLASSES)
    assert card.data_hash
    assert sum(card.class_prior) == pytest.approx(1)


def test_a_column_that_the_pipeline_drops_is_not_read(tmp_path):
    source = sources.pipeline(tmp_path / "source.onnx", categories=["region"])
    rows = source.rows(600, 2).drop(columns="channel")
    model = wrap(source.path, tmp_path / "model.onnx", calibration=rows, target="outcome")
    assert model.card.categories == ["region"]


def test_a_category_that_only_the_source_knows_is_familiar(source_from, tmp_path):
    source = source_from(sources.pipeline)
    rows = source.rows(1500, 2)
    is_rare = (rows.region == "île") | (rows.channel == "")
    model = wrap(source.path, tmp_path / "m.onnx", calibration=rows[~is_rare], target="outcome")
    assert "île" in model.card.known_categories["region"]
    decisions = model.predict(rows[is_rare])
    assert "unfamiliar" not in decisions.reason
    assert decisions.best_guess.tolist() == source.guess(rows[is_rare]).tolist()


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ({"region": "moon"}, "unfamiliar"),
        ({"region": None}, "unfamiliar"),
        ({"band": None}, "unfamiliar"),
        ({"band": 6}, "uncertain"),
        ({"band": 5.5}, "uncertain"),
    ],
)
@pytest.mark.parametrize("calibrated", [True, False])
def test_a_row_on_which_the_source_would_raise_is_rejected_alone(
    cell, reason, calibrated, source_from, wrapped_from, tmp_path
):
    source, path = source_from(sources.odd_pipeline), tmp_path / "model.onnx"
    row = source.rows(1, 3).drop(columns="outcome").iloc[0].to_dict()
    if calibrated:
        model = demur.load(wrapped_from(sources.odd_pipeline))
    else:
        model = wrap(source.path, path, columns=list(row))
    decisions = model.predict([row, row | cell], cost=1)
    assert decisions.reason.tolist() == ["", reason]
    lenient = rebuild(model, path, unfamiliar="accept").predict([row, row | cell], cost=1)
    assert lenient.rejected.tolist() == [False, True]


def test_a_missing_number_is_rejected_only_if_the_source_cannot_take_one(source_from, tmp_path):
    row, names = [{"amount": 120, "age": None}], {"classes": sources.CLASSES}
    for maker, rejected in ((sources.xgboost, False), (sources.torch_network, True)):
        model = wrap(source_from(maker).path, tmp_path / "m.onnx", columns=list(row[0]), **names)
        assert model.predict(row, cost=1).rejected.tolist() == [rejected]


def test_a_number_far_from_the_calibration_rows_is_unfamiliar(wrapped_from):
    decisions = demur.load(wrapped_from(sources.forest)).predict([{"amount": 5e5, "age": 40}])
    assert (decisions.reason[0], decisions.confidence[0]) == ("unfamiliar", 0)


def test_a_torch_export_becomes_one_file_without_local_paths(source_from, wrapped_from, tmp_path):
    source = source_from(sources.torch_network)
    assert source.path.with_suffix(".onnx.data").stat().st_size
    assert b"site-packages" in source.path.read_bytes()
    moved = shutil.copy(wrapped_from(sources.torch_network), tmp_path / "alone.onnx")
    assert b"site-packages" not in moved.read_bytes()
    assert len(demur.load(moved).predict(source.rows(7, 3))) == 7


def test_weights_that_were_left_behind_are_named(source_from, tmp_path):
    alone = shutil.copy(source_from(sources.torch_network).path, tmp_path)
    with pytest.raises(InputError, match="weights in another file"):
        wrap(alone, tmp_path / "model.onnx", columns=sources.NUMBERS, classes=sources.CLASSES)


def test_classes_in_another_order_than_the_sorted_one_are_not_guessed(source_from, tmp_path):
    source, path = source_from(sources.xgboost), tmp_path / "model.onnx"
    rows = source.rows(600, 2).replace({"outcome": {"deny": "refuse"}})
    with pytest.raises(InputError, match=r"suggest 'refuse', 'inspect', 'pay'.*`classes`"):
        wrap(source.path, path, calibration=rows, target="outcome")
    classes = ["refuse", "inspect", "pay"]
    model = wrap(source.path, path, calibration=rows, target="outcome", classes=classes)
    assert model.card.validation.error_rate < 0.4


def test_labels_from_1_that_lack_the_last_class_are_not_taken_for_positions(source_from, tmp_path):
    source = source_from(sources.xgboost)
    rows = source.rows(600, 2).query("outcome != 'pay'")
    rows = rows.assign(outcome=rows.outcome.map({"deny": 1, "inspect": 2}))
    with pytest.raises(InputError, match=r"numbers them from 0.*`classes`"):
        wrap(source.path, tmp_path / "model.onnx", calibration=rows, target="outcome")


def test_labels_that_pandas_wrote_as_floats_are_the_classes(source_from, tmp_path):
    source, path = source_from(sources.xgboost), tmp_path / "rows.csv"
    rows = source.rows(600, 2)
    rows.assign(outcome=rows.outcome.map({"deny": 0, "pay": 2})).to_csv(path, index=False)
    model = wrap(source.path, tmp_path / "model.onnx", calibration=path, target="outcome")
    assert model.card.classes == ["0", "1", "2"]


def test_a_column_does_not_fill_an_input_that_has_anothers_name(source_from, tmp_path):
    source, columns = source_from(sources.pipeline), ["age", "price", "region", "channel"]
    with pytest.raises(InputError, match="'age' stands in the place of 'amount"):
        wrap(source.path, tmp_path / "model.onnx", columns=columns)


@pytest.mark.parametrize("maker", [sources.forest, sources.lightgbm, sources.xgboost])
def test_columns_in_the_right_order_get_no_warning(maker, source_from, tmp_path, caplog):
    source = source_from(maker)
    wrap(source.path, tmp_path / "model.onnx", calibration=source.rows(150, 2), target="outcome")
    assert "`columns`" not in caplog.text


def test_classes_that_the_source_names_keep_its_order(source_from, tmp_path):
    source = source_from(sources.forest)
    names = {"columns": sources.NUMBERS, "classes": sources.CLASSES[::-1]}
    assert wrap(source.path, tmp_path / "model.onnx", **names).card.classes == sources.CLASSES


@pytest.mark.parametrize(
    ("spoil", "warning"),
    [
        (lambda source: source.rows(500, 1), "If it was trained on them"),
        (lambda source: source.rows(600, 2).iloc[:, [1, 0, 2]], "Check the order of `columns`"),
        (lambda source: source.rows(600, 2).query("outcome != 'pay'"), "lack the classes 'pay'"),
        (lambda source: source.rows(600, 2).iloc[:, [1, 0, 2]], "splits 'age', 'amount' at"),
        (lambda source: source.rows(30, 2), "30 rows is rough"),
    ],
)
def test_doubtful_calibration_rows_get_a_warning(spoil, warning, source_from, tmp_path, caplog):
    source = source_from(sources.tree)
    wrap(source.path, tmp_path / "model.onnx", calibration=spoil(source), target="outcome")
    assert warning in caplog.text


def test_the_commands_take_a_wrapped_table_model(source_from, tmp_path):
    source, model = source_from(sources.pipeline), tmp_path / "model.onnx"
    rows, new = tmp_path / "rows.csv", tmp_path / "new.csv"
    source.rows(600, 2).to_csv(rows, index=False)
    source.rows(400, 3).to_csv(new, index=False)
    options = ["--cost", 0.3, "--reject-label", "ask", "--prior", "pay=0.5", "-o", model]
    run_demur("export", source.path, "--calibration", rows, "--target", "outcome", *options)
    assert demur.load(model).card.adjusted_prior[2] == 0.5

    demur.score(model, new, tmp_path / "scored.csv")
    scored = read_csv(tmp_path / "scored.csv")
    assert {row["prediction"] for row in scored} == {*sources.CLASSES, "ask"}
    measured = demur.evaluate(model, new, cost=0.3).costs[0]
    assert measured.reject_rate == np.mean([row["rejected"] == "true" for row in scored])
    cost = demur.tune(model, new, max_reject=0.1).cost
    assert 0.05 < demur.load(model).predict(new, cost).rejected.mean() <= 0.1
    again = run_demur("export", model, "--classes", "a,b,c", "-o", tmp_path / "x.onnx", status=2)
    assert "--classes is for a classifier without a rejector" in again.stderr


def test_an_image_model_keeps_its_input_and_takes_any_number_of_rows(tmp_path, claims_csv):
    torch.manual_seed(0)
    nn, source, path = torch.nn, tmp_path / "images.onnx", tmp_path / "model.onnx"
    network = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(72, 3), nn.LogSoftmax(1))
    images = 5 * torch.randn(300, 1, 8, 8)
    torch.onnx.export(network.eval(), (images[:1],), source, verbose=False)
    with torch.no_grad():
        logits = network(images)
    labels = torch.multinomial((2 * logits).softmax(1), 1).flatten()
    np.savez(tmp_path / "rows.npz", pictures=images, digit=labels)

    model = wrap(source, path, calibration=tmp_path / "rows.npz", target="digit")
    assert (model.card.interface, model.card.classes) == ("tensor", ["0", "1", "2"])
    decisions = model.predict(images.numpy())
    assert decisions.best_guess.tolist() == list(map(str, logits.argmax(1).tolist()))
    assert np.allclose(decisions.probabilities, (2 * logits).softmax(1), atol=0.06)
    assert "Scan" not in {node.op_type for node in onnx.load(path).graph.node}

    images[0, 0, 0, 0], images[1, 0, 0, 0] = np.inf, np.nan
    assert model.predict(images[:3].numpy(), cost=1).rejected.tolist() == [True, True, False]
    with pytest.raises(InputError, match="takes tensors"):
        demur.score(path, claims_csv, tmp_path / "scored.csv")
    with pytest.raises(InputError, match="takes tensors"):
        demur.evaluate(path, claims_csv)
    with pytest.raises(InputError, match=r"arrays, in an \.npz file"):
        wrap(source, path, calibration=claims_csv, target="outcome")


def test_a_token_model_keeps_its_inputs(tmp_path):
    class Reader(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.words = torch.nn.Embedding(20, 8)
            self.attention = torch.nn.MultiheadAttention(8, 2, batch_first=True)

        def forward(self, tokens, mask):
            x = self.words(tokens)
            return (self.attention(x, x, x)[0] * mask[..., None]).sum(1)[:, :2]

    torch.manual_seed(0)
    network, source = Reader().eval(), tmp_path / "tokens.onnx"
    tokens, mask = torch.randint(20, (11, 6)), torch.randint(2, (11, 6))
    torch.onnx.export(network, (tokens[:4], mask[:4]), source, verbose=False)
    model = wrap(source, tmp_path / "model.onnx", classes=["ham", "spam"])
    assert model.card.interface == "tensor"
    decisions = model.predict({"tokens": tokens.numpy(), "mask": mask.numpy()})
    expected = network(tokens, mask).softmax(1).detach()
    assert np.allclose(decisions.probabilities, expected, atol=1e-5)
