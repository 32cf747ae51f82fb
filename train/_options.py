"""Checks the options of training that need no data, so that a mistake shows at once."""

import math
from numbers import Integral

import torch

from demur._cost import DEFAULT_COST, check_cost, check_share
from demur._errors import InputError, check_choice
from demur._losses import LINKS, SWITCHABLE_LOSSES
from demur.train._presets import PRESETS


def check_recipe(loss: str, preset: str, beta: float | str | None, seed: int) -> None:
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


def training_cost(loss: str, cost: float | None, max_reject: float | None) -> float:
    if cost is not None and max_reject is not None:
        raise InputError("give a cost or max-reject, not both: max-reject picks the cost.")
    if max_reject is not None:
        check_share("max-reject", max_reject)
    cost = DEFAULT_COST if cost is None else check_cost(cost)
    if loss not in SWITCHABLE_LOSSES and (max_reject is not None or not 0 < cost < 1):
        raise InputError(
            f"{loss} learns to reject at one cost, so it needs a cost above 0 and below 1, and "
            f"cannot take max-reject. These losses can: {', '.join(SWITCHABLE_LOSSES)}."
        )
    return cost


def choose_device(name: str) -> torch.device:
    check_choice("device", name, ["auto", "cpu", "cuda"])
    has_gpu = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not has_gpu:
        raise InputError("device is cuda, but torch finds no GPU. Use auto or cpu.")
    return torch.device("cuda" if has_gpu else "cpu")
