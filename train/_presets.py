"""Every default of the scorers and their training. docs/model.md gives the reasons."""

import math
from dataclasses import dataclass, replace

from demur.train._scorers.base import Recipe
from demur.train._scorers.boosted import BoostedRecipe
from demur.train._scorers.forest import ForestRecipe
from demur.train._scorers.linear import LinearRecipe
from demur.train._scorers.network.settings import NetworkSettings
from demur.train._scorers.network.training import NetworkRecipe


@dataclass(frozen=True)
class Preset:
    """Each recipe trains a member on each fold, and `n_refits` more on every row.

    Attributes:
        budget: multiply-adds a row on a large table, and more on a small one. As many networks are
            shipped as fit in it, the refits first, and at least one of each recipe in the blend.
        least_gain: the share of the validation loss that a doubling of scoring time must save.
            Past twice the budget it must save three times that.
        student: the network that may be taught the blend's answers, and shipped in its place.
        fine_tunes: whether a text model is trained further, or stays frozen.
    """

    recipes: tuple[Recipe, ...]
    budget: float
    least_gain: float
    n_folds: int = 5
    n_refits: int = 1
    student: NetworkSettings | None = None
    fine_tunes: bool = False


DEEP = NetworkSettings(
    name="deep",
    widths=(128, 128, 128),
    whitened_gain=0.3,
    dropout=0.1,
    noise=0.08,
    rate=0.013,
    decay=0.3,
    n_epochs=60,
    max_steps=2500,
)
BINNED = NetworkSettings(
    name="binned",
    widths=(96, 96),
    n_bins=16,
    ramp_gain=0.8,
    n_unscreened=32,
    dropout=0.15,
    noise=0.3,
    rate=0.01,
    decay=0.4,
    scale_decay=0.1,
)
SPARSE = NetworkSettings(
    name="sparse",
    widths=(64, 64),
    activation="relu",
    n_bins=48,
    ramp_gain=0.4,
    n_unscreened=8,
    dropout=0.2,
    rate=0.007,
    decay=0.9,
    scale_rate=0.05,
    scale_decay=0.9,
    n_epochs=24,
    max_steps=1000,
)
SMALL = NetworkSettings(
    name="small",
    widths=(80, 80),
    n_bins=12,
    ramp_gain=0.3,
    n_unscreened=32,
    whitened_gain=0.3,
    dropout=0.1,
    noise=0.1,
    rate=0.012,
    decay=0.4,
    scale_rate=0.03,
    scale_decay=0.3,
    min_steps=100,
)
STUDENT = NetworkSettings(
    name="student",
    widths=(160, 128, 128),
    n_bins=12,
    max_ramps=128,
    ramp_gain=0.8,
    whitened_gain=0.3,
    dropout=0,
    rate=0.012,
    decay=0.03,
    max_steps=2000,
)

PRESETS = {
    "fast": Preset((NetworkRecipe(SMALL), LinearRecipe()), budget=0, least_gain=0.01),
    "standard": Preset(
        (
            NetworkRecipe(replace(DEEP, least_size=0.5, most_length=1.6)),
            NetworkRecipe(replace(BINNED, least_size=0.5, most_length=1.3)),
            BoostedRecipe(),
            ForestRecipe(),
            LinearRecipe(),
        ),
        budget=150_000,
        least_gain=0.005,
        student=STUDENT,
    ),
    "best": Preset(
        (
            NetworkRecipe(
                replace(DEEP, widths=(192, 192, 192), rate=0.01, n_epochs=80, max_steps=8000)
            ),
            NetworkRecipe(replace(BINNED, widths=(128, 128), n_epochs=60, max_steps=5000)),
            NetworkRecipe(replace(SPARSE, max_steps=3000)),
            BoostedRecipe(rate=0.04, max_trees=6000),
            ForestRecipe(n_trees=150, max_entries=1_000_000),
            LinearRecipe(),
        ),
        budget=math.inf,
        least_gain=0,
        n_folds=8,
        n_refits=2,
        fine_tunes=True,
    ),
}
