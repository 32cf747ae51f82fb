"""Words, their fragments, and texts that are off topic, without a text model."""

import unicodedata

import numpy as np
import pytest

from demur.export import rebuild, to_onnx
from demur.train import fit

FILLERS = ["please", "my", "the", "order", "today", "help", "with", "again", "item", "box"]
OFF_TOPIC = "what tides and planets would astronomers observe during winter"


def notes(n_rows, deciding, fillers=FILLERS, glue=" ", seed=0):
    rng = np.random.default_rng(seed)
    rows = []
    for label in rng.choice(list(deciding), n_rows):
        words = [*rng.choice(fillers, 6), rng.choice(deciding[label])]
        rows.append({"note": glue.join(rng.permutation(words)), "y": label})
    return rows


def saved(rows, folder, **options):
    return to_onnx(fit(rows, "y", preset="fast", **options), folder / "model.onnx")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("text")


@pytest.fixture(scope="module")
def model(folder):
    return saved(notes(400, {"refund": ["broken", "décollé"], "fine": ["lovely", "great"]}), folder)


@pytest.mark.parametrize(
    "spelt",
    [
        *("broken😡", "😡broken", "broken…", "so—broken", "\u2018broken\u2019", "<b>broken</b>"),
        *("is\u202fbroken", "BROKEN", "bro\u00adken", "«broken»", "broken。", "ｂｒｏｋｅｎ"),  # noqa: RUF001
        *("DÉCOLLÉ", unicodedata.normalize("NFD", "décollé")),
    ],
)
def test_what_touches_a_word_does_not_hide_it(model, spelt):
    decided = model.predict([{"note": f"please help with my {spelt} order"}])
    assert decided.prediction.tolist() == ["refund"]


def test_texts_of_any_length_keep_their_order_and_their_costs_in_a_large_batch(model):
    rng = np.random.default_rng(0)
    rows = notes(2500, {"refund": ["broken"], "fine": ["lovely"]}, seed=1)
    rows = [row | {"note": f"{row['note']} " * rng.choice([1, 2, 60])} for row in rows]
    costs = rng.choice([0.0, 0.5], len(rows))
    decided = model.predict(rows, cost=costs)
    assert decided.best_guess.tolist() == [row["y"] for row in rows]
    assert decided.rejected.tolist() == (costs == 0).tolist()


def test_a_mistyped_word_counts_by_its_fragments(model):
    rows = [{"note": f"please help with my {word} order"} for word in ("brokenn", "lovelyy")]
    assert model.predict(rows).best_guess.tolist() == ["refund", "fine"]


def test_words_in_new_letters_are_unknown_and_new_numbers_are_not():
    rows = notes(100, {"refund": ["broken"], "fine": ["lovely"]})
    words = fit(rows, "y", preset="fast")._encoding.words_of("note")
    texts = ["my box 2024 7kg", "my box мой ящик", "my box idle violet", "退款"]
    shares = words.unknown_shares(np.array(texts, object), are_new=True)
    np.testing.assert_allclose(shares, [0, 2 / 6, 2 / 6, 2 / 4])


def test_rare_words_count_and_are_not_in_the_file(tmp_path):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 9)) for _ in range(120)]
    rows = [
        {"note": f"{rng.choice(FILLERS)} {name} {rng.choice(FILLERS)}", "y": "ab"[at % 2]}
        for at, name in enumerate(names)
        for _ in range(4)
    ]
    model = saved(rows, tmp_path, text=["note"])
    guesses = model.predict([{"note": f"my {name} box"} for name in names]).best_guess
    assert np.mean(guesses == ["a", "b"] * 60) > 0.9
    assert not any(name.encode() in (tmp_path / "model.onnx").read_bytes() for name in names)


def test_a_script_without_spaces_is_read(tmp_path):
    deciding, fillers = (
        {"refund": ["退款"], "ship": ["快递"]},
        ["请问", "我的", "订单", "今天", "怎么"],
    )
    model = saved(notes(300, deciding, fillers, glue=""), tmp_path)
    fresh = notes(50, deciding, fillers, glue="", seed=1)
    assert model.predict(fresh).prediction.tolist() == [row["y"] for row in fresh]
    long = [{"note": row["note"] * n} for row in fresh[:6] for n in (80, 2000)]
    assert model.predict(long).prediction.tolist() == [row["y"] for row in fresh[:6] for _ in "12"]


@pytest.mark.parametrize("glue", ["\n", "\r\n", "\t", "\u00a0", "\u3000", ",", "/"])
@pytest.mark.parametrize("n_words", [400, 20_000])
def test_the_beginning_of_a_long_text_without_spaces_is_read(model, glue, n_words):
    rows = [{"note": glue.join([word, "my"] * (n_words // 2))} for word in ("broken", "lovely")]
    assert model.predict(rows).best_guess.tolist() == ["refund", "fine"]


@pytest.mark.parametrize(
    "ending",
    [
        "\n\nOn Monday, Ann wrote:\n> lovely box\n> great item\n> lovely order",
        "\n-----Original Message-----\nlovely box, great item, lovely order",
        f"\n--\n{OFF_TOPIC}. {OFF_TOPIC}.",
        f"\n\nAnn Lee, {OFF_TOPIC}. Visit our new showroom.",
    ],
)
def test_a_quotation_or_a_signature_changes_nothing(model, ending):
    new = "please help with my broken order"
    decided = model.predict([{"note": new}, {"note": new + ending}])
    assert decided.prediction.tolist() == ["refund", "refund"]
    np.testing.assert_allclose(decided.probabilities[1], decided.probabilities[0], atol=1e-6)


def test_a_text_that_is_all_quotation_is_read_whole(model):
    texts = ["my broken box today", "my lovely box today", OFF_TOPIC]
    decided = model.predict([{"note": f"> please help\n> {text}"} for text in texts])
    assert decided.prediction.tolist() == ["refund", "fine", "reject"]


def test_quotations_decide_where_they_did_in_training(tmp_path):
    rows = notes(200, {"refund": ["broken"], "fine": ["lovely"]})
    rows = [row | {"note": f"see below\n> {row['note']}"} for row in rows]
    assert saved(rows, tmp_path).predict(rows).best_guess.tolist() == [row["y"] for row in rows]


def test_a_text_in_unknown_words_is_unfamiliar_unless_that_is_turned_off(model, folder):
    rows = [{"note": OFF_TOPIC}, {"note": "my broken box 4711 0815 12345 99"}, {"note": ""}]
    decided = model.predict(rows, 1)
    assert decided.reason.tolist() == ["unfamiliar", "", ""]
    assert decided.detail[0].startswith("column 'note': the text is off topic")
    trusting = rebuild(model, folder / "trusting.onnx", unfamiliar="accept")
    assert not trusting.predict(rows, 1).rejected.any()


def test_an_odd_remark_in_an_unimportant_column_rejects_nothing(tmp_path):
    rows = notes(500, {"a": FILLERS, "b": FILLERS})
    rng = np.random.default_rng(1)
    rows = [row | {"size": rng.normal(4 * (row["y"] == "a"))} for row in rows]
    decided = saved(rows, tmp_path).predict([{"note": OFF_TOPIC, "size": 4.5}])
    assert decided.prediction.tolist() == ["a"]


def test_training_suggests_a_text_model_where_text_matters(caplog):
    with caplog.at_level("INFO", "demur"):
        fit(notes(100, {"a": ["broken"], "b": ["great"]}), "y", preset="fast")
    assert "text_model" in caplog.text


def test_the_file_keeps_the_first_format_for_programs_that_embed_it(model):
    assert (model.card.format, model.card.topic_columns) == (1, ["note"])
