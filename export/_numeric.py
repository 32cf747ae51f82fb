"""The `numeric` interface: a stored model with one float32 input in place of its table."""

from collections.abc import Callable

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from demur._card import Card
from demur._errors import InputError, listed, notices
from demur._familiar import number_limits
from demur._inputs import Inputs
from demur._runner import Runner
from demur.export._encoder import CENTRE, ENCODER, SPREAD, encoder_stage, passing_stage
from demur.export._graph import Stage, remove_stage
from demur.export._interface import table_inputs
from demur.export._rejector import set_rejector

_N_ROWS = 200
_TOLERANCE = 1e-3


def make_numeric(model: ModelProto, card: Card) -> Callable[[Runner], None] | None:
    """Swap the model's encoder and card, and return the check that it still decides the same."""
    if card.interface == "numeric":
        return None
    graph = model.graph
    is_wrapped = card.loss is None
    _check_possible(card, is_wrapped)
    before = Runner(model.SerializeToString(), "the model")
    prefix = Stage(ENCODER).prefix
    stored = {
        tensor.name.removeprefix(prefix): numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if tensor.name in (prefix + CENTRE, prefix + SPREAD)
    }
    centre = stored.get(CENTRE, np.zeros(len(card.numbers)))
    spread = stored.get(SPREAD, np.ones(len(card.numbers)))

    card = card.model_copy(update={"interface": "numeric"})
    remove_stage(graph, ENCODER)
    later = list(graph.node)
    del graph.node[:], graph.input[:]
    (passing_stage(card) if is_wrapped else encoder_stage(card, centre, spread)).append_to(graph)
    graph.node.extend(later)
    graph.input.extend(table_inputs(card))
    set_rejector(model, card)
    if is_wrapped:
        _notice_what_remains(model)
    return lambda after: _check_same(before, after, _made_up_rows(card, centre, spread))


def _check_possible(card: Card, is_wrapped: bool) -> None:
    if card.interface == "tensor":
        raise InputError("--numeric-only needs a table model, and this one takes tensors.")
    if is_wrapped and card.categories:
        raise InputError(
            "--numeric-only cannot take text out of a wrapped classifier, and this one reads "
            f"{listed(card.categories)} as categories."
        )
    if card.needs_float64:
        raise InputError(
            f"--numeric-only needs columns that survive float32, which would collapse "
            f"{listed(card.needs_float64)}: it keeps 7 digits, and the values differ in later "
            "ones. Subtract a constant from each such column or leave it out, and train again."
        )


def _notice_what_remains(model: ModelProto) -> None:
    nodes = model.graph.node
    remains = sorted({node.op_type for node in nodes if node.domain not in ("", "ai.onnx")})
    casts = (entry for node in nodes if node.op_type == "Cast" for entry in node.attribute)
    if any(entry.name == "to" and entry.i == TensorProto.DOUBLE for entry in casts):
        remains.append("float64")
    if remains:
        notices.warning(
            "The wrapped classifier itself uses %s, which its runtime must still have.",
            listed(remains),
        )


def _made_up_rows(card: Card, centre: np.ndarray, spread: np.ndarray) -> Inputs:
    """Ordinary values that float32 holds exactly, and some that are missing or unknown."""
    rng = np.random.default_rng(0)
    low, high, _ = number_limits(card)
    has_range = (low > -1e38) & (high < 1e38)
    low, high = (
        np.where(has_range, low, centre - spread),
        np.where(has_range, high, centre + spread),
    )
    numbers = low + (high - low) * rng.uniform(1 / 3, 2 / 3, (_N_ROWS, len(low)))
    numbers[1::2] = numbers[1::2].round()  # a wrapped classifier may take whole numbers only
    numbers = numbers.astype(np.float32).astype(np.float64)
    categories = np.empty((_N_ROWS, len(card.categories)), object)
    for at, name in enumerate(card.categories):
        categories[:, at] = rng.choice(
            np.array([*card.known_categories[name], ""], object), _N_ROWS
        )
    numbers[::7, ::2], categories[3::7, ::2] = np.nan, " unknown"
    return Inputs(numbers, categories)


def _check_same(before: Runner, after: Runner, rows: Inputs) -> None:
    old, new = (runner.decide(rows, runner.card.cost) for runner in (before, after))
    differs = abs(old.confidence - new.confidence) > _TOLERANCE
    # A made-up row can lie on the edge of the familiar range, or on a split of a tree.
    if differs.mean() > 0.02:
        raise RuntimeError(
            f"the numeric model and the table model disagree on {differs.sum()} of {len(rows)} "
            "rows, so no file was written. This is a fault in demur."
        )
