"""The warnings of a column that gives the target or a class away, and of unlabelled rows."""

import re

import numpy as np
import pytest

from demur.train._data.leaks import giveaways
from demur.train._data.prepare import prepare
from demur.train._rows import Rows
from demur.train.options import Options

FILLERS = ["called", "the", "customer", "about", "an", "offer", "again", "by", "mail", "today"]


def table(labels, numbers, codes):
    codes = np.column_stack(codes).astype(np.int64)
    numbers = np.column_stack(numbers).astype(np.float32)
    return Rows(numbers, codes, tuple(codes.max(0) + 1), labels, int(labels.max()) + 1)


def test_a_number_a_missing_value_or_a_category_can_give_the_target_away():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=600)
    noise = rng.normal(size=600)
    numbers = [noise, labels + noise / 20, np.where(labels, np.nan, noise), labels + noise]
    assert giveaways(table(labels, numbers, [np.arange(600), labels + 2])) == [1, 2, 5]


def test_a_rare_class_does_not_make_every_column_a_giveaway():
    labels = (np.arange(2000) < 20).astype(np.int64)
    noise = np.random.default_rng(0).normal(size=2000)
    assert giveaways(table(labels, [noise, labels], [np.zeros(2000)])) == [1]


def sentence(rng, *words):
    return " ".join([*rng.choice(FILLERS, 7), *words])


def deals(shares=(0.3, 0.3, 0.4), **columns):
    """Each column is made by a function of a generator, and of whether the deal was won."""
    rng = np.random.default_rng(0)
    return [
        {"score": rng.normal(y == "lost"), "region": rng.choice(list("nesw")), "y": y}
        | {name: make(rng, y == "won") for name, make in columns.items()}
        for y in rng.choice(["won", "lost", "on hold"], 600, p=shares)
    ]


def leaks_in(rows, caplog):
    prepare(rows, Options(target="y", shuffle=True))
    return [message.partition(". If")[0] for message in caplog.messages if "leak" in message]


@pytest.mark.parametrize("shares", [(0.3, 0.3, 0.4), (0.04, 0.48, 0.48)])
@pytest.mark.parametrize(
    ("make", "how"),
    [
        (lambda rng, won: rng.integers(9000) if won else None, "being filled in"),
        (lambda rng, won: rng.random() if won and rng.random() < 0.7 else "NA", "being filled in"),
        (lambda rng, won: f"2024-03-{rng.integers(10, 29)}" if won else "", "being filled in"),
        (lambda rng, won: sentence(rng) if won else "", "being filled in"),
        (lambda rng, won: None if won else rng.random(), "being empty"),
        (lambda rng, won: rng.normal() if won else 0, "its value"),
        (lambda rng, won: -1 if won else rng.normal(), "its value"),
        (lambda rng, won: f"${rng.integers(100) + 500 * won}", "its value"),
        (lambda rng, won: rng.choice(list("abc" if won else "defg")), "its value"),
        (lambda rng, won: sentence(rng, "Signed." if won else "x"), "the word 'signed'"),
        (
            lambda rng, won: sentence(rng, "[WON]" if won and rng.random() < 0.7 else ""),
            "the word 'won'",
        ),
    ],
)
def test_a_column_that_gives_one_class_away_is_named(caplog, shares, make, how):
    assert leaks_in(deals(shares, x=make), caplog) == [
        f"The column 'x' alone nearly gives the class 'won' away, by {how}"
    ]


def test_a_class_of_several_words_is_found_in_the_only_column(caplog):
    rng = np.random.default_rng(0)
    labels = rng.choice(["card lost", "card late", "mail lost", "mail late"], 300)
    rows = [{"note": sentence(rng, f"({y})"), "y": y} for y in labels]
    (found,) = leaks_in(rows, caplog)
    assert re.fullmatch(r"The column 'note' .* the class ('\w+ \w+') away, by the word \1", found)


@pytest.mark.parametrize("shares", [(0.3, 0.3, 0.4), (0.01, 0.04, 0.95)])
def test_columns_that_only_help_are_no_leak(caplog, shares):
    rows = deals(
        shares,
        visited=lambda rng, won: rng.random() if rng.random() < (0.9 if won else 0.2) else None,
        agent=lambda rng, won: f"agent{rng.integers(200)}",
        note=lambda rng, won: sentence(rng, "keen" if won and rng.random() < 0.6 else ""),
        length=lambda rng, won: rng.normal(9 * won),  # a class that is larger in every way
        width=lambda rng, won: rng.normal(9 * won),
    )
    assert leaks_in(rows, caplog) == []


@pytest.mark.parametrize(
    ("classes", "warned"),
    [
        ([-1, 0, 1, 2, 3], "'-1'"),
        ([-1.0, 0.0, 1.0], "'-1'"),
        ([-99, 1, 2], "'-99'"),
        ([-1, 1], None),
        ([-2, -1, 0, 1, 2], None),
    ],
)
def test_a_lone_negative_class_looks_like_a_missing_label(caplog, classes, warned):
    rows = [{"x": n % 7, "y": classes[n % len(classes)]} for n in range(60)]
    prepare(rows, Options(target="y"))
    found = [message for message in caplog.messages if "missing label" in message]
    assert [message.split(": ")[1].partition(". ")[0] for message in found] == (
        [warned] if warned else []
    )
