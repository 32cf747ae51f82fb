"""Training: `fit` learns a model from a table, and `losses` has the paper's losses for any loop."""

from demur.common.errors import needs_extra

with needs_extra("train"):
    from demur.train import losses
    from demur.train._fit import fit
    from demur.train._trained import Trained

__all__ = ["Trained", "fit", "losses"]
