"""The options of training, and the checks that need no data, so that a mistake shows at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import torch
from pydantic import JsonValue

from demur.card.links import LINKS, SWITCHABLE_LOSSES
from demur.card.schema import Card
from demur.common.errors import InputError, check_choice, notices, quoted
from demur.common.files import FilePath
from demur.policy.cost import check_cost, check_share
from demur.policy.money import check_prices
from demur.tables.dialect import CsvFormat
from demur.train._presets import PRESETS

ROLES = ("numeric", "categorical", "text", "date", "ignore")
# What `like` repeats, apart from the roles and prices, which it takes from the card itself.
REPEATED = ("loss", "preset", "beta", "seed", "group", "time", "day_first", "max_reject")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `fit`, with `like` as that model's card and `parent` as its hash."""

    target: str
    cost: float | None = None
    max_reject: float | None = None
    review_price: float | None = None
    mistake_price: float | None = None
    stake_column: str | None = None
    loss: str = "ce"
    preset: str = "standard"
    beta: float | str | None = None
    seed: int = 0
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    date: Sequence[str] = ()
    ignore: Sequence[str] = ()
    day_first: bool | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    holdout: tuple[float, FilePath] | None = None
    reject_label: str | None = None
    numeric_only: bool = False
    device: str = "auto"
    csv: CsvFormat | None = None
    like: Card | None = None
    parent: str | None = None

    def __post_init__(self) -> None:
        _check_recipe(self.loss, self.preset, self.beta, self.seed)
        _check_cost(self.loss, self.cost, self.max_reject)
        check_prices(self.review_price, self.mistake_price, self.stake_column)
        check_choice("device", self.device, ["auto", "cpu", "cuda"])
        if self.group is not None and self.time is not None:
            raise InputError("give a group column or a time column, not both.")
        if self.weight is not None and self.preset == "paper":
            raise InputError("the paper's protocol has no weights. Use another preset.")
        if self.holdout is not None:
            if not isinstance(self.holdout, tuple | list) or len(self.holdout) != 2:
                raise InputError(
                    f"holdout must be a fraction and a file, got {quoted(self.holdout)}."
                )
            check_share("the holdout fraction", self.holdout[0])

    def for_card(self) -> dict[str, JsonValue]:
        """Those that were given and that shape the model. A path is never among them."""
        found = {name: getattr(self, name) for name in (*REPEATED, "weight", "numeric_only")}
        found |= {name: [str(column) for column in getattr(self, name)] for name in ROLES}
        found |= {"seed": int(self.seed), "holdout": self.holdout and float(self.holdout[0])}
        found |= {"numeric_only": self.numeric_only or None}
        return {name: value for name, value in found.items() if value not in (None, [])}


def _check_recipe(loss: str, preset: str, beta: float | str | None, seed: int) -> None:
    check_choice("loss", loss, list(LINKS))
    check_choice("preset", preset, [*PRESETS, "paper"])
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(f"seed must be from 0 to {2**32 - 1}, got {seed}.")
    if beta is None:
        return
    if LINKS[loss] != "rejector":
        raise InputError(f"beta belongs to the APC and MPC losses, and {loss} has none.")
    if isinstance(beta, str):
        check_choice("beta, if not a number,", beta, ["acc", "rej", "mean"])
    elif not 0 < beta < math.inf:
        raise InputError(f"beta must be above 0, got {beta:g}.")


def _check_cost(loss: str, cost: float | None, max_reject: float | None) -> None:
    if cost is not None and max_reject is not None:
        raise InputError("give a cost or max-reject, not both: max-reject picks the cost.")
    if max_reject is not None:
        check_share("max-reject", max_reject)
    is_extreme = cost is not None and check_cost(cost) in (0, 1)
    if loss not in SWITCHABLE_LOSSES and (max_reject is not None or is_extreme):
        raise InputError(
            f"{loss} learns to reject at one cost, so it needs a cost above 0 and below 1, and "
            f"cannot take max-reject. These losses can: {', '.join(SWITCHABLE_LOSSES)}."
        )


def choose_device(name: str) -> torch.device:
    """A GPU counts only once it has computed something: this build of torch may not support it."""
    if name == "cpu":
        return torch.device("cpu")
    problem = "torch finds no GPU"
    if torch.cuda.is_available():
        try:
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()
            return torch.device("cuda")
        except (RuntimeError, AssertionError) as error:
            problem = f"torch cannot use the GPU ({str(error).strip().splitlines()[0]})"
            if name == "auto":
                notices.warning("Training on the CPU, since %s.", problem)
    if name == "cuda":
        raise InputError(f"device is cuda, but {problem}. Use auto or cpu.")
    return torch.device("cpu")
