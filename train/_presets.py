"""Every default of the network and its training. docs/model.md gives the reasons."""

import math
from dataclasses import dataclass, replace
from typing import Literal

Activation = Literal["relu", "silu"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One kind of member. Its regularisation is stated for a table of 3,000 rows.

    Attributes:
        n_bins: ramps for each numeric column, whose height is `ramp_gain`.
        whitened_gain: the size of the decorrelated copy of the numbers; 0 for none.
        n_unscreened: in a table with more columns than this, those that show no link to the
            class by themselves are turned down.
        noise: the standard deviation of what training adds to every feature.
        scale_rate, scale_decay: for each column's learned scale, whose decay silences the
            columns that do not help.
    """

    name: str
    widths: tuple[int, ...]
    activation: Activation = "silu"
    n_bins: int = 0
    ramp_gain: float = 1.0
    whitened_gain: float = 0.0
    n_unscreened: float = math.inf

    dropout: float
    noise: float = 0.0
    rate: float
    decay: float
    scale_rate: float = 0.02
    scale_decay: float = 0.0

    n_epochs: int = 40
    min_steps: int = 150
    max_steps: int = 1500

    def for_rows(self, n_rows: int) -> "Recipe":
        """The more rows, the less regularisation."""
        strength = min((3000 / n_rows) ** 0.6, 1.4)
        return replace(
            self,
            dropout=self.dropout * min(4 * strength, 1),
            noise=self.noise * strength,
            decay=self.decay * strength,
            scale_decay=self.scale_decay * strength,
        )


@dataclass(frozen=True)
class Preset:
    """Each recipe trains a member on each fold, and `n_refits` more on every row.

    Attributes:
        budget: multiply-adds a row. As many members are shipped as fit in it, the refits first,
            and at least one of each recipe in the blend.
    """

    recipes: tuple[Recipe, ...]
    budget: float
    n_folds: int = 5
    n_refits: int = 1


DEEP = Recipe(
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
BINNED = Recipe(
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
SPARSE = Recipe(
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
SMALL = Recipe(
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

PRESETS = {
    "fast": Preset((SMALL,), budget=0),
    "standard": Preset((DEEP, BINNED, SPARSE), budget=300_000),
    "best": Preset(
        (
            replace(DEEP, widths=(192, 192, 192), rate=0.01, n_epochs=80, max_steps=8000),
            replace(BINNED, widths=(128, 128), n_epochs=60, max_steps=5000),
            replace(SPARSE, max_steps=3000),
        ),
        budget=math.inf,
        n_folds=8,
        n_refits=2,
    ),
}
