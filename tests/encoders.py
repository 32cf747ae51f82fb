"""Tiny encoders with random weights, and a table for them."""

import json
import string
import unicodedata

import numpy as np

TOPICS = {
    "billing": ["refund", "invoice", "charged", "payment"],
    "delivery": ["parcel", "courier", "arrived", "tracking"],
    "repair": ["broken", "cracked", "leaking", "battery"],
}
LETTERS = string.ascii_lowercase + string.digits
FILLERS = ["my", "the", "please", "is", "help", "again"]
OTHER_WORDS = ["tide", "planet", "winter", "piano", "cafe", "un", "##ing", "##ed", "##able", "中"]


def tiny_encoder(folder, kind="bert", *, lower=True, added=()):
    """Save a network of this architecture, with Unigram for XLM-R and else with WordPiece."""
    import torch
    import transformers

    tokenizer = _unigram() if kind == "xlm-roberta" else _word_piece(lower)
    tokenizer.add_tokens(list(added))
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"hidden_dim": 64} if kind == "distilbert" else {"intermediate_size": 64}
    sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": 128}
    torch.manual_seed(0)
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    network.embeddings.word_embeddings.weight.data *= 20
    network.save_pretrained(folder)
    return folder


def _word_piece(lower):
    import transformers

    words = [word for words in TOPICS.values() for word in words] + FILLERS + OTHER_WORDS
    pieces = [*LETTERS, *(f"##{each}" for each in LETTERS[:-3]), *".,!?'-", "A", "é"]
    korean = [
        each for letter in unicodedata.normalize("NFD", "환불") for each in (letter, f"##{letter}")
    ]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *pieces, *korean]
    vocabulary = {token: at for at, token in enumerate(tokens)}
    return transformers.BertTokenizer(vocabulary, do_lower_case=lower)


def _unigram():
    """Scores are whole numbers, so that many words have two equally good cuts."""
    import tokenizers
    import transformers

    words = [word for words in TOPICS.values() for word in words] + FILLERS + ["un", "tide"]
    pieces = [*(f"▁{word}" for word in words), "able", "ing", "una", "ble", "xx", "!!", "中文"]
    pieces += [*LETTERS[:-3], *"▁.,!中Aé환불"]
    special = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>"}
    vocabulary = [(each, 0.0) for each in special.values()]
    vocabulary += [(piece, -3.0 - at % 3) for at, piece in enumerate(pieces)]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, unk_id=3))
    backend.normalizer = tokenizers.normalizers.NFKC()
    cuts = tokenizers.pre_tokenizers
    backend.pre_tokenizer = cuts.Sequence([cuts.WhitespaceSplit(), cuts.Metaspace()])
    backend.post_processor = tokenizers.processors.BertProcessing(("</s>", 2), ("<s>", 0))
    roles = {f"{role}_token": token for role, token in special.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **roles)


def declare(folder, *modules, network=None, model=None):
    """Make a folder a sentence-transformers model. Each module is its kind and its settings."""
    entries = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    files = {"sentence_bert_config.json": network, "config_sentence_transformers.json": model}
    for at, (kind, settings) in enumerate(modules, 1):
        entries.append({"path": f"{at}_{kind}", "type": f"sentence_transformers.models.{kind}"})
        (folder / f"{at}_{kind}").mkdir(exist_ok=True)
        files[f"{at}_{kind}/config.json"] = settings
    for name, content in (files | {"modules.json": entries}).items():
        (folder / name).write_text(json.dumps(content or {}))
    return folder


def tickets(n_rows, seed=0):
    """The title and the body both tell of the team."""
    rng = np.random.default_rng(seed)

    def text(team, n_words):
        words = [*rng.choice(TOPICS[team], n_words), *rng.choice(FILLERS, 3)]
        return " ".join(rng.permutation(words))

    teams = rng.choice(list(TOPICS), n_rows)
    return [
        {
            "title": text(rng.choice(teams), 2),
            "body": text(team, 3),
            "age": rng.normal(),
            "team": team,
        }
        for team in teams
    ]


def model_with_everything(tmp_path_factory, kind="bert"):
    """A file with a text model, rules, a promise for one class and reviewers who err, and rows."""
    import demur
    from demur.export import rebuild
    from demur.train import fit

    path = tmp_path_factory.getbasetemp() / f"everything-{kind}.onnx"
    if not path.exists():
        encoder = tiny_encoder(tmp_path_factory.mktemp("encoder"), kind)
        trained = fit(tickets(200), "team", cost=0.1, preset="fast", text_model=encoder)
        rules = {"accept_only": ["billing", "repair"], "always_review": ["age > 1"]}
        rebuild(trained, path, reviewer_error=0.05, **rules)
        rebuild(path, path, tuning=demur.tune(path, tickets(600, 5), max_error=["billing=0.1"]))
    odd = ["", "tide planet winter piano", "Refund…😡 中文 unable", "broken " * 300]
    return path, tickets(30, 1) + [row | {"body": text} for row in tickets(3, 2) for text in odd]
