"""The 0-1-c loss, and its mean over a table."""

import numpy as np
from numpy.typing import NDArray

from demur.card.training import Outcome


def row_losses(
    price: NDArray[np.floating] | NDArray[np.bool_],
    rejected: NDArray[np.bool_],
    cost: float | NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return each row's loss: the cost if it is rejected, and else the price of its best guess."""
    return np.where(rejected, cost, price).astype(np.float64, copy=False)


def outcome(wrong: NDArray[np.bool_], rejected: NDArray[np.bool_], cost: float) -> Outcome:
    return Outcome(
        cost=cost,
        risk=float(row_losses(wrong, rejected, cost).mean()),
        reject_rate=float(rejected.mean()),
        accepted_accuracy=None if rejected.all() else float(1 - wrong[~rejected].mean()),
    )
