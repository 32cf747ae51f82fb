"""From the options that were given to those in force, with the checks that need no data."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import torch

from demur.card.interfaces import check_takes_tables, has_strings
from demur.card.links import LINKS, SWITCHABLE_LOSSES
from demur.card.schema import Card
from demur.common.errors import InputError, Option, check_choice, notices, quoted
from demur.policy.cost import check_cost, check_share
from demur.policy.prices import Prices
from demur.runtime.model import Model, runner_of
from demur.train._presets import PRESETS
from demur.train._text_model.source import Source
from demur.train.options import ABOUT, ROLES, Options

# An earlier model's option is not repeated if its rival is given.
_RIVALS = {
    "group": "time",
    "time": "group",
    "shuffle": "time",
    "max_reject": "cost",
    "beta": "loss",
}


def settled(arguments: dict[str, Any]) -> Options:
    """From keyword arguments, where None stands for one that is not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():  # a frame's columns may be numbered
        if name in ROLES:
            given[name] = [*map(str, [value] if isinstance(value, str | Integral) else value)]
        elif name == "text_model":
            given[name] = str(Source.of(value))
        elif ABOUT[name].metavar == "COL" and isinstance(value, Integral):
            given[name] = str(value)
    if "like" in given:
        given["like"] = Model(runner_of(given["like"]))
        given = _like(given["like"].card, given)
    _check(options := Options(**given))
    return options


def _like(card: Card, given: dict[str, Any]) -> dict[str, Any]:
    check_takes_tables(card, Option("like"))
    earlier: dict[str, Any] = {"target": card.target, "group": card.group}
    earlier["numeric_only"] = not has_strings(card)
    if card.training:
        earlier |= {"loss": card.loss, "preset": card.training.preset, "seed": card.training.seed}
        repeated = (name for name in ABOUT if ABOUT[name].card == "repeated")
        earlier |= {k: card.training.options[k] for k in repeated if k in card.training.options}
        if revision := card.training.text_model_revision:
            earlier["text_model"] = str(Source(earlier["text_model"], revision))
    earlier = {k: value for k, value in earlier.items() if _RIVALS.get(k) not in given} | given
    split = card.validation.split if card.validation else "random"
    was_found = card.period and card.period.matters
    if split != "random" and not (earlier.get("group") or earlier.get("time") or was_found):
        notices.warning(
            "The earlier model was validated by %s, but does not name that column. Give %s.",
            split,
            Option(split),
        )
    if card.guarantee or card.shortlist or card.adjusted_prior:
        notices.warning(
            "A guarantee with its tuned cost, a shortlist or an adjusted prior belongs to the "
            "earlier model alone, and a guarantee becomes an aim. Run tune or export on the new "
            "one."
        )
    return earlier


def _check(options: Options) -> None:
    if options.target is None:
        raise InputError(
            "training needs ", Option("target"), ", the class's column, or ", Option("like"), "."
        )
    if not isinstance(options.target, str):
        raise InputError(
            f"target must be the name of a column, got {type(options.target).__name__}. Write "
            'fit(X.assign(label=y), "label"), or use demur.sklearn.RejectingClassifier().fit(X, y).'
        )
    _check_recipe(options.loss, options.preset, options.beta, options.seed)
    _check_cost(options.loss, options.cost, options.max_reject)
    prices_of(options)
    check_choice("device", options.device, ["auto", "cpu", "cuda"])
    if options.group is not None and options.time is not None:
        raise InputError("give ", Option("group"), " or ", Option("time"), ", not both.")
    if options.shuffle and options.time is not None:
        raise InputError("give ", Option("shuffle"), " or ", Option("time"), ", not both.")
    if options.weight is not None and options.preset == "paper":
        raise InputError("the paper's protocol has no weights. Use another ", Option("preset"), ".")
    if options.text_model is not None and (options.preset == "paper" or options.numeric_only):
        rival = Option("numeric_only") if options.numeric_only else Option("preset", "paper")
        raise InputError(Option("text_model"), " does not go with ", rival, ".")
    if options.holdout is not None:
        if not isinstance(options.holdout, tuple | list) or len(options.holdout) != 2:
            raise InputError(
                Option("holdout"), f" must be a fraction and a file, got {quoted(options.holdout)}."
            )
        check_share("the holdout fraction", options.holdout[0])


def prices_of(options: Options) -> Prices:
    return Prices(
        options.review_price, options.mistake_price, options.stake_column, options.reviewer_error
    )


def _check_recipe(loss: str, preset: str, beta: float | str | None, seed: int) -> None:
    check_choice("loss", loss, list(LINKS))
    check_choice("preset", preset, [*PRESETS, "paper"])
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise InputError(Option("seed"), f" must be from 0 to {2**32 - 1}, got {seed}.")
    if beta is None:
        return
    if LINKS[loss] != "rejector":
        raise InputError(
            Option("beta"), f" belongs to the APC and MPC losses, and {loss} has none."
        )
    if isinstance(beta, str):
        check_choice("beta", beta, ["acc", "rej", "mean"])
    elif not 0 < beta < math.inf:
        raise InputError(Option("beta"), f" must be above 0, got {beta:g}.")


def _check_cost(loss: str, cost: float | None, max_reject: float | None) -> None:
    if cost is not None and max_reject is not None:
        raise InputError("give ", Option("cost"), " or ", Option("max_reject"), ", not both.")
    if max_reject is not None:
        check_share("max-reject", max_reject)
    is_extreme = cost is not None and check_cost(cost) in (0, 1)
    if loss not in SWITCHABLE_LOSSES and (max_reject is not None or is_extreme):
        raise InputError(
            f"{loss} learns to reject at one cost, so it needs a cost above 0 and below 1, and "
            f"cannot meet a review budget. These losses can: {', '.join(SWITCHABLE_LOSSES)}."
        )


class Devices(NamedTuple):
    """Where the scorers are trained, and where an encoder is fine-tuned."""

    scorers: torch.device
    fine_tuning: torch.device


def choose_devices(options: Options) -> Devices:
    """`auto` uses a GPU only to fine-tune. The scorers are so small that it may be slower there."""
    cpu, gpu = torch.device("cpu"), torch.device("cuda")
    preset = PRESETS.get(options.preset)
    fine_tunes = options.text_model is not None and preset is not None and preset.fine_tunes
    if options.device == "cuda":
        if problem := _gpu_problem():
            raise InputError(Option("device", "cuda"), f" cannot work, since {problem}.")
        return Devices(gpu, gpu)
    if options.device == "cpu" or not fine_tunes or not torch.cuda.is_available():
        return Devices(cpu, cpu)
    if problem := _gpu_problem():
        notices.warning("Fine-tuning on the CPU, since %s.", problem)
        return Devices(cpu, cpu)
    return Devices(cpu, gpu)


def _gpu_problem() -> str | None:
    """A GPU counts only once it has computed something: this build of torch may not support it."""
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    try:
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"torch cannot use the GPU ({str(error).strip().splitlines()[0]})"
    return None
