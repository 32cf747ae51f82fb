"""The names of the losses, and how the scores of each are read. The formulas are in demur.train."""

from typing import Literal

Link = Literal[
    "softmax",  # probabilities = softmax(g)
    "logistic",  # sigmoid(g)
    "exponential",  # sigmoid(2g)
    "squared",  # (g + 1) / 2, clipped to [0, 1]
    "hinge",  # no probabilities: accept where max g > 0
    "rejector",  # no probabilities: the scores end in one more column r; accept where r > 0
]

LINKS: dict[str, Link] = {
    "ce": "softmax",
    "ova-logistic": "logistic",
    "ova-exponential": "exponential",
    "ova-squared": "squared",
    "ova-squared-hinge": "squared",
    "ova-hinge": "hinge",
    "apc-logistic": "rejector",
    "apc-exponential": "rejector",
    "mpc-logistic": "rejector",
}

TIED_LINKS: tuple[Link, ...] = ("hinge", "rejector")
SWITCHABLE_LOSSES = [loss for loss, link in LINKS.items() if link not in TIED_LINKS]
