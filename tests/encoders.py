"""A tiny BERT with random weights, and a table for it."""

import string

import numpy as np

TOPICS = {
    "billing": ["refund", "invoice", "charged", "payment"],
    "delivery": ["parcel", "courier", "arrived", "tracking"],
    "repair": ["broken", "cracked", "leaking", "battery"],
}
FILLERS = ["my", "the", "please", "is", "help", "again"]
OTHER_WORDS = ["tide", "planet", "winter", "piano", "cafe", "un", "##ing", "##ed", "##able", "中"]


def tiny_encoder(folder, kind="bert", *, lower=True):
    import torch
    import transformers

    letters = string.ascii_lowercase + string.digits
    words = [word for words in TOPICS.values() for word in words] + FILLERS + OTHER_WORDS
    pieces = [*letters, *(f"##{each}" for each in letters[:-3]), *".,!?'-", "A", "é"]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *pieces]
    vocabulary = {token: at for at, token in enumerate(tokens)}
    transformers.BertTokenizer(vocabulary, do_lower_case=lower).save_pretrained(folder)
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 64} if kind == "bert" else {"hidden_dim": 64}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokens), **sizes)
    network = transformers.AutoModel.from_config(config)
    network.embeddings.word_embeddings.weight.data *= 20
    network.save_pretrained(folder)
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


def model_with_everything(tmp_path_factory):
    """A file with a text model, rules, a promise for one class and reviewers who err, and rows."""
    import demur
    from demur.export import rebuild
    from demur.train import fit

    path = tmp_path_factory.getbasetemp() / "everything.onnx"
    if not path.exists():
        encoder = tiny_encoder(tmp_path_factory.mktemp("encoder"))
        trained = fit(tickets(200), "team", cost=0.1, preset="fast", text_model=encoder)
        rules = {"accept_only": ["billing", "repair"], "always_review": ["age > 1"]}
        rebuild(trained, path, reviewer_error=0.05, **rules)
        rebuild(path, path, tuning=demur.tune(path, tickets(600, 5), max_error=["billing=0.1"]))
    odd = ["", "tide planet winter piano", "Refund…😡 中文 unable", "broken " * 300]
    return path, tickets(30, 1) + [row | {"body": text} for row in tickets(3, 2) for text in odd]
