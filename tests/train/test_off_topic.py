"""Texts that are about the same things as training's, and fit none of its classes."""

import numpy as np
import pytest
import torch
from encoders import FILLERS, TOPICS, tiny_encoder

from demur.export import to_onnx
from demur.train import fit

THINGS = TOPICS["billing"] + TOPICS["delivery"]
FAULTS = [*TOPICS["repair"], "tide", "planet", "winter", "piano"]
PAIRS = [(a, b) for a in range(8) for b in range(8)]
KNOWN = [(a, b) for a, b in PAIRS if (a - b) % 8 < 3]
UNSEEN = [pair for pair in PAIRS if pair not in KNOWN]


def requests(pairs, n_each, seed=0):
    """A class is a thing with a fault. Unseen pairs use only words that training knows."""
    rng = np.random.default_rng(seed)
    return [
        {"text": " ".join([*rng.choice(FILLERS, 2), THINGS[a], FAULTS[b]]), "y": f"c{a}{b}"}
        for a, b in pairs
        for _ in range(n_each)
    ]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    encoder = tiny_encoder(tmp_path_factory.mktemp("encoder"))
    return fit(requests(KNOWN, 8), "y", preset="fast", text_model=encoder)


@pytest.fixture(scope="module")
def model(trained, tmp_path_factory):
    return to_onnx(trained, tmp_path_factory.mktemp("off_topic") / "model.onnx")


def without_doubt(trained, model, rows):
    encoded = trained._encoding.encode(model._runner.reader.from_records(rows))
    with torch.no_grad():
        return trained._scorer.scorer.scores(encoded).softmax(1).numpy()


def test_an_unseen_class_loses_confidence_and_a_known_one_keeps_it(trained, model):
    kept = {}
    for name, pairs in ("known", KNOWN), ("unseen", UNSEEN):
        rows = requests(pairs, 3, seed=1)
        before, after = without_doubt(trained, model, rows), model.predict(rows).probabilities
        np.testing.assert_array_equal(after.argmax(1), before.argmax(1))
        np.testing.assert_allclose(after.sum(1), 1, atol=1e-5)
        kept[name] = np.median(after.max(1) / before.max(1))
    assert kept["known"] > 0.95
    assert kept["unseen"] < 0.5


def test_an_empty_text_is_not_doubted(trained, model):
    rows = [{"text": ""}]
    expected = without_doubt(trained, model, rows)
    np.testing.assert_allclose(model.predict(rows).probabilities, expected, atol=1e-4)


def test_the_card_states_the_assumed_share(model):
    assert 0.07 < model.card.training.choices["off_topic_share"] <= 0.1


def test_the_encoder_reads_only_the_new_lines_of_an_email(model):
    new, old = (row["text"] for row in requests(KNOWN[::12], 1))
    texts = [new, f"{new}\n\nAnn wrote:\n> {old}\n> {old}", new.replace(" ", "\n")]
    probabilities = model.predict([{"text": text} for text in texts]).probabilities
    np.testing.assert_allclose(probabilities, probabilities[[0, 0, 0]], atol=1e-5)
