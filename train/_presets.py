"""Every default of the network and its training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """One kind of member."""

    name: str
    widths: tuple[int, ...] = (128, 128)
    n_bins: int = 0
    ramp_gain: float = 1.0
    whitening: float = 0.0
    span: float = 6.0
    dropout: float = 0.1
    noise: float = 0.0
    rate: float = 0.005
    scale_rate: float = 0.02
    scale_decay: float = 0.0
    decay: float = 0.05
    epochs: int = 40
    min_steps: int = 150
    max_steps: int = 1500
    batch: int = 512
    rotate: bool = True
    act: str = "silu"
    ema: float = 0.1
    patience: int = 4


@dataclass(frozen=True)
class Preset:
    """Which members are trained, and which are shipped."""

    recipes: tuple[Recipe, ...]
    n_folds: int = 5
    n_refits: int = 0


PRESETS = {
    "fast": Preset((Recipe("smooth", widths=(64, 64), min_steps=100),), n_refits=1),
    "standard": Preset((Recipe("smooth"), Recipe("binned", n_bins=24))),
    "best": Preset((Recipe("smooth"), Recipe("binned", n_bins=24)), n_folds=10),
}
