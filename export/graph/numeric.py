"""The `numeric` interface: a stored model with one float32 input in place of its table."""

from collections.abc import Callable

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from demur.card.interfaces import check_takes_tables
from demur.card.outputs import OUTPUT_TYPES
from demur.card.promises import Rule
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.columns.kinds import columns_of, is_raw_text
from demur.columns.kinds.number import Number
from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.export.graph.encoder import CENTRE, ENCODER, SPREAD, encoder_stage, passing_stage
from demur.export.graph.interface import table_inputs
from demur.export.graph.lowering import fold_strings, narrow_floats, unroll_trees
from demur.export.graph.rejector import REJECTOR, set_rejector
from demur.export.graph.saving import sealed
from demur.export.graph.stage import SCORES, Stage, opset_of, prune, remove_stage
from demur.policy.promises import Promises
from demur.policy.rules import scored_card, with_rules
from demur.runtime.runner import Runner

_N_ROWS = 200
_TOLERANCE = 1e-3


def make_numeric(model: ModelProto, card: Card) -> Callable[[Runner], None] | None:
    """Swap the model's encoder and card, and return the check that it still decides the same."""
    if card.interface == "numeric":
        return None
    graph, rules = model.graph, card.always_review
    is_wrapped = card.loss is None
    card = scored_card(card)
    if any(is_raw_text(card, name) for name in card.categories):
        card = card.replace(recalibration=None)
    set_rejector(model, card.replace(stake_column=None))  # the inputs are now the scorer's alone
    _check_possible(card, is_wrapped)
    before = Runner(sealed(model), "the model")
    prefix = Stage(ENCODER).prefix
    stored = {
        tensor.name.removeprefix(prefix): numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if tensor.name in (prefix + CENTRE, prefix + SPREAD)
    }
    centre = stored.get(CENTRE, np.zeros(len(card.numbers)))
    spread = stored.get(SPREAD, np.ones(len(card.numbers)))

    numeric, opset = _without_raw_text(card), opset_of(model)
    remove_stage(graph, ENCODER)
    remove_stage(graph, REJECTOR)
    outputs = [output for output in graph.output if output.name not in OUTPUT_TYPES]
    del graph.output[:]
    graph.output.extend(outputs)
    prune(graph, [SCORES, *(output.name for output in outputs)])
    first = [passing_stage(numeric)]
    if not is_wrapped:
        first = [encoder_stage(numeric, centre, spread, opset), fold_strings(model, card)]
    later = list(graph.node)
    del graph.node[:], graph.input[:]
    for stage in first:
        stage.append_to(graph)
    graph.node.extend(later)
    graph.input.extend(table_inputs(numeric))
    if not is_wrapped:
        unroll_trees(model)
        narrow_floats(graph)
        prune(graph, [SCORES, *(output.name for output in graph.output)])
    for rule in rules:
        _check_still_read(card, numeric, rule)
    set_rejector(model, with_rules(numeric, rules))
    if is_wrapped:
        _notice_what_remains(model)
    return lambda after: _check_same(before, after, _made_up_rows(card, centre, spread))


def _check_still_read(card: Card, numeric: Card, rule: Rule) -> None:
    is_parsed = rule.column in card.categories and not isinstance(rule.values[0], str)
    if is_parsed or rule.column in set(card.categories) - set(numeric.categories):
        raise InputError(Option("numeric_only"), f" cannot keep the rule {quoted(rule)}.")


def _without_raw_text(card: Card) -> Card:
    lost = [name for name in card.categories if is_raw_text(card, name)]
    changes: dict[str, object] = {"interface": "numeric"}
    if len(lost) == len(card.numbers + card.categories):
        raise InputError(
            Option("numeric_only"),
            f" needs numbers or categories, and this model has only {listed(lost)}.",
        )
    if lost:
        notices.warning(
            "Without strings these columns count as missing, so earlier figures and promises no "
            "longer hold: %s. Training with %s makes the most of the others.",
            listed(lost),
            Option("numeric_only"),
        )
        changes |= Promises.of(card).voided().card_keys()
        changes |= {"validation": None, "topic_columns": []}
        changes["categories"] = [name for name in card.categories if name not in lost]
        for key in "known_categories", "kinds", "familiar", "typical", "profile":
            changes[key] = {n: value for n, value in getattr(card, key).items() if n not in lost}
    return card.replace(**changes)


def _check_possible(card: Card, is_wrapped: bool) -> None:
    check_takes_tables(card, Option("numeric_only"))
    if is_wrapped and card.categories:
        raise InputError(
            Option("numeric_only"),
            " cannot take text out of a wrapped classifier, and this one reads "
            f"{listed(card.categories)} as categories.",
        )
    if card.needs_float64:
        raise InputError(
            Option("numeric_only"),
            f" needs columns that survive float32, which would collapse "
            f"{listed(card.needs_float64)}: it keeps 7 digits, and the values differ in later "
            "ones. Subtract a constant from each such column or leave it out, and train again.",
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
    bounds = [column.bounds for column in columns_of(card) if isinstance(column, Number)]
    low, high = np.reshape(bounds, (-1, 2)).T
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
    categories[:, [is_raw_text(card, name) for name in card.categories]] = ""
    return Inputs(numbers, categories)


def _check_same(before: Runner, after: Runner, rows: Inputs) -> None:
    position = {name: at for at, name in enumerate(before.card.categories)}
    kept = [position.get(name, -1) for name in after.card.categories]
    categories = np.pad(rows.categories, ((0, 0), (0, 1)), constant_values="")
    old = before.decide(rows, before.card.cost)
    n_more = len(after.card.numbers) - len(before.card.numbers)  # which only rules read
    numbers = np.pad(rows.numbers, ((0, 0), (0, n_more)))
    new = after.decide(Inputs(numbers, categories[:, kept]), after.card.cost)
    differs = abs(old.confidence - new.confidence) > _TOLERANCE
    # A made-up row can lie on the edge of the familiar range, or on a split of a tree.
    if differs.mean() > 0.02:
        raise RuntimeError(
            f"the numeric model and the table model disagree on {differs.sum()} of {len(rows)} "
            "rows, so no file was written. This is a fault in demur."
        )
