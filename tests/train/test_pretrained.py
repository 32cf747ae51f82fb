"""Opening an encoder, and reading texts in the graph as its own library does."""

import json
import os
import shutil
import unicodedata

import numpy as np
import pytest
import torch
from encoders import declare, tiny_encoder
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken

from demur import InputError
from demur.export.graph.stage import ML_DOMAIN, ML_OPSET, STRING_OPSET, Stage
from demur.runtime.runner import open_session
from demur.train._text_model.pretrained import Pretrained
from demur.train._text_model.source import MULTILINGUAL, RECOMMENDED, Source

ADDED = ["Credit Card", "credit", "e-mail", AddedToken("[ORDER]", normalized=False)]
PARTS = ["refund", "Parcel", "un", "able", "ing", "A", "é", "e\u0301", "中", "文", "9", "😡"]
PARTS += ["환불", unicodedata.normalize("NFD", "환불"), "\ufb01", "\uff21", "\u200b", "\U000e0067"]
PARTS += ["credit card", "Credit Card", "credit", "e-mail", "[ORDER]", "[order]", "[SEP]", "<pad>"]
PARTS += [*" " * 8, *".,'$!!\n\t\u00a0\u2014", "x" * 51]
TEXTS = ["refund my invoice", "the Parcel<pad> [UNK] is unable", "환불 中文!", "tide help " * 200]
MEAN = "Pooling", {"pooling_mode_mean_tokens": True}


@pytest.fixture(scope="module", params=["bert", "distilbert", "mpnet", "xlm-roberta"])
def pretrained(request, tmp_path_factory):
    kind = request.param
    folder = tiny_encoder(tmp_path_factory.mktemp(kind), kind, lower=kind == "bert", added=ADDED)
    # At their first values, positions and attention are too weak for a mistake in them to show.
    weights = load_file(folder / "model.safetensors")
    for name in weights:
        if "position_emb" in name or "relative_attention" in name:
            weights[name] *= 40
        elif "attention" in name and weights[name].ndim == 2:
            weights[name] *= 6
    save_file(weights, folder / "model.safetensors")
    return Pretrained.open(folder)


@pytest.fixture(scope="module")
def graph_tokens(pretrained):
    return tokenising(pretrained)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"), lower=False)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "encoder")


def tokenising(pretrained):
    """Return a function from texts to the tokens that the graph gives each."""
    stage = Stage("tokens", STRING_OPSET)
    outputs = map(helper.make_empty_tensor_value_info, pretrained.tokenizer.write(stage, "cells"))
    cells = helper.make_tensor_value_info("cells", TensorProto.STRING, [None])
    graph = helper.make_graph(stage.nodes, "tokens", [cells], outputs, stage.constants)
    opsets = [helper.make_opsetid("", STRING_OPSET), helper.make_opsetid(ML_DOMAIN, ML_OPSET)]
    model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
    session = open_session(model.SerializeToString(), "the tokenizer")

    def tokens_of(texts):
        tokens, counts = session.run(None, {"cells": np.array(texts, object)})
        return [each.tolist() for each in np.split(tokens, counts.cumsum())[:-1]]

    return tokens_of


def library_tokens(pretrained, texts):
    return pretrained.library_tokenizer(texts, add_special_tokens=False)["input_ids"]


def graph_vectors(pretrained, texts):
    return pretrained.embedder.vectors(np.array(texts, object)[:, None])[:, 0]


def token_vectors(pretrained, text, max_tokens=128):
    """Return [tokens, width] from the transformers library alone."""
    tokens = pretrained.library_tokenizer(text, truncation=True, max_length=max_tokens)
    with torch.no_grad():
        return pretrained.network(torch.tensor([tokens["input_ids"]])).last_hidden_state[0]


def assert_vectors_are(pretrained, texts, expected):
    """Both in scoring and in fine-tuning. A missing text has zeros."""
    expected = torch.nn.functional.normalize(torch.stack([*expected, 0 * expected[0]]))
    np.testing.assert_allclose(graph_vectors(pretrained, [*texts, "NA"]), expected, atol=0.01)
    with torch.no_grad():
        in_tuning = pretrained.library_vectors(pretrained.network, [*texts, "NA"])
    np.testing.assert_allclose(in_tuning, expected, atol=1e-5)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=12).map("".join), max_size=6))
def test_the_graph_gives_the_tokens_of_the_encoders_own_tokenizer(pretrained, graph_tokens, texts):
    texts = [*texts, "my credit", "card", "".join(PARTS), "x" * 100, "x" * 101, "!" * 7]
    read = list(map(pretrained.tokenizer.beginning, texts))
    assert graph_tokens(texts) == library_tokens(pretrained, read)


def test_the_beginning_of_any_text_is_read(pretrained, graph_tokens):
    texts = ["中文,refund," * 20_000, "refund\nparcel\n" * 20_000, " " * 900 + "my refund " * 900]
    for found, text in zip(graph_tokens(texts), texts, strict=True):
        assert found[:30] == library_tokens(pretrained, text[:2000])[:30]


def test_each_architecture_gives_the_librarys_vectors(pretrained):
    # The other two keep their first two positions for padding.
    limit = 128 if pretrained.network.config.model_type in ("bert", "distilbert") else 126
    expected = [token_vectors(pretrained, text, limit).mean(0) for text in TEXTS]
    assert_vectors_are(pretrained, TEXTS, expected)


def test_the_declared_prompt_pooling_and_layers_are_followed(folder):
    modules = [
        ("Pooling", {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}),
        ("Normalize", {}),
        ("Dense", {"activation_function": "torch.nn.modules.activation.Tanh", "bias": True}),
    ]
    model = {"prompts": {"a": "help: ", "b": "tide "}, "default_prompt_name": "a"}
    declare(folder, *modules, network={"max_seq_length": 9, "do_lower_case": True}, model=model)
    torch.manual_seed(0)
    weight, bias = torch.randn(16, 96), torch.randn(16)
    save_file({"linear.weight": weight, "linear.bias": bias}, folder / "3_Dense/model.safetensors")
    pretrained, expected = Pretrained.open(folder), []
    for text in TEXTS:
        tokens = token_vectors(pretrained, f"help: {text}", 9)
        pooled = torch.cat([tokens[0], tokens.mean(0)])
        expected.append(torch.tanh(weight @ pooled / pooled.norm() + bias))
    assert_vectors_are(pretrained, TEXTS, expected)
    np.testing.assert_allclose(*graph_vectors(pretrained, ["PARCEL", "parcel"]), atol=1e-6)


def test_a_prompt_can_be_left_out_of_the_pooling_and_a_vector_cut_short(folder):
    pooling = {"pooling_mode": ["max", "mean_sqrt_len_tokens"], "include_prompt": False}
    model = {"prompts": {"a": "please help "}, "default_prompt_name": "a", "truncate_dim": 60}
    declare(folder, ("Pooling", pooling | {"embedding_dimension": 48}), model=model)
    pretrained, expected = Pretrained.open(folder), []
    for text in TEXTS:
        tokens = token_vectors(pretrained, f"please help {text}")[3:]
        expected.append(torch.cat([tokens.amax(0), tokens.sum(0) / len(tokens) ** 0.5])[:60])
    assert_vectors_are(pretrained, TEXTS, expected)


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ([("Pooling", {"pooling_mode_lasttoken": True})], "its pooling is 'lasttoken'"),
        ([("LSTM", {}), MEAN], "its modules are Transformer, LSTM, Pooling"),
        ([MEAN, ("LayerNorm", {})], "the module 'LayerNorm'"),
        ([MEAN, ("Dense", {"use_residual": True})], "its Dense module sets use_residual"),
        ([MEAN, ("Dense", {"activation_function": "my.Tanh"})], "the activation 'my.Tanh'"),
        ([MEAN, ("Dense", {})], "cannot be opened .*2_Dense"),
    ],
)
def test_a_module_that_is_not_followed_is_refused_by_name(folder, modules, cause):
    with pytest.raises(InputError, match=cause):
        Pretrained.open(declare(folder, *modules))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "roberta"}, "its architecture is roberta"),
        ({"num_hidden_layers": 3}, "its checkpoint lacks weights .*'encoder.layer.2."),
        ({"intermediate_size": 80}, "its checkpoint lacks weights .*intermediate.dense"),
    ],
)
def test_a_network_that_its_checkpoint_or_demur_lacks_is_refused(folder, change, cause):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        Pretrained.open(folder)


@pytest.mark.parametrize(
    "name", ["model.safetensors", "config.json", "tokenizer.json", "modules.json"]
)
@pytest.mark.parametrize("is_absent", [False, True])
def test_a_half_downloaded_encoder_is_refused(folder, name, is_absent):
    file = declare(folder, MEAN) / name
    if is_absent:
        file.unlink()
    else:
        os.truncate(file, file.stat().st_size // 2)
    with pytest.raises(InputError, match=r"cannot use .*incomplete"):
        Pretrained.open(folder)


@pytest.mark.parametrize("name", ["gone", "./a/gone", "models/gone", "a/b/gone", "~/no/such"])
def test_a_missing_folder_is_not_taken_for_a_name_on_the_hub(name, tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    monkeypatch.chdir(tmp_path)
    assert Source.of(name).is_folder
    assert not Source.of(RECOMMENDED).is_folder
    with pytest.raises(InputError, match="there is no such folder"):
        Pretrained.open(name)


@pytest.mark.skipif("CI" not in os.environ, reason="it downloads models")
@pytest.mark.parametrize("name", [RECOMMENDED, MULTILINGUAL])
def test_the_recommended_encoders_are_reproduced_in_many_scripts(name):
    texts = ["Où est ma carte? I've been charged £12.50 twice…", "naïve 北京 😡 #re-order!!!"]
    texts += ["환불해 주세요", "பணத்தைத் திருப்பித் தரவும்", "Tôi muốn đổi hàng", "أين طلبي؟"]
    texts += [unicodedata.normalize("NFD", text) for text in texts]
    pretrained = Pretrained.open(name)
    assert tokenising(pretrained)(texts) == library_tokens(pretrained, texts)
    assert_vectors_are(pretrained, texts, [token_vectors(pretrained, x).mean(0) for x in texts])
    assert Pretrained.open(str(pretrained.source)).source.revision == pretrained.source.revision
