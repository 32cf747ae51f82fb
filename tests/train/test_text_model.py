"""A pretrained encoder in the blend and in the graph."""

import json
import os
import subprocess
import sys
from itertools import chain

import numpy as np
import onnx
import pytest
from encoders import FILLERS, TOPICS, tickets, tiny_encoder
from onnxruntime import InferenceSession
from safetensors.torch import load_file, save_file
from support import write_csv
from transformers import AutoTokenizer

import demur
from demur import InputError
from demur.columns.inputs import Inputs
from demur.export import rebuild, to_onnx
from demur.train import fit
from demur.train._text_model.pretrained import Pretrained
from demur.train._text_model.source import RECOMMENDED

FRESH = tickets(60, seed=1)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def path(encoder, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    fit(tickets(300), "team", preset="fast", text_model=encoder, output=path)
    return path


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


def test_a_row_whose_words_training_never_saw_leans_on_the_encoder(tmp_path):
    """This encoder gives each Cyrillic word the vector of the word that it stands for."""
    words = [*chain(*TOPICS.values()), *FILLERS]
    foreign = {word: f"ж{chr(0x430 + at)}ю" for at, word in enumerate(words)}
    folder = tiny_encoder(tmp_path / "encoder", "xlm-roberta", added=foreign.values())
    ids = AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids
    weights = load_file(folder / "model.safetensors")
    vectors = weights["embeddings.word_embeddings.weight"]
    vectors[ids(list(foreign.values()))] = vectors[ids([f"▁{word}" for word in words])]
    save_file(weights, folder / "model.safetensors")

    rows = [{"body": f"{row['body']} please help", "team": row["team"]} for row in tickets(150)]
    trained = fit(rows[60:], "team", preset="fast", text_model=folder)
    texts = [row["body"] for row in rows[:60]]
    translated = [" ".join(foreign[word] for word in text.split()) for text in texts]
    model = to_onnx(trained, tmp_path / "model.onnx")
    decided = model.predict([{"body": text} for text in translated], 0.2)
    assert np.mean(decided.prediction == [row["team"] for row in rows[:60]]) > 0.75

    in_english = trained._encoding.encode(Inputs(np.empty((60, 0)), np.array([texts], object).T))
    alone = trained._scorer.encoder_alone.scores(in_english).softmax(1)
    np.testing.assert_allclose(decided.probabilities, alone, atol=1e-4)
    blended = trained._scorer.blend.scores(in_english).softmax(1)
    found = model.predict([{"body": text} for text in texts]).probabilities
    np.testing.assert_allclose(found, blended, atol=1e-4)

    # The two have the same vectors, and only the translation gets a discount on its distance.
    (topic,) = trained._topics
    session = InferenceSession(tmp_path / "model.onnx")
    cells = np.array([texts + translated], object).T
    (novelty,) = session.run(["novelty"], {"categories": cells, "cost": np.float32([0.2])})
    own, other = (topic.typical + novelty * (topic.limit - topic.typical)).reshape(2, -1)
    assert (other > topic.typical + 1e-6).any()
    np.testing.assert_allclose(other, np.maximum(0.9 * own, topic.typical), atol=1e-5)


def test_reasons_and_export_options_keep_working(path, tmp_path):
    changed = rebuild(path, tmp_path / "a.onnx", prior={"repair": 0.5}, always_review=["age > 9"])
    assert changed.predict(FRESH[:5], explain=1).because[0][0].column == "body"
    numeric = rebuild(path, tmp_path / "b.onnx", numeric_only=True)
    assert numeric.predict(FRESH).confidence.max() < 0.9


def test_like_finds_the_same_weights_from_any_folder_or_else_refuses(tmp_path, monkeypatch):
    folder = tiny_encoder(tmp_path / "models" / "encoder")
    monkeypatch.chdir(tmp_path)
    first = fit(tickets(60), "team", preset="fast", text_model="models/encoder")
    assert first.card.training.options["text_model"] == str(folder)

    monkeypatch.chdir(folder)
    second = fit(tickets(60, seed=2), like=first).card.training
    assert second.choices["share_text_model"] > 0
    assert second.text_model_revision == first.card.training.text_model_revision

    tiny_encoder(folder, added=["newer"])
    with pytest.raises(InputError, match="its weights have changed"):
        fit(tickets(60), like=first)
    named_again = fit(tickets(60), like=first, text_model=folder).card.training
    assert named_again.text_model_revision != second.text_model_revision


def test_training_refuses_an_encoder_that_the_graph_does_not_reproduce(tmp_path):
    folder = tiny_encoder(tmp_path, "xlm-roberta")
    settings = json.loads((folder / "tokenizer.json").read_text())
    settings["normalizer"] = {"type": "Replace", "pattern": {"String": "parcel"}, "content": "!"}
    (folder / "tokenizer.json").write_text(json.dumps(settings))
    with pytest.raises(InputError, match=r"cannot reproduce it. For the text '.*parcel"):
        fit(tickets(60), "team", preset="fast", text_model=folder)


def test_the_best_preset_fine_tunes_it(encoder, tmp_path):
    rows = [{"body": row["body"], "team": row["team"]} for row in tickets(60)]
    trained = fit(rows, "team", preset="best", text_model=encoder)
    tuned = trained._scorer.encoder_alone.members[0].source.embedder.transformer
    frozen = Pretrained.open(encoder).embedder.transformer
    assert not np.allclose(tuned.layers[0].query[0], frozen.layers[0].query[0], atol=1e-4)
    guesses = to_onnx(trained, tmp_path / "model.onnx").predict(FRESH).best_guess
    assert np.mean(guesses == [row["team"] for row in FRESH]) > 0.9


def test_it_needs_a_text_column(encoder):
    with pytest.raises(InputError, match="needs a text column"):
        fit(tickets(50), "team", text_model=encoder, ignore=["title", "body"])


@pytest.mark.skipif("CI" not in os.environ, reason="it downloads a model")
def test_the_recommended_encoder_knows_words_that_training_never_saw(tmp_path):
    rows = [{"body": row["body"], "team": row["team"]} for row in tickets(90)]
    model = to_onnx(fit(rows, "team", preset="fast", text_model=RECOMMENDED), tmp_path / "m.onnx")
    unseen = ["I want my money back", "the package was never delivered", "the screen is shattered"]
    guesses = model.predict([{"body": text} for text in unseen]).best_guess
    assert guesses.tolist() == ["billing", "delivery", "repair"]
