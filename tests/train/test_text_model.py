"""A pretrained encoder in the blend and in the graph."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from encoders import tickets, tiny_encoder
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_csv

import demur
from demur import InputError
from demur.export import rebuild, to_onnx
from demur.train import fit
from demur.train._text_model.meaning import Embedder
from demur.train._text_model.pretrained import RECOMMENDED, Pretrained
from demur.train._text_model.tuning import _vectors

FRESH = tickets(60, seed=1)
PIECES = [
    "refund",
    "Parcel",
    "un",
    "able",
    "ing",
    "A",
    "é",
    "e\u0301",
    "中",
    "文",
    "9",
    "😡",
    "\u200b",
]
PIECES += [*" " * 8, *".,'$\n\t\u00a0\u2014", "x" * 60]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def path(encoder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    fit(tickets(300), "team", preset="fast", text_model=encoder, output=path)
    return path


@pytest.fixture(scope="module", params=[("bert", True), ("distilbert", False)], ids=str)
def both(request, tmp_path_factory):
    kind, lower = request.param
    pretrained = Pretrained.open(
        str(tiny_encoder(tmp_path_factory.mktemp(kind), kind, lower=lower))
    )
    return pretrained, Embedder(pretrained.transformer())


def assert_embeds_as_the_library(pretrained, embedder, texts, tolerance):
    cells = np.array(texts, object)
    with torch.no_grad():
        expected = _vectors(pretrained, pretrained.network, cells).numpy()
    np.testing.assert_allclose(embedder.vectors(cells[:, None])[:, 0], expected, atol=tolerance)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=5))
def test_the_graph_embeds_as_the_encoders_own_library_does(both, texts):
    assert_embeds_as_the_library(*both, [*texts, "", "refund parcel " * 200], 0.005)


def test_it_is_one_file_of_standard_operators_that_needs_no_torch(path, tmp_path):
    assert {each.domain for each in onnx.load(path).opset_import} == {"", "ai.onnx.ml"}
    program = (
        "import sys, demur; print(*demur.load(sys.argv[1]).predict(sys.argv[2]).best_guess);"
        "assert not {'torch', 'transformers', 'tokenizers'} & set(sys.modules)"
    )
    rows = write_csv(tmp_path / "rows.csv", FRESH)
    printed = subprocess.check_output([sys.executable, "-c", program, path, rows], text=True)
    assert printed.split() == [row["team"] for row in FRESH]
    assert demur.load(path).card.training.choices["share_text_model"] > 0


def test_a_decision_does_not_depend_on_its_batch(path):
    model = demur.load(path)
    rows = [
        *FRESH[:10],
        FRESH[0] | {"body": "broken " * 100_000},
        FRESH[0] | {"body": "", "title": None},
    ]
    alone = [model.predict([row]).confidence[0] for row in rows]
    np.testing.assert_allclose(model.predict(rows).confidence, alone, atol=1e-5)
    assert len(model.predict([])) == 0


def test_a_text_far_from_every_class_is_unfamiliar_where_its_column_matters(path):
    odd = "tide planet winter piano"
    decided = demur.load(path).predict([FRESH[0] | {"body": odd}, FRESH[0] | {"title": odd}], 1)
    assert decided.reason.tolist() == ["unfamiliar", ""]
    assert decided.detail[0].startswith("column 'body'")


def test_reasons_and_export_options_keep_working(path, tmp_path):
    changed = rebuild(path, tmp_path / "a.onnx", prior={"repair": 0.5}, always_review=["age > 9"])
    assert changed.predict(FRESH[:5], explain=1).because[0][0].column == "body"
    numeric = rebuild(path, tmp_path / "b.onnx", numeric_only=True)
    assert numeric.predict(FRESH).confidence.max() < 0.9


def test_like_keeps_the_text_model(path):
    assert "share_text_model" in fit(tickets(100, seed=2), like=path).card.training.choices


def test_the_best_preset_fine_tunes_it(encoder, tmp_path):
    rows = [{"body": row["body"], "team": row["team"]} for row in tickets(60)]
    trained = fit(rows, "team", preset="best", text_model=encoder)
    tuned = trained._scorer.rest.members[-1].source.embedder.transformer
    frozen = Pretrained.open(str(encoder)).transformer()
    assert not np.allclose(tuned.layers[0].query[0], frozen.layers[0].query[0], atol=1e-4)
    guesses = to_onnx(trained, tmp_path / "model.onnx").predict(FRESH).best_guess
    assert np.mean(guesses == [row["team"] for row in FRESH]) > 0.9


def test_what_cannot_work_is_refused_with_its_cause(encoder, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "roberta"}')
    with pytest.raises(InputError, match="its architecture is roberta"):
        fit(tickets(50), "team", text_model=tmp_path)
    with pytest.raises(InputError, match="cannot be opened"):
        fit(tickets(50), "team", text_model=tmp_path / "no" / "such" / "folder")
    with pytest.raises(InputError, match="needs a text column"):
        fit(tickets(50), "team", text_model=encoder, ignore=["title", "body"])


@pytest.mark.skipif("CI" not in os.environ, reason="it downloads a model")
def test_the_recommended_encoder_knows_words_that_training_never_saw(tmp_path):
    pretrained = Pretrained.open(RECOMMENDED)
    texts = [
        "Où est ma carte? I've been charged £12.50 twice…",
        "naïve 北京 😡 #re-order",
        "unaffable",
    ]
    assert_embeds_as_the_library(pretrained, Embedder(pretrained.transformer()), texts, 0.01)
    rows = [{"body": row["body"], "team": row["team"]} for row in tickets(90)]
    model = to_onnx(fit(rows, "team", preset="fast", text_model=RECOMMENDED), tmp_path / "m.onnx")
    unseen = ["I want my money back", "the package was never delivered", "the screen is shattered"]
    guesses = model.predict([{"body": text} for text in unseen]).best_guess
    assert guesses.tolist() == ["billing", "delivery", "repair"]
