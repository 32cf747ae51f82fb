"""Training: `fit` learns a model from a table, and `losses` has the paper's losses for any loop."""

from importlib import import_module
from typing import TYPE_CHECKING

from demur.common.errors import needs_extra

__all__ = ["Trained", "fit", "losses"]

if TYPE_CHECKING:
    from demur.train import losses
    from demur.train._fit import fit
    from demur.train._trained import Trained
else:
    # They load on first use, so that the command can read `options` without torch.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'demur.train' has no attribute {name!r}")
        with needs_extra("train"):
            if name == "losses":
                return import_module("demur.train.losses")
            return getattr(import_module("demur.train._fit"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
