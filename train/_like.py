"""Training like an earlier model: its options and prices, where no new ones are given."""

from typing import Any

import numpy as np

from demur.card.schema import Card
from demur.common.errors import InputError, listed, notices
from demur.runtime.model import AnyModel, runner_of
from demur.train._options import REPEATED

_RIVALS = {"group": "time", "time": "group", "max_reject": "cost", "beta": "loss"}


def options_like(model: AnyModel, given: dict[str, Any]) -> dict[str, Any]:
    runner = runner_of(model)
    card = runner.card
    if card.interface == "tensor":
        raise InputError("--like needs a model of a table, and this one takes tensors.")
    earlier: dict[str, Any] = {"target": card.target, "like": card, "parent": runner.content_hash}
    earlier |= {"numeric_only": card.interface == "numeric", "group": card.group}
    if card.training:
        earlier |= {"loss": card.loss, "preset": card.training.preset, "seed": card.training.seed}
        earlier |= {k: value for k, value in card.training.options.items() if k in REPEATED}
    earlier = {k: value for k, value in earlier.items() if _RIVALS.get(k) not in given} | given
    split = card.validation.split if card.validation else "random"
    if split != "random" and not (earlier.get("group") or earlier.get("time")):
        notices.warning(
            "The earlier model was validated by %s, but does not name that column. Give --%s.",
            split,
            split,
        )
    if card.guarantee or card.shortlist or card.adjusted_prior:
        notices.warning(
            "A guarantee, a shortlist or an adjusted prior belongs to the earlier model alone. "
            "Run tune or export on the new one."
        )
    return earlier


def with_policy_of(earlier: Card, card: Card) -> Card:
    """The new card, with the earlier one's threshold and prices."""
    kept = ("cost", "review_cost", "review_price", "mistake_price", "stake_column", "unfamiliar")
    changes = {name: getattr(earlier, name) for name in kept}
    if earlier.reject_label not in card.classes:
        changes["reject_label"] = earlier.reject_label
    if earlier.cost_matrix and not card.cost_is_fixed:
        dearest = np.max(earlier.cost_matrix)
        at = [earlier.classes.index(c) if c in earlier.classes else -1 for c in card.classes]
        prices = np.pad(earlier.cost_matrix, (0, 1), constant_values=dearest)[np.ix_(at, at)]
        changes["cost_matrix"] = (prices * (1 - np.eye(len(at)))).tolist()
        if new := [name for name in card.classes if name not in earlier.classes]:
            notices.warning("Mistakes about new classes get the dearest price: %s.", listed(new))
    return card.model_copy(update=changes)
