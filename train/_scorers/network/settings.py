"""The shape and regularisation of one kind of network."""

import math
from dataclasses import dataclass, replace
from typing import Literal

Activation = Literal["relu", "silu"]


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """The regularisation is stated for a table of 3,000 rows.

    Attributes:
        n_bins: ramps for each numeric column, whose height is `ramp_gain`. Each column gets
            fewer if all would have more than `max_ramps`.
        whitened_gain: the size of the decorrelated copy of the numbers; 0 for none.
        n_unscreened: in a table with more columns than this, those that show no link to the
            class by themselves are turned down.
        noise: the standard deviation of what training adds to every feature.
        scale_rate, scale_decay: for each column's learned scale, whose decay silences the
            columns that do not help.
        most_length: past 10,000 rows the epochs and steps grow in proportion, up to this factor.
        least_size: under 5,000 rows the layers narrow in proportion, down to this share, and
            there are fewer steps.
    """

    name: str
    widths: tuple[int, ...]
    activation: Activation = "silu"
    n_bins: int = 0
    max_ramps: int = 512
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
    least_size: float = 1.0
    most_length: float = 1.0

    def for_rows(self, n_rows: int) -> "NetworkSettings":
        """The more rows, the less regularisation."""
        strength = min((3000 / n_rows) ** 0.6, 1.4)
        size = min(max(n_rows / 5000, self.least_size), 1)
        length = (1 + 2 * size) / 3 * min(max(n_rows / 10_000, 1), self.most_length)
        return replace(
            self,
            widths=tuple(8 * round(size * width / 8) for width in self.widths),
            n_epochs=round(length * self.n_epochs),
            max_steps=round(max(length, 1) * self.max_steps),
            min_steps=round((1 + size) / 2 * self.min_steps),
            dropout=self.dropout * min(4 * strength, 1),
            noise=self.noise * strength,
            decay=self.decay * strength,
            scale_decay=self.scale_decay * strength,
        )
